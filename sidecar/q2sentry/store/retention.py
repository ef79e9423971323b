"""Erases what has been kept long enough."""

import sqlite3

from q2sentry.settings import RetentionSettings
from q2sentry.store.database import overwriting

MAX_AUDIT_ENTRIES = 100_000
MAX_VISITS = 500_000
_DAY_S = 86_400


def purge(database: sqlite3.Connection, retention: RetentionSettings, now: float) -> None:
    limits = {
        "now": now,
        "address": now - retention.address_days * _DAY_S,
        "evidence": now - retention.evidence_days * _DAY_S,
        "visits": MAX_VISITS,
        "entries": MAX_AUDIT_ENTRIES,
    }
    with overwriting(database):
        for statement in (
            "DELETE FROM cases WHERE opened_at < :evidence",
            "UPDATE cases SET address = '' WHERE address != '' AND opened_at < :address",
            "DELETE FROM audit WHERE id <= (SELECT max(id) FROM audit) - :entries",
            "UPDATE audit SET address = '' WHERE address != '' AND at < :address",
            "DELETE FROM visits WHERE last_seen_at < max(:address, :evidence)",
            "DELETE FROM visits WHERE rowid <= (SELECT max(rowid) FROM visits) - :visits",
            "DELETE FROM bans WHERE until < :now",
        ):
            database.execute(statement, limits)
