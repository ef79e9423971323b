"""Builds every part and joins them. Sockets and timers are `run`'s, so tests can be both."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import Any

from q2sentry import __version__
from q2sentry.base.clock import Clock
from q2sentry.base.state_dir import StateDir
from q2sentry.detectors import registry
from q2sentry.detectors.protocol import DetectorConfig
from q2sentry.engine import Engine, Player
from q2sentry.engine.records import alerting, player_record
from q2sentry.moderation.policy import Policy
from q2sentry.ratings import Rater
from q2sentry.service.accusations import Accusations
from q2sentry.service.allowlist import AllowlistKeeper
from q2sentry.service.automatic_kicks import AutomaticKicks
from q2sentry.service.backlog import Backlog
from q2sentry.service.backups import purge_replaced
from q2sentry.service.bans import Bans
from q2sentry.service.blindness import Blindness
from q2sentry.service.casework import Casework
from q2sentry.service.comebacks import Comebacks
from q2sentry.service.discord import Discord
from q2sentry.service.evasion import Evasion
from q2sentry.service.feed import Feed
from q2sentry.service.feed_trouble import FeedTrouble
from q2sentry.service.game_demos import GameDemos
from q2sentry.service.history import History
from q2sentry.service.kicks import Kicker
from q2sentry.service.models import ModelKeeper
from q2sentry.service.plugin_bans import PluginBans
from q2sentry.service.raters import RaterKeeper
from q2sentry.service.recorder import Recorder
from q2sentry.service.records import Records
from q2sentry.service.rules import rules_of
from q2sentry.service.solver import Solver
from q2sentry.service.viewing import Viewing
from q2sentry.service.watches import Watches
from q2sentry.settings import Settings
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.receiver import Receiver, Send
from q2sentry.store.audit import Audit
from q2sentry.store.checkpoints import Checkpoints
from q2sentry.store.database import Database, StorageError
from q2sentry.store.matches import MatchFolder

log = logging.getLogger(__name__)

_VERDICTS_EVERY = 5  # Seconds between two updates of a server's `sv q2sentry`.
# A context is 50 kB, and holds no evidence: what a crash loses of one is soon learned again.
_SAVE_GAME_HITS_EVERY_S = 3600.0


class Sidecar:
    def __init__(self, settings: Settings, key: bytes, send: Send, clock: Clock) -> None:
        state, limits = StateDir(settings.state_dir), settings.limits
        self.settings = settings
        self.clock = clock
        self.internal_errors = 0
        # By part, the faults that only the web face can see.
        self.face_faults: dict[str, Callable[[], str | None]] = {}
        self.backlog = Backlog()
        self.database = database = Database(state.database_file)
        self.audit = audit = Audit(database, clock)
        self.models = ModelKeeper(settings, audit)
        hit_settings = (settings.hits.nu, settings.hits.nu_by_context, limits.hit_contexts)
        config = DetectorConfig(self.models.load, *hit_settings)
        self.engine = engine = Engine(
            registry.build_detectors(config), limits.servers, limits.players, contain_faults=True
        )
        self.models.on_change = engine.detectors.swap_model
        [game_rater] = engine.detectors.raters
        self.solver = solver = Solver(clock)
        self.game_hits = RaterKeeper("game", game_rater, database, solver)
        self.posted_hits = RaterKeeper("http", Rater(*hit_settings), database, solver)
        # A reload leaves its old link behind for a while.
        self.feed = Feed(Receiver(key, send, max_links=2 * limits.servers + 16), engine)
        self.blindness = Blindness(engine, limits.players)
        self.feed_trouble = FeedTrouble(self.feed, engine, self.blindness)
        self.policy = policy = Policy(rules_of(settings))
        self.allowlist = allowlist = AllowlistKeeper(audit, clock)
        self.casework = casework = Casework(engine, policy, database, audit, settings, clock)
        self.history = history = History(engine, casework, database, settings.retention, clock)
        self.comebacks = Comebacks(engine, casework, clock)
        self.checkpoints = Checkpoints(engine, database, clock)
        self.kicker = kicker = Kicker(self.feed, allowlist, audit, clock)
        self.bans = bans = Bans(
            engine.roster, allowlist, casework, history, kicker, database, audit, clock
        )
        self.automatic_kicks = AutomaticKicks(
            engine, policy, casework, kicker, bans, self.checkpoints, audit, database, clock
        )
        engine.observers += [self.blindness, casework, bans, self.automatic_kicks]
        engine.observers += [self.checkpoints, history, self.comebacks]
        self.plugin_bans = PluginBans(self.feed, engine, bans, allowlist, database, clock)
        self.game_demos = GameDemos(
            self.feed, engine, self.casework, settings.record.q2pro_demo_s, clock
        )
        record, retention = settings.record, settings.retention
        folder = record.directory or state.recordings
        self.matches = matches = MatchFolder(folder, int(record.max_megabytes * 1e6), record.days)
        self.records = records = Records(
            engine, policy, history, matches, database, retention, clock
        )
        self.accusations = Accusations(engine, casework, records, folder, database, audit, clock)
        self.watches = Watches(engine, database, audit, retention, clock)
        self.evasion = Evasion(engine, casework, bans, records, database, audit, clock)
        engine.observers += [records, self.watches, self.evasion]
        self.discord = None
        if webhook := settings.discord_webhook:
            self.discord = Discord(webhook.get_secret_value(), database, clock, engine.servers)
            audit.listeners.append(self.discord.acted)
            self.casework.on_opened.append(self.discord.case_opened)
            self.comebacks.on_comeback = self.discord.came_back
            self.watches.tell = self.evasion.tell = self.discord.noticed
        self.recorder = Recorder(engine, matches, clock, enabled=record.enabled)
        engine.observers.append(self.recorder)
        engine.replay_source = self.recorder.source_for
        self.viewing = Viewing(engine, casework, clock, state)
        self._saving = asyncio.Lock()
        self._seconds = 0
        self._game_hits_due_at = 0.0

    async def load(self) -> None:
        parts = (self.allowlist, self.bans, self.casework, self.automatic_kicks, self.plugin_bans)
        for part in (*parts, self.game_hits, self.posted_hits, self.checkpoints, self.watches):
            await self.database.load(part.load)
        if self.discord:
            await self.database.load(self.discord.load)
        await self.recorder.load()
        self.casework.take_over_findings()
        self.records.take_over()

    async def each_second(self) -> None:
        now = self.clock.now()
        self._seconds += 1
        self.feed.tidy(now)
        self.solver.stop_if_idle()
        self.engine.tidy(now, 3600 * self.settings.forget_server_hours)
        self.feed_trouble.look(now, sum(self.evicted_hit_contexts().values()))
        self.casework.schedule_refreshes()
        await self.game_demos.each_second()
        for server in list(self.engine.servers)[self._seconds % _VERDICTS_EVERY :: _VERDICTS_EVERY]:
            self.feed.tell_verdicts(server)
            self.blindness.look(server)
        if jump := self.clock.jump():
            log.warning(
                "the system clock jumped by %+.0f s. Windows, kicks and bans do not depend on it; "
                "times on cases and in the audit log do.",
                jump,
            )

    async def enforce(self) -> None:
        await self.automatic_kicks.enforce()
        await self.kicker.follow_up()
        await self.bans.enforce()
        await self.plugin_bans.save()

    async def notice_returns(self) -> None:
        await self.watches.look()
        await self.evasion.look()

    async def purge(self) -> None:
        """Applies retention."""
        await self.records.save()
        await self.casework.purge()
        state = StateDir(self.settings.state_dir)
        await asyncio.to_thread(purge_replaced, state, self.clock.cautious_wall())
        with contextlib.suppress(StorageError):  # Already reported.
            await self.watches.reload()
        await self.evasion.reload()

    async def save(self, *, everything: bool = False) -> None:
        async with self._saving:
            with self.database.trial():
                await self.database.catch_up()
                await self.plugin_bans.save()
                await self.casework.save_unsaved()
                await self.history.save()
                await self.records.save(everything=everything)
                await self.checkpoints.save()
                if everything or self.clock.now() >= self._game_hits_due_at:
                    await self.game_hits.save()
                    self._game_hits_due_at = self.clock.now() + _SAVE_GAME_HITS_EVERY_S
                await self.posted_hits.save()

    async def close(self) -> list[str]:
        """Returns what could not be saved."""
        await self.recorder.flush()  # First, so that the records name their last matches.
        await self.save(everything=True)
        while await self.casework.file_some():
            pass
        if self.discord:
            await self.discord.save()
        await asyncio.to_thread(self.solver.stop)
        self.database.close()
        return self._unsaved()

    def _unsaved(self) -> list[str]:
        database, lost = self.database, self.casework.unsaved()
        if not database.on_disk:
            return lost + [f"a ban on {ban.name!r}" for ban in self.bans.all]
        return lost + database.unsaved() + ["recent play and visits"] * bool(database.problem)

    def record_of(self, player: Player, *, with_address: bool = False) -> dict[str, Any]:
        alerts, case = self.casework.alerts(player), self.casework.foremost_case(player)
        cases = [c for c in self.casework.cases_of(player).values() if c.origin == "detector"]
        confirmed, back = self.comebacks.case_of(player), self.comebacks.alert(player)
        case = case or confirmed
        return player_record(self.engine, player) | {
            "address": player.address or None if with_address else None,
            "alerting": alerting(alerts, back.kind if back else None),
            "allowlisted": self.allowlist.covers(player.address),
            "dismissed": not alerts and any(each.status == "dismissed" for each in cases),
            "case": case.id if case else None,
            "confirmed_case": confirmed.id if confirmed else None,
            "earlier_names": self.history.earlier_names(player),
            "watched": self.watches.of(player) is not None,
            "may_be": [hint.as_record() for hint in self.evasion.hints(player)],
        }

    def status(self) -> dict[str, Any]:
        now = self.clock.now()
        return {
            "version": __version__,
            "model": self.models.model.identity,
            "automatic_kicking": "on" in self.policy.rules.modes,
            "kicking": self.policy.rules.summary(),
            "actions": self.policy.rules.actions,
            "kick_ban_minutes": self.settings.kick.ban_minutes,
            "halted_servers": sorted(self.policy.halted),
            "recording": self.recorder.enabled,
            "matches": self.recorder.holdings._asdict(),
            "problems": self.problems(),
            "datagrams_dropped": {reason.value: self.feed.dropped(reason) for reason in Drop},
            "dropped": self.dropped(),
            "servers": [
                server.as_record(now) | {"blind": list(self.blindness.causes(server))}
                for server in self.engine.servers
            ],
        }

    def dropped(self) -> dict[str, int]:
        """Everything short of a whole datagram that was let go."""
        return {
            "wire_records": self.feed.receiver.records_dropped,
            "events_before_heartbeat": self.engine.dropped["events"],
            "hits_of_unknown_players": self.engine.dropped["hits"],
            "commands_of_unknown_players": self.engine.dropped["commands"],
            "recorder_samples": self.recorder.dropped["samples"],
            "recorder_commands": self.recorder.dropped["commands"],
            "recorder_hits": self.recorder.dropped["hits"],
            "database_writes": self.database.writes_dropped,
            "visits": self.history.visits_dropped + self.records.dropped,
            "evidence": self.casework.exhibits_dropped,
            "webhook_messages": self.discord.dropped if self.discord else 0,
        }

    def evicted_hit_contexts(self) -> dict[str, int]:
        return {"game": self.game_hits.rater.evicted, "http": self.posted_hits.rater.evicted}

    def faults(self) -> dict[str, str | None]:
        return {
            "database": self.database.problem,
            "model": self.models.problem,
            "detectors": self.engine.detectors.problem,
            "hit_ratings": self.solver.problem,
            "recorder": self.recorder.problem,
            "cases": self.casework.problem(),
            "bans": self.plugin_bans.problem(),
            "webhook": self.discord.problem if self.discord else None,
            **{part: fault() for part, fault in self.face_faults.items()},
        }

    def problems(self) -> list[str]:
        """Whatever would make a quiet players page misleading."""
        return [
            *self.feed_trouble.problems(self.clock.now()),
            *filter(None, self.faults().values()),
            *self.automatic_kicks.problems(),
        ]
