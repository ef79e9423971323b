"""Sorts a sidecar's own recordings, which mix everybody, into people, bots and those left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.base.terminal import say
from q2sentry.detectors.registry import DETECTORS
from q2sentry.engine.finding import topic_of
from q2sentry.events import TICKS_PER_SECOND, Track, no_inputs, no_ticks
from q2sentry.moderation.case import Case
from q2sentry.scan.judging import Games, Scanner
from q2sentry.scan.playthrough import standing_alone
from q2sentry.sources.recordings.file_names import slug
from q2sentry.sources.recordings.reading import Recording
from q2sentry.store.offline import read_cases
from q2sentry.training.data.corpus import LabelledTrack, read_tracks
from q2sentry.training.data.listing import LabelledFile

# A fit takes no more examples from anybody beyond 45 minutes, and two weeks would fill memory.
_MOST_TICKS_A_NAME = 3600 * TICKS_PER_SECOND
_KINDS = {kind.name: kind for kind in DETECTORS}


@dataclass
class _Visitor:
    names: dict[str, str] = field(default_factory=dict)  # As shown, by `_key`.
    found_by: set[str] = field(default_factory=set)
    server_bot: bool = False


@dataclass(frozen=True)
class _Stay:
    """One connection in one level."""

    visitor: str
    began: tuple[float, int]
    entry: LabelledTrack


class Screen:
    """Rescans each visitor with the running models, and looks their cases up.

    With `keep_suspects`, a finding or an open case leaves nobody out.
    """

    def __init__(
        self, scanner: Scanner, state: StateDir, leave_out: Sequence[str], *, keep_suspects: bool
    ) -> None:
        self._scanner, self._state = scanner, state
        self._leave_out, self._keep_suspects = leave_out, keep_suspects
        self._games: tuple[Path | None, Games] = None, Games(scanner.models)
        self._visitors: dict[str, _Visitor] = defaultdict(_Visitor)
        self._stays: dict[tuple[bool, str], list[_Stay]] = defaultdict(list)  # By label and name.
        self._seen: set[object] = set()

    def read(self, listed: Sequence[LabelledFile]) -> list[LabelledTrack]:
        others = read_tracks(listed, self._take)
        stays = [stay for own in self._stays.values() for stay in own]
        unwanted = {given: self._named(given, others) for given in self._leave_out}
        reasons = self._reasons(unwanted) if stays else {}
        for id_ in dict.fromkeys(stay.visitor for stay in stays if not stay.entry.is_bot):
            if id_ in reasons:
                names = ", ".join(self._visitors[id_].names.values())
                say(f"Left out {names} ({id_}): {reasons[id_]}.")
        gone = {entry for _, entries in unwanted.values() for entry in entries}
        for entry in filter(gone.__contains__, others):
            say(f"Left out {entry.title}: named with --leave-out.")
        asked = {id_ for ids, _ in unwanted.values() for id_ in ids}
        kept = [s for s in stays if s.visitor not in (asked if s.entry.is_bot else reasons)]
        entries = self._grouped([entry for entry in others if entry not in gone], kept)
        if not entries:
            raise Q2SentryError("none of these files holds a player who can be judged")
        return entries

    def _take(self, recording: Recording, items: Sequence[LabelledFile]) -> bool:
        """False for a recording that is no sidecar's, or that the admin has sorted in with bots."""
        tracks, file = recording.tracks, items[0].path
        as_people = all(item.label == "human" for item in items)
        if not (tracks and (tracks[0].match or (tracks[0].visit and as_people))):
            return False
        for each in items:
            if tracks[0].match and each.slot not in (None, *(track.slot for track in tracks)):
                raise Q2SentryError(f"{each.row}: nobody plays in slot {each.slot} of {file}")
        if self._games[0] != file.parent:  # One engine for every visitor would fill memory.
            self._games = file.parent, Games(self._scanner.models)
        judged = self._scanner.judge(recording, file, self._games[1])
        if judged.problem:
            raise Q2SentryError(f"cannot tell who is honest in {judged.name}: {judged.problem}")
        levels = groupby(tracks, lambda track: track.level)
        alone = [track for _, level in levels for track in standing_alone(list(level))]
        for track, record in zip(alone, judged.records, strict=True):
            assert track.visit
            name = track.name if track.match else _name_in(track.name)
            visitor = self._visitors[track.visit.visitor]
            visitor.names.setdefault(_key(name), name)
            visitor.found_by |= {finding["detector"] for finding in record["findings"]}
            visitor.server_bot |= track.server_bot
            cases = self._cases[track.visit.visitor]
            if not (item := _applying(items, track, cases)):
                continue
            is_bot = item.label == "bot"
            group = item.group if item.row or not track.match else ""
            if track.match and track.server_bot:
                group = group or f"{track.match.game:x}-{track.match.started_at:.0f}"
            entry = LabelledTrack(
                _for_learning(track),
                is_bot,
                f"{item.label}/{group or track.visit.visitor}",
                item.family,
                map=item.map or track.map_name,
                note=item.note,
                recording=judged.name + f", {name} ({track.visit.visitor})" * bool(track.match),
                scanned={key: record[key] for key in ("findings", "examined")},
            )
            began = track.match.started_at if track.match else 0, len(self._seen)
            identity = (track.match, track.connection, track.span) if track.match else began
            if identity not in self._seen:  # A match may have been copied.
                self._seen.add(identity)
                self._keep(_key(name), _Stay(track.visit.visitor, began, entry))
        return True

    def _keep(self, name: str, stay: _Stay) -> None:
        """Forgets that name's oldest play beyond the limit, but none with a finding."""
        own = self._stays[stay.entry.is_bot, name]
        own.append(stay)
        own.sort(key=lambda each: each.began)
        spare = sum(len(each.entry.track.ticks) for each in own) - _MOST_TICKS_A_NAME
        for old in [s for s in own if s.entry.scanned and not s.entry.scanned["findings"]]:
            if (spare := spare - len(old.entry.track.ticks)) < 0:
                break
            own.remove(old)

    @cached_property
    def _cases(self) -> dict[str, list[Case]]:
        """By visitor. Recordings that are no sidecar's never need them."""
        file, by_visitor = self._state.database_file, defaultdict(list)
        if (cases := read_cases(file)) is None:
            say(f"There is no {file}, so no case is known. Is --state-dir right?")
        for case in cases or ():
            for id_ in case.player_ids:
                by_visitor[id_].append(case)
        return by_visitor

    def _named(
        self, given: str, others: Sequence[LabelledTrack]
    ) -> tuple[list[str], list[LabelledTrack]]:
        """The visitors and the other tracks that a --leave-out means."""
        key = _key(given)
        ids = [id_ for id_, each in self._visitors.items() if key in (id_, *each.names)]
        entries = [
            e for e in others if key in (_key(e.track.name), _key(e.group.partition("/")[2]))
        ]
        if not ids and not entries:
            raise Q2SentryError(
                f"--leave-out {given}: nobody in these recordings has that name or id"
            )
        return ids, entries

    def _reasons(
        self, unwanted: dict[str, tuple[list[str], list[LabelledTrack]]]
    ) -> dict[str, str]:
        """Why visitors are not taken for people."""
        reasons = {id_: "named with --leave-out" for ids, _ in unwanted.values() for id_ in ids}
        for id_ in self._visitors:
            if id_ not in reasons and (reason := next(self._objections(id_), None)):
                reasons[id_] = reason
        # An id lasts for a visit or a few, so the same cheat comes back under another.
        names = {key: id_ for id_ in reasons for key in self._visitors[id_].names}
        cases = [case for own in self._cases.values() for case in own]
        names |= {_key(case.name): case.player_id for case in cases if self._counts(case)}
        for id_, visitor in self._visitors.items():
            vouched_for = any(case.status == "dismissed" for case in self._cases[id_])
            if not vouched_for and (shared := [names[k] for k in visitor.names if k in names]):
                reasons.setdefault(id_, f"played under a name of {shared[0]}")
        return reasons

    def _objections(self, id_: str) -> Iterator[str]:
        visitor, cases = self._visitors[id_], self._cases[id_]
        if visitor.server_bot:
            yield "the server's own bot"
        yield from (f"case {case.id} is {case.status}" for case in cases if self._counts(case))
        dismissed = {case.topic for case in cases if case.status == "dismissed"}
        for name in () if self._keep_suspects else sorted(visitor.found_by):
            if topic_of(name, _KINDS[name].subject) not in dismissed:
                yield f"a finding on {name.replace('_', ' ')}"

    def _counts(self, case: Case) -> bool:
        return case.status == "confirmed" or (case.status == "open" and not self._keep_suspects)

    def _grouped(self, others: list[LabelledTrack], stays: list[_Stay]) -> list[LabelledTrack]:
        """Whoever shares an id, a name or a folder may be one person, and so is one group."""
        same = DisjointSet()
        for stay in (stay for stay in stays if not stay.entry.is_bot):
            names = (f"name/{key}" for key in self._visitors[stay.visitor].names)
            for mark in (stay.entry.group, f"human/{stay.visitor}", *names):
                same.add(mark)
                same.merge(stay.entry.group, mark)
        entries = others + [stay.entry for stay in stays]
        titles = {mark: min(marks) for marks in same.subsets() for mark in marks}
        return [replace(e, group=titles[e.group]) if e.group in titles else e for e in entries]


def _applying(
    items: Sequence[LabelledFile], track: Track, cases: Sequence[Case]
) -> LabelledFile | None:
    """The label that holds for one player. A match's `bot` never holds for everybody in it."""
    own = [item for item in items if not track.match or item.slot in (None, track.slot)]
    is_bot = track.server_bot or any(_confirms_bot(case, track) for case in cases)
    bots = [item for item in own if item.label == "bot" and (is_bot or item.slot is not None)]
    return next(iter(bots + [item for item in own if item.label == "human"]), None)


def _confirms_bot(case: Case, track: Track) -> bool:
    """Only on the connections that were judged, since a visitor may be a whole household."""
    teaches = all(_KINDS[name].labels_tracks for name in case.detectors if name in _KINDS)
    if not (track.match and case.status == "confirmed" and case.kind == "movement" and teaches):
        return False
    return any(f.connection == (track.match.game, track.connection) for f in case.findings)


def _for_learning(track: Track) -> Track:
    """Without the commands, which are most of a match, and ready to be played beside any other."""
    return replace(track, commands=no_inputs(), command_ticks=no_ticks(), match=None, visit=None)


def _name_in(stem: str) -> str:
    """From `<time>_<name>-<take>v<visit>_<id>`."""
    return stem.partition("_")[2].rpartition("-")[0]


def _key(name: str) -> str:
    """The same for a name in a match and in a file's name."""
    return (slug(name) or name).casefold()
