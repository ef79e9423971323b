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
MAX_RECORD_EXHIBITS = 1000
_DAY_S = 86_400

# A dismissal works through its case's address, so both are kept from the day of the decision.
_DISMISSAL_LASTS = (
    "status = 'dismissed' AND address != '' AND decided_at >= max(:address, :evidence)"
)
_OF_INTEREST = " UNION ".join(
    f"SELECT player_id FROM {table}" for table in ("visits", "cases", "notes", "watches")
)

_ERASURES = {
    "cases": (
        f"DELETE FROM cases WHERE opened_at < :evidence AND NOT ({_DISMISSAL_LASTS})",
        "UPDATE cases SET address = '' "
        f"WHERE address != '' AND opened_at < :address AND NOT ({_DISMISSAL_LASTS})",
    ),
    "exhibits": (
        "DELETE FROM exhibits WHERE case_id IN (SELECT id FROM cases WHERE opened_at < :evidence)",
        "UPDATE cases SET has_evidence = 0 WHERE has_evidence AND opened_at < :evidence",
    ),
    "evidence": (
        "DELETE FROM evidence WHERE case_id IN (SELECT id FROM cases WHERE opened_at < :evidence)",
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
    "notes": ("DELETE FROM notes WHERE case_id IS NULL AND at < :evidence",),
    "watches": (
        "DELETE FROM watches WHERE added_at < :evidence",
        "UPDATE watches SET address = '' WHERE address != '' AND seen_at < :address",
    ),
    # A record goes with its visit, unless something was found or written down.
    "records": (
        "DELETE FROM records WHERE last_seen_at < :evidence "
        f"OR (NOT findings AND player_id NOT IN ({_OF_INTEREST}))",
        "DELETE FROM records WHERE rowid IN "
        "(SELECT rowid FROM records ORDER BY rowid DESC LIMIT -1 OFFSET :visits)",
        "DELETE FROM record_exhibits WHERE rowid IN "
        "(SELECT rowid FROM record_exhibits ORDER BY rowid DESC LIMIT -1 OFFSET :exhibits)",
        "DELETE FROM appearances WHERE player_id NOT IN (SELECT player_id FROM records)",
        "DELETE FROM habits WHERE player_id NOT IN (SELECT player_id FROM visits)",
        f"DELETE FROM links WHERE one NOT IN ({_OF_INTEREST}) OR other NOT IN ({_OF_INTEREST})",
    ),
}


def purge(database: sqlite3.Connection, retention: RetentionSettings, now: float) -> None:
    limits = {
        "now": now,
        "address": now - retention.address_days * _DAY_S,
        "evidence": now - retention.evidence_days * _DAY_S,
        "visits": MAX_VISITS,
        "exhibits": MAX_RECORD_EXHIBITS,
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
