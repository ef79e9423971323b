"""The history of visits in the database."""

import ipaddress
import json
import math
import sqlite3
from collections.abc import Collection, Iterator
from typing import Any

from q2sentry.base.text import name_key
from q2sentry.moderation.networks import Network, household, number, span
from q2sentry.moderation.visits import Visit
from q2sentry.store.database import overwriting

# One client that keeps renaming must not push everybody else out of the history.
MOST_NAMES = 50

# A copied name is worn for a while, so a burst of renames does not erase it.
_SURPLUS_NAMES = f"""
WITH own AS (SELECT rowid, * FROM visits WHERE player_id = :id),
latest AS (SELECT rowid FROM own ORDER BY last_seen_at DESC, rowid DESC LIMIT {MOST_NAMES // 2})
SELECT rowid FROM own WHERE rowid NOT IN latest
ORDER BY last_seen_at - first_seen_at DESC, rowid LIMIT -1 OFFSET {MOST_NAMES // 2}
"""
# The pattern passes over most rows without a call into Python.
_LIKE_THE_NAME = "name LIKE :pattern AND name_key(name) = :key"
_IN_THE_NETWORK = "address BETWEEN :first AND :last AND (substr(address, 1, 12) = :mapped) = :ipv4"


def save(database: sqlite3.Connection, visits: Collection[Visit]) -> int:
    """Keeps a visitor's latest names and those worn longest. Returns how many others it erased."""
    with overwriting(database):
        database.executemany(
            "INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (player_id, name) "
            "DO UPDATE SET last_seen_at = max(last_seen_at, excluded.last_seen_at)",
            [
                (v.player_id, v.name, v.server, _packed(v.address), v.first_seen_at, v.last_seen_at)
                for v in visits
            ],
        )
        crowded = database.execute(
            "SELECT player_id AS id FROM visits "
            "WHERE player_id IN (SELECT value FROM json_each(?)) "
            f"GROUP BY player_id HAVING count(*) > {MOST_NAMES}",
            [json.dumps([visit.player_id for visit in visits])],
        ).fetchall()
        erase = f"DELETE FROM visits WHERE rowid IN ({_SURPLUS_NAMES})"
        return sum(database.execute(erase, dict(row)).rowcount for row in crowded)


def namesakes(database: sqlite3.Connection, text: str, most: int) -> list[Visit]:
    """The latest visit from each address with that id, or under a name like that."""
    rows = database.execute(
        "SELECT player_id, name, server, address, first_seen_at, max(last_seen_at) AS last_seen_at "
        f"FROM visits WHERE player_id = :id OR {_LIKE_THE_NAME} "
        "GROUP BY address, player_id = :id ORDER BY last_seen_at DESC LIMIT :most",
        {"id": text, "most": most} | _name_values(database, text),
    )
    return list(map(_visit, rows))


def search(
    database: sqlite3.Connection,
    limit: int,
    offset: int = 0,
    *,
    player_id: str | None = None,
    name_part: str | None = None,
    network: Network | None = None,
) -> tuple[list[Visit], int]:
    """A page of those that meet any of the conditions, latest first, and the count of all."""
    values: dict[str, Any] = {"id": player_id, "part": name_part}
    values |= _name_values(database, name_part or "")
    tests = {
        "player_id = :id": player_id,
        f"instr(lower(name), lower(:part)) OR {_LIKE_THE_NAME}": name_part,
        _IN_THE_NETWORK: network,
    }
    if network:
        values |= _network_values(network)
    found = "FROM visits WHERE " + " OR ".join(t for t, given in tests.items() if given is not None)
    rows = database.execute(
        f"SELECT * {found} ORDER BY last_seen_at DESC, rowid DESC LIMIT :limit OFFSET :offset",
        values | {"limit": limit, "offset": offset},
    )
    visits = list(map(_visit, rows))
    return visits, database.execute(f"SELECT count(*) {found}", values).fetchone()[0]


def every(database: sqlite3.Connection) -> Iterator[Visit]:
    return map(_visit, database.execute("SELECT * FROM visits"))


def latest_of(database: sqlite3.Connection, player_id: str) -> Visit | None:
    query = "SELECT * FROM visits WHERE player_id = ? ORDER BY last_seen_at DESC, rowid DESC"
    return next(map(_visit, database.execute(query, [player_id]).fetchall()), None)


def last_before(
    database: sqlite3.Connection, at: float, network: Network, name: str = ""
) -> Visit | None:
    """The latest from that network to have begun by then, under that name if one is given."""
    row = database.execute(
        f"SELECT * FROM visits WHERE {_IN_THE_NETWORK} AND first_seen_at <= :at "
        "AND :name IN ('', name) ORDER BY last_seen_at DESC LIMIT 1",
        _network_values(network) | {"at": at, "name": name},
    ).fetchone()
    return row and _visit(row)


def first_seen(database: sqlite3.Connection, name: str, address: str) -> float:
    """When a name like that first came from that household. Infinite if it never has."""
    if not address:
        return math.inf
    [at] = database.execute(
        f"SELECT min(first_seen_at) FROM visits WHERE {_IN_THE_NETWORK} AND {_LIKE_THE_NAME}",
        _network_values(household(address)) | _name_values(database, name),
    ).fetchone()
    return math.inf if at is None else float(at)


def _network_values(network: Network) -> dict[str, Any]:
    first = span(network)[0]
    return {
        "mapped": _packed("0.0.0.0")[:12],
        "ipv4": network.version == 4,
        "first": first.to_bytes(16),
        "last": (first + network.num_addresses - 1).to_bytes(16),
    }


def _name_values(database: sqlite3.Connection, name: str) -> dict[str, str]:
    database.create_function("name_key", 1, name_key, deterministic=True)
    key = name_key(name)
    return {"key": key, "pattern": "%".join(["", *key, ""])}


def _visit(row: sqlite3.Row) -> Visit:
    return Visit(**{**row, "address": _unpacked(row["address"])})


def _packed(address: str) -> bytes:
    """As 16 bytes, so that a network is a range of the index."""
    return number(address).to_bytes(16) if address else b""


def _unpacked(packed: bytes) -> str:
    if not packed:
        return ""
    address = ipaddress.IPv6Address(packed)
    return str(address.ipv4_mapped or address)
