"""The history of visits in the database."""

import ipaddress
import sqlite3
from collections.abc import Iterable
from typing import Any

from q2sentry.moderation.networks import Network, number, span
from q2sentry.moderation.visits import Visit
from q2sentry.store.database import overwriting


def save(database: sqlite3.Connection, visits: Iterable[Visit]) -> None:
    with overwriting(database):
        database.executemany(
            "INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (player_id, name) "
            "DO UPDATE SET last_seen_at = max(last_seen_at, excluded.last_seen_at)",
            [
                (v.player_id, v.name, v.server, _packed(v.address), v.first_seen_at, v.last_seen_at)
                for v in visits
            ],
        )


def search(
    database: sqlite3.Connection,
    limit: int,
    offset: int = 0,
    *,
    player_id: str | None = None,
    name: str | None = None,
    name_part: str | None = None,
    network: Network | None = None,
) -> tuple[list[Visit], int]:
    """A page of those that meet any of the conditions, latest first, and the count of all."""
    values: dict[str, Any] = {"id": player_id, "name": name, "part": name_part}
    tests = {
        "player_id = :id": player_id,
        "lower(name) = lower(:name)": name,
        "instr(lower(name), lower(:part))": name_part,
        "address BETWEEN :first AND :last AND (substr(address, 1, 12) = :mapped) = :ipv4": network,
    }
    if network:
        first = span(network)[0]
        values |= {"mapped": _packed("0.0.0.0")[:12], "ipv4": network.version == 4}
        values |= {"first": first.to_bytes(16)}
        values |= {"last": (first + network.num_addresses - 1).to_bytes(16)}
    found = "FROM visits WHERE " + " OR ".join(t for t, given in tests.items() if given is not None)
    rows = database.execute(
        f"SELECT * {found} ORDER BY last_seen_at DESC, rowid DESC LIMIT :limit OFFSET :offset",
        values | {"limit": limit, "offset": offset},
    )
    visits = [Visit(**{**row, "address": _unpacked(row["address"])}) for row in rows]
    return visits, database.execute(f"SELECT count(*) {found}", values).fetchone()[0]


def _packed(address: str) -> bytes:
    """As 16 bytes, so that a network is a range of the index."""
    return number(address).to_bytes(16) if address else b""


def _unpacked(packed: bytes) -> str:
    if not packed:
        return ""
    address = ipaddress.IPv6Address(packed)
    return str(address.ipv4_mapped or address)
