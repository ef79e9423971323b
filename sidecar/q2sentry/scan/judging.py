"""Reads and judges files, one to a core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from q2sentry.detectors.movement import Model, judge_tracks
from q2sentry.errors import Q2SentryError
from q2sentry.events import TICKS_PER_SECOND, State, Track
from q2sentry.names import printable
from q2sentry.scan.export import Draft, write_drafts
from q2sentry.sources.recordings import Recording, RecordingError, read_each
from q2sentry.store.models import load_model

Record = dict[str, Any]

_TRACKS_AT_ONCE = 64  # Each takes a whole window of memory in the judge.
_worker_model = cache(load_model)


@dataclass(frozen=True)
class Request:
    model_source: str
    with_evidence: bool = False
    draft_folder: Path | None = None  # Where to write the tracks, if they are wanted.


@dataclass(frozen=True)
class Judged:
    """One recording. `evidence` goes with `records`, where it was asked for."""

    name: str
    warnings: list[str]
    records: list[Record] = field(default_factory=list)
    evidence: list[dict[str, Any]] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)


Outcomes = list[Judged | RecordingError]


def judge_files(files: Sequence[Path], request: Request) -> Generator[Outcomes, None, None]:
    """Each file's outcomes, in the order of the files."""
    model = load_model(request.model_source)
    workers = min(len(files), _cores())
    if workers < 2:
        yield from (_judge_file(model, request, file) for file in files)
        return
    # Forking is unsafe beside the threads of numpy and the progress bar.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker)
    try:
        yield from pool.map(partial(_judge_in_worker, request), files)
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


def _judge_in_worker(request: Request, file: Path) -> Outcomes:
    return _judge_file(_worker_model(request.model_source), request, file)


def _judge_file(model: Model, request: Request, file: Path) -> Outcomes:
    return [
        _judge(model, request, result) if isinstance(result, Recording) else result
        for result in read_each(file)
    ]


def _judge(model: Model, request: Request, recording: Recording) -> Judged:
    judged = Judged(printable(recording.name), recording.warnings)
    for start in range(0, len(recording.tracks), _TRACKS_AT_ONCE):
        tracks = recording.tracks[start : start + _TRACKS_AT_ONCE]
        judge = judge_tracks(model, [_withheld(t) if t.caveat else t for t in tracks])
        for row, track in enumerate(tracks):
            verdict = judge.verdict(row).as_record() | _caveat_fields(track)
            who = {"slot": track.slot, "name": track.name, "level": track.level or 1}
            judged.records.append({"file": judged.name, **who, "owner": track.owner, **verdict})
            if request.with_evidence:
                evidence = judge.evidence(row) | {"verdict": verdict}
                judged.evidence.append(evidence | {"sentences": []} if track.caveat else evidence)
    if request.draft_folder:
        judged.drafts.extend(write_drafts(recording, request.draft_folder))
    return judged


def _withheld(track: Track) -> Track:
    return replace(track, ticks=track.ticks[:0], samples=track.samples[:0])


def _caveat_fields(track: Track) -> Record:
    if not track.caveat:
        return {}
    live = int(np.count_nonzero(track.samples["state"] == State.PLAYING))
    return {"verdict": "undecided", "reason": track.caveat, "live_s": live / TICKS_PER_SECOND}
