"""Where everybody's body and eye have been in the last few seconds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TELEPORTED, Rows, Samples, State, Ticks
from q2sentry.geometry import Floats, Mask, on_a_map

_POSE = np.dtype(
    [
        ("stamp", "<i8"),  # The tick plus 1, so that an empty place is no tick's.
        ("centre", "<f4", 3),
        ("half_width", "<f4"),
        ("half_height", "<f4"),
        ("eye_height", "<f4"),
        ("connection", "<u4"),
        ("team", "<u2"),
        ("ping_ms", "<u2"),
        ("claimed_ms", "<u2"),
        ("state", "u1"),
        ("teleported", "?"),
    ]
)


class Bodies(NamedTuple):
    box: tuple[Floats, Floats, Floats]  # As `Sightlines` takes it.
    known: Mask  # The sample was not lost.
    present: Mask  # Alive or dead.
    alive: Mask
    team: NDArray[np.uint16]
    connection: NDArray[np.uint32]


class Poses:
    """A ring for each row. Its zeroed pages cost nothing until a source that knows bodies comes."""

    def __init__(self, most_players: int, ticks_kept: int) -> None:
        self._length = ticks_kept
        self._rings = np.zeros((most_players, ticks_kept), _POSE)
        self._in_use = np.zeros(most_players, np.bool_)

    def clear(self, row: int) -> None:
        if self._in_use[row]:
            self._rings[row] = self._in_use[row] = 0

    def add(self, rows: Rows, ticks: Ticks, samples: Samples) -> None:
        sized = samples["half_width"] > 0
        self._in_use[rows[sized]] = True
        if not len(kept := np.flatnonzero(self._in_use[rows])):
            return
        rows, ticks, samples = rows[kept], ticks[kept], samples.take(kept)
        bottom, top = (samples[edge].astype(np.float32) for edge in ("bottom", "top"))
        poses = np.empty(len(rows), _POSE)
        centres = np.column_stack([samples["x"], samples["y"], samples["z"] + (bottom + top) / 2])
        sound = on_a_map(centres) & np.isfinite(samples["eye_height"])
        poses["stamp"], poses["centre"] = (ticks + 1) * sound, np.where(sound[:, None], centres, 0)
        poses["half_height"] = np.maximum((top - bottom) / 2, 1)
        poses["eye_height"] = np.where(sound, samples["eye_height"], 0)
        poses["teleported"] = samples["flags"] & TELEPORTED
        for name in ("half_width", "connection", "team", "ping_ms", "claimed_ms", "state"):
            poses[name] = samples[name]
        self._rings.put(rows * self._length + ticks % self._length, poses)

    def at(self, rows: Rows, ticks: Ticks) -> tuple[NDArray[np.void], Mask]:
        """The poses, and which of them really are of those ticks."""
        poses = self._rings.take(rows * self._length + ticks % self._length)
        return poses, (poses["stamp"] == ticks + 1) & (ticks >= 0)

    def bodies(self, rows: Rows, moments: Floats) -> Bodies:
        """Between two ticks, a body is on the straight way from one place to the next."""
        ticks = np.floor(moments).astype(np.int64)
        poses, known = self.at(rows, ticks)
        centres = poses["centre"]
        if (share := (moments - ticks).astype(np.float32)).any():
            later, moved = self.at(rows, ticks + 1)
            share *= moved & ~later["teleported"] & (later["state"] != State.NOT_IN_PLAY)
            for axis, end in zip(centres.T, later["centre"].T, strict=True):
                axis += share * (end - axis)
        return Bodies(
            (centres, poses["half_width"], poses["half_height"]),
            known,
            known & (poses["state"] != State.NOT_IN_PLAY),
            known & (poses["state"] == State.PLAYING),
            poses["team"],
            poses["connection"],
        )
