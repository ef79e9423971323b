"""Plays tracks through the engine that the sidecar runs, and notes how each one fared."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from q2sentry.detectors.movement import Model, MovementDetector, MovementJudge, Verdict, verdict
from q2sentry.detectors.movement.blocks import BLOCK_SECONDS
from q2sentry.detectors.protocol import DetectorConfig, Play
from q2sentry.detectors.registry import DETECTORS, build_detectors
from q2sentry.engine import Observer, Player
from q2sentry.engine.finding import Finding
from q2sentry.events import Track, no_inputs, no_ticks
from q2sentry.scan.playthrough import Playthrough
from q2sentry.store.models import model_loader

_TRACKS_AT_ONCE = 256


@dataclass(frozen=True)
class Showing:
    """How one track fared before the movement detectors."""

    verdict: Verdict  # The movement detector's, at the end of the track.
    flags: Mapping[str, float]  # When each detector first raised one, in seconds of live play.
    peak_score: float | None = None
    peak_total: float = 0.0  # The second opinion's.
    human_at_s: float | None = None

    @property
    def flagged(self) -> bool:
        return bool(self.flags)

    @property
    def flagged_at_s(self) -> float | None:
        return min(self.flags.values(), default=None)

    @property
    def called_human(self) -> bool:
        return self.verdict.verdict == "human" and not self.flags

    @property
    def scored(self) -> bool:
        """A track that was too short or still for a score has passed no test."""
        return self.peak_score is not None or self.flagged


def stream(model: Model, tracks: Iterable[Track], *, commands: bool = False) -> list[Showing]:
    """Leaves out the input commands unless asked, since no movement model reads them."""
    if not commands:
        tracks = (replace(t, commands=no_inputs(), command_ticks=no_ticks()) for t in tracks)
    showings, remaining = [], iter(tracks)
    while batch := list(itertools.islice(remaining, _TRACKS_AT_ONCE)):
        showings += _side_by_side(model, batch)
    return showings


def _side_by_side(model: Model, tracks: Sequence[Track]) -> list[Showing]:
    config = DetectorConfig(model_loader(movement=model))
    detectors = build_detectors(config, [k for k in DETECTORS if k.subject == "movement"])
    game = Playthrough(detectors, len(tracks))
    judge = game.engine.detector(MovementDetector).judge
    game.engine.observers.append(log := _Log(judge, len(tracks)))
    return [log.showing(player.row) for player in game.play([*map(_from_tick_0, tracks)])]


def _from_tick_0(track: Track) -> Track:
    """So that each of the engine's batches holds every track."""
    first = int(track.ticks[0]) if len(track.ticks) else 0
    ticks, command_ticks = track.ticks - first, track.command_ticks - first
    return replace(track, ticks=ticks, command_ticks=command_ticks, visit=None, hits=())


class _Log(Observer):
    def __init__(self, judge: MovementJudge, rows: int) -> None:
        self._judge = judge
        self._flags: dict[int, dict[str, float]] = defaultdict(dict)
        self._peak_score, self._peak_total, self._human_at_s = np.full((3, rows), np.nan)

    def found(self, player: Player, finding: Finding) -> None:
        self._flags[player.row].setdefault(finding.detector, finding.live_s)

    def played(self, play: Play) -> None:
        self._read()  # Observers come before the detectors, so this reads the previous batch.

    def showing(self, row: int) -> Showing:
        self._read()
        score, human_at_s = (
            None if np.isnan(values[row]) else float(values[row])
            for values in (self._peak_score, self._human_at_s)
        )
        total = float(np.nan_to_num(self._peak_total[row]))
        return Showing(self._judge.verdict(row), self._flags[row], score, total, human_at_s)

    def _read(self) -> None:
        rows = self._judge.scored
        states = self._judge.states[rows]
        human = states["shown"] == verdict.Outcome.HUMAN
        np.fmax.at(self._peak_score, rows, states["score"])
        np.fmax.at(self._peak_total, rows, states["opinion"]["total"])
        np.fmin.at(self._human_at_s, rows[human], states["blocks"][human] * BLOCK_SECONDS)
