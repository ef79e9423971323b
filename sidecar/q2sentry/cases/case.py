"""A case, its evidence, and how both are kept in the database."""

import json
import sqlite3
import zlib
from dataclasses import asdict, astuple, dataclass
from typing import Any, Literal

import numpy as np

from q2sentry.events import SAMPLE, Samples, Ticks

Kind = Literal["movement", "aim"]
Status = Literal["open", "confirmed", "dismissed"]

_TICK = np.dtype("<i8")


@dataclass(frozen=True)
class Case:
    id: int
    player_id: str
    server: str
    slot: int
    name: str
    address: str
    kind: Kind
    reason: str
    opened_at: float
    status: Status = "open"
    decided_at: float | None = None
    decided_by: str | None = None

    def as_record(self, *, with_address: bool) -> dict[str, Any]:
        return asdict(self) | {"address": self.address or None if with_address else None}


@dataclass(frozen=True, eq=False)
class Evidence:
    details: dict[str, Any]  # Ready for JSON, and for the evidence page.
    ticks: Ticks
    samples: Samples


def save(database: sqlite3.Connection, case: Case, evidence: Evidence) -> None:
    """Stores a new case, or newer evidence for one that the admin has not yet decided."""
    stored = database.execute(
        "INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) "
        "DO UPDATE SET kind = excluded.kind, reason = excluded.reason WHERE status = 'open'",
        astuple(case),
    )
    if stored.rowcount:
        details = zlib.compress(json.dumps(evidence.details).encode(), 1)
        track = zlib.compress(
            evidence.ticks.astype(_TICK).tobytes() + evidence.samples.tobytes(), 1
        )
        database.execute("REPLACE INTO evidence VALUES (?, ?, ?)", (case.id, details, track))


def find(database: sqlite3.Connection, case_id: int) -> Case | None:
    row = database.execute("SELECT * FROM cases WHERE id = ?", (case_id,)).fetchone()
    return Case(*row) if row else None


def find_evidence(database: sqlite3.Connection, case_id: int) -> Evidence | None:
    row = database.execute("SELECT * FROM evidence WHERE case_id = ?", (case_id,)).fetchone()
    if row is None:
        return None
    try:
        details, track = json.loads(zlib.decompress(row["details"])), zlib.decompress(row["track"])
    except zlib.error as error:
        raise sqlite3.DatabaseError(f"the evidence of case {case_id} is damaged") from error
    count = len(track) // (_TICK.itemsize + SAMPLE.itemsize)
    samples = np.frombuffer(track, SAMPLE, offset=count * _TICK.itemsize)
    return Evidence(details, np.frombuffer(track, _TICK, count), samples)


def everything(database: sqlite3.Connection) -> list[Case]:
    return [Case(*row) for row in database.execute("SELECT * FROM cases ORDER BY id")]


def last_id(database: sqlite3.Connection) -> int:
    """Counts deleted cases too, so that an old alert's link never opens another case."""
    row = database.execute("SELECT seq FROM sqlite_sequence WHERE name = 'cases'").fetchone()
    return int(row[0]) if row else 0


def decide(database: sqlite3.Connection, case: Case) -> None:
    database.execute(
        "UPDATE cases SET status = ?, decided_at = ?, decided_by = ? WHERE id = ?",
        (case.status, case.decided_at, case.decided_by, case.id),
    )
