"""Reads and judges files, one to a core."""

import multiprocessing
import os
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import printable
from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.hits.accuracy import Accuracy
from q2sentry.detectors.protocol import Supplies
from q2sentry.detectors.registry import build_detectors
from q2sentry.engine import Engine, Finding, Observer, Player
from q2sentry.engine.records import exhibit, judgement
from q2sentry.engine.replay import Take
from q2sentry.events import TICKS_PER_SECOND, State, Track
from q2sentry.evidence.parts import Evidence
from q2sentry.scan.export import Draft, write_drafts
from q2sentry.scan.moments import on_seek_clock, to_watch
from q2sentry.scan.playthrough import Playthrough
from q2sentry.scan.takes import take_of
from q2sentry.sources.maps import MapFolder, with_sight
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import visit_of
from q2sentry.sources.recordings.reading import Recording, read_each
from q2sentry.store.models import load_aim_model, load_model, model_loader

Record = dict[str, Any]


class Models(NamedTuple):
    movement: str
    aim: Path | None = None


def _supplies(models: Models) -> Supplies:
    # Each recording gets detectors of its own, and they all share their models.
    given = {"movement": load_model(models.movement), "aim": load_aim_model(models.aim)}
    return Supplies(cache(model_loader(None, **given)))


_worker_supplies = cache(_supplies)


@dataclass(frozen=True)
class Request:
    models: Models
    with_evidence: bool = False
    draft_folder: Path | None = None  # Where to write the tracks, if they are wanted.
    maps: MapFolder | None = None


class Review(NamedTuple):
    """What helps an admin to go through a demo."""

    accuracy: list[Accuracy]
    moments: dict[str, list[str]]


@dataclass(frozen=True)
class Judged:
    """One recording. `reviews` go with `records`, as do `exhibits` where they were asked for."""

    name: str
    warnings: list[str]
    records: list[Record] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    exhibits: list[dict[str, Any]] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)


Outcomes = list[Judged | RecordingError]


def by_visitor(files: Sequence[Path]) -> list[list[Path]]:
    """A visitor's recordings go together and in order, as their evidence built up live."""
    groups: dict[str | Path, list[Path]] = defaultdict(list)
    for file in files:
        visit = visit_of(file.name)
        groups[visit.visitor if visit else file].append(file)
    return [sorted(group, key=lambda f: (visit_of(f.name), f.name)) for group in groups.values()]


def judge_files(
    groups: Sequence[Sequence[Path]], request: Request
) -> Generator[Outcomes, None, None]:
    """Each group's outcomes, in the order of the groups."""
    supplies = _supplies(request.models)
    workers = min(len(groups), _cores())
    if workers < 2:
        yield from (_judge_group(supplies, request, files) for files in groups)
        return
    # Forking is unsafe beside the threads of numpy and the progress bar.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker)
    try:
        yield from pool.map(partial(_judge_in_worker, request), groups)
    except BrokenProcessPool:
        raise Q2SentryError("a process of this scan was killed. Is memory short?") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    threadpool_limits(1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _judge_in_worker(request: Request, files: Sequence[Path]) -> Outcomes:
    return _judge_group(_worker_supplies(request.models), request, files)


def _judge_group(supplies: Supplies, request: Request, files: Sequence[Path]) -> Outcomes:
    visitors: dict[str, Playthrough] = {}
    outcomes: Outcomes = []
    for result in chain.from_iterable(map(read_each, files)):
        if isinstance(result, RecordingError):
            outcomes.append(result)
            continue
        if request.maps:
            result = with_sight(result, request.maps)
        visit = result.tracks[0].visit if len(result.tracks) == 1 else None
        game = visitors.get(visit.visitor) if visit else None
        game = game or Playthrough(build_detectors(supplies), len(result.tracks))
        if visit:
            visitors[visit.visitor] = game
        outcomes.append(_judge(game, request, result))
    return outcomes


def _judge(game: Playthrough, request: Request, recording: Recording) -> Judged:
    judged = Judged(printable(recording.name), recording.warnings)
    for _, level in groupby(recording.tracks, lambda track: track.level):
        tracks, witness = list(level), _Witness(game.engine, request.with_evidence)
        game.engine.observers.append(witness)
        players = game.play([_withheld(track) if track.caveat else track for track in tracks])
        game.engine.observers.remove(witness)
        for track, player in zip(tracks, players, strict=True):
            who = {"slot": track.slot, "name": track.name, "level": track.level or 1}
            record = {"file": judged.name, **who, "owner": track.owner}
            record |= judgement(game.engine, player)
            # A visitor's earlier recordings list their own, with moments on their own clocks.
            record["findings"] = findings = [each.as_record() for each in witness.findings[player]]
            judged.records.append(record | _caveat_fields(track, record))
            accuracy = game.engine.detector(HitDetector).shots.accuracy(player.row)
            judged.reviews.append(Review(accuracy, to_watch(track, findings)))
            if request.with_evidence:
                details = witness.details(player, partial(take_of, track, tracks))
                details |= {"player": judged.records[-1], "warnings": judged.warnings}
                judged.exhibits.append(on_seek_clock(track, details))
    if request.draft_folder:
        judged.drafts.extend(write_drafts(recording, request.draft_folder))
    return judged


class _Witness(Observer):
    """Keeps a level's findings, and their evidence for when a claim has lapsed by the end."""

    def __init__(self, engine: Engine, with_evidence: bool) -> None:
        self.findings: dict[Player, list[Finding]] = defaultdict(list)
        self._engine = engine
        self._with_evidence = with_evidence
        self._evidence: dict[Player, dict[str, Evidence]] = defaultdict(dict)

    def found(self, player: Player, finding: Finding) -> None:
        self.findings[player].append(finding)
        if self._with_evidence:
            then = exhibit(self._engine, player).evidence[finding.detector]
            self._evidence[player][finding.detector] = then

    def details(self, player: Player, take: Callable[[], Take]) -> dict[str, Any]:
        now, standing = exhibit(self._engine, player), {each.detector for each in player.standing}
        found = {
            name: now.evidence[name] if name in standing else then
            for name, then in self._evidence[player].items()
        }
        evidence = {**found, **now.evidence, **found}
        return replace(now, evidence=evidence, take=take, watched=self.findings[player]).details


def _withheld(track: Track) -> Track:
    return replace(track, ticks=track.ticks[:0], samples=track.samples[:0], hits=(), shots=())


def _caveat_fields(track: Track, record: Record) -> Record:
    if not track.caveat:
        return {}
    live = int(np.count_nonzero(track.samples["state"] == State.PLAYING))
    examined = {
        name: {"state": "not_examined", "reason": track.caveat} for name in record["examined"]
    }
    return {"reason": track.caveat, "live_s": live / TICKS_PER_SECOND, "examined": examined}
