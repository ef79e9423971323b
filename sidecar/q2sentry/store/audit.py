"""The audit log: every action, and who asked for it."""

import logging
import sqlite3
from dataclasses import astuple, dataclass

from q2sentry.base.clock import Clock
from q2sentry.store.database import Database, Work

log = logging.getLogger(__name__)

ITSELF = "q2sentry"


@dataclass(frozen=True)
class AuditEntry:
    at: float
    actor: str
    action: str
    detail: str
    address: str = ""  # Apart from the detail, so that retention can erase it.
    case_id: int | None = None

    def save(self, database: sqlite3.Connection) -> None:
        database.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)", astuple(self))


Change = tuple[Work[object], AuditEntry]


class Audit:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def note(
        self, actor: str, action: str, detail: str, address: str = "", case_id: int | None = None
    ) -> None:
        """Records what has happened, whether or not the disk takes it just now."""
        entry = self.entry(actor, action, detail, address, case_id)
        _log(entry)
        await self._database.write_eventually(entry.save, "entries of the audit log")

    def entry(
        self, actor: str, action: str, detail: str, address: str = "", case_id: int | None = None
    ) -> AuditEntry:
        return AuditEntry(self._clock.wall(), actor, action, detail, address, case_id)

    async def commit(self, *changes: Change) -> None:
        """Makes the changes and records them in one durable transaction, or does neither."""

        def all_of_them(database: sqlite3.Connection) -> None:
            for work, entry in changes:
                work(database)
                entry.save(database)

        await self._database.write_durably(all_of_them)
        for _, entry in changes:
            _log(entry)

    async def latest(self, most: int, case_id: int | None = None) -> list[AuditEntry]:
        query = (
            "SELECT * FROM audit WHERE :case IS NULL OR case_id = :case ORDER BY id DESC LIMIT :n"
        )
        values = {"case": case_id, "n": most}
        return await self._database.read(
            lambda database: [AuditEntry(*row[1:]) for row in database.execute(query, values)]
        )


def kick_attempts(
    database: sqlite3.Connection, actor: str, since: float
) -> list[tuple[float, str]]:
    """When and on which server, oldest first. A kick that was answered late is listed twice."""
    query = (
        "SELECT at, server FROM audit JOIN cases ON cases.id = case_id "
        "WHERE actor = ? AND action LIKE 'kick%' AND at > ? ORDER BY at"
    )
    return [(at, server) for at, server in database.execute(query, (actor, since))]


def _log(entry: AuditEntry) -> None:
    log.info("%s: %s [by %s]", entry.action, entry.detail, entry.actor)
