"""Measures movement models, and returns what `evaluate` writes to results.json."""

from collections.abc import Callable, Sequence

from q2sentry import __version__
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import progress
from q2sentry.detectors.movement import Model
from q2sentry.training import Figures
from q2sentry.training.data.corpus import LabelledTrack
from q2sentry.training.evaluate.tally import tally
from q2sentry.training.evaluate.trials import Fold, bots_split_by, plan_folds, run_fold
from q2sentry.training.fit.movement import StartingPoint, gather
from q2sentry.training.fit.recipes import PAPER
from q2sentry.training.papers import manifold

_REPEATS = 10


def evaluate_recipes(
    entries: Sequence[LabelledTrack], starts: Sequence[StartingPoint], seed: int, *, quick: bool
) -> Figures:
    """Each fold gets a model of its own, thresholds included, fitted without those it counts."""
    folds = plan_folds(entries, seed)
    models = {start.recipe.name: _cross_validate(entries, start, folds, seed) for start in starts}
    paper, repeats = None, 1 if quick else _REPEATS
    if PAPER.name in models:
        steps = manifold.steps_needed(repeats)
        with progress("Repeating the paper's experiments", steps) as step:
            # The paper's bots live inside the mod.
            inside = [e for e in entries if not (e.is_bot and len(e.track.commands))]
            paper = manifold.reproduce(inside, repeats, seed, step)
    mixed = [{entry.is_bot for entry in fold.counted} for fold in folds if not fold.whole_family]
    plan = {
        "people": sum(False in sides for sides in mixed),
        "known": sum(True in sides for sides in mixed),
        "known_by": bots_split_by(entries),
        "unknown": len(folds) - len(mixed),
    }
    return _heading(entries, seed) | {"folds": plan, "models": models, "paper": paper}


def evaluate_model(entries: Sequence[LabelledTrack], model: Model, seed: int) -> Figures:
    """One model as it is. The figures are honest only if it was not trained on these recordings."""
    everybody = Fold("all", tuple(entries), frozenset())
    models = {model.identity: _stream(model.identity, [everybody], lambda _: model, seed)}
    return _heading(entries, seed) | {"folds": None, "models": models, "paper": None}


def _cross_validate(
    entries: Sequence[LabelledTrack], start: StartingPoint, folds: Sequence[Fold], seed: int
) -> Figures:
    training = gather(entries, start, seed)

    def model_for(fold: Fold) -> Model:
        try:
            return training.fit(seed, without=fold.held_out).model
        except Q2SentryError as error:
            raise Q2SentryError(f"with {fold.name} held out, {error}") from error

    return _stream(start.recipe.name, folds, model_for, seed)


def _stream(
    name: str, folds: Sequence[Fold], model_for: Callable[[Fold], Model], seed: int
) -> Figures:
    trials, models = [], []
    with progress(f"Streaming past {name}", len(folds)) as step:
        for fold in folds:
            models.append(model_for(fold))
            trials += run_fold(fold, models[-1], seed)
            step()
    return tally(trials, models)


def _heading(entries: Sequence[LabelledTrack], seed: int) -> Figures:
    return {
        "format": 1,
        "q2sentry": __version__,
        "seed": seed,
        "data": {
            "people": len({entry.group for entry in entries if not entry.is_bot}),
            "human_tracks": sum(not entry.is_bot for entry in entries),
            "bot_games": len({entry.group for entry in entries if entry.is_bot}),
            "bot_tracks": sum(entry.is_bot for entry in entries),
        },
    }
