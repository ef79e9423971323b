"""Where a player stood and looked in each frame of a level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TELEPORTED, Samples, State
from q2sentry.sources.recordings.demos.combat.geometry import Box, View
from q2sentry.sources.recordings.demos.effects import Point
from q2sentry.sources.recordings.demos.level import Occupant

_BOTTOM, _STANDING, _CROUCHED, _CORPSE = -24, 32, 4, -8
# An entity's packed size gives the top of its box. Action crouches less deeply.
_TOPS = {8290: _STANDING, 4194: _CROUCHED, 6242: 16}
_TOPS |= {0x40181010: _STANDING, 0x24181010: _CROUCHED, 0x30181010: 16}  # With extended limits.
_EYES = {_STANDING: 22, 16: 8, _CROUCHED: -2, _CORPSE: -2}
_CROUCH_FRAMES = range(135, 173)


class Pose(NamedTuple):
    state: int
    eye: Point
    view: View
    box: Box
    gun: int
    vitality: int
    steady: bool  # Play led here from the frame before, with nothing missing or forced.

    @property
    def playing(self) -> bool:
        return self.state == State.PLAYING


class Fighter:
    def __init__(self, occupant: Occupant, samples: Samples, numbers: NDArray[np.int64]) -> None:
        """`samples` cover every frame from first sight to last. `numbers` are the level's."""
        self.slot = occupant.slot
        self.by_body = occupant.by_body
        self._rows, self._samples, self._numbers = occupant.rows(), samples, numbers
        self._frames = self._rows["frame"].astype(np.int64)
        self.first, self.last = int(self._frames[0]), int(self._frames[-1])
        self._poses: dict[int, Pose] = {}

    def at(self, frame: int) -> Pose:
        """Out of play, at the last known place, in a frame that does not show them."""
        if frame not in self._poses:
            if len(self._poses) > 100:  # Neighbouring frames are asked for again and again.
                self._poses.clear()
            self._poses[frame] = self._pose(frame)
        return self._poses[frame]

    def steady_back(self, frame: int, most: int) -> int:
        """The earliest of the last `most` frames from which play led to `frame`."""
        earliest = frame
        while earliest > frame - most and self.at(earliest).steady:
            earliest -= 1
        return earliest

    def loss_at(self, frame: int) -> int | None:
        """Of health and armour. None where the demo does not show them."""
        before, after = self.at(frame - 1), self.at(frame)
        if self.by_body or not before.playing or not before.vitality:
            return None
        if after.state == State.NOT_IN_PLAY:  # Action takes the dead out of the stream.
            return before.vitality
        return max(0, before.vitality - after.vitality)

    def _pose(self, frame: int) -> Pose:
        known = min(max(frame, self.first), self.last)
        row, index = self._rows[self._frames.searchsorted(known, "right") - 1], known - self.first
        _, x, y, z, yaw, pitch, state, flags, *_ = self._samples[index].item()
        state = state if known == frame else State.NOT_IN_PLAY
        by_animation = _CROUCHED if int(row["animation"]) in _CROUCH_FRAMES else _STANDING
        top = _CORPSE if state == State.DEAD else _TOPS.get(int(row["solid"]), by_animation)
        return Pose(
            state,
            (x, y, z + _EYES[top]),
            View(yaw, pitch),
            Box((x, y, z + (top + _BOTTOM) / 2), (top - _BOTTOM) / 2),
            int(row["gun"]),
            int(row["vitality"]),
            steady=state == State.PLAYING
            and index > 0
            and not flags & TELEPORTED
            and bool(self._numbers[known] - self._numbers[known - 1] == 1),
        )
