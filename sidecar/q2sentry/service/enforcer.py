"""Carries out what needs no admin: automatic kicks, and turning banned addresses away."""

import asyncio
import logging
import sqlite3
from collections import defaultdict, deque
from collections.abc import Sequence

from q2sentry.base.clock import Clock
from q2sentry.engine import Arrival, Engine, Observer, Player, Server
from q2sentry.moderation.case import Case
from q2sentry.moderation.policy import HOUR_S, Candidate, Policy, too_many
from q2sentry.moderation.refusals import Conflict, NotFound, Unconfirmed
from q2sentry.service.access import Access
from q2sentry.service.casework import Casework
from q2sentry.service.kicks import Kicker
from q2sentry.store import access as stored
from q2sentry.store.audit import Audit, kick_attempts
from q2sentry.store.checkpoints import Checkpoints
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_AUTOMATIC = "automatic kicking"
_RETRY_S = 5.0


class Enforcer(Observer):
    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        casework: Casework,
        kicker: Kicker,
        access: Access,
        checkpoints: Checkpoints,
        audit: Audit,
        database: Database,
        clock: Clock,
    ) -> None:
        self._engine = engine
        self._policy = policy
        self._casework = casework
        self._kicker = kicker
        self._access = access
        self._checkpoints = checkpoints
        self._audit = audit
        self._database = database
        self._clock = clock
        self._from_banned_addresses: dict[Player, Arrival] = {}
        self._lists_seen = (0, 0)
        self._unrecorded_halts: dict[str, str] = {}  # The cause, by server.
        self._under_way: dict[Player, asyncio.Task[None]] = {}
        self._retry_at: dict[Player, float] = {}

    def load(self, database: sqlite3.Connection) -> None:
        self._policy.halted |= stored.load_halts(database)
        attempts = kick_attempts(database, _AUTOMATIC, since=self._clock.wall() - HOUR_S)
        self._policy.attempts = deque((self._clock.moment_of(at), name) for at, name in attempts)

    def entered(self, player: Player, arrival: Arrival) -> None:
        if self._access.bans.on(player.address, self._clock.now()):
            self._from_banned_addresses[player] = arrival

    def left(self, player: Player) -> None:
        self._from_banned_addresses.pop(player, None)
        self._retry_at.pop(player, None)

    def appeared(self, server: Server) -> None:
        for name in sorted(self._policy.halted):
            if self._engine.servers.may_have_been(server, name):
                self._share_halt(name, server.name)

    def guessed(self, server: Server, could_be: Sequence[Server]) -> None:
        """Where the guess is wrong, the two have changed places. So a halt on one holds for all."""
        names = [each.name for each in (server, *could_be)]
        if twin := next((name for name in names if name in self._policy.halted), None):
            for name in names:
                self._share_halt(twin, name)

    async def enforce(self) -> None:
        # Without its database the sidecar has neither the allowlist nor a record of its deeds.
        if self._policy.rules.automatic and not self._database.problem:
            for server, candidates in self._candidates().items():
                self._rule_on(server, candidates)
        await self._kicker.follow_up()
        self._notice_new_bans()
        for player in list(self._from_banned_addresses):
            await self._turn_away(player)
        while self._unrecorded_halts:
            await self._record_halt(*self._unrecorded_halts.popitem())

    async def resume(self, server: str, actor: str) -> None:
        if server not in self._policy.halted:
            raise NotFound(f"automatic kicking is not halted on {server!r}")
        for each, candidates in self._candidates().items():
            if each.name == server and too_many(len(candidates), playing := self._playing(each)):
                raise Conflict(
                    f"{len(candidates)} of {playing} players on {server!r} are still flagged, so "
                    "automatic kicking would stop again at once; dismiss or kick them first"
                )
        await self._audit.commit(
            lambda db: stored.resume(db, server),
            actor,
            "resumed automatic kicking",
            f"on {server!r}",
        )
        self._policy.halted.discard(server)

    async def settled(self) -> None:
        """Returns when every kick under way has its outcome in the audit log."""
        if self._under_way:
            await asyncio.wait(list(self._under_way.values()))

    async def turn_away(self, players: Sequence[Player]) -> None:
        """Kicks those of them whom a ban keeps out, and waits for the first outcome of each."""
        self._notice_new_bans()
        for player in players:
            await self._turn_away(player)
        if kicks := [self._under_way[player] for player in players if player in self._under_way]:
            await asyncio.wait(kicks)

    def _notice_new_bans(self) -> None:
        bans, now = self._access.bans, self._clock.now()
        bans.drop_ended(now)
        changes = (bans.changes, self._access.allowlist.changes)
        if changes != self._lists_seen:
            self._lists_seen = changes
            for player in self._engine.roster:
                if player.connected and bans.against(player, now):
                    self._from_banned_addresses.setdefault(player, Arrival.HEARD_AGAIN)

    async def _turn_away(self, player: Player) -> None:
        bans, now = self._access.bans, self._clock.now()
        if (arrival := self._from_banned_addresses.get(player)) is None:
            return
        for sparing in [ban for ban in bans.on(player.address, now) if ban.spares(player)]:
            if arrival is Arrival.RENAMED:  # A new name is not who was spared.
                await self._access.amend(sparing.without(player))
            elif player.id not in sparing.spared:
                await self._access.amend(sparing.sparing(player))
        ban = bans.against(player, now)
        if not ban or self._access.allowlist.covers(player.address):
            self._from_banned_addresses.pop(player, None)
        elif self._kickable(player):
            self._start(player, "a ban", self._casework.foremost_case(player))

    def _candidates(self) -> dict[Server, list[Candidate]]:
        by_server = defaultdict(list)
        for player in self._casework.suspects():
            cases = self._casework.cases_of(player)
            if grounds := self._policy.grounds(player, cases):
                stood_for_s = self._engine.live_s(player) - grounds[0].live_s
                # The kick is logged under its case, so it waits until that is filed.
                kickable = grounds[0].topic in cases and self._kickable(player)
                by_server[player.server].append(Candidate(player, stood_for_s, kickable))
        return by_server

    def _playing(self, server: Server) -> int:
        return sum(not p.server_bot and self._engine.live_s(p) > 0 for p in server.players())

    def _rule_on(self, server: Server, candidates: list[Candidate]) -> None:
        playing = self._playing(server)
        ruling = self._policy.rule(server.name, candidates, playing, self._clock.now())
        for player in ruling.kick:
            cases, minutes = self._casework.cases_of(player), self._policy.rules.ban_minutes
            finding = self._policy.grounds(player, cases)[0]
            self._start(player, _AUTOMATIC, cases[finding.topic], minutes, finding.reason)
        if ruling.halt:
            cause = f"{len(candidates)} of {playing} players on {server.name!r} are flagged at once"
            self._unrecorded_halts[server.name] = cause

    def _share_halt(self, twin: str, name: str) -> None:
        if name not in self._policy.halted:
            self._policy.halted.add(name)
            self._unrecorded_halts[name] = f"{name!r} cannot be told from the halted {twin!r}"

    async def _record_halt(self, server: str, cause: str) -> None:
        log.warning("automatic kicking has stopped itself: %s", cause)
        # A halt goes by name, so which server has that name must be on disk too.
        await self._database.write_eventually(self._checkpoints.servers_now())
        await self._database.write_eventually(lambda db: stored.halt(db, server))
        await self._audit.note(_AUTOMATIC, "halted automatic kicking", cause)

    def _kickable(self, player: Player) -> bool:
        resting = player in self._under_way or self._clock.now() < self._retry_at.get(player, 0)
        return not resting and self._kicker.objection(player) is None

    def _start(
        self,
        player: Player,
        actor: str,
        case: Case | None,
        ban_minutes: float = 0,
        reason: str = "",
    ) -> None:
        connection = player.connection

        async def kick() -> None:
            try:
                if player.connection == connection:
                    case_id = case.id if case else None
                    await self._kicker.kick(player, actor, ban_minutes, case_id, reason)
            except (Conflict, Unconfirmed):  # Already in the audit log.
                if player.connected:
                    self._retry_at[player] = self._clock.now() + _RETRY_S
            finally:
                del self._under_way[player]

        self._under_way[player] = asyncio.create_task(kick())
