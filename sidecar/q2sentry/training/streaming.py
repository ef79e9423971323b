"""Plays tracks through the engine that the sidecar runs, and notes how each one fared."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.movement import Model, MovementDetector, MovementJudge, Verdict
from q2sentry.detectors.movement.blocks import WINDOW_BLOCKS
from q2sentry.detectors.protocol import Play, Supplies
from q2sentry.engine import Observer, Player
from q2sentry.events import TELEPORTED, Track
from q2sentry.offline import Playthrough
from q2sentry.store.models import model_loader
from q2sentry.training import variations as vary

_TRACKS_AT_ONCE = 128


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict  # At the end of the track.
    peak_score: float | None
    human_at_s: float | None  # When the score first fell low enough for `human`.

    @property
    def flagged(self) -> bool:
        return self.verdict.flagged_at_s is not None


def _plain_controls(track: Track) -> Track:
    return vary.without(vary.coarse(track, 1.4), "pitch", 0)


# None of these may make a bot of a person.
PERTURBATIONS: dict[str, Callable[[Track, Generator], Track]] = {
    "5% loss": lambda track, rng: vary.lossy(track, rng, 0.05),
    "30% loss": lambda track, rng: vary.lossy(track, rng, 0.3),
    "stalls of up to 10 s": lambda track, rng: vary.stalled(track, rng, 10, 20),
    "a teleport every 10 s": lambda track, rng: vary.teleported(track, rng, 10),
    "sampled at 20 Hz": lambda track, rng: vary.framed(track, rng, 20),
    "sampled at 40 Hz": lambda track, rng: vary.framed(track, rng, 40),
    "sampled at 60 Hz": lambda track, rng: vary.framed(track, rng, 60),
    "sampled at 62.5 Hz": lambda track, rng: vary.framed(track, rng, 62.5),
    "clock 5% slow": lambda track, rng: vary.retimed(track, rng, 0.95),
    "clock 5% fast": lambda track, rng: vary.retimed(track, rng, 1.05),
    "30 ms of jitter": lambda track, rng: vary.retimed(track, rng, jitter_ms=30),
    "idle 3 minutes in 5": lambda track, rng: vary.idling(track, rng, 180, 120),
    "walking": lambda track, _: vary.slowed(track, top_speed=200),
    "crouching": lambda track, _: vary.slowed(track, top_speed=100),
    "half speed": lambda track, rng: vary.retimed(track, rng, 0.5),
    "keyboard turning, 140°/s": lambda track, _: vary.keyboard(track, 140),
    "keyboard turning, 210°/s": lambda track, _: vary.keyboard(track, 210),
    "keyboard turning, unaimed": lambda track, _: vary.keyboard_unaimed(track, 140, 2),
    "1.4° angles": lambda track, _: vary.coarse(track, 1.4),
    "no pitch": lambda track, _: vary.without(track, "pitch", 0),
    "keyboard, 1.4° and no pitch": lambda track, _: _plain_controls(vary.keyboard(track, 140)),
    "no view angles": lambda track, _: vary.without(track, "yaw", np.nan),
    "gamepad turning": lambda track, _: vary.turn_limited(track, 180),
    "never strafing": lambda track, _: vary.never_strafing(track),
    "keyboard, never strafing": lambda track, _: vary.never_strafing(vary.keyboard(track, 140)),
    "fast turns and half-turn bind": lambda track, rng: vary.spinning(track, rng, 1.5, 10),
    "steered on a flat floor": lambda track, _: vary.steered(track, 0.5),
}
# Nor should these hide a bot.
BOT_PERTURBATIONS = ("30% loss", "sampled at 62.5 Hz", "steered on a flat floor")


def joined(tracks: Sequence[Track]) -> Track:
    """One after another, as when a player stays across map changes."""
    ticks, parts, end = [], [], 0
    for track in tracks:
        if len(track.ticks):
            ticks.append(track.ticks - track.ticks[0] + end)
            end = int(ticks[-1][-1]) + 1
            parts.append(track.samples.copy())
            parts[-1]["flags"][0] |= TELEPORTED
    if not parts:
        return tracks[0]
    return replace(tracks[0], ticks=np.concatenate(ticks), samples=np.concatenate(parts))


def stream(model: Model, tracks: Iterable[Track]) -> list[Outcome]:
    outcomes, remaining = [], iter(tracks)
    while batch := list(itertools.islice(remaining, _TRACKS_AT_ONCE)):
        outcomes += _side_by_side(model, batch)
    return outcomes


def _side_by_side(model: Model, tracks: Sequence[Track]) -> list[Outcome]:
    detector = MovementDetector(Supplies(model_loader(movement=model)))
    game, scores = Playthrough([detector], len(tracks)), _ScoreLog(detector.judge)
    game.engine.observers.append(scores)
    return [
        Outcome(
            detector.judge.verdict(player.row),
            max((score for _, score in scores.of[player.row]), default=None),
            next((at for at, score in scores.of[player.row] if score < model.rules.human_at), None),
        )
        for player in game.play([replace(track, visit=None) for track in tracks])
    ]


class _ScoreLog(Observer):
    """Reads each score before the window forgets it."""

    def __init__(self, judge: MovementJudge) -> None:
        self.of: dict[int, list[list[float]]] = defaultdict(list)
        self._judge = judge
        self._batches = 0

    def played(self, play: Play) -> None:
        self._batches += 1  # A batch completes at most one block of a row.
        if self._batches % WINDOW_BLOCKS == 0:
            for row in play.seats:
                self.of[row] += self._judge.scores(row)

    def left(self, player: Player) -> None:
        self.of[player.row] += self._judge.scores(player.row)
