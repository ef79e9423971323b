"""Opens a case for each flag, keeps its evidence current, and takes the admin's decision."""

import asyncio
import contextlib
import logging
import sqlite3
from collections import Counter
from dataclasses import replace
from typing import Any

from q2sentry.cases import case as cases
from q2sentry.cases.audit import ITSELF, Audit
from q2sentry.cases.case import Case, Evidence, Status
from q2sentry.cases.labels import file_labelled_track
from q2sentry.cases.refusals import Conflict, NotFound
from q2sentry.cases.retention import purge
from q2sentry.clock import Clock
from q2sentry.detectors.aim import Finding
from q2sentry.engine.pipeline import Observer, Pipeline
from q2sentry.engine.roster import Entry, Player
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.settings import Settings
from q2sentry.state_dir import StateDir
from q2sentry.store.database import Database, StorageError

log = logging.getLogger(__name__)

_REFRESH_S = 60.0
_FRESH_S = 2.0
# Evidence costs milliseconds, so a flood of flags is worked off a few at a time.
_FILED_AT_ONCE = 4
_MAX_UNSAVED = 100


class Desk(Observer):
    def __init__(
        self, pipeline: Pipeline, database: Database, audit: Audit, settings: Settings, clock: Clock
    ) -> None:
        self.cases: dict[int, Case] = {}
        self.flags: Counter[str] = Counter()
        self.work_waiting = asyncio.Event()
        self._pipeline = pipeline
        self._database = database
        self._audit = audit
        self._settings = settings
        self._clock = clock
        self._last_id = 0
        self._dismissed: set[str | tuple[str, str]] = set()
        self._filed_at: dict[Player, float] = {}  # Everybody with a flag or a finding.
        self._found_at: dict[Player, dict[str, int]] = {}
        self._to_file: dict[Player, None] = {}
        self._unsaved: dict[int, Evidence] = {}
        self._changing = asyncio.Lock()

    def load(self, database: sqlite3.Connection) -> None:
        self.cases = {case.id: case for case in cases.everything(database)}
        # A stand-in database must not reuse the numbers in the file that it could not read.
        on_disk = self._database.on_disk
        self._last_id = cases.last_id(database) if on_disk else int(self._clock.wall())
        self._index_dismissals()

    def suspects(self) -> list[Player]:
        return [player for player in self._filed_at if player.connected]

    def dismissed(self, player: Player) -> bool:
        known = self._dismissed
        return bool(known) and (player.id in known or (player.address, player.name) in known)

    def alerting(self, player: Player) -> bool:
        return player.connected and self._flagged(player)

    def aim_alerts(self, player: Player) -> list[Finding]:
        return self._findings(player) if player.connected else []

    def findings_stood_for_s(self, player: Player) -> dict[str, float]:
        """In live play, by check."""
        live, since = self._pipeline.judge.live_samples(player.row), self._found_at.get(player, {})
        return {
            finding.check: (live - since.get(finding.check, live)) / TICKS_PER_SECOND
            for finding in self.aim_alerts(player)
        }

    def judged(self, player: Player) -> None:
        verdict = self._pipeline.judge.verdict(player.row)
        if verdict.earned:
            self.flags["movement"] += 1
            level = logging.WARNING if self._may_accuse(player) else logging.INFO
            play = f"score {verdict.score or 0:+.2f} after {verdict.live_s:.0f} s of play"
            log.log(level, "flagged %s as a bot: %s; %s", player, verdict.reason, play)
            self.watch(player)
        else:
            level = logging.INFO if verdict.flagged_at_s is not None else logging.DEBUG
            log.log(level, "%s is now %s: %s", player, verdict.verdict, verdict.reason)

    def found(self, player: Player, finding: Finding) -> None:
        self.flags["aim"] += 1
        log.warning("advisory finding on %s: %s", player, finding.detail)
        self.watch(player)

    def watch(self, player: Player) -> None:
        for finding in self._findings(player):
            live = self._pipeline.judge.live_samples(player.row)
            self._found_at.setdefault(player, {}).setdefault(finding.check, live)
        self._filed_at[player] = self._clock.now()
        self._to_file[player] = None
        self.work_waiting.set()

    def entered(self, player: Player, entry: Entry) -> None:
        self._found_at.pop(player, None)
        judge, aim = self._pipeline.judge, self._pipeline.aim
        # Dismissed or not, since a decision can be reversed.
        if judge.verdict(player.row).earned or aim.findings(player.row):
            self.watch(player)

    def left(self, player: Player) -> None:
        if player in self._filed_at:
            self.watch(player)

    def forgotten(self, player: Player) -> None:
        for book in (self._filed_at, self._found_at, self._to_file):
            book.pop(player, None)

    def schedule_refreshes(self) -> None:
        now = self._clock.now()
        for player, filed_at in list(self._filed_at.items()):
            if player.connected and now - filed_at >= _REFRESH_S:
                self.watch(player)

    async def file_some(self) -> bool:
        """Opens or refreshes a few cases, and says whether more are waiting."""
        for _ in range(_FILED_AT_ONCE):
            async with self._changing:
                if self._to_file:
                    player = next(iter(self._to_file))
                    del self._to_file[player]
                    await self._file(player)
        # With a little slack, since a purge reads every case.
        if len(self.cases) > 1.05 * self._settings.limits.cases:
            await self.purge()
        return bool(self._to_file)

    async def bring_up_to_date(self, case: Case) -> Case:
        """For an admin who is about to look: the evidence should hold the play since the flag."""
        player = self._pipeline.roster.by_id.get(case.player_id)
        async with self._changing:
            now = self._clock.now()
            if player and player.connected and now - self._filed_at.get(player, now) > _FRESH_S:
                self._filed_at[player] = now
                await self._file(player)
        return self.case(case.id)

    async def save_unsaved(self) -> None:
        async with self._changing:
            for case_id, evidence in list(self._unsaved.items()):
                if not await self._save(self.cases[case_id], evidence):
                    return

    def evidence_of(self, player: Player) -> Evidence:
        pipeline = self._pipeline
        details = {
            "taken_at": self._clock.wall(),
            "player": pipeline.record_of(player),
            "map": player.server.map_name,
            "replay": player.server.replay,
            "movement": pipeline.judge.evidence(player.row),
            "recent_hits": pipeline.tally.recent(player.row),
        }
        return Evidence(details, *pipeline.judge.window(player.row))

    def case(self, case_id: int) -> Case:
        if case_id not in self.cases:
            raise NotFound(f"there is no case {case_id}; it may have passed its retention")
        return self.cases[case_id]

    async def evidence(self, case: Case) -> Evidence:
        evidence = self._unsaved.get(case.id) or await self._database.read(
            lambda database: cases.find_evidence(database, case.id)
        )
        if evidence is None:
            raise NotFound(f"the evidence of case {case.id} was not saved")
        return evidence

    def accused(self, case: Case) -> Player:
        """The player that a kick from this case may remove: never whoever came after."""
        player = self._pipeline.roster.by_id.get(case.player_id)
        if player is None or not player.connected:
            raise Conflict("this player has left")
        if player.case_connection != player.connection:
            raise Conflict(
                "somebody with this name and address has reconnected, "
                "but has not been flagged on their own play"
            )
        return player

    async def decide(self, case_id: int, status: Status, actor: str) -> Case:
        async with self._changing:
            case = replace(
                self.case(case_id), status=status, decided_at=self._clock.wall(), decided_by=actor
            )
            unsaved = self._unsaved.get(case.id)

            def change(database: sqlite3.Connection) -> None:
                if unsaved:
                    cases.save(database, replace(case, status="open"), unsaved)
                cases.decide(database, case)
                evidence = cases.find_evidence(database, case.id)
                if evidence:
                    file_labelled_track(StateDir(self._settings.state_dir), case, evidence)

            detail = f"case {case.id} on {case.name!r}"
            await self._audit.commit(change, actor, status, detail, case_id=case.id)
            self._unsaved.pop(case.id, None)
            self.cases[case.id] = case
            self._index_dismissals()
            return case

    async def purge(self) -> None:
        """Applies retention and the limit on cases."""
        async with self._changing:
            with contextlib.suppress(StorageError):
                now = self._clock.cautious_wall()
                kept = await self._database.write(lambda db: purge(db, self._settings, now))
                self.cases = kept | {key: self.cases[key] for key in self._unsaved}
                self._index_dismissals()

    def _may_accuse(self, player: Player) -> bool:
        wanted = not player.server_bot or self._settings.alert_on_server_bots
        return wanted and not self.dismissed(player)

    def _flagged(self, player: Player) -> bool:
        return self._pipeline.judge.verdict(player.row).earned and self._may_accuse(player)

    def _findings(self, player: Player) -> list[Finding]:
        findings = self._pipeline.aim.findings(player.row)
        if not findings or not self._may_accuse(player):
            return []
        return [f for f in findings if f.check in self._settings.alert_on_aim_findings]

    def _index_dismissals(self) -> None:
        dismissed = [case for case in self.cases.values() if case.status == "dismissed"]
        self._dismissed = {case.player_id for case in dismissed}
        self._dismissed |= {(case.address, case.name) for case in dismissed if case.address}

    async def _file(self, player: Player) -> None:
        flagged, findings = self._flagged(player), self._findings(player)
        if not flagged and not findings:
            return
        connection = player.connection
        known = self.cases.get(player.case_id or 0)
        if known and known.status != "open" and known.kind == "aim" and flagged:
            known = None  # The admin has ruled on the aim, and not on this.
        # What the admin decided on stays as it was, and so does a flag that has since lapsed.
        if known and (known.status != "open" or (known.kind == "movement" and not flagged)):
            player.case_connection = connection
            return
        evidence = self.evidence_of(player)
        finding: dict[str, Any] = {
            "kind": "movement" if flagged else "aim",
            "reason": evidence.details["player"]["reason"] if flagged else findings[0].detail,
        }
        case = replace(known, **finding) if known else self._new_case(player, finding)
        await self._save(case, evidence)
        # Only now can anybody learn of the case, so one that was shown survives a crash.
        self.cases[case.id] = case
        player.case_id, player.case_connection = case.id, connection
        if not known:
            if flagged:
                log.info(
                    "case %d: %s", case.id, " ".join(evidence.details["movement"]["sentences"])
                )
            await self._audit.note(ITSELF, "opened", f"case {case.id} on {player}", "", case.id)

    def _new_case(self, player: Player, finding: dict[str, Any]) -> Case:
        self._last_id += 1
        return Case(
            id=self._last_id,
            player_id=player.id,
            server=player.server.name,
            slot=player.slot,
            name=player.name,
            address=player.address if self._settings.retention.address_days else "",
            opened_at=self._clock.wall(),
            **finding,
        )

    async def _save(self, case: Case, evidence: Evidence) -> bool:
        try:
            await self._database.write(lambda database: cases.save(database, case, evidence))
        except StorageError:
            self._unsaved[case.id] = evidence
            if len(self._unsaved) > _MAX_UNSAVED:
                oldest = next(key for key in self._unsaved if key != case.id)
                # Out of sight too, or a decision on it would be taken and never kept.
                del self._unsaved[oldest], self.cases[oldest]
            return False
        self._unsaved.pop(case.id, None)
        return True
