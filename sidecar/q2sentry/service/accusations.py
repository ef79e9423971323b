"""Cases that a person opens, on a visitor or from a recording, and the notes on them."""

import asyncio
import contextlib
import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.registry import DETECTORS
from q2sentry.engine import Engine, Finding
from q2sentry.engine.records import exhibit
from q2sentry.events import TICKS_PER_SECOND, Samples, Ticks
from q2sentry.evidence.clips import cut, ticks_of
from q2sentry.evidence.sequels import Sequel
from q2sentry.evidence.takes import take_of
from q2sentry.moderation.case import BY_HAND, Case
from q2sentry.moderation.notes import Note
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service.casework import Casework
from q2sentry.service.records import Known, Records
from q2sentry.store import notes
from q2sentry.store.audit import Audit
from q2sentry.store.cases import StoredExhibit
from q2sentry.store.database import Database

Record = dict[str, Any]
Played = tuple[Ticks, Samples] | None

_OPENING = "opening"  # In place of a finding's id.
_MATCHES_TRIED = 3


class Accusations:
    def __init__(
        self,
        engine: Engine,
        casework: Casework,
        records: Records,
        match_folder: Path,
        database: Database,
        audit: Audit,
        clock: Clock,
    ) -> None:
        self._engine = engine
        self._casework = casework
        self._records = records
        self._match_folder = match_folder
        self._database = database
        self._audit = audit
        self._clock = clock
        self._opening = asyncio.Lock()  # So that two clicks open one case.

    async def by_hand(self, player_id: str, reason: str, actor: str) -> Case:
        async with self._opening:
            for case in self._casework.book.own_cases(player_id).values():
                if (case.origin, case.status, case.reason) == ("hand", "open", reason):
                    raise Conflict(f"case {case.id} is already open for that; add a note to it")
            who = await self._records.find(player_id)
            details, played = await self._evidence_on(who)
            slot = details["player"]["slot"] if details else 0
            about = (who.id, who.server, slot, who.name, who.address)
            case = Case(
                0, *about, "aim", reason, self._clock.wall(), detector=BY_HAND, origin="hand"
            )
            return await self._open(case, details, played, actor)

    async def from_demo(
        self, digest: str, exhibits: Sequence[Record], name: str | None, actor: str
    ) -> list[Case]:
        """Takes a scan's exhibits, and its file's hash. Filing again gives the same cases."""
        named = [e for e in exhibits if name is None or _is_called(e["player"], name)]
        if not named:
            names = ", ".join(dict.fromkeys(repr(e["player"]["name"]) for e in exhibits[:32]))
            raise NotFound(
                f"nobody in that recording is called {name!r}; it has {names or 'nobody'}"
            )
        if not (found := [each for each in named if each["player"]["findings"]]):
            whom = f"on {name!r}" if name else "in that recording"
            raise Conflict(f"nothing was found {whom}, so no case was opened")
        async with self._opening:
            return [await self._file(digest, details, actor) for details in found]

    async def note(self, on: Case | Known, text: str, actor: str) -> Note:
        player_id, case_id = (on.player_id, on.id) if isinstance(on, Case) else (on.id, None)
        note = Note(player_id, case_id, self._clock.wall(), actor, text)
        detail = f"on case {note.case_id}" if note.case_id else f"on {on}"
        entry = self._audit.entry(actor, "noted", detail, case_id=note.case_id)
        await self._audit.commit((partial(notes.add, note=note), entry))
        return note

    async def notes(self, player_ids: Collection[str], *, admin: bool) -> list[Record]:
        found = await self._database.read(lambda database: notes.about(database, player_ids))
        return [note.as_record(with_address=admin) for note in found]

    async def _evidence_on(self, who: Known) -> tuple[Record | None, Played]:
        if who.player:
            taken, now = exhibit(self._engine, who.player), {"taken_at": self._clock.wall()}
            return await asyncio.to_thread(lambda: (taken.details | now, taken.track()))
        if not (details := who.evidence):
            return None, None
        kept = [match["file"] for match in await self._records.matches(who.id) if match["kept"]]
        files = [self._match_folder / name for name in kept[-_MATCHES_TRIED:]]
        return await asyncio.to_thread(_with_play, details, who.id, files)

    async def _file(self, digest: str, details: Record, actor: str) -> Case:
        player, who = details["player"], None
        member = player["file"].partition("!")[2]  # Of an archive.
        seat = (digest, member, player["level"], player["slot"], player["owner"])
        first_id = hashlib.sha256(repr(seat).encode()).hexdigest()[:16]
        for case in self._casework.book:
            if case.findings and case.findings[0].id == first_id:
                return case
        with contextlib.suppress(NotFound):  # Only our own match files say who it was.
            who = await self._records.find(player["id"]) if "id" in player else None
        player_id = who.id if who else first_id[:10]
        first, *rest = (_finding(each, player_id) for each in player["findings"])
        about = (
            who.server if who else "",
            player["slot"],
            player["name"],
            who.address if who else "",
        )
        case = Case(0, player_id, *about, first.subject, first.reason, self._clock.wall())
        findings = (replace(first, id=first_id), *rest)
        since = zip(findings, (each["since"] for each in player["findings"]), strict=True)
        sequels = {finding.id: Sequel(**sequel) for finding, sequel in since if sequel}
        case = replace(
            case, detector=first.detector, findings=findings, sequels=sequels, origin="demo"
        )
        # `as_of` names a game of the scan's own, which is never running.
        details = {key: value for key, value in details.items() if key != "as_of"}
        details |= {"finding": player["findings"][0], "taken_at": case.opened_at}
        return await self._open(case, details, None, actor)

    async def _open(self, case: Case, details: Record | None, played: Played, actor: str) -> Case:
        packed = None
        if details:
            details = details | {"later": False}
            packed = await asyncio.to_thread(StoredExhibit.pack, _OPENING, details, played)
        return await self._casework.open(replace(case, opened_by=actor), packed)


def _is_called(player: Record, name: str) -> bool:
    return bool(player["name"].strip().lower() == name.strip().lower())


def _finding(record: Record, player_id: str) -> Finding:
    """Of no connection, so that nothing can take it for grounds to kick."""
    subject = next(kind.subject for kind in DETECTORS if kind.name == record["detector"])
    moments = tuple(sorted(ticks_of((each, "") for each in record["moments"])))
    return Finding(
        id=secrets.token_hex(8),
        player_id=player_id,
        connection=(0, 0),
        own=False,
        subject=subject,
        tick=max(moments, default=round(record["live_s"] * TICKS_PER_SECOND)),
        moments=moments,
        examples=(),
        **{key: record[key] for key in ("detector", "check", "reason", "live_s")},
    )


def _with_play(details: Record, player_id: str, files: Sequence[Path]) -> tuple[Record, Played]:
    """Adds a replay from the longest of their last matches, since a case outlasts those files."""
    from q2sentry.sources.recordings.reading import read_recording  # Late: it takes every reader.

    played = []
    for file in files:
        with contextlib.suppress(Q2SentryError):
            tracks = read_recording(file).tracks
            own = (t for t in tracks if t.visit and t.visit.visitor == player_id and len(t.ticks))
            played += [(track, tracks) for track in own]
    if not played:
        return details, None
    track, tracks = max(played, key=lambda each: len(each[0].ticks))
    if not details["footage"]:
        assert track.match
        as_of = (track.match.game, int(track.ticks[-1]))
        footage = cut(take_of(track, tracks), ())
        details = details | {"footage": footage, "map": track.map_name, "as_of": as_of}
        return details, (track.ticks, track.samples)
    return details, None
