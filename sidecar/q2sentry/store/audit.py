"""The audit log: every action, and who asked for it."""

import functools
import logging
import re
import sqlite3
from collections.abc import Callable
from dataclasses import astuple, dataclass

from q2sentry.base.clock import Clock
from q2sentry.moderation.networks import as_network, household, overlap
from q2sentry.store.database import Database, Work

log = logging.getLogger(__name__)

ITSELF = "q2sentry"
BY_A_BAN = "a ban"
RESTORED = "restored a backup"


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
        self.listeners: list[Callable[[AuditEntry], None]] = []
        self._database = database
        self._clock = clock

    async def note(
        self, actor: str, action: str, detail: str, address: str = "", case_id: int | None = None
    ) -> None:
        """Records what has happened, whether or not the disk takes it just now."""
        entry = self.entry(actor, action, detail, address, case_id)
        self._tell(entry)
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
            self._tell(entry)

    async def latest(self, most: int, case_id: int | None = None) -> list[AuditEntry]:
        query = (
            "SELECT * FROM audit WHERE :case IS NULL OR case_id = :case ORDER BY id DESC LIMIT :n"
        )
        values = {"case": case_id, "n": most}
        return await self._database.read(
            lambda database: [AuditEntry(*row[1:]) for row in database.execute(query, values)]
        )

    async def search(self, text: str, limit: int, offset: int = 0) -> tuple[list[AuditEntry], int]:
        """One page, latest first, and how many match."""
        return await self._database.read(lambda database: _search(database, text, limit, offset))

    def _tell(self, entry: AuditEntry) -> None:
        log.info("%s: %s [by %s]", entry.action, entry.detail, entry.actor)
        for listener in self.listeners:
            listener(entry)


def kick_attempts(
    database: sqlite3.Connection, actor: str, since: float
) -> list[tuple[float, str]]:
    """When and on which server, oldest first. A kick that was answered late is listed twice."""
    query = (
        "SELECT at, server FROM audit JOIN cases ON cases.id = case_id "
        "WHERE actor = ? AND action LIKE 'kick%' AND at > ? ORDER BY at"
    )
    return [(at, server) for at, server in database.execute(query, (actor, since))]


def was_restored(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM audit WHERE action = ?", [RESTORED]).fetchone())


def cases_with(database: sqlite3.Connection, action: str) -> dict[int, float]:
    """When that was last done to each case, earliest first."""
    query = "SELECT case_id, max(at) FROM audit WHERE action = ? GROUP BY case_id ORDER BY max(id)"
    return dict(map(tuple, database.execute(query, [action])))


def _search(
    database: sqlite3.Connection, text: str, limit: int, offset: int
) -> tuple[list[AuditEntry], int]:
    if text := text.strip():
        rows = database.execute("SELECT id, actor, action, detail, address, case_id FROM audit")
        ids = [row["id"] for row in filter(_matcher(text), rows)]
    else:
        ids = [each for (each,) in database.execute("SELECT id FROM audit")]
    query, page = "SELECT * FROM audit WHERE id = ?", sorted(ids, reverse=True)[offset:][:limit]
    shown = (database.execute(query, [each]).fetchone() for each in page)
    return [AuditEntry(*row[1:]) for row in shown], len(ids)


def _matcher(text: str) -> Callable[[sqlite3.Row], bool]:
    """By case, by a player's or an actor's address, or else by words that must all occur."""
    if case := re.fullmatch(r"case ?([0-9]{1,18})", text, re.IGNORECASE):
        return lambda row: row["case_id"] == int(case[1])
    if as_network(text):
        wanted = household(text)

        @functools.cache
        def near(address: str) -> bool:
            network = as_network(address)
            return network is not None and overlap(network, wanted)

        return lambda row: near(row["address"]) or near(row["actor"].rpartition(" from ")[2])
    words = text.casefold().split()
    return lambda row: all(word in " ".join(row[1:5]).casefold() for word in words)
