"""Reads files and judges everybody in them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from q2sentry.base.text import printable
from q2sentry.detectors.protocol import Play, Supplies
from q2sentry.detectors.registry import build_detectors
from q2sentry.engine import Engine, Finding, Observer, Player
from q2sentry.engine.records import exhibit, judgement
from q2sentry.events import TICKS_PER_SECOND, State, Track
from q2sentry.evidence.parts import Evidence
from q2sentry.scan.export import Draft, write_drafts
from q2sentry.scan.playthrough import Playthrough
from q2sentry.scan.review import Review, on_seek_clock, review_of, take_of
from q2sentry.scan.workers import Report
from q2sentry.sources.maps import MapSearch, with_sight
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import visit_of
from q2sentry.sources.recordings.reading import Recording, read_each
from q2sentry.store.models import Models

Record = dict[str, Any]

# Reading a file takes about this share of the time, and cannot say how far it has come.
_READING = 0.25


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


def by_visitor(files: Sequence[Path]) -> list[list[Path]]:
    """A visitor's recordings go together and in order, as their evidence built up live."""
    groups: dict[str | Path, list[Path]] = defaultdict(list)
    for file in files:
        visit = visit_of(file.name)
        groups[visit.visitor if visit else file].append(file)
    return [sorted(group, key=lambda f: (visit_of(f.name), f.name)) for group in groups.values()]


class Games:
    """Gives each recording an engine of its own, but one to all the recordings of a visitor."""

    def __init__(self, models: Models) -> None:
        self._supplies = Supplies(cache(models.loader()))
        self._by_visitor: dict[str, Playthrough] = {}

    def game_for(self, tracks: Sequence[Track]) -> Playthrough:
        visit = tracks[0].visit if len(tracks) == 1 else None
        game = self._by_visitor.get(visit.visitor) if visit else None
        game = game or Playthrough(
            build_detectors(self._supplies), len(tracks), contain_faults=True
        )
        if visit:
            self._by_visitor[visit.visitor] = game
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
        # The report names no path, so it leaves the causes out.
        warnings = recording.warnings + [
            f"Sight was not examined without the map {name}. See scan --maps."
            for name in missing_maps
        ]
        game = games.game_for(recording.tracks)
        for _, level in groupby(recording.tracks, lambda track: track.level):
            tracks, witness = list(level), _Witness(game.engine, self.with_evidence)
            players = witness.watch(game, tracks, *others)
            for track, player in zip(tracks, players, strict=True):
                who = {"slot": track.slot, "name": track.name, "level": track.level or 1}
                record: Record = {"file": judged.name, **who, "owner": track.owner}
                record |= witness.record(track, player)
                judged.records.append(record)
                judged.reviews.append(review_of(game.engine, player, track, record["findings"]))
                if self.with_evidence:
                    details = witness.details(player, track, tracks)
                    details |= {"player": record, "warnings": warnings}
                    judged.exhibits.append(on_seek_clock(track, details))
        if self.draft_folder:
            judged.drafts.extend(write_drafts(recording, self.draft_folder))
        return replace(judged, problem=game.engine.detectors.problem)


class _Witness(Observer):
    """Keeps a level's findings, and their evidence for when a claim has lapsed by the end."""

    def __init__(self, engine: Engine, with_evidence: bool) -> None:
        self._engine = engine
        self._with_evidence = with_evidence
        self._findings: dict[Player, list[Finding]] = defaultdict(list)
        self._evidence: dict[Player, dict[str, Evidence]] = defaultdict(dict)

    def watch(self, game: Playthrough, tracks: Sequence[Track], *others: Observer) -> list[Player]:
        observers = self._engine.observers
        count = len(observers)
        observers += [self, *others]
        players = game.play([_withheld(track) if track.caveat else track for track in tracks])
        del observers[count:]
        return players

    def found(self, player: Player, finding: Finding) -> None:
        self._findings[player].append(finding)
        if self._with_evidence:
            then = exhibit(self._engine, player).evidence[finding.detector]
            self._evidence[player][finding.detector] = then

    def record(self, track: Track, player: Player) -> Record:
        # A visitor's earlier recordings list their own findings, with moments on their own clocks.
        findings = [each.as_record() for each in self._findings[player]]
        record = judgement(self._engine, player) | {"findings": findings}
        if not track.caveat:
            return record
        live_s = int(np.count_nonzero(track.samples["state"] == State.PLAYING)) / TICKS_PER_SECOND
        examined = {
            name: {"state": "not_examined", "reason": track.caveat} for name in record["examined"]
        }
        return record | {"reason": track.caveat, "live_s": live_s, "examined": examined}

    def details(self, player: Player, track: Track, level: Sequence[Track]) -> Record:
        now, standing = exhibit(self._engine, player), {each.detector for each in player.standing}
        found = {
            name: now.evidence[name] if name in standing else then
            for name, then in self._evidence[player].items()
        }
        evidence = {**found, **now.evidence, **found}  # Those with a finding come first.
        take = partial(take_of, track, level)
        return replace(now, evidence=evidence, take=take, watched=self._findings[player]).details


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
    return replace(track, ticks=track.ticks[:0], samples=track.samples[:0], hits=(), shots=())
