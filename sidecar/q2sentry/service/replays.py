"""Finds a game's recent play again, on disk or in memory, to cut a replay from it."""

import contextlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from q2sentry.events import TICKS_PER_SECOND
from q2sentry.evidence.takes import Level, Take, take_of
from q2sentry.service.archive import Archive
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.matches import Block, tracks_of
from q2sentry.sources.recordings.matches.blocks import TABLES
from q2sentry.store.matches import Place

_MOST_BLOCKS_OF_A_GAME = 1440  # Two hours.
_MOST_BYTES_IN_MEMORY = 16 << 20  # About a quarter of an hour of 16 players.
_LATEST_TICKS = 180 * TICKS_PER_SECOND
_MOST_IN_A_CROWD = 32  # Who are considered for a clip.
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

    def move(self, moved: Callable[[Place], Place]) -> None:
        """The blocks have been written anew, and `moved` says where each is now."""
        self._games = {
            game: deque(map(moved, blocks), blocks.maxlen) for game, blocks in self._games.items()
        }
        self._in_memory = deque((game, moved(block)) for game, block in self._in_memory)
        self._bytes = sum(block.size for _, block in self._in_memory)

    def forget_unused(self, since: float) -> None:
        for game in [game for game, at in self._added_at.items() if at < since]:
            del self._games[game], self._added_at[game]


def take_from(
    shelved: Sequence[Place],
    unwritten: Callable[[], list[Block]],
    archive: Archive,
    game: int,
    visitor: str,
    moments: Collection[int],
) -> Take | None:
    """Reads only the latest play, and that around the moments."""
    latest = max((each.last_tick for each in shelved), default=0)
    spans = [(tick - _AROUND_A_MOMENT, tick + _AROUND_A_MOMENT) for tick in moments]
    # After a restart, the shelf begins with the level that was running.
    oldest = shelved[0].first_tick if shelved else 1 << 32
    older = [span for span in spans if max(span[0], 0) < oldest]
    earlier = archive.places(game, older) if older else []
    places = [*(each for each in earlier if each.last_tick < oldest), *shelved]
    blocks = read_within(places, [*spans, (latest - _LATEST_TICKS, latest)])
    return take_among([*blocks, *unwritten()], visitor, _MOST_IN_A_CROWD)


def read_within(places: Iterable[Place], spans: Collection[tuple[int, int]]) -> list[Block]:
    blocks = []
    for each in places:
        wanted = any(each.first_tick <= last and first <= each.last_tick for first, last in spans)
        if wanted and each.table in TABLES:
            # The admin may have moved the file, or it may have been erased to make room.
            with contextlib.suppress(OSError, RecordingError):
                blocks.append(each.read())
    return blocks


def take_among(blocks: Sequence[Block], visitor: str, most: int | None = None) -> Take | None:
    sampled = (block for block in blocks if block.table == "samples" and len(block.ticks))
    levels = [
        Level(int(next(own).ticks.min()), match.map_name, match.map_checksum)
        for match, own in groupby(sampled, lambda block: block.match)
    ]
    # Making a track is most of the work, so a crowd is thinned out first.
    if most and len(ranked := _nearest_first(blocks, visitor)) > most:
        blocks = [_only(set(ranked[:most]), block) for block in blocks]
    tracks = tracks_of(blocks) if blocks else []
    suspect = next((t for t in tracks if t.visit and t.visit.visitor == visitor), None)
    return take_of(suspect, tracks, levels) if suspect else None


def _nearest_first(blocks: Sequence[Block], visitor: str) -> list[int]:
    """Connections: the visitor's own, their victims', and then by where each last was."""
    visitors = {member.connection: member.visitor for block in blocks for member in block.members}
    hits = [reported.hit for block in blocks for reported in block.hits]
    places = dict.fromkeys((hit.attacker for hit in hits), 0j)
    for rows in (block.rows[::-1] for block in blocks if block.table == "samples"):
        connections, last = np.unique(rows["connection"], return_index=True)
        where = map(complex, rows["x"][last].tolist(), rows["y"][last].tolist())
        places.update(zip(connections.tolist(), where, strict=True))
    played = sorted(visitors.keys() & places.keys())
    own = [connection for connection in played if visitors[connection] == visitor]
    victims = {hit.victim for hit in hits if visitors.get(hit.attacker) == visitor}
    here = places[own[-1]] if own else 0j
    return sorted(played, key=lambda c: (c not in own, c not in victims, abs(places[c] - here)))


def _only(connections: set[int], block: Block) -> Block:
    kept = np.flatnonzero(np.isin(block.rows["connection"], list(connections)))
    return replace(
        block,
        ticks=block.ticks[kept],
        rows=block.rows.take(kept),
        members=[member for member in block.members if member.connection in connections],
        hits=[reported for reported in block.hits if reported.hit.attacker in connections],
    )
