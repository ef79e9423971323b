"""Carries out what needs no admin: automatic kicks, and turning banned addresses away."""

import asyncio
import logging
import sqlite3
from collections import defaultdict

from q2sentry.cases.access import Bans
from q2sentry.cases.audit import Audit
from q2sentry.cases.desk import Desk
from q2sentry.cases.kicks import Kicker
from q2sentry.cases.policy import AutoKickPolicy, Suspect
from q2sentry.cases.refusals import Conflict, NotFound, Unconfirmed
from q2sentry.clock import Clock
from q2sentry.engine.pipeline import Observer, Pipeline
from q2sentry.engine.roster import Entry, Player
from q2sentry.engine.servers import Server
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_AUTOMATIC = "automatic kicking"
_RETRY_S = 5.0


class Enforcer(Observer):
    def __init__(
        self,
        policy: AutoKickPolicy,
        pipeline: Pipeline,
        desk: Desk,
        kicker: Kicker,
        bans: Bans,
        audit: Audit,
        database: Database,
        clock: Clock,
    ) -> None:
        self.policy = policy
        self._pipeline = pipeline
        self._desk = desk
        self._kicker = kicker
        self._bans = bans
        self._audit = audit
        self._database = database
        self._clock = clock
        self._banned_arrivals: set[Player] = set()
        self._under_way: dict[Player, asyncio.Task[None]] = {}
        self._retry_at: dict[Player, float] = {}

    def load(self, database: sqlite3.Connection) -> None:
        self.policy.halted = {row[0] for row in database.execute("SELECT * FROM halted_servers")}

    def entered(self, player: Player, entry: Entry) -> None:
        # Others at that address who were already playing stay.
        if entry is not Entry.HEARD_AGAIN and self._bans.covers(player.address):
            self._banned_arrivals.add(player)

    def left(self, player: Player) -> None:
        self._banned_arrivals.discard(player)
        self._retry_at.pop(player, None)

    async def enforce(self) -> None:
        for player in list(self._banned_arrivals):
            if not self._bans.covers(player.address):
                self._banned_arrivals.discard(player)
            elif self._kickable(player):
                self._start(player, "a timed ban", ban_minutes=0)
        # Without its database the sidecar has neither the allowlist nor a record of its deeds.
        if self.policy.settings.automatic and not self._database.problem:
            # Every ruling before the first await, while the suspects are still as found.
            halts = [self._rule_on(*entry) for entry in self._suspects().items()]
            for server, detail in filter(None, halts):
                await self._record_halt(server, detail)

    async def resume(self, server: str, actor: str) -> None:
        if server not in self.policy.halted:
            raise NotFound(f"automatic kicking is not halted on {server!r}")
        await self._audit.commit(
            lambda db: db.execute("DELETE FROM halted_servers WHERE name = ?", (server,)),
            actor,
            "resumed automatic kicking",
            f"on {server!r}",
        )
        self.policy.halted.discard(server)

    async def settled(self) -> None:
        """Returns when every kick under way has its outcome in the audit log."""
        if self._under_way:
            await asyncio.wait(list(self._under_way.values()))

    def _suspects(self) -> dict[Server, list[Player]]:
        by_server = defaultdict(list)
        for player in self._desk.suspects():
            if not player.server_bot and self._grounds(player):
                by_server[player.server].append(player)
        return by_server

    def _rule_on(self, server: Server, players: list[Player]) -> tuple[str, str] | None:
        """Starts the kicks that are due. Returns the server and the cause if kicking halts."""
        judge = self._pipeline.judge
        playing = sum(not p.server_bot and judge.live_samples(p.row) > 0 for p in server.players())
        suspects = [Suspect(p.id, max(self._grounds(p)), self._kickable(p)) for p in players]
        ruling = self.policy.rule(server.name, suspects, playing, self._clock.now())
        for player in players:
            if player.id in ruling.kick:
                self._start(player, _AUTOMATIC, self.policy.settings.ban_minutes)
        detail = f"{len(suspects)} of {playing} players on {server.name!r} are flagged at once"
        return (server.name, detail) if ruling.halt else None

    async def _record_halt(self, server: str, detail: str) -> None:
        log.warning("automatic kicking has stopped itself: %s", detail)
        await self._database.write_eventually(
            lambda db: db.execute("REPLACE INTO halted_servers VALUES (?)", (server,))
        )
        await self._audit.note(_AUTOMATIC, "halted automatic kicking", detail)

    def _grounds(self, player: Player) -> list[float]:
        """For how long each flag or finding that can lead to a kick has stood."""
        stood = self._desk.findings_stood_for_s(player)
        grounds = [stood[check] for check in self.policy.settings.on_aim_findings if check in stood]
        if self._desk.alerting(player):
            grounds.append(self._pipeline.judge.verdict(player.row).flagged_for_s)
        return grounds

    def _kickable(self, player: Player) -> bool:
        resting = player in self._under_way or self._clock.now() < self._retry_at.get(player, 0)
        return not resting and self._kicker.objection(player) is None

    def _start(self, player: Player, actor: str, ban_minutes: float) -> None:
        connection = player.connection

        async def kick() -> None:
            try:
                if player.connection == connection:
                    await self._kicker.kick(player, actor, ban_minutes)
            except (Conflict, Unconfirmed):  # Already in the audit log.
                if player.connected:
                    self._retry_at[player] = self._clock.now() + _RETRY_S
            finally:
                del self._under_way[player]

        self._under_way[player] = asyncio.create_task(kick())
