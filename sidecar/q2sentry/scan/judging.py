"""Reads files and judges everybody in them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from q2sentry.base.text import printable
from q2sentry.detectors.protocol import DetectorConfig, Play
from q2sentry.detectors.registry import build_detectors
from q2sentry.engine import Engine, Finding, Observer, Player
from q2sentry.engine.records import Exhibit, exhibit, judgement
from q2sentry.engine.sureness import Sureness, sureness_of_player
from q2sentry.events import Track
from q2sentry.evidence.clips import with_walls
from q2sentry.evidence.parts import Evidence
from q2sentry.evidence.sequels import Sequel
from q2sentry.evidence.takes import take_of
from q2sentry.scan.export import Draft, write_drafts
from q2sentry.scan.playthrough import Playthrough
from q2sentry.scan.review import Review, live_s_of, on_seek_clock, review_of
from q2sentry.scan.workers import Report
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.maps.demos import with_sight
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import match_named, visit_of
from q2sentry.sources.recordings.reading import Recording, read_each
from q2sentry.store.models import Models

Record = dict[str, Any]

# Reading a file takes about this share of the time, and cannot say how far it has come.
_READING = 0.25
_TABLES = ("ticks", "samples", "command_ticks", "commands", "hits", "shots")
_VISITORS_REMEMBERED = 1024  # From one match to the next. A server holds no more at once.


@dataclass(frozen=True)
class Judged:
    """One recording. `reviews` go with `records`, as do `exhibits` where they were asked for."""

    name: str
    warnings: list[str]
    missing_maps: dict[str, str]  # By name, why it could not be used.
    records: list[Record] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    exhibits: list[Record] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    problem: str | None = None  # Names the detectors that failed.


def without_map(name: str) -> str:
    """It leaves the cause out, which may name a path."""
    return printable(f"Sight was not examined without the map {name}. See scan --maps.")


def in_sequences(files: Sequence[Path]) -> list[list[Path]]:
    """A server's matches go together and in order, as their evidence built up live. So do the
    tracks of one visitor.
    """
    sequences: dict[object, list[tuple[object, Path]]] = defaultdict(list)
    for file in files:
        if match := match_named(file.name):
            sequences["server", match.server].append(((match.begun_at, match.first_tick), file))
        else:
            visit = visit_of(file.name)
            sequences[visit.visitor if visit else file].append(((visit, file.name), file))
    return [[file for _, file in sorted(sequence)] for sequence in sequences.values()]


class Games:
    """Gives each recording an engine of its own, but one to a whole sequence of them."""

    def __init__(self, models: Models) -> None:
        self._config = DetectorConfig(cache(models.loader()))
        self._sequences: dict[object, Playthrough] = {}
        self._reached: dict[int, int] = {}  # The last tick played, by a match's game.
        # The records of findings, by id. A later recording may add what became of them.
        self.findings: dict[str, Record] = {}

    def game_for(self, tracks: Sequence[Track]) -> Playthrough:
        key: object = None
        if tracks and (match := tracks[0].match):
            key, (firsts, lasts) = (
                ("server", match.server),
                zip(*(t.span for t in tracks), strict=True),
            )
            if min(firsts) < self._reached.get(match.game, 0):  # A second copy, or out of order.
                self._sequences.pop(key, None)
            self._reached[match.game] = max(lasts)
        elif len(tracks) == 1 and tracks[0].visit:
            key = tracks[0].visit.visitor
        if not (game := self._sequences.get(key)):
            most = max(len(tracks), _VISITORS_REMEMBERED if key and tracks[0].match else 0)
            game = Playthrough(build_detectors(self._config), most, contain_faults=True)
        if key:
            self._sequences[key] = game
        return game


@dataclass(frozen=True)
class Scanner:
    models: Models
    maps: MapSearch
    with_evidence: bool = False
    draft_folder: Path | None = None  # Where to write the tracks, if they are wanted.

    def judge_files(self, files: Sequence[Path], report: Report) -> list[Judged | RecordingError]:
        games = Games(self.models)
        results: list[Judged | RecordingError] = []
        for number, file in enumerate(files):
            meter = _Meter(report, number / len(files), (number + 1) / len(files))
            for read in read_each(file):
                if isinstance(read, RecordingError):
                    results.append(read)
                    continue
                meter.expect(read, alone=read.name == str(file))
                results.append(self.judge(read, file, games, meter))
        return results

    def judge(self, recording: Recording, file: Path, games: Games, *others: Observer) -> Judged:
        """The records are in the order of the tracks."""
        recording, missing_maps = with_sight(recording, file, self.maps)
        judged = Judged(printable(recording.name), recording.warnings, missing_maps)
        warnings = recording.warnings + list(map(without_map, missing_maps))
        game, scenery = games.game_for(recording.tracks), partial(self.maps.scenery, demo=file)
        for _, level in groupby(recording.tracks, lambda track: track.level):
            tracks, witness = list(level), _Witness(game.engine, games.findings, self.with_evidence)
            players = witness.watch(game, tracks, *others)
            for track, player in zip(tracks, players, strict=True):
                who = {"slot": track.slot, "name": track.name, "level": track.level or 1}
                record: Record = {"file": judged.name, **who, "owner": track.owner}
                if track.match and track.visit:
                    record |= {"id": track.visit.visitor, "server_bot": track.server_bot}
                record |= witness.record(track)
                judged.records.append(record)
                about = record["findings"], witness.sureness(track)
                judged.reviews.append(review_of(game.engine, player, track, *about))
                if self.with_evidence:
                    details = witness.details(track)
                    details["footage"] = with_walls(details["footage"], scenery)
                    details |= {"player": record, "warnings": warnings}
                    judged.exhibits.append(on_seek_clock(track, details))
        if self.draft_folder:
            judged.drafts.extend(write_drafts(recording, self.draft_folder))
        return replace(judged, problem=game.engine.detectors.problem)


class _Ending(NamedTuple):
    """How a player stood when their track ended."""

    record: Record
    exhibit: Exhibit | None
    standing: set[str]  # The detectors.


class _Witness(Observer):
    """Keeps a level's findings, and their evidence for when a claim has lapsed by the end."""

    def __init__(self, engine: Engine, records: dict[str, Record], with_evidence: bool) -> None:
        self._engine = engine
        self._records = records
        self._with_evidence = with_evidence
        self._tracks: Sequence[Track] = ()
        self._findings: dict[Track, list[Finding]] = defaultdict(list)
        self._evidence: dict[Track, dict[str, Evidence]] = defaultdict(dict)
        self._endings: dict[Track, _Ending] = {}

    def watch(self, game: Playthrough, tracks: Sequence[Track], *others: Observer) -> list[Player]:
        observers, self._tracks = self._engine.observers, tracks
        count = len(observers)
        observers += [self, *others]
        players = game.play([_withheld(track) if track.caveat else track for track in tracks])
        del observers[count:]
        for track, player in zip(tracks, players, strict=True):
            if track not in self._endings:
                self._endings[track] = self._ending(player)
        return players

    def found(self, player: Player, finding: Finding) -> None:
        track = self._tracks[player.slot]
        self._findings[track].append(finding)
        self._records[finding.id] = finding.as_record()
        if self._with_evidence:
            then = exhibit(self._engine, player).evidence[finding.detector]
            self._evidence[track][finding.detector] = then

    def followed_up(self, player: Player, finding: Finding, sequel: Sequel) -> None:
        self._records[finding.id].update(finding.as_record(sequel))

    def left(self, player: Player) -> None:
        track, later = self._tracks[player.slot], self._tracks[player.slot + 1 :]
        if track.visit and any(t.visit and t.visit.visitor == track.visit.visitor for t in later):
            self._endings[track] = self._ending(player)  # Before they come back.

    def record(self, track: Track) -> Record:
        # A visitor's earlier recordings list their own findings, with moments on their own clocks.
        findings = [self._records[each.id] for each in self._findings[track]]
        record = self._endings[track].record | {"findings": findings}
        if not track.caveat:
            return record
        examined = {
            name: {"state": "not_examined", "reason": track.caveat} for name in record["examined"]
        }
        return record | {"reason": track.caveat, "live_s": live_s_of(track), "examined": examined}

    def sureness(self, track: Track) -> Sureness | None:
        """Over all their findings so far, as a case would weigh them."""
        return None if track.caveat else sureness_of_player(self._endings[track].record)

    def details(self, track: Track) -> Record:
        _, last, standing = self._endings[track]
        assert last
        found = {
            name: last.evidence[name] if name in standing else then
            for name, then in self._evidence[track].items()
        }
        return replace(
            last,
            evidence={**found, **last.evidence, **found},  # Those with a finding come first.
            source=lambda _: take_of(track, self._tracks),
            watched=self._findings[track],
        ).details

    def _ending(self, player: Player) -> _Ending:
        shown = exhibit(self._engine, player) if self._with_evidence else None
        standing = {finding.detector for finding in player.standing}
        return _Ending(judgement(self._engine, player), shown, standing)


class _Meter(Observer):
    """Moves the reported share from `start` towards `end` as one file's samples are played."""

    def __init__(self, report: Report, start: float, end: float) -> None:
        self._report, self._share, self._end = report, start, end
        self._per_sample = self._reported = 0.0

    def expect(self, recording: Recording, *, alone: bool) -> None:
        """An archive may hold any number more, so each member gets a tenth of what is left."""
        room = (self._end - self._share) * (1 if alone else 0.1)
        samples = sum(len(track.ticks) for track in recording.tracks if not track.caveat)
        self._per_sample = (1 - _READING) * room / max(samples, 1)
        self._advance(_READING * room)

    def played(self, play: Play) -> None:
        self._advance(len(play.rows) * self._per_sample)

    def _advance(self, by: float) -> None:
        self._share += by
        if self._share - self._reported >= 0.005:
            self._reported = self._share
            self._report(self._share)


def _withheld(track: Track) -> Track:
    nothing = {name: getattr(track, name)[:0] for name in _TABLES}
    return replace(track, **nothing)
