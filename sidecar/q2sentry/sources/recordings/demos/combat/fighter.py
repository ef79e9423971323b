"""Where a player stood and looked in each frame of a level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TELEPORTED, Samples, State
from q2sentry.sources.recordings.demos.combat.rays import Box, View
from q2sentry.sources.recordings.demos.effects import Point
from q2sentry.sources.recordings.demos.level import Occupant

_BOTTOM, _STANDING, _CROUCHED, _CORPSE = -24, 32, 4, -8
# An entity's packed size gives the top of its box. Action crouches less deeply.
_TOPS = {8290: _STANDING, 4194: _CROUCHED, 6242: 16}
_TOPS |= {0x40181010: _STANDING, 0x24181010: _CROUCHED, 0x30181010: 16}  # With extended limits.
_EYES = {_STANDING: 22, 16: 8, _CROUCHED: -2, _CORPSE: -2}
_CROUCH_FRAMES = range(135, 173)
_PLAYING, _DEAD = State.PLAYING, State.DEAD


class Pose(NamedTuple):
    playing: bool
    dead: bool
    steady: bool  # Play led here from the frame before, with nothing missing or forced.
    eye: Point
    view: View
    box: Box
    gun: int
    vitality: int

    @property
    def absent(self) -> bool:
        return not (self.playing or self.dead)


class Fighter:
    def __init__(self, occupant: Occupant, samples: Samples, numbers: NDArray[np.int64]) -> None:
        """`samples` cover every frame from first sight to last. `numbers` are the level's."""
        self.slot = occupant.slot
        self.by_body = occupant.by_body
        rows = occupant.rows()
        self.first, self.last = int(rows["frame"][0]), int(rows["frame"][-1])
        self._samples, self._numbers = samples, numbers
        self._details = rows[["animation", "gun", "solid", "vitality"]]
        self._rows_by_index = (
            rows["frame"].searchsorted(self.first + np.arange(len(samples)), "right") - 1
        )
        self._poses: dict[int, Pose] = {}

    def at(self, frame: int) -> Pose:
        """Out of play, at the last known place, in a frame that does not show them."""
        if (pose := self._poses.get(frame)) is None:
            if len(self._poses) > 100:  # Neighbouring frames are asked for again and again.
                self._poses.clear()
            pose = self._poses[frame] = self._pose(frame)
        return pose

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
        if after.absent:  # Action takes the dead out of the stream.
            return before.vitality
        return max(0, before.vitality - after.vitality)

    def _pose(self, frame: int) -> Pose:
        known = min(max(frame, self.first), self.last)
        index = known - self.first
        _, x, y, z, yaw, pitch, state, flags, *_ = self._samples.item(index)
        animation, gun, solid, vitality = self._details.item(self._rows_by_index.item(index))
        playing, dead = known == frame and state == _PLAYING, known == frame and state == _DEAD
        by_animation = _CROUCHED if animation in _CROUCH_FRAMES else _STANDING
        top = _CORPSE if dead else _TOPS.get(solid, by_animation)
        unbroken = index > 0 and self._numbers.item(known) - self._numbers.item(known - 1) == 1
        return Pose(
            playing,
            dead,
            playing and unbroken and not flags & TELEPORTED,
            (x, y, z + _EYES[top]),
            View(yaw, pitch),
            Box((x, y, z + (top + _BOTTOM) / 2), (top - _BOTTOM) / 2),
            gun,
            vitality,
        )
