"""Owns the bans: makes, lifts and saves them, and removes the players whom they keep out."""

import asyncio
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.dates import term
from q2sentry.base.text import game_text
from q2sentry.engine import Arrival, Observer, Player
from q2sentry.engine.roster import Roster
from q2sentry.moderation.bans import LONGEST_REASON, MAX_BANS, PERMANENT, Ban, BanList
from q2sentry.moderation.case import Case
from q2sentry.moderation.networks import (
    Network,
    as_network,
    holds,
    household,
    is_wide,
    spelled,
    width_warning,
)
from q2sentry.moderation.privacy import signer, without_addresses
from q2sentry.moderation.refusals import LIFT_OR_KEEP, Conflict, NotFound, ask_first
from q2sentry.moderation.targets import BAN_ID, Target, draft_ban, find_ban
from q2sentry.service.allowlist import AllowlistKeeper
from q2sentry.service.casework import Casework
from q2sentry.service.history import History
from q2sentry.service.kicks import Kicker
from q2sentry.store import ban_files
from q2sentry.store import bans as stored
from q2sentry.store.audit import BY_A_BAN, Audit, AuditEntry, Change
from q2sentry.store.database import Database

Record = dict[str, Any]

_MOST_NAMED = 20


class Bans(Observer):
    """They run on the monotonic clock, so a jump of the wall clock neither ends nor extends one."""

    def __init__(
        self,
        roster: Roster,
        allowlist: AllowlistKeeper,
        casework: Casework,
        history: History,
        kicker: Kicker,
        database: Database,
        audit: Audit,
        clock: Clock,
    ) -> None:
        self.all = BanList()
        self._roster = roster
        self._allowlist = allowlist
        self._casework = casework
        self._history = history
        self._kicker = kicker
        self._database = database
        self._audit = audit
        self._clock = clock
        # Held from reading the list until the change is in it, since the disk is awaited between.
        self.changing = asyncio.Lock()
        self._to_check: dict[Player, Arrival] = {}  # Those playing from a banned address.
        self._changes_checked = (0, 0)

    def load(self, database: sqlite3.Connection) -> None:
        self.all = stored.load(database, self._wall_offset())

    def record(self, ban: Ban) -> Record:
        return {
            "id": ban.id,
            "address": ban.address,
            "seconds_left": None if ban.until == PERMANENT else ban.until - self._clock.now(),
            "ends_at": self.ends_at(ban),
            "reason": ban.reason,
            "name": ban.name,
            "case_id": ban.case_id,
            "added_at": ban.added_at,
            "added_by": ban.added_by,
            "exceptions": list(map(spelled, ban.exceptions)),
        }

    def records(self, text: str = "") -> list[Record]:
        """All in force, or those that touch an address or network, or that hold the text."""
        now, lower = self._clock.now(), text.strip().lower()
        if network := as_network(text):
            return list(map(self.record, self.all.touching(network, now)))
        found = (
            b
            for b in self.all.in_force(now)
            if lower in f"{b.address}\n{b.name}\n{b.reason}".lower()
        )
        return list(map(self.record, found))

    def records_on(self, *places: str | Network) -> list[Record]:
        bans = (ban for place in places for ban in self.all.on(place, self._clock.now()))
        return list(map(self.record, dict.fromkeys(bans)))

    def of_case(self, case: Case) -> list[Ban]:
        return self.all.of_case(case.id, case.address, self._clock.now())

    def ends_at(self, ban: Ban) -> int | None:
        return None if ban.until == PERMANENT else round(ban.until + self._wall_offset())

    def notice(self, ban: Ban) -> str:
        """What the player is told. Yamagi shows only 63 characters, so the reason comes first.

        store/ban_files.py reads the reason back.
        """
        reason, lasting = game_text(ban.reason)[:LONGEST_REASON].strip(), self._term(ban)
        return f"{reason} (banned {lasting})" if reason else f"You are banned {lasting}."

    async def preview(self, text: str) -> Record:
        """What a ban would do, and who has played from there."""
        target = await self._target(text)
        network, now = target.network, self._clock.now()
        ban = draft_ban(Ban(network, PERMANENT), target, (), self.all, self._roster.by_id, now)
        existing, present = self.all.exactly_on(network, now), self.present(network)
        return {
            "target": target.text,
            "address": spelled(network),
            "name": target.name,
            "player_id": target.player_id or None,
            "case_id": target.case.id if target.case else None,
            "wide": is_wide(network),
            "allowlisted": self._allowlist.covers(network),
            "existing": self.record(existing) if existing else None,
            "bans": self.records_on(network),
            "would_kick": [_brief(p) for p in present if self._removes(ban, p)],
            "would_stay": [
                self._stayer(p, ban, target) for p in present if not self._removes(ban, p)
            ],
            **(await self._history.at(network)).as_record(),
        }

    async def ban(
        self,
        text: str,
        minutes: float | None,
        reason: str,
        actor: str,
        *,
        keep_end: bool = False,
        remove: Collection[str] = (),
        confirm: bool = False,
    ) -> Record:
        """No minutes means for good. The ban stands even if a kick fails, which is tried again."""
        target = await self._target(text)
        network, case = target.network, target.case
        if self._allowlist.covers(network):
            raise Conflict(f"{spelled(network)} is on the allowlist; take it off first")
        async with self.changing:
            now, players = self._clock.now(), self._roster.by_id
            known = self.all.exactly_on(network, now)
            until = PERMANENT if minutes is None else now + 60 * minutes
            if keep_end:
                if not known:
                    raise Conflict(f"{spelled(network)} is no longer banned; say for how long")
                until = known.until
            for each in remove:
                if each not in players or not holds(network, players[each].address):
                    raise NotFound(f"nobody at {spelled(network)} has the id {each!r}")
            about = (target.name, case.id if case else None, self._clock.wall(), actor)
            ban = draft_ban(
                Ban(network, until, reason, *about), target, remove, self.all, players, now
            )
            if case and target.by_case and not ban.reason:
                ban = replace(ban, reason=case.reason)
            if not confirm:
                ask_first([self._shortening(known, ban) if known else width_warning(network)])
            entry = self._audit.entry(actor, "banned", self._detail(ban), ban.address, ban.case_id)
            await self._commit([ban], entry)
        present = self.present(network)
        return self.record(ban) | {
            "kicked": await self._remove_now(present),
            "still_playing": [_brief(player) for player in present if player.connected],
        }

    async def import_file(
        self, content: bytes, actor: str, *, confirm: bool = False, dry_run: bool = False
    ) -> Record:
        """Adds all of a file's bans, or none."""
        listed, skipped = await asyncio.to_thread(ban_files.read, content)
        async with self.changing:
            now, wall = self._clock.now(), self._clock.wall()
            new = self.all.after_import((each.as_ban(now, wall, actor) for each in listed), now)
            added = BanList(new)
            playing = (
                p for p in self._roster if p.connected and not self._allowlist.covers(p.address)
            )
            hit = [player for player in playing if added.against(player, now)]
            answer = {"added": len(new), "unchanged": len(listed) - len(new), "skipped": skipped}
            if dry_run:
                return answer | {"would_kick": list(map(_brief, hit))}
            if not confirm:
                wide = [width_warning(ban.network) for ban in new if is_wide(ban.network)]
                kicks = _few([f"{player.name!r} ({player.address})" for player in hit], ", ")
                ask_first(
                    [_few(list(filter(None, wide)), " "), kicks and f"This import kicks {kicks}."]
                )
            if new:
                await self._commit(
                    new, self._audit.entry(actor, "imported bans", f"{len(new)} from a file")
                )
        return answer | {"kicked": await self._remove_now(hit)}

    async def lift(self, text: str, actor: str) -> Record:
        """Also says which other bans still cover that address."""
        ban = find_ban(text, self.all, self._clock.now())
        network = ban.network if ban else (await self._target(text)).network
        async with self.changing:
            if not (ban := find_ban(str(network), self.all, self._clock.now())):
                raise NotFound(f"{text[:64]} is not banned")
            await self._audit.commit(self._lifting(ban, actor))
            self.all.remove(ban.network)
        return {
            "lifted": self.record(ban),
            "still_banned": self.records_on(as_network(text) or ban.network),
        }

    async def dismiss(self, case_id: int, actor: str, *, lift: bool | None = None) -> Record:
        """Dismisses a case. If it has a ban, the admin must say whether that goes with it."""
        async with self.changing:
            bans = self.of_case(self._casework.book[case_id])
            if bans and lift is None:
                listed = ", ".join(f"{ban.address} is banned {self._term(ban)}" for ban in bans)
                raise Conflict(f"case {case_id} has a ban: {listed}.{LIFT_OR_KEEP}")
            lifted = bans if lift else []
            changes = [self._lifting(ban, actor) for ban in lifted]
            case = await self._casework.decide(case_id, "dismissed", actor, *changes)
            for ban in lifted:
                self.all.remove(ban.network)
        return case.as_record(with_address=True) | {
            "lifted": list(map(self.record, lifted)),
            "still_banned": self.records_on(case.address),
        }

    async def kick(
        self,
        player: Player,
        actor: str,
        ban_minutes: float = 0,
        case_id: int | None = None,
        reason: str = "",
    ) -> None:
        """Kicks, and bans for that long once the plugin has confirmed the kick."""
        now, once_kicked = self._clock.now(), None
        told = self.all.against(player, now)
        if ban_minutes and player.address:
            network, about = household(player.address), (case_id, self._clock.wall(), actor)
            ban = Ban(network, now + 60 * ban_minutes, reason, player.name, *about)
            ban = ban.sparing(*self.all.housemates(network, self._roster, now))
            told, once_kicked = (
                self.all.after_kick(ban, player, now),
                partial(self._ban_kicked, ban, player),
            )
        why = game_text(reason)[:LONGEST_REASON] or "an admin's decision"
        notice = self.notice(told) if told else f"You were kicked: {why}"
        await self._kicker.kick(player, actor, notice, case_id, once_kicked)

    def present(self, network: Network) -> list[Player]:
        return [p for p in self._roster if p.connected and holds(network, p.address)]

    def entered(self, player: Player, arrival: Arrival) -> None:
        if self.all.on(player.address, self._clock.now()):
            self._to_check[player] = arrival

    def left(self, player: Player) -> None:
        self._to_check.pop(player, None)

    async def enforce(self) -> None:
        """Starts a kick on everybody whom a ban keeps out, and whom a plugin has let in."""
        async with self.changing:
            now = self._clock.now()
            self.all.drop_ended(now)
            changes = (self.all.changes, self._allowlist.entries.changes)
            if changes != self._changes_checked:
                self._changes_checked = changes
                for player in self._roster:
                    if player.connected and self.all.against(player, now):
                        self._to_check.setdefault(player, Arrival.HEARD_AGAIN)
            for player, arrival in list(self._to_check.items()):
                await self._check(player, arrival, now)

    async def _target(self, text: str) -> Target:
        if not BAN_ID.fullmatch(text):
            return await self._history.find_target(text)
        if ban := self.all.with_id(text, self._clock.now()):
            return Target(ban.network, ban.name, ban_id=ban.id)
        raise NotFound("that ban has ended, or was lifted")

    async def _check(self, player: Player, arrival: Arrival, now: float) -> None:
        for sparing in [ban for ban in self.all.on(player.address, now) if ban.spares(player)]:
            if arrival is Arrival.RENAMED:  # A new name is not who was spared.
                await self._put(sparing.aimed_at(player))
            elif player.id not in sparing.spared:
                await self._put(sparing.sparing(player))
        if not self.all.against(player, now) or self._allowlist.covers(player.address):
            self._to_check.pop(player, None)
        elif self._kicker.can_start(player):
            case = self._casework.foremost_case(player)
            self._kicker.start(
                player, partial(self.kick, player, BY_A_BAN, 0, case.id if case else None)
            )

    async def _remove_now(self, players: Sequence[Player]) -> list[Record]:
        """Waits for the first outcome of each kick, and lists those who have gone."""
        await self.enforce()
        await self._kicker.settled(set(players))
        return [_brief(player) for player in players if not player.connected]

    async def _ban_kicked(self, ban: Ban, player: Player) -> None:
        async with self.changing:
            # Merged only now, since other bans may have come while the answer was on its way.
            held = self.all.after_kick(ban, player, self._clock.now())
            await self._put(held)
        await self._audit.note(ban.added_by, "banned", self._detail(held), ban.address, ban.case_id)

    async def _commit(self, bans: Sequence[Ban], entry: AuditEntry) -> None:
        """For an admin's bans, which are saved or else refused."""
        if not self.all.has_room_for(bans):
            raise Conflict(f"there is room for {MAX_BANS} bans; lift some, or use wider networks")
        await self._audit.commit(
            (partial(stored.save, bans=bans, wall_offset=self._wall_offset()), entry)
        )
        for ban in bans:
            self.all.put(ban.network, ban)

    async def _put(self, ban: Ban) -> None:
        """For what follows from play, which holds whether or not the disk takes it just now."""
        self.all.put(ban.network, ban)
        offset = self._wall_offset()

        def save(database: sqlite3.Connection) -> None:
            if self.all.get(ban.network) is ban:  # Not lifted while this waited for the disk.
                stored.save(database, [ban], offset)

        await self._database.write_eventually(save, f"a ban on {ban.name!r}")

    def _lifting(self, ban: Ban, actor: str) -> Change:
        detail = f"the ban on {ban.name!r} was lifted" if ban.name else "the ban was lifted"
        entry = self._audit.entry(actor, "unbanned", detail, ban.address, ban.case_id)
        return partial(stored.remove, ban=ban), entry

    def _removes(self, ban: Ban, player: Player) -> bool:
        return ban.keeps_out(player) and not self._allowlist.covers(player.address)

    def _stayer(self, player: Player, ban: Ban, target: Target) -> Record:
        """With what helps to tell a cheat who has come back from a housemate."""
        exempt = self._allowlist.covers(player.address) or ban.exempts(player.address)
        came_at = None if player.came_at is None else self._clock.wall_of(player.came_at)
        return _brief(player) | {
            "removable": not exempt,
            "same_player": target.includes(player),
            "came_after_case": bool(target.case and came_at and came_at >= target.case.opened_at),
        }

    def _shortening(self, known: Ban, ban: Ban) -> str | None:
        if ban.until >= known.until:
            return None
        by = f", by {signer(known.added_by)}" if known.added_by else ""
        return f"{known.address} is already banned {self._term(known)}{by}. This shortens that ban."

    def _term(self, ban: Ban) -> str:
        return term(self.ends_at(ban))

    def _detail(self, ban: Ban) -> str:
        who = f"{ban.name!r} " if ban.name else ""
        reason = without_addresses(ban.reason)  # Viewers read a case's entries.
        return f"{who}{self._term(ban)}" + (f": {reason}" if reason else "")

    def _wall_offset(self) -> float:
        return self._clock.wall() - self._clock.now()


def _brief(player: Player) -> Record:
    return {"id": player.id, "name": player.name, "server": player.server.name}


def _few(texts: Sequence[str], separator: str) -> str:
    rest = [f"and {len(texts) - _MOST_NAMED} more"] if len(texts) > _MOST_NAMED else []
    return separator.join([*texts[:_MOST_NAMED], *rest])
