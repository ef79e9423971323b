"""What each visit showed, and its matches, in the database. None of it holds an address."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from q2sentry.base.errors import Q2SentryError
from q2sentry.moderation.habits import Habits
from q2sentry.store.matches import Appearance

Record = dict[str, Any]


@dataclass(frozen=True)
class Snapshot:
    """A visitor at one moment. `details` is an exhibit that has no evidence but their record."""

    details: Record
    first_seen_at: float
    last_seen_at: float
    habits: Habits


def packed(details: Record) -> bytes:
    return zlib.compress(to_json(details), 1)


def unpacked(blob: bytes) -> Record:
    try:
        details: Record = json.loads(zlib.decompress(blob))
    except (zlib.error, ValueError) as error:
        raise Q2SentryError("the saved evidence is damaged") from error
    return details


def save(
    database: sqlite3.Connection,
    snapshots: Mapping[str, Snapshot],
    exhibits: Mapping[str, bytes],
    appearances: Iterable[Appearance],
) -> None:
    """The first two are by player id."""
    database.executemany(
        "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (player_id) DO UPDATE SET "
        "(name, last_seen_at, findings, details) = "
        "(excluded.name, excluded.last_seen_at, excluded.findings, excluded.details)",
        [_row(player_id, each) for player_id, each in snapshots.items()],
    )
    # After a restart the habits are measured afresh, and are unknown for a while.
    database.executemany(
        "INSERT INTO habits VALUES (?, ?, ?) ON CONFLICT (player_id) DO UPDATE SET "
        "mouse_step = coalesce(excluded.mouse_step, mouse_step), "
        "commands_per_s = coalesce(excluded.commands_per_s, commands_per_s)",
        [(player_id, *each.habits) for player_id, each in snapshots.items() if any(each.habits)],
    )
    database.executemany(
        "REPLACE INTO record_exhibits SELECT player_id, ?2 FROM records WHERE player_id = ?1",
        exhibits.items(),
    )
    database.executemany("INSERT OR IGNORE INTO appearances VALUES (?, ?, ?, ?, ?)", appearances)


def find(database: sqlite3.Connection, player_id: str) -> tuple[Snapshot, Record | None] | None:
    """With the exhibit of their latest finding that opened no case."""
    row = database.execute(
        "SELECT records.details, first_seen_at, last_seen_at, record_exhibits.details "
        "FROM records LEFT JOIN record_exhibits USING (player_id) WHERE player_id = ?",
        [player_id],
    ).fetchone()
    if row is None:
        return None
    snapshot = Snapshot(unpacked(row[0]), row[1], row[2], habits_of(database, player_id))
    return snapshot, row[3] and unpacked(row[3])


def with_findings(database: sqlite3.Connection, player_ids: Iterable[str]) -> set[str]:
    query = "SELECT 1 FROM records WHERE player_id = ? AND findings"
    return {each for each in player_ids if database.execute(query, [each]).fetchone()}


def habits_of(database: sqlite3.Connection, player_id: str) -> Habits:
    query = "SELECT mouse_step, commands_per_s FROM habits WHERE player_id = ?"
    return Habits(*database.execute(query, [player_id]).fetchone() or ())


def appearances_of(database: sqlite3.Connection, player_id: str) -> list[Appearance]:
    query = "SELECT * FROM appearances WHERE player_id = ? ORDER BY started_at, file"
    return [Appearance(*row) for row in database.execute(query, [player_id])]


def _row(player_id: str, snapshot: Snapshot) -> tuple[object, ...]:
    player, times = snapshot.details["player"], (snapshot.first_seen_at, snapshot.last_seen_at)
    return player_id, player["name"], *times, len(player["findings"]), packed(snapshot.details)
