"""Changes to the allowlist, each saved and put in the audit log."""

import asyncio
import sqlite3

from q2sentry.base.clock import Clock
from q2sentry.moderation.allowlist import Allowance, Allowlist
from q2sentry.moderation.networks import Network, parse_network, width_warning
from q2sentry.moderation.refusals import Conflict, NotFound, ask_first
from q2sentry.store import allowlist as stored
from q2sentry.store.audit import Audit

MAX_ALLOWED = 1000


class AllowlistKeeper:
    def __init__(self, audit: Audit, clock: Clock) -> None:
        self.entries = Allowlist()
        self._audit = audit
        self._clock = clock
        self._changing = asyncio.Lock()

    def load(self, database: sqlite3.Connection) -> None:
        self.entries = stored.load(database)

    def covers(self, what: str | Network) -> bool:
        return self.entries.covers(what)

    async def add(self, text: str, note: str, actor: str, *, confirm: bool = False) -> Allowance:
        network = parse_network(text)
        if not confirm:
            ask_first([width_warning(network)])
        async with self._changing:
            if not self.entries.get(network) and len(self.entries) >= MAX_ALLOWED:
                raise Conflict(
                    f"the allowlist is full at {MAX_ALLOWED} entries; use wider networks"
                )
            entry = Allowance(str(network), note, self._clock.wall(), actor)
            said = self._audit.entry(
                actor, "allowed", note or "added to the allowlist", str(network)
            )
            await self._audit.commit((lambda database: stored.save(database, entry), said))
            self.entries.put(network, entry)
        return entry

    async def remove(self, text: str, actor: str) -> None:
        network = parse_network(text)
        async with self._changing:
            if not self.entries.get(network):
                raise NotFound(f"{network} is not on the allowlist")
            said = self._audit.entry(
                actor, "disallowed", "removed from the allowlist", str(network)
            )
            await self._audit.commit((lambda database: stored.remove(database, str(network)), said))
            self.entries.remove(network)
