"""Notes and watches in the database."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import astuple

from q2sentry.moderation.notes import Note, Watch
from q2sentry.store.database import overwriting


def add(database: sqlite3.Connection, note: Note) -> None:
    database.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)", astuple(note))


def about(database: sqlite3.Connection, player_ids: Collection[str]) -> list[Note]:
    """On those players and on their cases, oldest first."""
    query = "SELECT * FROM notes WHERE player_id IN (SELECT value FROM json_each(?)) ORDER BY id"
    return [Note(*row[1:]) for row in database.execute(query, [json.dumps(list(player_ids))])]


def watches(database: sqlite3.Connection) -> dict[str, Watch]:
    rows = database.execute("SELECT * FROM watches ORDER BY added_at")
    return {row["player_id"]: Watch(*row) for row in rows}


def save_watch(database: sqlite3.Connection, watch: Watch) -> None:
    database.execute("REPLACE INTO watches VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(watch))


def saw_watched(database: sqlite3.Connection, player_id: str, at: float) -> None:
    database.execute("UPDATE watches SET seen_at = ? WHERE player_id = ?", [at, player_id])


def remove_watch(database: sqlite3.Connection, player_id: str) -> None:
    with overwriting(database):
        database.execute("DELETE FROM watches WHERE player_id = ?", [player_id])
