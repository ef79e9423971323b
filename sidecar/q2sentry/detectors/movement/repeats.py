"""Finds play that repeats earlier play more closely than a hand can.

Somebody who practises a jump repeats it too, but each lap drifts by several degrees and units, and
starts a little early or late. Noise added to a recording does neither: it averages out in a second.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement.blocks import (
    BLOCK_SAMPLES,
    CHANNELS,
    LINKED,
    LOST_SHIFT,
    MARKS,
    NO_YAW,
    PER_DEGREE,
    PER_UNIT,
    YAW,
    Packed,
    X,
    Y,
)
from q2sentry.detectors.movement.geometry import Floats

REPEATS = np.dtype(
    [
        ("flagged", "?"),
        ("since", "<i8"),  # The block in which the repeating began.
        ("lag", "<i4"),  # How many ticks earlier the same play was seen, or 0.
        ("points", "i1"),
        ("wait", "u1"),  # Lively blocks since the last search.
        ("searches", "u1"),  # How many blocks have been compared, up to 255.
    ]
)

EXACT_DEGREES = 0.4
CLOSE_DEGREES, CLOSE_UNITS = 1.5, 2.5
# So a flag takes 20 s of exact repeats, or a minute of close ones at one and the same lag.
_EXACT, _CLOSE, _MISS = 3, 1, -2
_FLAG_AT, _MOST_POINTS = 12, 18
_SEARCH_EVERY = 8
_DRIFT_TICKS = 8
_FEWEST_COMPARED = 25
_SWEEP = 7  # Ticks. A block has seven times as many steps.
_SCALES = np.array([PER_UNIT, PER_UNIT, PER_UNIT, PER_DEGREE])


@dataclass(frozen=True)
class Difference:
    """Between a block and earlier play, as root mean squares. Offsets do not count."""

    view: float  # Degrees, tick by tick.
    view_drift: float  # Degrees, second by second.
    path_drift: float  # Units, second by second.

    @property
    def points(self) -> int:
        if self.view <= EXACT_DEGREES:  # Replayed input repeats the view, wherever it leads.
            return _EXACT
        close = self.view_drift <= CLOSE_DEGREES and self.path_drift <= CLOSE_UNITS
        return _CLOSE if close else _MISS


_UNLIKE = Difference(math.inf, math.inf, math.inf)


class Timeline:
    """One player's samples by tick. Its last block is the one that is compared."""

    def __init__(self, packed: Packed) -> None:
        self._seen = np.ones(len(packed), bool)
        if packed[:, MARKS].max(initial=0) >> LOST_SHIFT:
            lost = packed[:, MARKS] >> LOST_SHIFT
            # The next sample stands in for lost ones, which keeps the lag true.
            packed, self._seen = packed.repeat(lost + 1, axis=0), np.zeros((lost + 1).sum(), bool)
            self._seen[np.cumsum(lost + 1) - 1] = True
        self._packed = packed

    def likeliest_lag(self) -> int:
        """Where the view swept most nearly as in the last block, or 0 with too little before."""
        yaw = np.ascontiguousarray(self._packed[:, YAW])
        start = len(yaw) - BLOCK_SAMPLES
        if (places := start - BLOCK_SAMPLES + 1) <= 0:
            return 0
        sweeps = (yaw[_SWEEP:] - yaw[:-_SWEEP]) >> 4  # Small enough to add up in int16.
        misfit = np.zeros(places, np.int16)
        for at in range(0, BLOCK_SAMPLES - _SWEEP, _SWEEP):
            misfit += np.abs(sweeps[at : at + places] - sweeps[start + at])
        return start - int(misfit.argmin())

    def difference(self, lag: int) -> Difference:
        if not 0 < lag <= len(self._packed) - BLOCK_SAMPLES:
            return _UNLIKE
        now, then = slice(-BLOCK_SAMPLES, None), slice(-BLOCK_SAMPLES - lag, -lag)
        both = np.flatnonzero(self._seen[now] & self._seen[then])
        if len(both) < _FEWEST_COMPARED:
            return _UNLIKE
        # From steps, so that int16 values may wrap round and a loop may start anywhere.
        poses = np.array([self._packed[now], self._packed[then]]).take(both, axis=1)
        steps, earlier = (poses[:, 1:, : YAW + 1] - poses[:, :-1, : YAW + 1]) / _SCALES
        apart = _centred((steps - earlier).cumsum(axis=0)[:-1])
        pace = _centred((earlier[1:] + earlier[:-1]) / 2)
        view = _unshifted(apart[:, YAW], pace[:, YAW])
        apart = _unshifted(apart, pace)[len(apart) % _DRIFT_TICKS :]
        drifts = apart.reshape(-1, _DRIFT_TICKS, YAW + 1).sum(axis=1) / _DRIFT_TICKS
        x, y, _, yaw = (np.vecdot(drifts.T, drifts.T) / len(drifts)).tolist()
        return Difference(math.sqrt(view @ view / len(view)), math.sqrt(yaw), math.sqrt(x + y))


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.sum(axis=0) / len(values))


def _unshifted(apart: Floats, pace: Floats) -> Floats:
    """Less what a fraction of a tick explains: a loop need not last a whole number of them."""
    shift = float(np.vdot(apart, pace) / (np.vdot(pace, pace) + 1))
    return apart - pace * max(-0.6, min(shift, 0.6))


def lively(blocks: Packed) -> NDArray[np.bool]:
    """Which blocks are worth comparing. Standing, riding a train or holding a key repeats too."""
    x, y, yaw = (blocks[:, 1:, channel] - blocks[:, :-1, channel] for channel in (X, Y, YAW))
    marks = blocks[:, :, MARKS]
    linked = marks[:, 1:] & LINKED != 0
    moving = linked & (np.abs(x) + np.abs(y) > 3 * PER_UNIT)
    turns: Floats = yaw * linked * np.float32(1 / PER_DEGREE)
    sweeps = turns.reshape(len(blocks), _SWEEP, _SWEEP).sum(axis=2, dtype=np.float64)
    return np.asarray(
        (moving.sum(axis=1) >= 15)
        & ((np.abs(turns) > 1).sum(axis=1) >= 15)
        & ((np.abs(np.diff(sweeps, axis=1)) > 8).sum(axis=1) >= 4)
        & ~(marks & NO_YAW).any(axis=1)
    )


def follow_repeats(
    states: NDArray[np.void],
    blocks: Packed,
    ages: NDArray[np.int64],
    history: Callable[[int], Packed],
) -> None:
    """Updates each state with its newest block. `history` gives one's blocks, by its place here."""
    worth = lively(blocks)
    states["wait"] = (states["wait"] + worth) % _SEARCH_EVERY
    for place in np.flatnonzero(worth & ((states["lag"] > 0) | (states["wait"] == 0))).tolist():
        flagged, since, lag, points, wait, searches = states.item(place)
        timeline = Timeline(history(place).reshape(-1, CHANNELS))
        gain = timeline.difference(lag).points
        if gain < 0:
            other = timeline.likeliest_lag()
            if (gain := timeline.difference(other).points) > 0:
                lag, points = other, points if flagged or gain == _EXACT else 0
        since = since if points else ages[place] - 1
        points = min(max(points + gain, 0), _MOST_POINTS)
        flagged = points >= _FLAG_AT or (flagged and points > 0)
        states[place] = (flagged, since, lag if points else 0, points, wait, min(searches + 1, 255))
