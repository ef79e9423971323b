"""Erases what has been kept long enough."""

import contextlib
import logging
import os
import sqlite3
from pathlib import Path

from q2sentry.settings import RetentionSettings
from q2sentry.store.database import overwriting
from q2sentry.store.migrations import copies

log = logging.getLogger(__name__)

MAX_AUDIT_ENTRIES = 100_000
MAX_VISITS = 500_000
_DAY_S = 86_400

_ERASURES = {
    "cases": (
        "DELETE FROM cases WHERE opened_at < :evidence",
        "UPDATE cases SET address = '' WHERE address != '' AND opened_at < :address",
    ),
    "audit": (
        "DELETE FROM audit WHERE id <= (SELECT max(id) FROM audit) - :entries",
        "UPDATE audit SET address = '' WHERE address != '' AND at < :address",
    ),
    "visits": (
        "DELETE FROM visits WHERE last_seen_at < max(:address, :evidence)",
        "DELETE FROM visits WHERE rowid IN "
        "(SELECT rowid FROM visits ORDER BY rowid DESC LIMIT -1 OFFSET :visits)",
    ),
    "notices": ("DELETE FROM notices WHERE at < :evidence",),
    "bans": ("DELETE FROM bans WHERE until < :now",),
}


def purge(database: sqlite3.Connection, retention: RetentionSettings, now: float) -> None:
    limits = {
        "now": now,
        "address": now - retention.address_days * _DAY_S,
        "evidence": now - retention.evidence_days * _DAY_S,
        "visits": MAX_VISITS,
        "entries": MAX_AUDIT_ENTRIES,
    }
    # A copy from before a migration has fewer.
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    with overwriting(database):
        for table, statements in _ERASURES.items():
            for statement in statements if table in tables else ():
                database.execute(statement, limits)


def purge_copies(database_file: Path, retention: RetentionSettings, now: float) -> None:
    """The copies from before a migration keep nothing for longer than the database does."""
    for copy in copies.beside(database_file):
        try:
            made_at = copy.stat().st_mtime
            if now - made_at > copies.KEPT_DAYS * _DAY_S:
                copy.unlink()
                log.info("erased %s, which is %d days old", copy, copies.KEPT_DAYS)
            else:
                _purge_copy(copy, retention, now)
                os.utime(copy, (made_at, made_at))
        except (sqlite3.Error, OSError) as error:
            log.error("cannot erase old addresses from %s: %s. Delete that file.", copy, error)


def _purge_copy(copy: Path, retention: RetentionSettings, now: float) -> None:
    with contextlib.closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA foreign_keys = ON")
        with database:
            purge(database, retention, now)
            with overwriting(database):  # In the database itself, checkpoints replace these.
                expired = now - min(retention.address_days, retention.evidence_days) * _DAY_S
                database.execute("DELETE FROM players WHERE seen_at < ?", [expired])
