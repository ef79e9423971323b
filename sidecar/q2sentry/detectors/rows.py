"""Helps detectors to work on arrays that have a row for each player."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import Rows, Ticks


def grown(array: NDArray[Any], row: int) -> NDArray[Any]:
    """The array, or a zero-padded copy that has this row."""
    if row < len(array):
        return array
    larger = np.zeros((max(16, row + 1 + row // 4), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def rounds(rows: Rows) -> list[Rows]:
    """Splits a batch, in order, into parts that hold each row at most once."""
    counts = np.bincount(rows)
    most = int(counts.max(initial=0))
    by_row = np.argsort(rows, kind="stable")
    starts = np.cumsum(counts) - counts
    return [by_row[starts[counts > nth] + nth] for nth in range(most)]


def runs(rows: Rows) -> tuple[Rows, Rows]:
    """Where each run of equal rows starts, and its length."""
    edges = np.concatenate(([0], np.flatnonzero(rows[1:] != rows[:-1]) + 1, [len(rows)]))
    return edges[:-1], edges[1:] - edges[:-1]


def tick_keys(rows: Rows, ticks: Ticks) -> NDArray[np.int64]:
    """One number for each row's each tick, in the order of rows and then of ticks."""
    return (rows.astype(np.int64) << 40) + ticks
