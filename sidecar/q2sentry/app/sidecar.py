"""Builds every stage and joins them. Sockets and timers are `run`'s, so tests can be both."""

import logging
from typing import Any

from q2sentry import __version__
from q2sentry.app.checkpoints import Checkpoints
from q2sentry.app.feed_trouble import FeedTrouble
from q2sentry.app.models import ModelKeeper
from q2sentry.app.raters import RaterKeeper
from q2sentry.app.recorder import Recorder
from q2sentry.cases.access import Allowlist, Bans
from q2sentry.cases.audit import Audit
from q2sentry.cases.desk import Desk
from q2sentry.cases.enforcer import Enforcer
from q2sentry.cases.kicks import Kicker
from q2sentry.cases.policy import AutoKickPolicy
from q2sentry.clock import Clock
from q2sentry.detectors.hits import HitTally
from q2sentry.engine.pipeline import Pipeline
from q2sentry.engine.roster import Player
from q2sentry.settings import Settings
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.receiver import Receiver, Send
from q2sentry.state_dir import StateDir
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

_VERDICTS_EVERY = 5  # Seconds between two updates of a server's `sv q2sentry`.


class Sidecar:
    def __init__(self, settings: Settings, key: bytes, send: Send, clock: Clock) -> None:
        state, limits = StateDir(settings.state_dir), settings.limits
        self.settings = settings
        self.clock = clock
        self.internal_errors = 0
        self.queued_datagrams = 0
        self.database = database = Database(state.database_file)
        self.audit = audit = Audit(database, clock)
        self.models = ModelKeeper(settings, audit)
        self.game_hits = RaterKeeper("game", settings, database)
        self.posted_hits = RaterKeeper("http", settings, database)
        # A reload leaves its old link behind for a while.
        self.receiver = Receiver(key, send, max_links=2 * limits.servers + 16)
        tally = HitTally(self.game_hits.rater)
        self.pipeline = pipeline = Pipeline(
            self.receiver, self.models.judge, tally, limits.servers, limits.players
        )
        self.feed_trouble = FeedTrouble(pipeline)
        self.allowlist = Allowlist(audit, clock)
        self.bans = Bans(database, audit, clock)
        self.desk = Desk(pipeline, database, audit, settings, clock)
        self.kicker = Kicker(pipeline, self.allowlist, self.bans, audit, clock)
        policy = AutoKickPolicy(settings.kick)
        self.enforcer = Enforcer(
            policy, pipeline, self.desk, self.kicker, self.bans, audit, database, clock
        )
        self.checkpoints = Checkpoints(pipeline, database, clock)
        pipeline.observers += [self.desk, self.kicker, self.enforcer, self.checkpoints]
        self.recorder = None
        if (record := settings.record).enabled:
            folder, cap = record.directory or state.recordings, int(record.max_megabytes * 1e6)
            self.recorder = Recorder(folder, cap, limits.players, key, clock)
            pipeline.observers.append(self.recorder)
        self._seconds = 0

    async def load(self) -> None:
        parts = (self.allowlist, self.bans, self.desk, self.enforcer)
        for part in (*parts, self.game_hits, self.posted_hits, self.checkpoints):
            await self.database.load(part.load)

    async def each_second(self) -> None:
        now = self.clock.now()
        self._seconds += 1
        self.pipeline.tidy(now)
        self.pipeline.forget_servers(now, 3600 * self.settings.forget_server_hours)
        self.feed_trouble.look(now)
        self.desk.schedule_refreshes()
        for server in list(self.pipeline.servers)[
            self._seconds % _VERDICTS_EVERY :: _VERDICTS_EVERY
        ]:
            self.pipeline.tell_verdicts(server)
        if jump := self.clock.jump():
            log.warning(
                "the system clock jumped by %+.0f s. Windows, kicks and bans do not depend on it; "
                "times on cases and in the audit log do.",
                jump,
            )

    async def save(self) -> None:
        with self.database.trial():
            await self.database.catch_up()
            await self.desk.save_unsaved()
            await self.checkpoints.save()
            await self.game_hits.save()
            await self.posted_hits.save()

    async def close(self) -> None:
        for player in self.desk.suspects():
            if player.case_id is None:
                self.desk.watch(player)
        await self.save()
        while await self.desk.file_some():
            pass
        if self.recorder:
            await self.recorder.flush()
        self.database.close()

    def record_of(self, player: Player, *, with_address: bool = False) -> dict[str, Any]:
        return self.pipeline.record_of(player) | {
            "address": player.address or None if with_address else None,
            "alerting": self.desk.alerting(player),
            "allowlisted": self.allowlist.covers(player.address),
            "dismissed": self.desk.dismissed(player),
            "case": player.case_id if player.case_id in self.desk.cases else None,
        }

    def status(self) -> dict[str, Any]:
        now, halted = self.clock.now(), self.enforcer.policy.halted
        return {
            "version": __version__,
            "model": self.models.judge.model.identity,
            "automatic_kicking": self.settings.kick.automatic,
            "halted_servers": sorted(halted),
            "recording": self.recorder is not None,
            "problems": self.problems(),
            "datagrams_dropped": {reason.value: self.receiver.dropped[reason] for reason in Drop},
            "servers": [server.as_record(now) for server in self.pipeline.servers],
        }

    def faults(self) -> dict[str, str | None]:
        return {
            "database": self.database.problem,
            "model": self.models.problem,
            "recorder": self.recorder.problem if self.recorder else None,
        }

    def problems(self) -> list[str]:
        """Whatever would make a quiet players page misleading."""
        return [
            *self.feed_trouble.problems(self.clock.now()),
            *filter(None, self.faults().values()),
            *(
                f"automatic kicking has stopped itself on {name!r}: "
                "most of its players were flagged at once"
                for name in sorted(self.enforcer.policy.halted)
            ),
        ]
