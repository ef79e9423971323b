"""Changes to the allowlist and the bans, each saved and put in the audit log."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.text import game_text
from q2sentry.engine import Player
from q2sentry.moderation.allowlist import Allowance, Allowlist
from q2sentry.moderation.bans import LONGEST_REASON, PERMANENT, Ban, BanList
from q2sentry.moderation.networks import as_network, household, parse_network, refuse_if_wide
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.store import access as stored
from q2sentry.store.audit import Audit
from q2sentry.store.ban_files import date_of
from q2sentry.store.database import Database

MAX_ALLOWED = 1000
MAX_BANS = 10_000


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

    async def allow(self, text: str, note: str, actor: str, *, confirm: bool = False) -> Allowance:
        network = parse_network(text)
        if not confirm:
            refuse_if_wide(network)
        if not self.allowlist.get(network) and len(self.allowlist) >= MAX_ALLOWED:
            raise Conflict(f"the allowlist is full at {MAX_ALLOWED} entries; use wider networks")
        entry = Allowance(str(network), note, self._clock.wall(), actor)
        detail = note or "added to the allowlist"
        await self._audit.commit(
            lambda db: stored.allow(db, entry), actor, "allowed", detail, entry.network
        )
        self.allowlist.put(network, entry)
        return entry

    async def disallow(self, text: str, actor: str) -> None:
        network = parse_network(text)
        if not (entry := self.allowlist.get(network)):
            raise NotFound(f"{network} is not on the allowlist")
        detail = "removed from the allowlist"
        await self._audit.commit(
            lambda db: stored.disallow(db, entry.network), actor, "disallowed", detail, str(network)
        )
        self.allowlist.remove(network)

    def ban_records(self) -> list[dict[str, Any]]:
        return [self.ban_record(ban) for ban in self.bans.in_force(self._clock.now())]

    def ban_record(self, ban: Ban) -> dict[str, Any]:
        return {
            "address": ban.address,
            "seconds_left": None if ban.until == PERMANENT else ban.until - self._clock.now(),
            "ends_at": self.ends_at(ban),
            "reason": ban.reason,
            "name": ban.name,
            "case_id": ban.case_id,
            "added_at": ban.added_at,
            "added_by": ban.added_by,
        }

    def ends_at(self, ban: Ban) -> int | None:
        return None if ban.until == PERMANENT else round(ban.until + self._wall_offset())

    def notice(self, ban: Ban) -> str:
        """What the player is told."""
        reason = game_text(ban.reason)[:LONGEST_REASON]
        return f"You are banned {self._term(ban)}" + (f": {reason}" if reason else ".")

    async def ban(self, ban: Ban) -> None:
        """Saved, or else refused. It replaces a ban on the same network."""
        await self._commit([ban], ban.added_by, "banned", self._detail(ban), ban)

    async def ban_many(self, bans: Sequence[Ban], actor: str) -> None:
        await self._commit(bans, actor, "imported bans", f"{len(bans)} from a file", None)

    async def ban_after_kick(self, ban: Ban, player: Player) -> None:
        """Holds whether or not the disk takes it just now."""
        # Only now, since other bans may have come while the plugin's answer was on its way.
        held = self.bans.after_kick(ban, player, self._clock.now())
        await self.amend(held)
        await self._audit.note(ban.added_by, "banned", self._detail(held), ban.address, ban.case_id)

    async def amend(self, ban: Ban) -> None:
        self.bans.put(ban.network, ban)
        offset = self._wall_offset()

        def save(database: sqlite3.Connection) -> None:
            if self.bans.get(ban.network) is ban:  # Not lifted while this waited for the disk.
                stored.save_bans(database, [ban], offset)

        await self._database.write_eventually(save)

    def ban_at(self, text: str) -> Ban | None:
        """The ban on exactly this address or network."""
        network, now = as_network(text), self._clock.now()
        bans = map(self.bans.get, (network, household(text)) if network else ())
        return next((ban for ban in bans if ban and ban.until > now), None)

    async def lift_ban(self, text: str, actor: str) -> Ban:
        if not (ban := self.ban_at(text)):
            wider = self.bans.covering(as_network(text) or "")
            hint = f" by itself, but as part of {wider[0].address}" if wider else ""
            raise NotFound(f"{text[:64]} is not banned{hint}")
        await self._audit.commit(
            lambda db: stored.lift_ban(db, ban.address),
            actor,
            "unbanned",
            "the ban was lifted",
            ban.address,
            ban.case_id,
        )
        self.bans.remove(ban.network)
        return ban

    async def _commit(
        self, bans: Sequence[Ban], actor: str, action: str, detail: str, only: Ban | None
    ) -> None:
        if len(self.bans) + sum(not self.bans.get(ban.network) for ban in bans) > MAX_BANS:
            raise Conflict(f"there is room for {MAX_BANS} bans; lift some, or use wider networks")
        offset = self._wall_offset()
        about = (only.address, only.case_id) if only else ("", None)
        await self._audit.commit(
            lambda db: stored.save_bans(db, bans, offset), actor, action, detail, *about
        )
        for ban in bans:
            self.bans.put(ban.network, ban)

    def _term(self, ban: Ban) -> str:
        ends_at = self.ends_at(ban)
        return f"until {date_of(ends_at)}" if ends_at else "permanently"

    def _detail(self, ban: Ban) -> str:
        who = f"{ban.name!r} " if ban.name else ""
        return f"{who}{self._term(ban)}" + (f": {ban.reason}" if ban.reason else "")

    def _wall_offset(self) -> float:
        return self._clock.wall() - self._clock.now()
