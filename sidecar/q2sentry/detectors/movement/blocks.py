"""Cuts the samples of many players into blocks: 5 s of one player's live play, packed small.

Everything downstream works on whole blocks, which is why batching cannot change a verdict.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.rows import grown, runs
from q2sentry.events import SAMPLE, TELEPORTED, TICKS_PER_SECOND, Rows, Samples, State, Ticks

BLOCK_SECONDS = 5
BLOCK_SAMPLES = BLOCK_SECONDS * TICKS_PER_SECOND
WINDOW_BLOCKS = 140

# A packed sample is six int16, in the engine's own network precision. Positions wrap beyond the
# ±4096 units of a standard map, which leaves the steps between them exact.
X, Y, Z, YAW, PITCH, MARKS = range(6)
CHANNELS = 6
PER_UNIT = 8
PER_DEGREE = 65536 / 360
Packed = NDArray[np.int16]

# Bits of MARKS. Its high byte counts the samples lost just before this one.
LINKED = 1  # A step leads here from the sample before.
NO_YAW = 2
NO_PITCH = 4
LOST_SHIFT = 8

# A longer silence is an outage, which says nothing more about the feed that follows it.
_MOST_LOST = 50
# Beyond any rocket jump: an unmarked teleport, or a client catching up after a stall.
_LONGEST_STEP = 200
_FARTHEST = 1e6
_TICK_LIMIT = 1 << 40

_CURSOR = np.dtype(
    [("tick", "i8"), ("position", "i4", 3), ("live", "?"), ("started", "?"), ("filled", "i4")],
    align=True,
)


class BlockCutter:
    """Holds each row's unfinished block."""

    def __init__(self) -> None:
        self._cursors = np.zeros(0, _CURSOR)
        self._pending = np.zeros((0, BLOCK_SAMPLES, CHANNELS), np.int16)

    def open(self, row: int, pending: Packed | None = None) -> None:
        self._cursors = grown(self._cursors, row)
        self._pending = grown(self._pending, row)
        self._cursors[row] = 0
        if pending is not None:
            self._pending[row, : len(pending)] = pending
            self._cursors["filled"][row] = len(pending)

    def pending(self, row: int) -> Packed:
        return self._pending[row, : self.filled(row)]

    def filled(self, row: int) -> int:
        return int(self._cursors["filled"].item(row))

    def cut(self, rows: Rows, ticks: Ticks, samples: Samples) -> tuple[Rows, Packed]:
        """The blocks that these samples complete, and their rows: by row, oldest first."""
        rows, ticks, taken = self._in_order(rows, ticks)
        if len(rows):
            live, packed = self._pack(rows, ticks, samples.take(taken))
            rows, packed = rows[live], packed.compress(live, axis=0)
        if not len(rows):
            return rows, np.zeros((0, BLOCK_SAMPLES, CHANNELS), np.int16)
        return self._fill(rows, packed)

    def _in_order(self, rows: Rows, ticks: Ticks) -> tuple[Rows, Ticks, Rows]:
        """Groups by row, and drops each sample whose tick is not above all before it."""
        order = np.argsort(rows, kind="stable")
        rows, ticks = rows[order], np.clip(ticks[order], -_TICK_LIMIT, _TICK_LIMIT)
        keys = rows.astype(np.int64) * (4 * _TICK_LIMIT) + ticks
        keep = ~self._cursors["started"][rows] | (ticks > self._cursors["tick"][rows])
        keep[1:] &= keys[1:] > np.maximum.accumulate(keys)[:-1]
        return rows[keep], ticks[keep], order[keep]

    def _pack(self, rows: Rows, ticks: Ticks, samples: Samples) -> tuple[NDArray[np.bool], Packed]:
        firsts, sizes = runs(rows)
        lasts, owners = firsts + sizes - 1, rows[firsts]
        cursors = self._cursors.take(owners)

        def before(values: NDArray[Any], carried: NDArray[Any]) -> NDArray[Any]:
            shifted = np.empty_like(values)
            shifted[1:] = values[:-1]
            shifted[firsts] = carried
            return shifted

        packed = np.empty((len(rows), CHANNELS), np.int16)
        live = samples["state"] == State.PLAYING
        lost = ticks - before(ticks, cursors["tick"]) - 1
        lost[firsts[~cursors["started"]]] = 0
        linked = (lost == 0) & (samples["flags"] & TELEPORTED == 0)
        for channel, axis in enumerate("xyz"):
            sane = np.abs(samples[axis]) < _FARTHEST
            live &= sane
            position = np.rint(np.where(sane, samples[axis], 0) * PER_UNIT).astype(np.int32)
            step = position - before(position, cursors["position"][:, channel])
            linked &= np.abs(step) <= _LONGEST_STEP * PER_UNIT
            packed[:, channel] = position
            cursors["position"][:, channel] = position[lasts]
        linked &= before(live, cursors["live"])
        marks = (np.minimum(lost, _MOST_LOST) << LOST_SHIFT) | linked
        for channel, angle, unknown in ((YAW, "yaw", NO_YAW), (PITCH, "pitch", NO_PITCH)):
            sane = np.abs(samples[angle]) < _FARTHEST
            turns = np.where(sane, samples[angle], 0).astype(np.float64) * PER_DEGREE
            packed[:, channel] = np.rint(turns).astype(np.int32)
            marks[~sane] |= unknown
        packed[:, MARKS] = marks

        cursors["tick"], cursors["live"], cursors["started"] = ticks[lasts], live[lasts], True
        self._cursors.put(owners, cursors)
        return live, packed

    def _fill(self, rows: Rows, packed: Packed) -> tuple[Rows, Packed]:
        firsts, sizes = runs(rows)
        owners = rows[firsts]
        filled = self._cursors["filled"][owners]
        completed, self._cursors["filled"][owners] = np.divmod(filled + sizes, BLOCK_SAMPLES)
        first_block = np.cumsum(completed) - completed

        blocks = np.empty((completed.sum(), BLOCK_SAMPLES, CHANNELS), np.int16)
        blocks[first_block[completed > 0]] = self._pending[owners[completed > 0]]
        place = np.arange(len(rows)) + np.repeat(filled - firsts, sizes)
        spill = place - np.repeat(completed * BLOCK_SAMPLES, sizes)
        done, whole = spill < 0, _whole(packed)
        _whole(blocks)[(place + np.repeat(first_block * BLOCK_SAMPLES, sizes))[done]] = whole[done]
        _whole(self._pending)[(rows * BLOCK_SAMPLES + spill)[~done]] = whole[~done]
        return np.repeat(owners, completed), blocks


def _whole(packed: Packed) -> NDArray[np.void]:
    """One element per sample: numpy scatters these several times faster than rows of six."""
    return packed.reshape(-1).view(f"V{2 * CHANNELS}")


def cut_track(ticks: Ticks, samples: Samples) -> Packed:
    """One player's whole blocks."""
    cutter = BlockCutter()
    cutter.open(0)
    return cutter.cut(np.zeros(len(ticks), np.intp), ticks, samples)[1]


def unpack(packed: Packed) -> tuple[Ticks, Samples]:
    """A track that cuts into the same blocks again. Time out of play is left out."""
    marks = packed[:, MARKS]
    lost = (marks >> LOST_SHIFT).astype(np.int64)
    broken = marks & LINKED == 0
    broken[:1] = True
    samples = np.zeros(len(packed), SAMPLE)
    samples["flags"] = np.where(broken, TELEPORTED, 0)
    run_start = np.maximum.accumulate(np.where(broken, np.arange(len(packed)), 0))
    for channel, axis in enumerate("xyz"):
        stored = packed[:, channel]
        walked = np.cumsum(stored - np.roll(stored, 1), dtype=np.int64)
        samples[axis] = (stored[run_start] + walked - walked[run_start]) / PER_UNIT
    samples["yaw"] = np.where(marks & NO_YAW, np.nan, packed[:, YAW] / PER_DEGREE)
    samples["pitch"] = np.where(marks & NO_PITCH, np.nan, packed[:, PITCH] / PER_DEGREE)
    return np.cumsum(lost + 1), samples
