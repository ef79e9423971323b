"""The allowlist, the bans and the halts of automatic kicking in the database."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import astuple

from q2sentry.moderation.allowlist import Allowance, Allowlist
from q2sentry.moderation.bans import Ban, BanList
from q2sentry.moderation.networks import parse_network

_ABOUT_A_BAN = ("reason", "name", "case_id", "added_at", "added_by")


def load_allowlist(database: sqlite3.Connection) -> Allowlist:
    rows = database.execute("SELECT * FROM allowlist ORDER BY added_at")
    return Allowlist(Allowance(*row) for row in rows)


def allow(database: sqlite3.Connection, entry: Allowance) -> None:
    database.execute("REPLACE INTO allowlist VALUES (?, ?, ?, ?)", astuple(entry))


def disallow(database: sqlite3.Connection, network: str) -> None:
    database.execute("DELETE FROM allowlist WHERE network = ?", (network,))


def load_bans(database: sqlite3.Connection, wall_offset: float) -> BanList:
    """Ends are stored on the wall clock, which is that far ahead of the one that bans run on."""
    return BanList(
        Ban(
            parse_network(row["address"]),
            row["until"] - wall_offset,
            spared=frozenset(json.loads(row["spared"])),
            **{column: row[column] for column in _ABOUT_A_BAN},
        )
        for row in database.execute("SELECT * FROM bans ORDER BY rowid")
    )


def save_bans(database: sqlite3.Connection, bans: Iterable[Ban], wall_offset: float) -> None:
    database.executemany(
        "REPLACE INTO bans VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                ban.address,
                ban.until + wall_offset,
                *(getattr(ban, column) for column in _ABOUT_A_BAN),
                json.dumps(sorted(ban.spared)),
            )
            for ban in bans
        ),
    )


def lift_ban(database: sqlite3.Connection, address: str) -> None:
    database.execute("DELETE FROM bans WHERE address = ?", (address,))


def load_halts(database: sqlite3.Connection) -> set[str]:
    return {row[0] for row in database.execute("SELECT * FROM halted_servers")}


def halt(database: sqlite3.Connection, server: str) -> None:
    database.execute("REPLACE INTO halted_servers VALUES (?)", (server,))


def resume(database: sqlite3.Connection, server: str) -> None:
    database.execute("DELETE FROM halted_servers WHERE name = ?", (server,))
