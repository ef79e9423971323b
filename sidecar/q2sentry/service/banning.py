"""An admin's ban, from the words that name its target to the kicks that follow from it."""

import asyncio
import contextlib
import re
from dataclasses import dataclass
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.engine import Engine, Player
from q2sentry.moderation.bans import PERMANENT, Ban
from q2sentry.moderation.book import accused
from q2sentry.moderation.case import Case
from q2sentry.moderation.networks import (
    Network,
    as_network,
    holds,
    household,
    is_wide,
    refuse_if_wide,
    spelled,
)
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.moderation.visits import meant
from q2sentry.service.access import Access
from q2sentry.service.casework import Casework
from q2sentry.service.enforcer import Enforcer
from q2sentry.service.history import PAGE, History
from q2sentry.store import ban_files

_CASE_NUMBER = re.compile(r"(?:case[ :-]?|#)?([0-9]{1,18})", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    network: Network
    name: str = ""
    player_id: str = ""  # Empty where the address itself is meant, and so everybody there.
    case: Case | None = None
    by_case: bool = False


class Banning:
    def __init__(
        self,
        engine: Engine,
        access: Access,
        casework: Casework,
        history: History,
        enforcer: Enforcer,
        clock: Clock,
    ) -> None:
        self._roster = engine.roster
        self._access = access
        self._casework = casework
        self._history = history
        self._enforcer = enforcer
        self._clock = clock

    async def preview(self, text: str) -> dict[str, Any]:
        """What a ban would do, and who has played from there."""
        target = await self._target(text)
        ban, existing = self._draft(target, PERMANENT), self._access.bans.get(target.network)
        present = self._present(target.network)
        return {
            "address": spelled(target.network),
            "name": target.name,
            "player_id": target.player_id or None,
            "case_id": target.case.id if target.case else None,
            "wide": is_wide(target.network),
            "allowlisted": self._access.allowlist.covers(target.network),
            "existing": self._access.ban_record(existing) if existing else None,
            "would_kick": [_brief(p) for p in present if self._removes(ban, p)],
            "would_stay": [_brief(p) for p in present if not self._removes(ban, p)],
            **(await self._history.at(target.network)).as_record(),
        }

    async def ban(
        self, text: str, minutes: float | None, reason: str, actor: str, *, confirm: bool = False
    ) -> dict[str, Any]:
        """The ban stands even if a kick fails. That kick is then tried again."""
        target = await self._target(text)
        if not confirm:
            refuse_if_wide(target.network)
        if self._access.allowlist.covers(target.network):
            raise Conflict(f"{spelled(target.network)} is on the allowlist; take it off first")
        until = PERMANENT if minutes is None else self._clock.now() + 60 * minutes
        reason = reason or (target.case.reason if target.case and target.by_case else "")
        ban, present = self._draft(target, until, reason, actor), self._present(target.network)
        await self._access.ban(ban)
        await self._enforcer.turn_away(present)
        return self._access.ban_record(ban) | {
            "kicked": [_brief(player) for player in present if not player.connected],
            "still_playing": [_brief(player) for player in present if player.connected],
        }

    async def unban(self, text: str, actor: str) -> Ban:
        """A ban remembers its name and case, so those work for as long as it lasts."""
        if as_network(text):
            return await self._access.lift_ban(text, actor)
        number, bans = _case_number(text), self._access.bans.in_force(self._clock.now())
        found = [ban for ban in bans if number is not None and ban.case_id == number]
        found = found or [ban for ban in bans if ban.name and ban.name.lower() == text.lower()]
        if len(found) > 1:
            listed = ", ".join(ban.address for ban in found[:PAGE])
            raise Conflict(f"{text!r} fits the bans on {listed}. Give the address.")
        network = found[0].network if found else (await self._target(text)).network
        return await self._access.lift_ban(spelled(network), actor)

    async def take_in(self, text: str, actor: str, *, confirm: bool = False) -> dict[str, Any]:
        """Imports a file's bans, all or none. It never shortens one."""
        listed, skipped = await asyncio.to_thread(ban_files.read, text)
        now, wall = self._clock.now(), self._clock.wall()
        new: dict[Network, Ban] = {}
        for network, ends_at, reason, name in listed:
            if not confirm:
                refuse_if_wide(network)
            until = PERMANENT if ends_at is None else now + ends_at - wall
            known = new.get(network) or self._access.bans.get(network)
            # Files give an end to the minute.
            if until > (max(now, known.until + 61) if known else now):
                new[network] = Ban(network, until, reason, name, None, wall, actor)
        if new:
            await self._access.ban_many(list(new.values()), actor)
        return {"added": len(new), "unchanged": len(listed) - len(new), "skipped": skipped}

    async def _target(self, text: str) -> Target:
        """A name comes last, since a player can call themselves anything."""
        if player := self._roster.by_id.get(text):
            return self._player_target(player)
        if as_network(text):
            return Target(household(text))
        number = _case_number(text)
        if number is not None and (case := self._casework.book.by_id.get(number)):
            if not case.address:
                raise Conflict(f"case {case.id} has no address, or it has passed its retention")
            return Target(household(case.address), case.name, case.player_id, case, by_case=True)
        players = list(self._roster)
        name = text if number is None else None  # A mistyped case must not ban a player called so.
        if name is not None and (player := meant(name, players, by_prefix=False)):
            return self._player_target(player)
        visits, _ = await self._history.visits(PAGE, 0, player_id=text, name=name)
        places = {household(v.address): v for v in reversed(visits) if v.address}
        if len(places) > 1:
            listed = ", ".join(map(spelled, places))
            raise Conflict(f"{text!r} has played from {listed}. Give the address.")
        for network, visit in places.items():
            return Target(network, visit.name, visit.player_id)
        if name is not None and not visits and (player := meant(name, players)):
            return self._player_target(player)
        raise NotFound(
            f"{text!r} is no address, network or case, and no player with a known address; "
            "`q2sentry history` finds those who have left"
        )

    def _player_target(self, player: Player) -> Target:
        if not player.address:
            raise Conflict(f"{player} has no address to ban")
        case = self._casework.foremost_case(player)
        return Target(household(player.address), player.name, player.id, case)

    def _draft(self, target: Target, until: float, reason: str = "", actor: str = "") -> Ban:
        case_id = target.case.id if target.case else None
        ban = Ban(target.network, until, reason, target.name, case_id, self._clock.wall(), actor)
        if not target.player_id:
            return ban
        housemates = self._access.bans.housemates(target.network, self._roster, self._clock.now())
        there = {*self._present(target.network), *housemates}
        aimed_at = [player for player in there if player.id == target.player_id]
        if target.case and target.by_case:
            aimed_at = [p for p in there if p in aimed_at or p.name == target.name]
            earned = None
            with contextlib.suppress(Conflict):
                earned = accused(target.case, self._roster.by_id)
                aimed_at.append(earned)
            # A case removes only a connection that earned it.
            for player in aimed_at:
                ban = ban if player is earned else ban.letting_finish(player)
        return ban.sparing(*(player for player in housemates if player not in aimed_at))

    def _present(self, network: Network) -> list[Player]:
        return [p for p in self._roster if p.connected and holds(network, p.address)]

    def _removes(self, ban: Ban, player: Player) -> bool:
        return ban.keeps_out(player) and not self._access.allowlist.covers(player.address)


def _case_number(text: str) -> int | None:
    match = _CASE_NUMBER.fullmatch(text.strip())
    return int(match[1]) if match else None


def _brief(player: Player) -> dict[str, str]:
    return {"id": player.id, "name": player.name, "server": player.server.name}
