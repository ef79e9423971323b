"""Saves the engine's servers and players as play goes on, and brings them back after a restart."""

import json
import logging
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.codec import Codec
from q2sentry.base.errors import Q2SentryError
from q2sentry.engine import Engine, Finding, Observer, Player, Server
from q2sentry.engine.roster import RETURN_WITHIN_S
from q2sentry.events import Presence
from q2sentry.evidence.sequels import Sequel
from q2sentry.store.database import Database, Work, overwriting
from q2sentry.store.packing import pack, unpack

log = logging.getLogger(__name__)

_PLAYERS_AT_ONCE = 100

Row = tuple[Any, ...]


@dataclass(slots=True)
class _SavedServer:
    own_name: str
    place: tuple[str, int] | None
    game: int
    replay: bool
    detectors: dict[str, Any]


@dataclass(slots=True)
class _SavedPlayer:
    server: str
    connection: tuple[int, int]
    slot: int
    name: str  # Its bytes, as Latin-1.
    address: str
    server_bot: bool
    detectors: dict[str, Any]
    visits: int = 1
    live_s_on_arrival: float = 0.0
    brief_visits: int = 0
    findings: tuple[Finding, ...] = ()
    standing: tuple[Finding, ...] = ()
    sequels: dict[str, Sequel] = field(default_factory=dict)


@dataclass(slots=True)
class _Progress:
    """How much of a player is on disk."""

    left_at: float | None = None
    history: dict[str, int] = field(default_factory=dict)  # Where each detector's last chunk ends.
    damaged: list[str] = field(default_factory=list)  # The detectors whose old chunks must all go.


@dataclass
class _Batch:
    players: list[Row] = field(default_factory=list)
    chunks: list[Row] = field(default_factory=list)
    needed_from: list[Row] = field(default_factory=list)


_SERVER = Codec(_SavedServer, "what was saved of it")
_PLAYER = Codec(_SavedPlayer, "what was saved of them")


class Checkpoints(Observer):
    def __init__(self, engine: Engine, database: Database, clock: Clock) -> None:
        self._engine = engine
        self._database = database
        self._clock = clock
        self._saved: dict[Player, _Progress] = {}

    def forgotten(self, player: Player) -> None:
        self._saved.pop(player, None)

    async def save(self) -> None:
        if not self._database.on_disk:
            return
        await self._database.write(self.servers_now())
        everybody = list(self._engine.roster)
        for start in range(0, len(everybody), _PLAYERS_AT_ONCE):
            await self._save_players(everybody[start : start + _PLAYERS_AT_ONCE])
        kept = json.dumps(list(self._engine.roster.by_id))
        await self._database.write(partial(_erase_the_forgotten, kept=kept))

    def servers_now(self) -> Work[None]:
        return partial(_write_servers, rows=[self._server_row(s) for s in self._engine.servers])

    def load(self, database: sqlite3.Connection) -> None:
        for name, heard_at, details in database.execute("SELECT * FROM servers"):
            try:
                self._restore_server(name, _SERVER.load(json.loads(details)), heard_at)
            except (Q2SentryError, ValueError) as error:
                log.error("server %r starts afresh: %s", name, error)
        recent = "SELECT * FROM players WHERE seen_at > ? ORDER BY seen_at"
        for row in database.execute(recent, (self._clock.wall() - RETURN_WITHIN_S,)):
            try:
                self._restore_player(database, row)
            except (Q2SentryError, ValueError) as error:
                log.error("player %s starts afresh: %s", row["id"], error)
                if player := self._engine.roster.by_id.get(row["id"]):
                    self._engine.roster.forget(player)

    def _server_row(self, server: Server) -> Row:
        states = {each.name: each.save_server(server.name) for each in self._engine.detectors}
        states = {name: state for name, state in states.items() if state is not None}
        saved = _SavedServer(server.own_name, server.place, server.game, server.replay, states)
        return server.name, self._clock.wall_of(server.heard_at), json.dumps(_SERVER.dump(saved))

    def _restore_server(self, name: str, saved: _SavedServer, heard_at: float) -> None:
        heard_at = self._clock.moment_of(heard_at)
        server = Server(name, saved.own_name, heard_at, saved.place, saved.game)
        server.replay = saved.replay
        if name not in self._engine.servers.by_name and self._engine.servers.add(server):
            for detector in self._engine.detectors:
                state = saved.detectors.get(detector.name)
                if state and (damage := detector.restore_server(name, state)):
                    log.error("%r starts afresh on server %r: %s", detector.name, name, damage)

    async def _save_players(self, players: Sequence[Player]) -> None:
        batch, progress = _Batch(), {}
        for player in players:
            before = self._saved.get(player) or _Progress()
            if not player.forgotten and (player.connected or player.left_at != before.left_at):
                progress[player] = self._add_player(batch, player, before)
        if progress:
            await self._database.write(partial(_write_players, batch=batch))
            self._saved |= {p: state for p, state in progress.items() if not p.forgotten}

    def _add_player(self, batch: _Batch, player: Player, before: _Progress) -> _Progress:
        states, progress = {}, _Progress(player.left_at)
        batch.needed_from += [(player.id, name, sys.maxsize) for name in before.damaged]
        for detector in self._engine.detectors:
            name, since = detector.name, before.history.get(detector.name, 0)
            if (state := detector.save(player.row)) is not None:
                states[name] = state
            if chunk := detector.save_history(player.row, since):
                batch.chunks.append(
                    (player.id, chunk.end, since, pack(chunk.data, *chunk.table), name)
                )
                batch.needed_from.append((player.id, name, chunk.needed_from))
            if chunk or since:
                progress.history[name] = chunk.end if chunk else since
        saved = _SavedPlayer(
            player.server.name,
            player.connection,
            player.slot,
            player.raw_name.decode("latin-1"),
            player.address,
            player.server_bot,
            states,
            player.visits,
            player.live_s_on_arrival,
            player.brief_visits,
            player.findings,
            tuple(player.standing),
            self._engine.detectors.sequels(player),
        )
        moment = self._clock.now() if player.left_at is None else player.left_at
        seen_at = self._clock.wall_of(moment)
        live_ticks = int(self._engine.live_ticks[player.row])
        batch.players.append((player.id, pack(_PLAYER.dump_json(saved)), live_ticks, seen_at))
        return progress

    def _restore_player(self, database: sqlite3.Connection, row: sqlite3.Row) -> None:
        engine, saved = self._engine, _PLAYER.load(json.loads(unpack(row["details"])))
        left_at, name = self._clock.moment_of(row["seen_at"]), saved.name.encode("latin-1")
        server = engine.servers.by_name.get(saved.server)
        server = server or engine.servers.add(Server(saved.server, saved.server, left_at))
        if server is None or saved.connection in engine.roster.by_connection:
            return
        presence = Presence(
            saved.connection[1], saved.slot, saved.server_bot, saved.address.encode(), name
        )
        if (player := engine.roster.add(server, saved.connection, presence, row["id"])) is None:
            return
        engine.roster.leave(player, left_at, played_s=0)  # Until their plugin says otherwise.
        engine.open_row(player.row)
        engine.live_ticks[player.row] = row["live_samples"]
        player.visits, player.brief_visits = saved.visits, saved.brief_visits
        player.live_s_on_arrival, player.findings = saved.live_s_on_arrival, saved.findings
        engine.detectors.sequels(player).update(saved.sequels)
        running = {detector.name for detector in engine.detectors}
        player.standing = [each for each in saved.standing if each.detector in running]

        progress, history = _Progress(left_at), defaultdict(list)
        chunks = (
            "SELECT detector, until, chunk FROM history WHERE player_id = ? ORDER BY until, since"
        )
        for owner, until, chunk in database.execute(chunks, (player.id,)):
            progress.history[owner] = until
            history[owner].append(chunk)
        for detector in engine.detectors:
            state = saved.detectors.get(detector.name)
            if state is None and detector.name not in history:
                continue
            if damage := detector.restore(player.row, state, map(unpack, history[detector.name])):
                log.error("%r starts afresh on %s: %s", detector.name, player, damage)
                progress.history.pop(detector.name, None)
                progress.damaged.append(detector.name)
        self._saved[player] = progress
        engine.detectors.review(player)


def _insert(database: sqlite3.Connection, statement: str, rows: Sequence[Row]) -> None:
    """The rows take the place of `{}` in the statement."""
    # Few statements: each further one would wait for the busy event loop to yield the GIL.
    for start in range(0, len(rows), 5 * _PLAYERS_AT_ONCE):
        some = rows[start : start + 5 * _PLAYERS_AT_ONCE]
        marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        database.execute(statement.format(marks), [value for row in some for value in row])


def _write_servers(database: sqlite3.Connection, rows: list[Row]) -> None:
    database.execute(
        "DELETE FROM servers WHERE name NOT IN (SELECT value FROM json_each(?))",
        (json.dumps([name for name, *_ in rows]),),
    )
    # An update, because REPLACE would write the pages of the index too.
    _insert(
        database,
        "INSERT INTO servers VALUES {} ON CONFLICT (name)"
        " DO UPDATE SET (heard_at, details) = (excluded.heard_at, excluded.details)",
        rows,
    )


def _write_players(database: sqlite3.Connection, batch: _Batch) -> None:
    _insert(
        database,
        "INSERT INTO players VALUES {} ON CONFLICT (id) DO UPDATE SET details = excluded.details,"
        " live_samples = excluded.live_samples, seen_at = excluded.seen_at",
        batch.players,
    )
    [expired] = database.execute(
        "SELECT json_group_array(DISTINCT old.rowid) FROM json_each(?) AS new"
        " CROSS JOIN history AS old ON old.player_id = json_extract(new.value, '$[0]')"
        " AND old.detector = json_extract(new.value, '$[1]')"
        " AND old.until <= json_extract(new.value, '$[2]')",
        (json.dumps(batch.needed_from),),
    ).fetchone()
    # New chunks take the rows of old ones, so that one page is written instead of two.
    free, count = json.loads(expired), len(batch.chunks)
    rows = [(*chunk, row) for chunk, row in zip_longest(batch.chunks, free[:count])]
    columns = "player_id, until, since, chunk, detector, rowid"
    _insert(database, f"REPLACE INTO history ({columns}) VALUES {{}}", rows)
    database.execute(
        "DELETE FROM history WHERE rowid IN (SELECT value FROM json_each(?))",
        (json.dumps(free[count:]),),
    )


def _erase_the_forgotten(database: sqlite3.Connection, kept: str) -> None:
    gone = "SELECT id FROM players WHERE id NOT IN (SELECT value FROM json_each(?))"
    database.execute(f"DELETE FROM history WHERE player_id IN ({gone})", (kept,))
    with overwriting(database):  # These rows hold addresses.
        database.execute(f"DELETE FROM players WHERE id IN ({gone})", (kept,))
