"""What a detector remembers. It holds these as attributes, and the engine does their upkeep.

The engine clears them for each new player, saves them as play goes on, and restores them after a
restart. Each is stored under its attribute's name, so renaming one takes a migration.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import isnan
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from q2sentry.base.codec import Codec
from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.rows import grown

# A visit spans reconnects. Whoever reconnects may be somebody else in the same house, so whatever
# can lead to a kick should last only for a connection.
Lifetime = Literal["connection", "visit"]
Kept = TypeVar("Kept")


class PlayerState(ABC):
    """Something for each row: a small integer that stands for one visitor, and is reused."""

    lasts: Lifetime = "connection"

    @abstractmethod
    def open(self, row: int) -> None:
        """Makes room for the row, and clears it for a new visitor."""

    def resume(self, row: int) -> None:
        """The visitor is back on a new connection."""
        if self.lasts == "connection":
            self.open(row)

    def save(self, row: int) -> Any:
        """JSON data, or None if there is nothing to keep."""
        return None

    def restore(self, row: int, saved: Any) -> None:
        """Fills a row that was just opened. Raises Q2SentryError if `saved` is damaged."""


class Numbers(PlayerState):
    """A numpy array with an entry for each row, to work on many players at once. It starts at 0.

    `columns` is a dtype, and indexing is the array's. The array is replaced when it grows, so keep
    no view of it between calls. A column that is added later starts at 0 for saved players too.
    """

    def __init__(
        self, columns: DTypeLike, *, lasts: Lifetime = "connection", saved: bool = True
    ) -> None:
        self.lasts = lasts
        self._saved = saved
        self._table: NDArray[Any] = np.zeros(0, columns)

    def __getitem__(self, index: Any) -> Any:
        return self._table[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        self._table[index] = values

    def open(self, row: int) -> None:
        self._table = grown(self._table, row)
        self._table[row] = 0

    def save(self, row: int) -> Any:
        return _as_data(self._table[row, ...]) if self._saved else None

    def restore(self, row: int, saved: Any) -> None:
        _fill(self._table[row, ...], saved)


class Objects(dict[int, Kept], PlayerState):
    """A dict by row, of dataclasses or any other type that pydantic can check."""

    def __init__(
        self, kind: type[Kept], *, lasts: Lifetime = "connection", saved: bool = True
    ) -> None:
        self.lasts = lasts
        self._codec = Codec(kind, "it") if saved else None

    def open(self, row: int) -> None:
        self.pop(row, None)

    def save(self, row: int) -> Any:
        return self._codec.dump(self[row]) if self._codec and row in self else None

    def restore(self, row: int, saved: Any) -> None:
        if self._codec:
            self[row] = self._codec.load(saved)


class Chunk(NamedTuple):
    """A stretch of a row's history. `end` and `needed_from` count in the history's own units."""

    data: bytes
    end: int
    needed_from: int  # Earlier chunks that end at or before this can go.
    # Where `data` ends in a table of int16, its columns and its bytes. It is then stored smaller.
    table: tuple[int, int] = (0, 0)


class History(PlayerState):
    """State that is too large to write again and again. A detector can have one."""

    @abstractmethod
    def chunk(self, row: int, since: int) -> Chunk | None:
        """What came after the chunk that ended there."""

    @abstractmethod
    def restore_chunks(self, row: int, chunks: Sequence[bytes]) -> None:
        """Takes the `data` of the chunks that are still needed, oldest first."""


class ByServer(dict[str, Kept]):
    """Like `Objects`, for what a server's players share. The key is the server's name."""

    def __init__(self, kind: type[Kept]) -> None:
        self._codec = Codec(kind, "it")

    def save(self, server: str) -> Any:
        return self._codec.dump(self[server]) if server in self else None

    def restore(self, server: str, saved: Any) -> None:
        self[server] = self._codec.load(saved)


class Upkeep:
    """All the state that one detector declares, in the order of its attributes."""

    def __init__(self, detector: object) -> None:
        named = {name.lstrip("_"): each for name, each in vars(detector).items()}
        self._players = {n: each for n, each in named.items() if isinstance(each, PlayerState)}
        self._servers = {n: each for n, each in named.items() if isinstance(each, ByServer)}
        histories = [each for each in named.values() if isinstance(each, History)]
        assert len(histories) <= 1, "chunks are stored under the name of their detector"
        self._history = histories[0] if histories else None

    def open(self, row: int) -> None:
        for state in self._players.values():
            state.open(row)

    def resume(self, row: int) -> None:
        for state in self._players.values():
            state.resume(row)

    def save(self, row: int) -> Any:
        """JSON data, or None if there is nothing to keep."""
        saved = {name: state.save(row) for name, state in self._players.items()}
        return {name: data for name, data in saved.items() if data is not None} or None

    def save_history(self, row: int, since: int) -> Chunk | None:
        return self._history.chunk(row, since) if self._history else None

    def restore(self, row: int, saved: Any, history: Sequence[bytes] = ()) -> None:
        """Fills a row that was just opened. After an error it must be opened again."""
        if self._history and history:
            self._history.restore_chunks(row, history)
        _restore(self._players, row, saved)

    def save_server(self, server: str) -> Any:
        saved = {name: state.save(server) for name, state in self._servers.items()}
        return {name: data for name, data in saved.items() if data is not None} or None

    def restore_server(self, server: str, saved: Any) -> None:
        _restore(self._servers, server, saved)

    def forget_server(self, server: str) -> None:
        for state in self._servers.values():
            state.pop(server, None)


def _restore(states: dict[str, Any], key: int | str, saved: Any) -> None:
    for name, data in _known({} if saved is None else saved, list(states)):
        try:
            states[name].restore(key, data)
        except Q2SentryError as error:
            raise Q2SentryError(f"cannot restore {name!r}: {error}") from None


def _known(saved: Any, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    if not isinstance(saved, dict):
        raise Q2SentryError("it is damaged: it should be an object")
    return ((name, saved[name]) for name in names if saved.get(name) is not None)


def _as_data(values: NDArray[Any]) -> Any:
    """Leaves out columns of zeros, and the zeros at the end of a list."""
    if not values.tobytes().strip(b"\0"):
        return None
    if names := values.dtype.names:
        return {name: data for name in names if (data := _as_data(values[name])) is not None}
    return np.trim_zeros(values.ravel(), "b").tolist() if values.ndim else values.item()


def _fill(values: NDArray[Any], saved: Any) -> None:
    if names := values.dtype.names:
        for name, data in _known(saved, names):
            _fill(values[name], data)
        return
    numbers = saved if isinstance(saved, list) else [saved]
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        values.flat[: len(numbers)] = np.array(numbers, values.dtype)
        pairs = zip(values.flat[: len(numbers)].tolist(), numbers, strict=True)
        if all(kept == given or (isnan(kept) and isnan(given)) for kept, given in pairs):
            return
    raise Q2SentryError(f"it is damaged: {str(saved)[:40]!r} does not fit {values.dtype}")
