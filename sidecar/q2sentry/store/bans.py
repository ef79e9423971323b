"""The bans in the database. Their ends are on the wall clock, `wall_offset` ahead of a ban's."""

import json
import sqlite3
from collections.abc import Iterable

from q2sentry.moderation.bans import Ban, BanList
from q2sentry.moderation.networks import parse_network

_ABOUT_A_BAN = ("id", "reason", "name", "case_id", "added_at", "added_by")
_COLUMNS = ("address", "until", *_ABOUT_A_BAN, "spared", "exceptions")


def load(database: sqlite3.Connection, wall_offset: float) -> BanList:
    return BanList(
        Ban(
            parse_network(row["address"]),
            row["until"] - wall_offset,
            spared=frozenset(json.loads(row["spared"])),
            exceptions=tuple(map(parse_network, json.loads(row["exceptions"]))),
            **{column: row[column] for column in _ABOUT_A_BAN},
        )
        for row in database.execute("SELECT * FROM bans ORDER BY rowid")
    )


def save(database: sqlite3.Connection, bans: Iterable[Ban], wall_offset: float) -> None:
    database.executemany(
        f"REPLACE INTO bans ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})",
        (
            (
                ban.address,
                ban.until + wall_offset,
                *(getattr(ban, column) for column in _ABOUT_A_BAN),
                json.dumps(sorted(ban.spared)),
                json.dumps(list(map(str, ban.exceptions))),
            )
            for ban in bans
        ),
    )


def remove(database: sqlite3.Connection, ban: Ban) -> None:
    database.execute("DELETE FROM bans WHERE address = ?", (ban.address,))
