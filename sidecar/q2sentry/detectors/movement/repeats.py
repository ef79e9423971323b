"""Finds play that repeats earlier play more closely than a hand can.

Somebody who practises a jump repeats it too, but each lap drifts by several degrees and units, and
starts a little early or late. Noise added to a recording does neither: it averages out in a second.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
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
_NO_OVERLAP = np.zeros((2, 0, YAW + 1), np.int16)


class Timeline:
    """One player's samples by tick. Its last block is the one that is compared."""

    def __init__(self, packed: Packed) -> None:
        self._seen: NDArray[np.bool] | None = None  # None where no sample was lost.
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
        # Each row starts one sweep after the row above. `as_strided` is slower.
        size = sweeps.itemsize
        earlier = np.ndarray((_SWEEP, places), np.int16, sweeps, strides=(_SWEEP * size, size))
        misfit = earlier - sweeps[start::_SWEEP, None]
        return start - int(np.abs(misfit, out=misfit).sum(axis=0, dtype=np.int16).argmin())

    def overlap(self, lag: int) -> Packed:
        """The last block and the play that long before it, at the ticks where both were seen."""
        if not 0 < lag <= len(self._packed) - BLOCK_SAMPLES:
            return _NO_OVERLAP
        now, then = slice(-BLOCK_SAMPLES, None), slice(-BLOCK_SAMPLES - lag, -lag)
        both = np.array([self._packed[now, : YAW + 1], self._packed[then, : YAW + 1]])
        return both if self._seen is None else both[:, self._seen[now] & self._seen[then]]


def differences(overlaps: Sequence[Packed]) -> list[Difference]:
    found = [_UNLIKE] * len(overlaps)
    by_length = defaultdict(list)
    for place, overlap in enumerate(overlaps):
        if overlap.shape[1] >= _FEWEST_COMPARED:
            by_length[overlap.shape[1]].append(place)
    for places in by_length.values():
        measured = _measure(np.array([overlaps[place] for place in places]))
        for place, values in zip(places, measured.tolist(), strict=True):
            found[place] = Difference(*values)
    return found


def _measure(overlaps: Packed) -> Floats:
    """From steps, so that int16 values may wrap round and a loop may start anywhere."""
    poses = np.ascontiguousarray(overlaps.transpose(1, 0, 3, 2))  # Time comes last.
    steps, earlier = np.diff(poses) / _SCALES[:, None]
    apart = _centred((steps - earlier).cumsum(axis=-1)[..., :-1])
    pace = _centred((earlier[..., 1:] + earlier[..., :-1]) / 2)
    view = _unshifted(apart[:, YAW:], pace[:, YAW:])
    apart = _unshifted(apart, pace)[..., apart.shape[-1] % _DRIFT_TICKS :]
    drifts = apart.reshape(len(apart), YAW + 1, -1, _DRIFT_TICKS).mean(axis=-1)
    x, y, _, yaw = np.square(drifts).mean(axis=-1).T
    squares: Floats = np.column_stack([np.square(view).mean(axis=-1), yaw, x + y])
    return np.sqrt(squares)


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))


def _unshifted(apart: Floats, pace: Floats) -> Floats:
    """Less what a fraction of a tick explains: a loop need not last a whole number of them."""
    shift = (apart * pace).sum(axis=(1, 2)) / (np.square(pace).sum(axis=(1, 2)) + 1)
    return np.asarray(apart - pace * np.clip(shift, -0.6, 0.6)[:, None, None])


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
    due = np.flatnonzero(worth & ((states["lag"] > 0) | (states["wait"] == 0))).tolist()
    if not due:
        return

    def timeline(place: int) -> Timeline:
        return Timeline(history(place).reshape(-1, CHANNELS))

    lags = states["lag"].tolist()
    known = differences([timeline(at).overlap(lags[at]) if lags[at] else _NO_OVERLAP for at in due])
    gains = {place: each.points for place, each in zip(due, known, strict=True)}
    searched = [place for place in due if gains[place] < 0]
    other_lags, overlaps = {}, []
    for place in searched:
        play = timeline(place)
        other_lags[place] = play.likeliest_lag()
        overlaps.append(play.overlap(other_lags[place]))
    gains |= {at: each.points for at, each in zip(searched, differences(overlaps), strict=True)}

    for place, gain in gains.items():
        flagged, since, lag, points, wait, searches = states.item(place)
        if gain > 0 and place in other_lags:
            lag, points = other_lags[place], points if flagged or gain == _EXACT else 0
        since = since if points else ages[place] - 1
        points = min(max(points + gain, 0), _MOST_POINTS)
        flagged = points >= _FLAG_AT or (flagged and points > 0)
        states[place] = (flagged, since, lag if points else 0, points, wait, min(searches + 1, 255))
