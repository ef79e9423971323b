"""Saves players and their windows as play goes on, and brings them back after a restart."""

import json
import logging
import sqlite3
from collections.abc import Sequence
from functools import partial
from typing import Any

from q2sentry.clock import Clock
from q2sentry.detectors.movement import WINDOW_SAMPLES
from q2sentry.engine.pipeline import Observer, Pipeline
from q2sentry.engine.roster import RETURN_WITHIN_S, Player
from q2sentry.errors import Q2SentryError
from q2sentry.events import Presence
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_PLAYERS_AT_ONCE = 200

Row = tuple[Any, ...]


class Checkpoints(Observer):
    def __init__(self, pipeline: Pipeline, database: Database, clock: Clock) -> None:
        self._pipeline = pipeline
        self._database = database
        self._clock = clock
        self._saved: dict[Player, tuple[int, float | None]] = {}  # Live samples, and `left_at`.

    def forgotten(self, player: Player) -> None:
        self._saved.pop(player, None)

    async def save(self) -> None:
        if not self._database.on_disk:
            return
        everybody = list(self._pipeline.roster)
        for start in range(0, len(everybody), _PLAYERS_AT_ONCE):
            await self._save_players(everybody[start : start + _PLAYERS_AT_ONCE])
        tally = self._pipeline.tally
        servers = [
            (
                server.name,
                self._wall(server.heard_at),
                json.dumps({"replay": server.replay, "hits": tally.export_server(server.name)}),
            )
            for server in self._pipeline.servers
        ]
        kept = json.dumps(list(self._pipeline.roster.by_id))
        await self._database.write(partial(_write_the_rest, servers=servers, kept=kept))

    def load(self, database: sqlite3.Connection) -> None:
        pipeline, now, wall = self._pipeline, self._clock.now(), self._clock.wall()
        for name, heard_at, details in database.execute("SELECT * FROM servers"):
            if server := pipeline.servers.remember(name, now - max(0, wall - heard_at)):
                try:
                    saved = json.loads(details)
                    server.replay = saved["replay"]
                    if saved["hits"]:
                        pipeline.tally.import_server(name, saved["hits"])
                except (Q2SentryError, ValueError, LookupError, TypeError) as error:
                    log.error("the saved hits of server %r are not restored: %s", name, error)
        case_ids = dict(database.execute("SELECT player_id, max(id) FROM cases GROUP BY 1"))
        recent = "SELECT * FROM players WHERE seen_at > ? ORDER BY seen_at"
        chunks = "SELECT chunk FROM window_chunks WHERE player_id = ? ORDER BY live_samples, since"
        for player_id, details, _, seen_at in database.execute(recent, (wall - RETURN_WITHIN_S,)):
            window = [row[0] for row in database.execute(chunks, (player_id,))]
            try:
                player = self._restore(player_id, json.loads(details), window, wall - seen_at)
            except (Q2SentryError, ValueError, LookupError, TypeError) as error:
                log.error("player %s starts afresh: %s", player_id, error)
                continue
            if player:
                player.case_id = case_ids.get(player_id)

    def _wall(self, moment: float) -> float:
        return self._clock.wall() - (self._clock.now() - moment)

    async def _save_players(self, players: Sequence[Player]) -> None:
        judge = self._pipeline.judge
        rows, chunks, progress = [], [], {}
        for player in players:
            if player.forgotten:
                continue
            saved_samples, saved_left_at = self._saved.get(player, (0, None))
            if player.left_at is not None and player.left_at == saved_left_at:
                continue
            live = judge.live_samples(player.row)
            seen_at = self._wall(self._clock.now() if player.left_at is None else player.left_at)
            rows.append((player.id, json.dumps(self._details(player)), live, seen_at))
            # Also with no new play: a reconnect changes the state that the newest chunk holds.
            if live:
                chunk = judge.export_row(player.row, saved_samples)
                chunks.append((player.id, live, saved_samples, chunk))
            progress[player] = (live, player.left_at)
        if rows:
            await self._database.write(partial(_write_players, rows=rows, chunks=chunks))
            self._saved |= {p: state for p, state in progress.items() if not p.forgotten}

    def _details(self, player: Player) -> dict[str, Any]:
        return {
            "server": player.server.name,
            "connection": player.connection,
            "slot": player.slot,
            "name": player.raw_name.decode("latin-1"),
            "address": player.address,
            "server_bot": player.server_bot,
            "hits": self._pipeline.tally.export_row(player.row),
            "aim": self._pipeline.aim.export_row(player.row),
        }

    def _restore(
        self, player_id: str, saved: dict[str, Any], window: list[bytes], gone_for_s: float
    ) -> Player | None:
        pipeline, left_at = self._pipeline, self._clock.now() - max(0, gone_for_s)
        load_id, connection = saved["connection"]
        address, name = saved["address"].encode(), saved["name"].encode("latin-1")
        presence = Presence(connection, saved["slot"], saved["server_bot"], address, name)
        server = pipeline.servers.remember(saved["server"], left_at)
        if server is None or (load_id, connection) in pipeline.roster.by_connection:
            return None
        player = pipeline.roster.add(server, (load_id, connection), presence, player_id)
        if player is None:
            return None
        # Gone until their plugin says otherwise.
        pipeline.roster.leave(player, left_at)
        pipeline.open_row(player.row)
        try:
            if window:
                pipeline.judge.import_row(player.row, window)
            if saved["hits"]:
                pipeline.tally.import_row(player.row, server.name, saved["hits"])
            if saved["aim"]:
                pipeline.aim.import_row(player.row, saved["aim"])
        except BaseException:
            pipeline.roster.forget(player)
            raise
        self._saved[player] = (pipeline.judge.live_samples(player.row), left_at)
        return player


def _replace(database: sqlite3.Connection, table: str, rows: Sequence[Row]) -> None:
    # One statement: each further one would wait for the busy event loop to yield the GIL.
    if rows:
        marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
        values = [value for row in rows for value in row]
        database.execute(f"REPLACE INTO {table} VALUES {marks}", values)


def _write_players(database: sqlite3.Connection, rows: list[Row], chunks: list[Row]) -> None:
    _replace(database, "players", rows)
    _replace(database, "window_chunks", chunks)
    database.execute(
        "DELETE FROM window_chunks WHERE rowid IN (SELECT old.rowid FROM players"
        " JOIN window_chunks AS old ON old.player_id = players.id"
        " AND old.live_samples <= players.live_samples - ?"
        " WHERE players.id IN (SELECT value FROM json_each(?)))",
        (WINDOW_SAMPLES, json.dumps([row[0] for row in rows])),
    )


def _write_the_rest(database: sqlite3.Connection, servers: list[Row], kept: str) -> None:
    database.execute("DELETE FROM servers")
    for start in range(0, len(servers), _PLAYERS_AT_ONCE):
        _replace(database, "servers", servers[start : start + _PLAYERS_AT_ONCE])
    gone = "SELECT id FROM players WHERE id NOT IN (SELECT value FROM json_each(?))"
    database.execute(f"DELETE FROM window_chunks WHERE player_id IN ({gone})", (kept,))
    database.execute("PRAGMA secure_delete = ON")  # These rows hold addresses.
    database.execute(f"DELETE FROM players WHERE id IN ({gone})", (kept,))
    database.execute("PRAGMA secure_delete = FAST")
