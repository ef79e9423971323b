"""One detector on its own, with no engine around it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from q2sentry.cli import app
from q2sentry.detectors.protocol import (
    MOST_TICKS_AT_ONCE,
    Detector,
    DetectorConfig,
    Play,
    SeatedHit,
)
from q2sentry.detectors.registry import build_detectors
from q2sentry.detectors.state import Upkeep
from q2sentry.events import SAMPLE, Track
from q2sentry.store.models import model_loader


class Recordings(NamedTuple):
    """Put one at the top level of a detector's test file, and test_registry.py finds it.

    Each function returns a track, or the tracks of one game with the judged player's first.
    """

    kind: type[Detector]
    guilty: Callable[[], Track | Sequence[Track]]
    innocent: Callable[[], Track | Sequence[Track]]


_BASES = WeakKeyDictionary()
SEATS = defaultdict(lambda: SimpleNamespace(connection=(1, 1), server_name="arena", map_name="box"))


def make(kind, rows=1, **config):
    """With the detector that it builds on, if any, which `show` and `reconnect` drive too."""
    *bases, detector = build_detectors(DetectorConfig(model_loader(), **config), [kind])
    _BASES[detector] = bases
    for each in (*bases, detector):
        upkeep = Upkeep(each)
        for row in range(rows):
            upkeep.open(row)
    return detector


def reconnect(detector, row=0):
    for each in (*_BASES[detector], detector):
        Upkeep(each).resume(row)


def show(detector, rows=(), ticks=(), samples=None, hits=()):
    """Returns the claims that this made, each with its row. `hits` are pairs of a row and a hit."""
    samples = np.empty(0, SAMPLE) if samples is None else samples
    seated = [SeatedHit(row, hit.tick, hit) for row, hit in hits]
    play = Play(np.asarray(rows, np.intp), np.asarray(ticks, np.int64), samples, seated, SEATS)
    touched = {*play.rows.tolist(), *(each.row for each in seated)}
    before = {row: detector.claims(row) for row in touched}
    for base in _BASES.get(detector, ()):
        base.observe(play)
    changed = dict.fromkeys(detector.observe(play))
    return [(row, c) for row in changed for c in detector.claims(row) if c not in before[row]]


def parts_of(detector, row, kind):
    return [part for part in detector.evidence(row).parts if isinstance(part, kind)]


def watch(detector, track):
    """Shows it the whole track as row 0."""
    for start in range(0, len(track.ticks), MOST_TICKS_AT_ONCE):
        part = slice(start, start + MOST_TICKS_AT_ONCE)
        show(detector, 0 * track.ticks[part], track.ticks[part], track.samples[part])
    return detector


def scan_here(*arguments):
    """Runs `q2sentry scan` in this process, whose detectors a test can change. Gives its status."""
    return app(["scan", *map(str, arguments)], standalone_mode=False) or 0
