"""The allowlist and the timed bans. Both go by address, since anybody can copy a name."""

import ipaddress
import sqlite3
from dataclasses import astuple, dataclass

from q2sentry.cases.audit import Audit
from q2sentry.cases.refusals import Conflict, Invalid, NotFound
from q2sentry.clock import Clock
from q2sentry.store.database import Database

MAX_ALLOWED = 1000

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Allowance:
    network: str
    note: str
    added_at: float
    added_by: str


class Allowlist:
    def __init__(self, audit: Audit, clock: Clock) -> None:
        self.entries: dict[Network, Allowance] = {}
        self._audit = audit
        self._clock = clock

    def load(self, database: sqlite3.Connection) -> None:
        rows = database.execute("SELECT * FROM allowlist ORDER BY added_at")
        self.entries = {_network(row["network"]): Allowance(*row) for row in rows}

    def covers(self, address: str) -> bool:
        if not address or not self.entries:
            return False
        parsed = ipaddress.ip_address(address)
        return any(parsed in network for network in self.entries)

    async def add(self, text: str, note: str, actor: str) -> Allowance:
        network = _network(text)
        if network not in self.entries and len(self.entries) >= MAX_ALLOWED:
            raise Conflict(f"the allowlist is full at {MAX_ALLOWED} entries; use wider networks")
        entry = Allowance(str(network), note, self._clock.wall(), actor)
        await self._audit.commit(
            lambda db: db.execute("REPLACE INTO allowlist VALUES (?, ?, ?, ?)", astuple(entry)),
            actor,
            "allowed",
            note or "added to the allowlist",
            entry.network,
        )
        self.entries[network] = entry
        return entry

    async def remove(self, text: str, actor: str) -> None:
        network = _network(text)
        if network not in self.entries:
            raise NotFound(f"{network} is not on the allowlist")
        await self._audit.commit(
            lambda db: db.execute("DELETE FROM allowlist WHERE network = ?", (str(network),)),
            actor,
            "disallowed",
            "removed from the allowlist",
            str(network),
        )
        self.entries.pop(network, None)


class Bans:
    def __init__(self, database: Database, audit: Audit, clock: Clock) -> None:
        self._until: dict[str, float] = {}  # On the monotonic clock.
        self._database = database
        self._audit = audit
        self._clock = clock

    def load(self, database: sqlite3.Connection) -> None:
        offset = self._clock.now() - self._clock.wall()
        self._until = {row[0]: row[1] + offset for row in database.execute("SELECT * FROM bans")}

    def covers(self, address: str) -> bool:
        return address in self._until and self._until[address] > self._clock.now()

    def seconds_left(self) -> dict[str, float]:
        now = self._clock.now()
        return {address: until - now for address, until in self._until.items() if until > now}

    async def add(self, address: str, minutes: float, actor: str, case_id: int | None) -> None:
        self._until = {old: until for old, until in self._until.items() if self.covers(old)}
        self._until[address] = self._clock.now() + 60 * minutes
        row = (address, self._clock.wall() + 60 * minutes)
        await self._database.write_eventually(
            lambda db: db.execute("REPLACE INTO bans VALUES (?, ?)", row)
        )
        await self._audit.note(actor, "banned", f"for {minutes:g} minutes", address, case_id)

    async def lift(self, address: str, actor: str) -> None:
        if not self.covers(address):
            raise NotFound(f"{address} is not banned")
        await self._audit.commit(
            lambda db: db.execute("DELETE FROM bans WHERE address = ?", (address,)),
            actor,
            "unbanned",
            "the ban was lifted",
            address,
        )
        self._until.pop(address, None)


def _network(text: str) -> Network:
    try:
        network = ipaddress.ip_network(text.strip().strip("[]"), strict=False)
    except ValueError:
        raise Invalid(
            f"{text!r} is no address, network or player id. "
            "Give one like 203.0.113.7 or 203.0.113.0/24; names cannot be allowed."
        ) from None
    # Players' addresses are kept in their IPv4 spelling.
    mapped = getattr(network.network_address, "ipv4_mapped", None)
    return ipaddress.IPv4Network((mapped, network.prefixlen - 96)) if mapped else network
