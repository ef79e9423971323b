"""Keeps what each visit showed, so that it can be looked into long after the player has left."""

import asyncio
import contextlib
import sqlite3
from dataclasses import dataclass
from functools import partial
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.turns import Turn
from q2sentry.detectors.protocol import Play
from q2sentry.engine import Arrival, Engine, Finding, Observer, Player
from q2sentry.engine.records import Exhibit, exhibit, player_record
from q2sentry.moderation.habits import HabitMeter, Habits
from q2sentry.moderation.likeness import Identity
from q2sentry.moderation.policy import Policy
from q2sentry.moderation.refusals import NotFound
from q2sentry.service.history import History
from q2sentry.settings import RetentionSettings
from q2sentry.store import records as stored
from q2sentry.store.database import Database, StorageError
from q2sentry.store.matches import MatchFolder
from q2sentry.store.records import Snapshot

Record = dict[str, Any]

_REFRESH_S = 300.0
_MOST_UNSAVED, _MOST_UNSAVED_EXHIBITS = 10_000, 20


@dataclass(frozen=True)
class Known:
    """A visitor, here or long gone."""

    id: str
    name: str
    server: str
    address: str  # Empty once it has passed its retention.
    first_seen_at: float
    last_seen_at: float
    player: Player | None = None  # While the engine remembers them.
    # The rest is for those whom it does not. An earlier release kept none of it.
    last_look: Record | None = None  # An exhibit with just their record, as they left.
    exhibit: Record | None = None  # Of their latest finding that opened no case.
    habits: Habits = Habits()  # noqa: RUF009

    @property
    def identity(self) -> Identity:
        return Identity(self.id, self.name, self.address, self.habits)

    @property
    def evidence(self) -> Record | None:
        """The fullest that is kept, with their record as they left."""
        if self.exhibit and self.last_look:
            return self.exhibit | {"player": self.last_look["player"]}
        return self.last_look

    def __str__(self) -> str:
        return f"{self.name!r} (id {self.id})"


class Records(Observer):
    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        history: History,
        matches: MatchFolder,
        database: Database,
        retention: RetentionSettings,
        clock: Clock,
    ) -> None:
        self.habits = HabitMeter(engine.roster.limit)
        self.dropped = 0
        self._engine = engine
        self._policy = policy
        self._history = history
        self._matches = matches
        self._database = database
        self._keeps_visits = retention.address_days > 0
        self._clock = clock
        self._changed: dict[Player, None] = {}
        self._unsaved: dict[str, Snapshot] = {}
        self._exhibits: dict[str, tuple[Exhibit, float]] = {}  # And when each was taken.
        self._refreshed_at = clock.now()
        self._saving = asyncio.Lock()

    def take_over(self) -> None:
        """After a restart. A crash may have come before a restored player's record was saved."""
        self._changed |= dict.fromkeys(self._engine.roster)

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._changed[player] = None

    def played(self, play: Play) -> None:
        self.habits.observe(play)

    def found(self, player: Player, finding: Finding) -> None:
        self._changed[player] = None
        if player.server_bot or self._policy.reports(player, finding):
            return
        if player.id in self._exhibits or len(self._exhibits) < _MOST_UNSAVED_EXHIBITS:
            self._exhibits[player.id] = exhibit(self._engine, player, finding), self._clock.wall()

    def left(self, player: Player) -> None:
        self._snap(player)

    def forgotten(self, player: Player) -> None:
        self._changed.pop(player, None)
        self.habits.clear(player.row)

    async def save(self, *, everything: bool = False) -> None:
        async with self._saving:
            if everything or self._clock.now() - self._refreshed_at >= _REFRESH_S:
                self._refreshed_at = self._clock.now()
                self._changed |= {each: None for each in self._engine.roster if each.connected}
            turn = Turn()
            for player in list(self._changed):
                if not player.forgotten:
                    self._snap(player)
                await turn.end_if_long()
            await self._history.save()  # First, since a purge drops a record that has no visit.
            await self._write()

    async def find(self, player_id: str) -> Known:
        if player := self._engine.roster.by_id.get(player_id):
            return self._present(player)
        await self.save()
        saved = await self._database.read(lambda database: stored.find(database, player_id))
        found = await self._history.at(None, player_id)
        traces = [
            (v.name, v.server, v.address, v.first_seen_at, v.last_seen_at) for v in found.visits
        ]
        traces += [(c.name, c.server, c.address, c.opened_at, c.opened_at) for c in found.cases]
        if not saved:
            if traces:
                return Known(player_id, *traces[0])
            raise NotFound(
                f"no player has the id {player_id[:64]!r}, as far back as retention reaches; "
                "`q2sentry status` and `q2sentry history` list the ids"
            )
        last, shown = saved
        record, address = last.details["player"], traces[0][2] if traces else ""
        about = (record["name"], record["server"], address, last.first_seen_at, last.last_seen_at)
        return Known(player_id, *about, None, last.details, shown, last.habits)

    async def matches(self, player_id: str) -> list[Record]:
        """Oldest first. `kept` says whether the file is still there."""
        await self.save()

        def listed(database: sqlite3.Connection) -> list[Record]:
            return [
                {key: getattr(each, key) for key in ("file", "map", "server", "started_at")}
                | {"kept": (self._matches.folder / each.file).is_file()}
                for each in stored.appearances_of(database, player_id)
            ]

        return await self._database.read(listed)

    def _present(self, player: Player) -> Known:
        about = (player.id, player.name, player.server.name, player.address)
        return Known(*about, *self._stay(player), player, habits=self.habits.of(player.row))

    def _stay(self, player: Player) -> tuple[float, float]:
        last = self._clock.now() if player.left_at is None else player.left_at
        first = last - self._engine.live_s(player) if player.came_at is None else player.came_at
        return self._clock.wall_of(first), self._clock.wall_of(last)

    def _snap(self, player: Player) -> None:
        self._changed.pop(player, None)
        if player.server_bot or not (self._keeps_visits or player.findings):
            return
        if len(self._unsaved) >= _MOST_UNSAVED and player.id not in self._unsaved:
            self.dropped += 1
            return
        record, server = player_record(self._engine, player), player.server
        record |= {"connected": False, "earlier_names": self._history.earlier_names(player)}
        as_of, (first, last) = (player.connection[0], server.tick), self._stay(player)
        bare = Exhibit(record, player.map_name, server.replay, None, {}, as_of)
        habits = self.habits.of(player.row) if self._keeps_visits else Habits()
        self._unsaved[player.id] = Snapshot(bare.details | {"taken_at": last}, first, last, habits)

    async def _write(self) -> None:
        snapshots, exhibits = dict(self._unsaved), dict(self._exhibits)
        appearances = list(self._matches.appearances)
        if not (snapshots or exhibits or appearances):
            return
        # They go whatever happens, so that a bug in a detector's evidence costs no record.
        self._exhibits.clear()
        packed = await asyncio.to_thread(
            lambda: {
                player_id: stored.packed(taken.details | {"taken_at": at})
                for player_id, (taken, at) in exhibits.items()
            }
        )
        with contextlib.suppress(StorageError):  # Already reported, and tried again next time.
            await self._database.write(
                partial(stored.save, snapshots=snapshots, exhibits=packed, appearances=appearances)
            )
            self._unsaved = {k: v for k, v in self._unsaved.items() if v is not snapshots.get(k)}
            for _ in appearances:
                self._matches.appearances.popleft()
