"""The geometry of a player looking at the others. Angles are complex: yaw + pitch·i, in degrees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.sources.recordings.fights.tables import Table

Floats = NDArray[np.float64]
Angles = NDArray[np.complex128]
Mask = NDArray[np.bool_]

_HALF_WIDTH, _HALF_HEIGHT = 16, 28
_LONGEST_GAP_S = 0.2
_LONGEST_STEP = 100


def wrapped(angles: Angles) -> Angles:
    return np.asarray((angles.real + 180) % 360 - 180 + 1j * ((angles.imag + 180) % 360 - 180))


class Sightline(NamedTuple):
    """From the eye to a body, as server_plugin/sight.c has it. Each has an entry per moment."""

    error: Angles  # The turn that would put the crosshair on the centre.
    outline: Angles  # Half the body's width and height.
    distance: Floats
    size_deg: Floats
    known: Mask  # False where the body's place is only the nearest that was recorded.

    @property
    def on_target(self) -> Mask:
        across, up = abs(self.error.real), abs(self.error.imag)
        return np.asarray((across <= self.outline.real) & (up <= self.outline.imag))


class Body:
    """One of the other players."""

    def __init__(self, others: Table, rows: NDArray[np.intp]) -> None:
        self._times = others["t"][rows]
        self._places = np.column_stack([others[axis][rows] for axis in "xyz"])
        steps = np.linalg.norm(np.diff(self._places, axis=0), axis=1)
        close = np.diff(self._times) <= _LONGEST_GAP_S + 1e-6
        self._joined = np.append(close & (steps <= _LONGEST_STEP), False)

    def seen(self, times: Floats, eyes: Floats, views: Angles) -> Sightline:
        places, known = self._at(times)
        x, y, z = (places - eyes).T
        level = np.maximum(np.hypot(x, y), 1)
        length = np.hypot(level, z)
        # A box is wider across its corners, and from above its top adds to its height.
        width = _HALF_WIDTH * np.maximum((abs(x) + abs(y)) / level, 1)
        height = (_HALF_HEIGHT * level + width * abs(z)) / length
        near_level, near = np.maximum([level - _HALF_WIDTH, length - _HALF_WIDTH], 1)
        bearing = np.degrees(np.arctan2(y, x)) - 1j * np.degrees(np.arctan2(z, level))
        return Sightline(
            wrapped(bearing - views),
            np.degrees(width / near_level) + 1j * np.degrees(height / near),
            length,
            2 * np.degrees(np.arctan(np.sqrt(width * height) / length)),
            known,
        )

    def _at(self, times: Floats) -> tuple[Floats, Mask]:
        last = len(self._times) - 1
        before = (np.searchsorted(self._times, times, "right") - 1).clip(0)
        after = np.minimum(before + 1, last)
        since, until = times - self._times[before], self._times[after] - times
        between = self._joined[before] & (since >= 0)
        share = np.where(between, since / np.maximum(since + until, 1e-9), abs(until) < abs(since))
        start = self._places[before]
        return start + share[:, None] * (self._places[after] - start), between | (since == 0)


def bodies(others: Table) -> dict[float, Body]:
    order = np.argsort(others["who"], kind="stable")
    names, starts = np.unique(others["who"][order], return_index=True)
    runs = np.split(order, starts)[1:]
    return {who: Body(others, rows) for who, rows in zip(names.tolist(), runs, strict=True)}
