"""The ids of the lists of bans that plugins got from this database."""

import sqlite3
from collections.abc import Iterable

_MOST_KEPT = 10_000


def load(database: sqlite3.Connection) -> set[bytes]:
    return {row[0] for row in database.execute("SELECT id FROM ban_lists")}


def save(database: sqlite3.Connection, ids: Iterable[bytes]) -> None:
    database.executemany("REPLACE INTO ban_lists VALUES (?)", ([each] for each in ids))
    database.execute(
        "DELETE FROM ban_lists WHERE rowid <= (SELECT max(rowid) FROM ban_lists) - ?", [_MOST_KEPT]
    )
