"""Gathers live play into matches, writes them every few seconds, and cuts replays from them."""

import asyncio
import itertools
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.clock import Clock
from q2sentry.base.turns import Turn
from q2sentry.detectors.protocol import Play
from q2sentry.engine import Arrival, Engine, Observer, Player, Server
from q2sentry.engine.roster import RETURN_WITHIN_S
from q2sentry.events import Match, ReportedHit, State, Ticks
from q2sentry.evidence.takes import Source
from q2sentry.service.archive import Archive
from q2sentry.service.replays import Shelf, take_from
from q2sentry.sources.recordings.limits import MAX_BLOCK_ROWS
from q2sentry.sources.recordings.matches import Block, Member
from q2sentry.sources.recordings.matches.blocks import TABLES, Stored
from q2sentry.store.matches import Holdings, MatchFolder, Place

log = logging.getLogger(__name__)

# With the half minute for which the system may hold a write back, a crash loses under a minute.
_WRITE_EVERY_S = 10.0
_TIDY_EVERY_S = 60.0
# When the disk cannot keep up, the match gets a gap and memory stays flat.
_MOST_WAITING = {"samples": MAX_BLOCK_ROWS, "commands": MAX_BLOCK_ROWS, "hits": 50_000}
_WRITE_AT_SHARE = 0.7  # No sooner, since a block costs much the same however small it is.
_HITS_IN_A_BLOCK = 2000


class _Level(NamedTuple):
    number: int
    match: Match


class _Rows(NamedTuple):
    """Of one table, from many matches. They come in runs that are of one level and one tick."""

    runs: NDArray[np.int64]  # A row for each: the level, the tick, its start and its end.
    rows: NDArray[np.void]

    @classmethod
    def of(cls, levels: NDArray[np.intp], ticks: Ticks, rows: NDArray[np.void]) -> "_Rows":
        ends = np.flatnonzero((levels[1:] != levels[:-1]) | (ticks[1:] != ticks[:-1])) + 1
        starts, ends = np.append(0, ends), np.append(ends, len(rows))
        runs = np.column_stack([levels[starts], ticks[starts], starts, ends])
        return cls(runs, np.ascontiguousarray(rows))


_Run = tuple[int, memoryview]  # A tick, and packed rows.


@dataclass
class _Buffer:
    """The play that has not been written."""

    matches: dict[int, Match] = field(default_factory=dict)  # By the level's number.
    members: dict[int, dict[int, Member]] = field(default_factory=lambda: defaultdict(dict))
    tables: dict[str, list[_Rows]] = field(default_factory=lambda: {name: [] for name in TABLES})
    hits: dict[int, list[ReportedHit]] = field(default_factory=lambda: defaultdict(list))
    waiting: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)

    def has_room(self, what: str, count: int) -> bool:
        fits = self.waiting[what] + count <= _MOST_WAITING[what]
        (self.waiting if fits else self.dropped)[what] += count
        return fits

    def copy(self, game: int) -> "_Buffer":
        """Enough of it to give one game's blocks later, in another thread."""
        own = {number: match for number, match in self.matches.items() if match.game == game}
        return _Buffer(
            own,
            {number: dict(self.members[number]) for number in own},
            {name: list(parts) for name, parts in self.tables.items()},
            {number: list(self.hits.get(number, ())) for number in own},
        )

    def blocks(self) -> Iterator[list[Block]]:
        """Those of each match that has any play, in the order in which the matches began."""
        tables = {name: self._by_level(name) for name in TABLES}
        for number, match in sorted(self.matches.items()):
            members, hits = list(self.members[number].values()), self.hits.get(number, [])
            ticks, samples = _joined(tables["samples"][number], "samples")
            blocks = [Block(match, "samples", ticks, samples, members, hits[:_HITS_IN_A_BLOCK])]
            blocks += [
                Block(
                    match, "samples", ticks[:0], samples[:0], members, hits[at:][:_HITS_IN_A_BLOCK]
                )
                for at in range(_HITS_IN_A_BLOCK, len(hits), _HITS_IN_A_BLOCK)
            ]
            blocks.append(
                Block(match, "commands", *_joined(tables["commands"][number], "commands"))
            )
            if blocks := [block for block in blocks if len(block.rows) or block.hits]:
                yield blocks

    def _by_level(self, table: str) -> dict[int, list[_Run]]:
        by_level: dict[int, list[_Run]] = {number: [] for number in self.matches}
        size = TABLES[table].itemsize
        for runs, rows in self.tables[table]:
            packed = rows.view(np.uint8).data
            for level, tick, start, end in runs.tolist():
                if level in by_level:
                    by_level[level].append((tick, packed[start * size : end * size]))
        return by_level


def _joined(runs: Sequence[_Run], table: str) -> tuple[Ticks, NDArray[np.void]]:
    columns = TABLES[table]
    ticks = np.array([tick for tick, _ in runs], np.int64)
    counts = np.array([len(packed) // columns.itemsize for _, packed in runs], np.intp)
    rows = np.frombuffer(bytearray().join(packed for _, packed in runs), columns)
    return ticks.repeat(counts), rows


class _Written(NamedTuple):
    game: int
    places: Sequence[Place]


class Recorder(Observer):
    """With recording off, or while the disk takes nothing, recent play is kept only in memory."""

    def __init__(self, engine: Engine, folder: MatchFolder, clock: Clock, *, enabled: bool) -> None:
        self.enabled = enabled
        self.problem: str | None = None
        self.dropped: Counter[str] = Counter()  # Of "samples", "commands" and "hits".
        self.holdings = Holdings()
        self.archive = Archive(folder.folder)
        self._engine = engine
        self._folder = folder
        self._clock = clock
        self._numbers = itertools.count(1)
        self._levels: dict[int, _Level] = {}  # The present one of each game.
        self._level_of_row = np.zeros(engine.roster.limit, np.intp)
        self._buffers = deque([_Buffer()])  # The last is filling, and one before is being written.
        self._shelf = Shelf()
        self._writing = asyncio.Lock()
        self._write_at = self._tidy_at = 0.0

    async def load(self) -> None:
        """A level that goes on through a restart stays in one file."""
        await self._tidy()
        since = self._clock.wall() - RETURN_WITHIN_S
        for match, places in await asyncio.to_thread(self._folder.resume, since):
            self._levels[match.game] = _Level(next(self._numbers), match)
            self._shelf.add(match.game, places, self._clock.now())

    def beat(self, server: Server) -> None:
        beat, level = server.heartbeat, self._levels.get(server.game)
        assert beat
        if not level or (level.match.level, level.match.map_name) != (beat.level, server.map_name):
            name = server.name if beat.server_name else ""  # Otherwise it is an address.
            about = (beat.level, server.map_name, beat.map_checksum, self._clock.wall())
            self._levels[server.game] = _Level(
                next(self._numbers), Match(name, server.game, *about)
            )
            for player in server.players():
                self._seat(player, self._buffers[-1])

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._seat(player, self._buffers[-1])

    def renamed(self, player: Player) -> None:
        self._seat(player, self._buffers[-1])

    def played(self, play: Play) -> None:
        buffer = self._buffers[-1]
        for name, (rows, ticks, table) in {
            "samples": (play.rows, play.ticks, play.samples),
            "commands": (play.command_rows, play.command_ticks, play.commands),
        }.items():
            if len(rows) and buffer.has_room(name, len(rows)):
                buffer.tables[name].append(_Rows.of(self._level_of_row[rows], ticks, table))
        for row, after_tick, hit in play.hits_as_sent:
            if buffer.has_room("hits", 1):
                buffer.hits[self._level_of_row.item(row)].append(ReportedHit(after_tick, hit))

    def source_for(self, player: Player) -> Source:
        """Quick. What it returns does the reading, later and in any thread."""
        game = player.connection[0]
        unwritten = [buffer.copy(game) for buffer in self._buffers]
        blocks = partial(_blocks_of, unwritten)
        return partial(take_from, self._shelf.of(game), blocks, self.archive, game, player.id)

    async def write_if_due(self) -> None:
        waiting = self._buffers[-1].waiting
        filling = any(waiting[what] > _WRITE_AT_SHARE * n for what, n in _MOST_WAITING.items())
        if filling or self._clock.now() >= self._write_at:
            await self.flush()

    async def flush(self) -> None:
        async with self._writing:
            self._write_at = self._clock.now() + _WRITE_EVERY_S
            buffer, fresh = self._buffers[0], _Buffer()
            for server in self._engine.servers:
                for player in server.players():
                    self._seat(player, fresh)
            self._buffers.append(fresh)
            slow = "the recorder cannot keep up, so matches have gaps" if buffer.dropped else None
            try:
                encoded = await self._encode(buffer)
                now = self._clock.wall()
                written, fault = await asyncio.to_thread(self._write, encoded, buffer.dropped, now)
            finally:
                self._buffers.popleft()
            for game, places in written:
                self._shelf.add(game, places, self._clock.now())
            if self.enabled:
                self.dropped += buffer.dropped
                self._report(fault or slow)
            self.holdings = self._folder.holdings()
            if self._clock.now() >= self._tidy_at:
                await self._tidy()

    async def rewrite(self, work: Callable[[], Callable[[Place], Place]]) -> None:
        """Lets `work` change stored blocks, in a thread. It returns where each is then."""
        async with self._writing:
            try:
                self._shelf.move(await asyncio.to_thread(work))
            finally:
                self.archive.forget()

    def _seat(self, player: Player, buffer: _Buffer) -> None:
        game, connection = player.connection
        if level := self._levels.get(game):
            self._level_of_row[player.row] = level.number
            buffer.matches[level.number] = level.match
            who = (player.slot, player.name, player.id, player.visits, player.server_bot)
            buffer.members[level.number][connection] = Member(connection, *who)

    async def _encode(self, buffer: _Buffer) -> list[list[Stored]]:
        encoded, turn = [], Turn()
        for blocks in buffer.blocks():
            # A level in which everybody only ever watches leaves no file.
            if self._folder.has_begun(blocks[0].match) or any(map(_shows_play, blocks)):
                encoded.append([block.encode() for block in blocks])
            await turn.end_if_long()
        return encoded

    def _write(
        self, matches: Sequence[Sequence[Stored]], dropped: Counter[str], now: float
    ) -> tuple[list[_Written], str | None]:
        written, fault = [], None
        for blocks in matches:
            places = [Place.of(block) for block in blocks]
            try:
                if self.enabled:
                    places = self._folder.append(blocks, now)
            except OSError as error:
                fault = f"cannot record to {self._folder.folder}: {error.strerror}"
                for heading in (block.heading for block in blocks):
                    dropped.update({heading.table: heading.rows, "hits": len(heading.hits)})
            written.append(_Written(blocks[0].heading.match.game, places))
        return written, fault

    async def _tidy(self) -> None:
        now = self._clock.now()
        self._tidy_at = now + _TIDY_EVERY_S
        self._shelf.forget_unused(since=now - RETURN_WITHIN_S)
        for game in self._levels.keys() - self._engine.servers.by_game.keys() - self._shelf.games():
            del self._levels[game]
            self._folder.close(game)
        try:
            await asyncio.to_thread(self._folder.tidy, self._clock.cautious_wall())
        except OSError as error:
            self._report(f"cannot erase old matches in {self._folder.folder}: {error.strerror}")
        self.holdings = self._folder.holdings()

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.error("%s. Detection goes on.", problem)
        self.problem = problem


def _blocks_of(buffers: Sequence[_Buffer]) -> list[Block]:
    return [block for buffer in buffers for blocks in buffer.blocks() for block in blocks]


def _shows_play(block: Block) -> bool:
    return block.table == "samples" and bool(
        block.hits or (block.rows["state"] == State.PLAYING).any()
    )
