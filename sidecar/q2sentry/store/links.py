"""Which visitors an admin has called one person, or two. Every pair is stored, both ways round."""

import itertools
import sqlite3


def linked(database: sqlite3.Connection, player_id: str, *, same: bool = True) -> list[str]:
    query = "SELECT other FROM links WHERE one = ? AND same = ?"
    return [other for (other,) in database.execute(query, [player_id, same])]


def link(database: sqlite3.Connection, one: str, other: str) -> None:
    """Everybody who is linked to either becomes one person."""
    group = {one, other, *linked(database, one), *linked(database, other)}
    database.executemany("REPLACE INTO links VALUES (?, ?, 1)", itertools.permutations(group, 2))


def unlink(database: sqlite3.Connection, one: str, other: str) -> None:
    """`one` is neither `other`, nor anybody who is linked to `other`."""
    for each in {other, *linked(database, other)} - {one}:
        database.executemany("REPLACE INTO links VALUES (?, ?, 0)", [(one, each), (each, one)])
