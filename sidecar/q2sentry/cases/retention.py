"""Erases what has been kept long enough."""

import sqlite3

from q2sentry.cases.case import Case, everything
from q2sentry.settings import Settings

MAX_AUDIT_ENTRIES = 100_000
_DAY_S = 86_400


def purge(database: sqlite3.Connection, settings: Settings, now: float) -> dict[int, Case]:
    """Returns the cases that remain."""
    limits = {
        "now": now,
        "address": now - settings.retention.address_days * _DAY_S,
        "evidence": now - settings.retention.evidence_days * _DAY_S,
        "cases": settings.limits.cases,
        "entries": MAX_AUDIT_ENTRIES,
    }
    # Overwrites what is erased, which is too slow for the checkpoints' constant churn.
    database.execute("PRAGMA secure_delete = ON")
    try:
        for statement in (
            "DELETE FROM cases WHERE opened_at < :evidence",
            # Past the limit the oldest go, but dismissals last: they still protect somebody.
            "DELETE FROM cases WHERE id IN (SELECT id FROM cases"
            " ORDER BY status = 'dismissed' DESC, id DESC LIMIT -1 OFFSET :cases)",
            "UPDATE cases SET address = '' WHERE address != '' AND opened_at < :address",
            "DELETE FROM audit WHERE id <= (SELECT max(id) FROM audit) - :entries",
            "UPDATE audit SET address = '' WHERE address != '' AND at < :address",
            "DELETE FROM bans WHERE until < :now",
        ):
            database.execute(statement, limits)
    finally:
        database.execute("PRAGMA secure_delete = FAST")
    return {case.id: case for case in everything(database)}
