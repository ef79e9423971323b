"""The allowlist in the database."""

import sqlite3
from dataclasses import astuple

from q2sentry.moderation.allowlist import Allowance, Allowlist


def load(database: sqlite3.Connection) -> Allowlist:
    rows = database.execute("SELECT * FROM allowlist ORDER BY added_at")
    return Allowlist(Allowance(*row) for row in rows)


def save(database: sqlite3.Connection, entry: Allowance) -> None:
    database.execute("REPLACE INTO allowlist VALUES (?, ?, ?, ?)", astuple(entry))


def remove(database: sqlite3.Connection, network: str) -> None:
    database.execute("DELETE FROM allowlist WHERE network = ?", (network,))
