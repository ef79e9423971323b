"""Changes to the allowlist and the bans, each saved and put in the audit log."""

import sqlite3
from collections.abc import Iterable

from q2sentry.cases.allowlist import Allowance, Allowlist, parse_network
from q2sentry.cases.bans import Ban, BanList
from q2sentry.cases.refusals import Conflict, NotFound
from q2sentry.clock import Clock
from q2sentry.engine import Player
from q2sentry.store import access as stored
from q2sentry.store.audit import Audit
from q2sentry.store.database import Database

MAX_ALLOWED = 1000


class Access:
    """Bans run on the monotonic clock, so a jump of the wall clock neither ends nor extends one."""

    def __init__(self, database: Database, audit: Audit, clock: Clock) -> None:
        self.allowlist = Allowlist()
        self.bans = BanList()
        self._database = database
        self._audit = audit
        self._clock = clock

    def load(self, database: sqlite3.Connection) -> None:
        self.allowlist = stored.load_allowlist(database)
        self.bans = stored.load_bans(database, self._wall_offset())

    async def allow(self, text: str, note: str, actor: str) -> Allowance:
        network, entries = parse_network(text), self.allowlist.entries
        if network not in entries and len(entries) >= MAX_ALLOWED:
            raise Conflict(f"the allowlist is full at {MAX_ALLOWED} entries; use wider networks")
        entry = Allowance(str(network), note, self._clock.wall(), actor)
        detail = note or "added to the allowlist"
        await self._audit.commit(
            lambda db: stored.allow(db, entry), actor, "allowed", detail, entry.network
        )
        entries[network] = entry
        return entry

    async def disallow(self, text: str, actor: str) -> None:
        network = parse_network(text)
        if network not in self.allowlist.entries:
            raise NotFound(f"{network} is not on the allowlist")
        detail = "removed from the allowlist"
        await self._audit.commit(
            lambda db: stored.disallow(db, str(network)), actor, "disallowed", detail, str(network)
        )
        self.allowlist.entries.pop(network, None)

    def seconds_left(self) -> dict[str, float]:
        now = self._clock.now()
        return {ban.address: ban.until - now for ban in self.bans.in_force(now)}

    def draft_ban(self, target: Player, everybody: Iterable[Player], minutes: float) -> Ban:
        now = self._clock.now()
        return self.bans.draft(target, everybody, now + 60 * minutes, now)

    async def ban(self, ban: Ban, minutes: float, actor: str, case_id: int | None) -> None:
        await self.amend(ban)
        await self._audit.note(actor, "banned", f"for {minutes:g} minutes", ban.address, case_id)

    async def amend(self, ban: Ban) -> None:
        self.bans.put(ban, self._clock.now())
        offset = self._wall_offset()
        await self._database.write_eventually(lambda db: stored.save_ban(db, ban, offset))

    async def lift_ban(self, address: str, actor: str) -> None:
        if not self.bans.on(address, self._clock.now()):
            raise NotFound(f"{address} is not banned")
        await self._audit.commit(
            lambda db: stored.lift_ban(db, address),
            actor,
            "unbanned",
            "the ban was lifted",
            address,
        )
        self.bans.lift(address)

    def _wall_offset(self) -> float:
        return self._clock.wall() - self._clock.now()
