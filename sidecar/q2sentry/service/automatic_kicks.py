"""Carries out the policy's automatic kicks or its trial, and keeps its halts."""

import logging
import sqlite3
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import partial
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.engine import Engine, Observer, Player, Server
from q2sentry.moderation.networks import household
from q2sentry.moderation.policy import HOUR_S, Candidate, Policy, too_many
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service.bans import Bans
from q2sentry.service.casework import Casework
from q2sentry.service.kicks import Kicker
from q2sentry.store import halts
from q2sentry.store.audit import Audit, cases_with, kick_attempts
from q2sentry.store.checkpoints import Checkpoints
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_AUTOMATIC = "automatic kicking"
_WOULD_KICK = "would have kicked"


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
        self._tried: dict[int, float] = {}  # When a trial would have kicked, by case.
        self._would_be_halted: set[str] = set()

    def load(self, database: sqlite3.Connection) -> None:
        self._policy.halted |= halts.load(database)
        self._tried = cases_with(database, _WOULD_KICK)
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
        if self._policy.rules.modes != {"off"} and not self._database.problem:
            by_server = self._candidates()
            self._would_be_halted &= {server.name for server in by_server}
            # All are ruled on before the first await, during which players come and go.
            trials = [each for pair in by_server.items() for each in self._rule_on(*pair)]
            for action, detail, case_id in trials:
                await self._audit.note(_AUTOMATIC, action, detail, case_id=case_id)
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

    def report(self) -> dict[str, Any]:
        """Each server's rules, and the cases in which a trial would have kicked, latest first."""
        book, rules = self._casework.book.by_id, self._policy.rules
        tried = [(book[n], at) for n, at in reversed(self._tried.items()) if n in book]
        statuses = Counter(case.status for case, _ in tried)
        return {
            "summary": rules.summary(),
            "servers": [
                {
                    "name": server.name,
                    "hostname": server.hostname or None,
                    "automatic": rules.on(server).automatic,
                    "halted": server.name in self._policy.halted,
                    "kicks_for": rules.on(server).kicks_for,
                    "ban_minutes": rules.on(server).ban_minutes,
                }
                for server in self._engine.servers
            ],
            "unseen_servers": self._unseen_servers(),
            "decisions": {each: statuses[each] for each in ("confirmed", "dismissed", "open")},
            "would_have_kicked": [
                {"at": at, "case_id": case.id}
                | {key: getattr(case, key) for key in ("name", "server", "reason", "status")}
                for case, at in tried
            ],
        }

    def problems(self) -> list[str]:
        problems = [
            f"automatic kicking has stopped itself on {name!r}: "
            "most players there, or on a server that it may have been, were flagged at once"
            for name in sorted(self._policy.halted)
        ]
        rules, servers = self._policy.rules, self._engine.servers
        unnamed = [repr(s.name) for s in servers if s.running and rules.key_of(s) is None]
        if rules.automatic == "on" and unnamed and (unseen := self._unseen_servers()):
            problems.append(
                f"the settings name the server {unseen[0]!r}, which has not been seen, while "
                f"automatic kicking is on for {', '.join(unnamed[:5])}; if that is as you mean "
                "it, give each of those a [servers.NAME] too"
            )
        return problems

    def _unseen_servers(self) -> list[str]:
        rules = self._policy.rules
        seen = {rules.key_of(server) for server in self._engine.servers}
        return [name for name in rules.by_server if name not in seen]

    def _gone_in_trial(self, player: Player) -> bool:
        """They would have been kicked, so they count towards no halt and no limit."""
        if self._policy.rules.on(player.server).automatic != "trial":
            return False
        cases = self._casework.cases_of(player)
        topics = (finding.topic for finding in self._policy.grounds(player, cases))
        return any(topic in cases and cases[topic].id in self._tried for topic in topics)

    def _candidates(self) -> dict[Server, list[Candidate]]:
        by_server = defaultdict(list)
        for player in self._casework.suspects():
            cases = self._casework.cases_of(player)
            if (grounds := self._policy.grounds(player, cases)) and not self._gone_in_trial(player):
                stood_for_s = self._engine.live_s(player) - grounds[0].live_s
                # The kick is logged under its case, so it waits until that is filed.
                kickable = grounds[0].topic in cases and self._kicker.can_start(player)
                home = household(player.address) if player.address else player.id
                by_server[player.server].append(Candidate(player, home, stood_for_s, kickable))
        return by_server

    def _playing(self, server: Server) -> int:
        there = (p for p in server.players() if not p.server_bot and self._engine.live_s(p) > 0)
        return sum(not (player.standing and self._gone_in_trial(player)) for player in there)

    def _rule_on(
        self, server: Server, candidates: list[Candidate]
    ) -> list[tuple[str, str, int | None]]:
        """Returns what a trial has to note: the action, its detail and its case."""
        rules, playing = self._policy.rules.on(server), self._playing(server)
        ruling = self._policy.rule(server, candidates, playing, self._clock.now())
        notes: list[tuple[str, str, int | None]] = []
        for player in ruling.kick:
            cases = self._casework.cases_of(player)
            finding = self._policy.grounds(player, cases)[0]
            case_id = cases[finding.topic].id
            if rules.automatic == "trial":
                self._tried[case_id] = self._clock.wall()
                notes.append((_WOULD_KICK, f"{player}: {finding.reason}", case_id))
            else:
                about = (rules.ban_minutes, case_id, finding.reason)
                self._kicker.start(player, partial(self._bans.kick, player, _AUTOMATIC, *about))
        cause = f"{len(candidates)} of {playing} players on {server.name!r} are flagged at once"
        if ruling.halt and rules.automatic == "on":
            self._unrecorded_halts[server.name] = cause
        elif ruling.halt and server.name not in self._would_be_halted:
            self._would_be_halted.add(server.name)
            notes.append(("would have halted", cause, None))
        return notes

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
