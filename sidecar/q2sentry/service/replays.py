"""Finds a game's recent play again, on disk or in memory, to cut a replay from it."""

import contextlib
from collections import deque
from collections.abc import Callable, Collection, Sequence

from q2sentry.events import TICKS_PER_SECOND
from q2sentry.evidence.clips import Take, take_of
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.matches import Block, tracks_of
from q2sentry.store.matches import Place

_MOST_BLOCKS_OF_A_GAME = 1440  # Two hours.
_MOST_BYTES_IN_MEMORY = 16 << 20  # About a quarter of an hour of 16 players.
_LATEST_TICKS = 180 * TICKS_PER_SECOND
_AROUND_A_MOMENT = 30 * TICKS_PER_SECOND


class Shelf:
    """Each game's latest blocks, oldest first."""

    def __init__(self) -> None:
        self._games: dict[int, deque[Place]] = {}
        self._added_at: dict[int, float] = {}
        self._in_memory: deque[tuple[int, Place]] = deque()
        self._bytes = 0

    def of(self, game: int) -> list[Place]:
        return list(self._games.get(game, ()))

    def games(self) -> set[int]:
        return set(self._games)

    def add(self, game: int, blocks: Sequence[Place], now: float) -> None:
        self._games.setdefault(game, deque(maxlen=_MOST_BLOCKS_OF_A_GAME)).extend(blocks)
        self._added_at[game] = now
        for block in blocks:
            if isinstance(block.source, bytes):
                self._in_memory.append((game, block))
                self._bytes += block.size
        while self._bytes > _MOST_BYTES_IN_MEMORY:
            owner, oldest = self._in_memory.popleft()
            self._bytes -= oldest.size
            with contextlib.suppress(KeyError, ValueError):
                self._games[owner].remove(oldest)

    def forget_unused(self, since: float) -> None:
        for game in [game for game, at in self._added_at.items() if at < since]:
            del self._games[game], self._added_at[game]


def take_from(
    kept: Sequence[Place],
    unwritten: Callable[[], list[Block]],
    connection: int,
    level_from: int,
    moments: Collection[int],
) -> Take | None:
    """Reads only the latest play, and that around the moments."""
    latest = max((each.last_tick for each in kept), default=0)
    wanted = [(latest - _LATEST_TICKS, latest)]
    wanted += [(tick - _AROUND_A_MOMENT, tick + _AROUND_A_MOMENT) for tick in moments]
    blocks = []
    for each in kept:
        if each.table == "samples" and any(
            each.first_tick <= last and first <= each.last_tick for first, last in wanted
        ):
            # The admin may have moved the file, or it may have been erased to make room.
            with contextlib.suppress(OSError, RecordingError):
                blocks.append(each.read())
    blocks += unwritten()
    tracks = tracks_of(blocks) if blocks else []
    suspect = next((track for track in tracks if track.connection == connection), None)
    return take_of(suspect, tracks, level_from) if suspect else None
