"""Carries out the policy's automatic kicks, and keeps its halts."""

import logging
import sqlite3
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial

from q2sentry.base.clock import Clock
from q2sentry.engine import Engine, Observer, Server
from q2sentry.moderation.networks import household
from q2sentry.moderation.policy import HOUR_S, Candidate, Policy, too_many
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service.bans import Bans
from q2sentry.service.casework import Casework
from q2sentry.service.kicks import Kicker
from q2sentry.store import halts
from q2sentry.store.audit import Audit, kick_attempts
from q2sentry.store.checkpoints import Checkpoints
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_AUTOMATIC = "automatic kicking"


class AutomaticKicks(Observer):
    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        casework: Casework,
        kicker: Kicker,
        bans: Bans,
        checkpoints: Checkpoints,
        audit: Audit,
        database: Database,
        clock: Clock,
    ) -> None:
        self._engine = engine
        self._policy = policy
        self._casework = casework
        self._kicker = kicker
        self._bans = bans
        self._checkpoints = checkpoints
        self._audit = audit
        self._database = database
        self._clock = clock
        self._unrecorded_halts: dict[str, str] = {}  # The cause, by server.

    def load(self, database: sqlite3.Connection) -> None:
        self._policy.halted |= halts.load(database)
        attempts = kick_attempts(database, _AUTOMATIC, since=self._clock.wall() - HOUR_S)
        self._policy.attempts = deque((self._clock.moment_of(at), name) for at, name in attempts)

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
        while self._unrecorded_halts:
            await self._record_halt(*self._unrecorded_halts.popitem())

    async def resume(self, server: str, actor: str) -> None:
        if server not in self._policy.halted:
            raise NotFound(f"automatic kicking is not halted on {server!r}")
        for each, candidates in self._candidates().items():
            playing = self._playing(each)
            if each.name == server and too_many(candidates, playing):
                raise Conflict(
                    f"{len(candidates)} of {playing} players on {server!r} are still flagged, so "
                    "automatic kicking would stop again at once; dismiss or kick them first"
                )
        entry = self._audit.entry(actor, "resumed automatic kicking", f"on {server!r}")
        await self._audit.commit((lambda database: halts.remove(database, server), entry))
        self._policy.halted.discard(server)

    def _candidates(self) -> dict[Server, list[Candidate]]:
        by_server = defaultdict(list)
        for player in self._casework.suspects():
            cases = self._casework.cases_of(player)
            if grounds := self._policy.grounds(player, cases):
                stood_for_s = self._engine.live_s(player) - grounds[0].live_s
                # The kick is logged under its case, so it waits until that is filed.
                kickable = grounds[0].topic in cases and self._kicker.can_start(player)
                home = household(player.address) if player.address else player.id
                by_server[player.server].append(Candidate(player, home, stood_for_s, kickable))
        return by_server

    def _playing(self, server: Server) -> int:
        return sum(not p.server_bot and self._engine.live_s(p) > 0 for p in server.players())

    def _rule_on(self, server: Server, candidates: list[Candidate]) -> None:
        playing = self._playing(server)
        ruling = self._policy.rule(server.name, candidates, playing, self._clock.now())
        for player in ruling.kick:
            cases, minutes = self._casework.cases_of(player), self._policy.rules.ban_minutes
            finding = self._policy.grounds(player, cases)[0]
            about = (minutes, cases[finding.topic].id, finding.reason)
            self._kicker.start(player, partial(self._bans.kick, player, _AUTOMATIC, *about))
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
        await self._database.write_eventually(self._checkpoints.servers_now(), "the servers' names")
        await self._database.write_eventually(
            lambda db: halts.save(db, server), f"the halt on {server!r}"
        )
        await self._audit.note(_AUTOMATIC, "halted automatic kicking", cause)
