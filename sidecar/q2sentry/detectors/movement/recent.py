"""The counts of each row's last few blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement.blocks import Packed
from q2sentry.detectors.rows import grown
from q2sentry.events import Rows

Count = Callable[[Packed], NDArray[Any]]


class RecentCounts:
    """They are not saved. A row that was forgotten is counted again when its next block comes."""

    def __init__(self, blocks: int, width: int, count: Count, rows: int) -> None:
        """Keeps only the first `width` bins."""
        self._blocks, self._width, self._count = blocks, width, count
        self._counts = np.zeros((rows, blocks, width), np.uint8)  # No bin of a block passes 49.
        self._known = np.zeros(rows, bool)
        self._sum_type = np.uint8 if 49 * blocks < 256 else np.uint16

    def forget(self, row: int) -> None:
        self._counts, self._known = grown(self._counts, row), grown(self._known, row)
        self._known[row] = False

    def push(
        self,
        rows: Rows,
        ages: NDArray[np.int64],
        newest: NDArray[Any],
        own_blocks: Callable[[int, int], Packed],
    ) -> NDArray[Any]:
        """Returns the sums. `own_blocks` gives a row's last so many, the newest included."""
        if len(stale := np.flatnonzero(~self._known[rows])):
            earlier = [own_blocks(row, self._blocks)[:-1] for row in rows[stale].tolist()]
            sizes = [len(blocks) for blocks in earlier]
            before = np.concatenate([np.arange(-size, 0) for size in sizes])
            places = (np.repeat(ages[stale], sizes) + before) % self._blocks
            self._counts[rows[stale]], self._known[rows[stale]] = 0, True
            counts = self._count(np.concatenate(earlier))
            self._counts[np.repeat(rows[stale], sizes), places] = counts[:, : self._width]
        self._counts[rows, ages % self._blocks] = newest[:, : self._width]
        return np.asarray(self._counts[rows].sum(axis=1, dtype=self._sum_type))
