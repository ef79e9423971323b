"""Finds the rows of a whole batch of samples at once."""

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import Rows

NOBODY = -1


class RowIndex:
    """Connected players, by their server's serial number and their connection number."""

    def __init__(self) -> None:
        self._row_of_key: dict[int, int] = {}
        self._index: tuple[NDArray[np.int64], Rows] | None = None

    def add(self, serial: int, connection: int, row: int) -> None:
        self._row_of_key[serial << 32 | connection] = row
        self._index = None

    def remove(self, serial: int, connection: int) -> None:
        del self._row_of_key[serial << 32 | connection]
        self._index = None

    def rows(self, serials: NDArray[np.int64], connections: NDArray[np.uint32]) -> Rows:
        known, rows = self._index = self._index or self._sorted()
        keys = serials << 32 | connections
        places = np.searchsorted(known, keys)
        return np.where(known[places] == keys, rows[places], NOBODY)

    def _sorted(self) -> tuple[NDArray[np.int64], Rows]:
        # A last entry above every key, so that a search always lands somewhere.
        keys = np.array([*self._row_of_key, np.iinfo(np.int64).max], np.int64)
        rows = np.array([*self._row_of_key.values(), NOBODY], np.intp)
        order = np.argsort(keys)
        return keys[order], rows[order]
