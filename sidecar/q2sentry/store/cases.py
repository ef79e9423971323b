"""Cases, their findings and their exhibits in the database."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from pydantic_core import to_json

from q2sentry.base.codec import Codec
from q2sentry.base.errors import Q2SentryError
from q2sentry.engine import Finding
from q2sentry.events import BASIC_SAMPLE, SAMPLE, Samples, Ticks, with_columns
from q2sentry.evidence.sequels import Sequel
from q2sentry.moderation.book import CaseBook
from q2sentry.moderation.case import Case
from q2sentry.store.migrations import version_1
from q2sentry.store.migrations.clips import with_current_clip

# In place of a finding's id: the later play that bears a case out, and that which speaks for the
# player. Newer ones replace these.
LATER, LAPSED = "", "lapsed"

_TICK = np.dtype("<i8")
_COLUMNS = [each.name for each in fields(Case) if each.name not in ("findings", "sequels")]
_FINDING = Codec(Finding, "a saved finding")
_SEQUEL = Codec(Sequel, "what became of a finding")


@dataclass(frozen=True)
class StoredExhibit:
    finding_id: str
    details: bytes
    track: bytes
    samples: int

    @classmethod
    def pack(
        cls, finding_id: str, details: dict[str, Any], track: tuple[Ticks, Samples] | None
    ) -> "StoredExhibit":
        raw = b""
        if track:
            raw = track[0].astype(_TICK).tobytes() + with_columns(track[1], BASIC_SAMPLE).tobytes()
        packed = zlib.compress(to_json(details), 1), zlib.compress(raw, 1)
        return cls(finding_id, *packed, len(track[0]) if track else 0)

    def unpack_details(self) -> dict[str, Any]:
        details: dict[str, Any] = json.loads(_inflate(self.details))
        return with_current_clip(details) if "sections" in details else version_1.exhibit(details)

    def unpack_track(self) -> tuple[Ticks, Samples]:
        raw = _inflate(self.track)
        count = len(raw) // (_TICK.itemsize + BASIC_SAMPLE.itemsize)
        samples = np.frombuffer(raw, BASIC_SAMPLE, offset=count * _TICK.itemsize)
        return np.frombuffer(raw, _TICK, count), with_columns(samples, SAMPLE)


def load_book(database: sqlite3.Connection) -> CaseBook:
    findings = defaultdict(list)
    sequels: dict[int, dict[str, Sequel]] = defaultdict(dict)
    for finding_id, case_id, details, sequel in database.execute(
        "SELECT id, case_id, details, sequel FROM findings ORDER BY rowid"
    ):
        findings[case_id].append(_FINDING.load(json.loads(details)))
        if sequel:
            sequels[case_id][finding_id] = _SEQUEL.load(json.loads(sequel))
    cases = (
        Case(
            **{**row, "has_evidence": bool(row["has_evidence"])},
            findings=(*findings[row["id"]],),
            sequels=sequels[row["id"]],
        )
        for row in database.execute("SELECT * FROM cases ORDER BY id")
    )
    last = database.execute("SELECT seq FROM sqlite_sequence WHERE name = 'cases'").fetchone()
    return CaseBook(cases, int(last[0]) if last else 0)


def save(database: sqlite3.Connection, case: Case, exhibits: Iterable[StoredExhibit]) -> None:
    """A finding and its exhibit are written once. Later evidence never gives way to less."""
    database.execute(
        f"INSERT INTO cases ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))}) "
        "ON CONFLICT (id) DO UPDATE SET status = excluded.status, "
        "decided_at = excluded.decided_at, decided_by = excluded.decided_by, "
        "has_evidence = excluded.has_evidence, demo = excluded.demo",
        [getattr(case, column) for column in _COLUMNS],
    )
    known = {
        row[0] for row in database.execute("SELECT id FROM findings WHERE case_id = ?", [case.id])
    }
    gone = known - {finding.id for finding in case.findings}
    database.executemany("DELETE FROM findings WHERE id = ?", [[each] for each in gone])
    database.executemany(
        "INSERT INTO findings VALUES (?, ?, ?, NULL)",
        [(f.id, case.id, json.dumps(_FINDING.dump(f))) for f in case.findings if f.id not in known],
    )
    database.executemany(
        "UPDATE findings SET sequel = ? WHERE id = ?",
        [(json.dumps(_SEQUEL.dump(sequel)), key) for key, sequel in case.sequels.items()],
    )
    database.executemany(
        "INSERT INTO exhibits VALUES (?, ?, ?, ?, ?) ON CONFLICT (case_id, finding_id) DO UPDATE "
        "SET details = excluded.details, track = excluded.track, samples = excluded.samples "
        f"WHERE finding_id IN ('{LATER}', '{LAPSED}') AND excluded.samples >= samples",
        [(case.id, *vars(exhibit).values()) for exhibit in exhibits],
    )
    if not case.has_evidence:
        database.execute("DELETE FROM exhibits WHERE case_id = ?", (case.id,))


def exhibits_of(database: sqlite3.Connection, case_id: int) -> list[StoredExhibit]:
    query = (
        "SELECT finding_id, details, track, samples FROM exhibits WHERE case_id = ? ORDER BY rowid"
    )
    return [StoredExhibit(*row) for row in database.execute(query, (case_id,))]


def track_of(exhibits: list[StoredExhibit]) -> tuple[Ticks, Samples] | None:
    """The play that the case is about: its first finding's, or more where that was borne out."""
    tracks = [
        each.unpack_track() for each in exhibits if each is exhibits[0] or each.finding_id == LATER
    ]
    return max(tracks, key=lambda track: len(track[0]), default=None)


def _inflate(blob: bytes) -> bytes:
    try:
        return zlib.decompress(blob)
    except zlib.error as error:
        raise Q2SentryError("the saved evidence is damaged") from error
