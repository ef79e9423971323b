"""Files findings into cases, adds later evidence, and takes the admin's decisions."""

import asyncio
import contextlib
import logging
import sqlite3
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.engine import Engine, Finding, Observer, Player
from q2sentry.engine.records import Exhibit, exhibit, lapse_exhibit, later_exhibit
from q2sentry.engine.roster import LONGEST_BRIEF_PLAY_S
from q2sentry.events import Samples, Ticks
from q2sentry.evidence.sequels import Sequel
from q2sentry.moderation.book import CaseBook, Suspect
from q2sentry.moderation.case import Case, Status
from q2sentry.moderation.networks import holds, household
from q2sentry.moderation.policy import Policy
from q2sentry.moderation.refusals import NotFound
from q2sentry.settings import Settings
from q2sentry.store import cases as stored
from q2sentry.store import unsaved_cases
from q2sentry.store.audit import ITSELF, Audit, Change
from q2sentry.store.cases import LAPSED, LATER, StoredExhibit
from q2sentry.store.database import Database, StorageError
from q2sentry.store.labels import file_labelled_track
from q2sentry.store.retention import purge, purge_copies

log = logging.getLogger(__name__)

_REFRESH_S = 60.0
_FRESH_S = 2.0
# Evidence costs milliseconds, so a flood of findings is worked off a few at a time.
_FILED_AT_ONCE = 4
# Past these a finding is still filed, but its evidence is dropped and counted.
_MOST_WAITING_EXHIBITS = 2000
_MOST_UNSAVED_EXHIBITS = 100
_MOST_EXHIBITS_IN_A_CASE = 20
# Past this, each new case takes the place of an open one's evidence.
_MOST_CASES_PAST_THE_LIMIT = 2000


@dataclass(frozen=True)
class _Filing:
    """All that a case needs, as it was at the moment of the finding."""

    finding: Finding
    suspect: Suspect
    at: float
    exhibit: Exhibit | None
    predecessors: list[str]


class Casework(Observer):
    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        database: Database,
        audit: Audit,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self.book = CaseBook()
        self.findings_made: Counter[str] = Counter()  # By subject.
        self.exhibits_dropped = 0
        self.work_waiting = asyncio.Event()
        self.on_opened: list[Callable[[Case], None]] = []
        self._engine = engine
        self._policy = policy
        self._database = database
        self._audit = audit
        self._settings = settings
        self._clock = clock
        self._to_file: deque[_Filing] = deque()
        self._to_note: dict[Finding, tuple[Sequel, Exhibit | None]] = {}
        self._to_refresh: dict[Player, None] = {}
        self._refreshed_at: dict[Player, float] = {}  # Everybody with a standing finding.
        self._unsaved: dict[int, list[StoredExhibit]] = {}  # The cases that the disk is behind on.
        self._unlabelled: dict[int, str] = {}  # Why not, by case.
        self._changing = asyncio.Lock()

    def load(self, database: sqlite3.Connection) -> None:
        self.book = stored.load_book(database)
        if not self._database.on_disk:  # It must not reuse numbers in the file that it cannot read.
            self.book.last_id = self._number_from_the_clock()
        elif (lost := unsaved_cases.last(self._settings.state_dir)) > self.book.last_id:
            log.error(
                "cases %d to %d could not be saved, and are lost", self.book.last_id + 1, lost
            )
            self.book.last_id = lost
        else:
            unsaved_cases.forget(self._settings.state_dir)

    def take_over_findings(self) -> None:
        """After a restart. A crash may have come between a finding and its filing."""
        filed = {finding.id for case in self.book for finding in case.findings}
        filed |= {filing.finding.id for filing in self._to_file}
        for player in self._engine.roster:
            if player.standing:
                self._refreshed_at[player] = self._clock.now()
            for finding in player.findings:
                if finding.id not in filed:
                    self._queue(player, finding)
                if sequel := self._engine.detectors.sequels(player).get(finding.id):
                    self._to_note[finding] = sequel, None

    def suspects(self) -> list[Player]:
        return [player for player in self._refreshed_at if player.connected]

    def cases_of(self, player: Player) -> dict[str, Case]:
        return self.book.cases_of(player.id, player.address, player.name)

    def alerts(self, player: Player) -> list[Finding]:
        return self._policy.alerts(player, self.cases_of(player)) if player.standing else []

    def foremost_case(self, player: Player) -> Case | None:
        """The one that a link from the player should lead to."""
        alerting = {finding.topic for finding in self.alerts(player)}
        return max(
            self.cases_of(player).values(),
            key=lambda case: (
                case.topic in alerting,
                case.status != "dismissed",
                case.kind == "movement",
                case.id,
            ),
            default=None,
        )

    def problem(self) -> str | None:
        if self._unlabelled:
            return f"decided cases are not filed for training: {max(self._unlabelled.values())}"
        count, limit = self.book.with_evidence(), self._settings.limits.cases
        if count < limit:
            return None
        return (
            f"the limit on cases is reached, with {count} of {limit}: dismissed cases lose their "
            "evidence, and then open ones; raise limits.cases, or lower retention.evidence_days"
        )

    def found(self, player: Player, finding: Finding) -> None:
        self.findings_made[finding.subject] += 1
        self._refreshed_at[player] = self._clock.now()
        level = logging.WARNING if finding in self.alerts(player) else logging.INFO
        said = f"{finding.reason}, after {finding.live_s:.0f} s of play"
        what = "as a bot" if finding.subject == "movement" else f"for {finding.detector}"
        log.log(level, "flagged %s %s: %s", player, what, said)
        self._queue(player, finding)

    def lapsed(self, player: Player, finding: Finding) -> None:
        log.info("the %s finding on %s no longer stands", finding.detector, player)
        if not player.standing:
            self.forgotten(player)

    def followed_up(self, player: Player, finding: Finding, sequel: Sequel) -> None:
        if not self._policy.reports(player, finding):
            return
        shown = None
        if sequel.state == "lapsed" and len(self._to_note) < _MOST_WAITING_EXHIBITS:
            shown = lapse_exhibit(self._engine, player, finding)
        self._to_note[finding] = sequel, shown
        self.work_waiting.set()

    def left(self, player: Player) -> None:
        if player.standing:
            self._schedule_refresh(player)

    def forgotten(self, player: Player) -> None:
        self._refreshed_at.pop(player, None)
        self._to_refresh.pop(player, None)

    def schedule_refreshes(self) -> None:
        now = self._clock.now()
        for player, refreshed_at in self._refreshed_at.items():
            if player.connected and now - refreshed_at >= _REFRESH_S:
                self._schedule_refresh(player)

    async def file_some(self) -> bool:
        """Does a few pieces of the waiting work, and says whether there is more."""
        for _ in range(_FILED_AT_ONCE):
            async with self._changing:
                if self._to_file:
                    await self._file(self._to_file.popleft())
                elif self._to_note:
                    await self._note(next(iter(self._to_note)))
                elif self._to_refresh:
                    await self._refresh(next(iter(self._to_refresh)))
        return bool(self._to_file or self._to_note or self._to_refresh)

    async def exhibits(self, case: Case) -> list[dict[str, Any]]:
        """In the order taken, and with the play since if that bears an open case out."""
        await self._bring_up_to_date(case)
        return [each.unpack_details() for each in await self._stored_exhibits(case)]

    async def track(self, case: Case) -> tuple[Ticks, Samples]:
        await self._bring_up_to_date(case)
        if (track := stored.track_of(await self._stored_exhibits(case))) is None:
            raise NotFound(f"the evidence of case {case.id} was not kept")
        return track

    async def decide(self, case_id: int, status: Status, actor: str, *along_with: Change) -> Case:
        """Any status may follow any other. "open" takes a decision back."""
        async with self._changing:
            at, by = (None, None) if status == "open" else (self._clock.wall(), actor)
            case = replace(self.book[case_id], status=status, decided_at=at, decided_by=by)
            save = partial(stored.save, case=case, exhibits=self._unsaved.get(case.id, []))
            action = "reopened" if status == "open" else status
            entry = self._audit.entry(
                actor, action, f"case {case.id} on {case.name!r}", "", case.id
            )
            await self._audit.commit((save, entry), *along_with)
            self._unsaved.pop(case.id, None)
            self.book.put(case)
            await self._label(case)
            return case

    async def open(self, draft: Case, taken: StoredExhibit | None) -> Case:
        """For one that a person opens. It is saved, or else refused."""
        assert draft.opened_by
        async with self._changing:
            address = draft.address if self._settings.retention.address_days else ""
            number = self.book.last_id + 1
            case = replace(draft, id=number, address=address, has_evidence=taken is not None)
            save = partial(stored.save, case=case, exhibits=[taken] if taken else [])
            how = "by hand" if case.origin == "hand" else "from a demo"
            detail = f"case {case.id} on {case.name!r} (id {case.player_id}), {how}"
            entry = self._audit.entry(draft.opened_by, "opened", detail, "", case.id)
            await self._audit.commit((save, entry))
            self.book.put(case)
            for tell in self.on_opened:
                tell(case)
            await self._make_room()
            return case

    @contextlib.asynccontextmanager
    async def reloading(self) -> AsyncIterator[None]:
        """Holds all changes back while the stored cases are altered, and then reads them again."""
        await self.save_unsaved()
        async with self._changing:
            if self._unsaved:
                raise StorageError(f"nothing was changed: {self._database.problem}")
            yield
            self.book = CaseBook(await self._database.read(stored.load_book), self.book.last_id)

    async def name_demo(self, case_id: int, file_name: str) -> None:
        async with self._changing:
            if case := self.book.by_id.get(case_id):
                await self._save(replace(case, demo=file_name))

    async def save_unsaved(self) -> None:
        async with self._changing:
            for case_id in list(self._unsaved):
                if (await self._save(self.book[case_id])).id in self._unsaved:
                    return
            for case_id in list(self._unlabelled):
                await self._label(self.book[case_id])

    def unsaved(self) -> list[str]:
        """What a stop would lose."""
        ids = self._unsaved if self._database.on_disk else self.book.by_id
        return [
            *(f"case {each} on {self.book[each].name!r}" for each in ids),
            *(f"the labelled track of case {each}" for each in self._unlabelled),
        ]

    async def purge(self) -> None:
        """Applies retention and the limit on cases."""
        retention, now = self._settings.retention, self._clock.cautious_wall()

        def remaining(database: sqlite3.Connection) -> CaseBook:
            purge(database, retention, now)
            return stored.load_book(database)

        async with self._changing:
            with contextlib.suppress(StorageError):
                kept = (await self._database.write(remaining)).by_id
                kept |= {case_id: self.book[case_id] for case_id in self._unsaved}
                self.book = CaseBook(kept.values(), self.book.last_id)
                self._unlabelled = {n: why for n, why in self._unlabelled.items() if n in kept}
                await self._database.empty_log()
            await asyncio.to_thread(purge_copies, self._database.file, retention, now)
            await self._make_room()

    def _queue(self, player: Player, finding: Finding) -> None:
        if not self._policy.reports(player, finding):
            return
        shown = finding in player.standing and len(self._to_file) < _MOST_WAITING_EXHIBITS
        taken = exhibit(self._engine, player, finding) if shown else None
        about = (Suspect.of(player), self._clock.wall(), taken, self._predecessors(player))
        self._to_file.append(_Filing(finding, *about))
        self.work_waiting.set()

    def _predecessors(self, player: Player) -> list[str]:
        """The brief visitors from their household who may be this one under earlier names."""
        engine = self._engine
        return [
            earlier.id
            for earlier in (engine.roster.flagged_before(player) if player.address else ())
            if holds(household(player.address), earlier.address)
            and engine.live_s(earlier) - earlier.live_s_on_arrival <= LONGEST_BRIEF_PLAY_S
        ]

    def _schedule_refresh(self, player: Player) -> None:
        self._to_refresh[player] = None
        self.work_waiting.set()

    async def _file(self, filing: _Filing) -> None:
        case = self.book.with_finding(
            filing.finding, filing.suspect, filing.at, filing.predecessors
        )
        opens = case.id not in self.book.by_id
        if opens:
            address = case.address if self._settings.retention.address_days else ""
            case = replace(case, address=address, has_evidence=filing.exhibit is not None)
        packed = None
        try:
            if (
                filing.exhibit
                and case.has_evidence
                and len(case.findings) <= _MOST_EXHIBITS_IN_A_CASE
            ):
                packed = await asyncio.to_thread(
                    _pack, filing.finding.id, filing.exhibit, filing.at
                )
        finally:  # A bug in a detector's evidence must not cost the case.
            self.exhibits_dropped += packed is None
            case = await self._save(case, packed)
        if opens:
            for tell in self.on_opened:
                tell(case)
            who = f"{case.name!r} (id {case.player_id}, server {case.server!r}, slot {case.slot})"
            await self._audit.note(ITSELF, "opened", f"case {case.id} on {who}", "", case.id)
            await self._make_room()

    async def _note(self, finding: Finding) -> None:
        """Records what became of a finding, and with a new lapse the play that led to it."""
        sequel, shown = self._to_note.pop(finding)
        case = self.book.own_cases(finding.player_id).get(finding.topic)
        if not case or finding not in case.findings:
            return
        before, packed = case.sequels.get(finding.id), None
        try:
            if shown and case.has_evidence and not (before and before.state == "lapsed"):
                packed = await asyncio.to_thread(_pack, LAPSED, shown, self._clock.wall())
        finally:
            if sequel != before:
                await self._save(replace(case, sequels=case.sequels | {finding.id: sequel}), packed)

    async def _refresh(self, player: Player) -> None:
        self._to_refresh.pop(player, None)
        self._refreshed_at[player] = self._clock.now()
        cases, exhibits = self.cases_of(player), []
        # Every exhibit before the first await, while the row is still this player's.
        for finding in player.standing:
            case = cases.get(finding.topic)
            wanted = (
                case and case.status == "open" and case.has_evidence and finding in case.findings
            )
            if case and wanted and (later := later_exhibit(self._engine, player, finding)):
                exhibits.append((case.id, later))
        for case_id, later in exhibits:  # Of a case's several, the store keeps the fullest.
            packed = await asyncio.to_thread(_pack, LATER, later, self._clock.wall())
            await self._save(self.book[case_id], packed)

    async def _bring_up_to_date(self, case: Case) -> None:
        async with self._changing:
            player, now = self._engine.roster.by_id.get(case.player_id), self._clock.now()
            if player and now - self._refreshed_at.get(player, now) > _FRESH_S:
                await self._refresh(player)

    async def _make_room(self) -> None:
        limit = self._settings.limits.cases
        for case in self.book.spare_evidence(limit):
            await self._erase_evidence(case)
        for _ in range(self.book.with_evidence() - limit - _MOST_CASES_PAST_THE_LIMIT):
            if crowded := self.book.most_crowded():
                self.exhibits_dropped += 1
                await self._erase_evidence(crowded)

    async def _erase_evidence(self, case: Case) -> None:
        await self._save(replace(case, has_evidence=False))
        detail = f"of {case.status} case {case.id}, as limits.cases is reached"
        await self._audit.note(ITSELF, "erased the evidence", detail, case_id=case.id)

    async def _label(self, case: Case) -> None:
        """Only after the decision is saved, since a file cannot be part of its transaction."""
        try:
            track = stored.track_of(await self._stored_exhibits(case))
            state = StateDir(self._settings.state_dir)
            await asyncio.to_thread(file_labelled_track, state, case, track)
        except Q2SentryError as error:
            if case.id not in self._unlabelled:
                log.error("%s. The decision on case %d stands.", error, case.id)
            self._unlabelled[case.id] = str(error)
        else:
            self._unlabelled.pop(case.id, None)

    async def _stored_exhibits(self, case: Case) -> list[StoredExhibit]:
        unsaved = self._unsaved.get(case.id, [])
        try:
            saved = await self._database.read(
                lambda database: stored.exhibits_of(database, case.id)
            )
        except StorageError:
            if not unsaved:
                raise
            saved = []
        return list({each.finding_id: each for each in (*saved, *unsaved)}.values())

    async def _save(self, case: Case, new: StoredExhibit | None = None) -> Case:
        """The book gets the case after the write, so one that was shown survives a crash."""
        exhibits = self._unsaved.get(case.id, [])
        try:
            both = [*exhibits, new] if new else exhibits
            await self._database.write(lambda database: stored.save(database, case, both))
        except StorageError:
            is_new, folder = case.id not in self.book.by_id, self._settings.state_dir
            if is_new and not unsaved_cases.note(folder, case.id):
                case = replace(case, id=max(case.id, self._number_from_the_clock()))
            if new and new.finding_id != LATER:  # The next refresh brings later evidence again.
                if sum(map(len, self._unsaved.values())) < _MOST_UNSAVED_EXHIBITS:
                    exhibits = both
                else:
                    self.exhibits_dropped += 1
            self._unsaved[case.id] = exhibits
        else:
            self._unsaved.pop(case.id, None)
        self.book.put(case)
        return case

    def _number_from_the_clock(self) -> int:
        """One that no other run has used or will, for when nothing can be written down."""
        return int(1000 * self._clock.wall())


def _pack(finding_id: str, taken: Exhibit, at: float) -> StoredExhibit:
    kind = {"later": finding_id == LATER, "lapsed": finding_id == LAPSED}
    details = taken.details | kind | {"taken_at": at}
    return StoredExhibit.pack(finding_id, details, taken.track())
