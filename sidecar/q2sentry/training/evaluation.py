"""Runs the whole evaluation, and returns what `evaluate` writes as JSON."""

from collections.abc import Callable, Sequence
from typing import Any

from q2sentry import __version__
from q2sentry.detectors.movement import Model
from q2sentry.errors import Q2SentryError
from q2sentry.terminal import progress
from q2sentry.training import reproduction
from q2sentry.training.corpus import LabelledTrack
from q2sentry.training.fitting import fit_model
from q2sentry.training.learning import StartingPoint, gather
from q2sentry.training.tally import tally
from q2sentry.training.trials import Fold, plan_folds, run_fold

_QUICK_PEOPLE_FOLDS = 5
_MOST_PEOPLE_FOLDS = 100
_REPEATS = 10

Figures = dict[str, Any]


def evaluate_recipes(
    entries: Sequence[LabelledTrack], bases: Sequence[StartingPoint], seed: int, *, quick: bool
) -> Figures:
    """Each fold gets a model of its own, threshold included, fitted without those it counts."""
    folds = plan_folds(entries, _QUICK_PEOPLE_FOLDS if quick else _MOST_PEOPLE_FOLDS, seed)
    models = {base.recipe.name: _cross_validate(entries, base, folds, seed) for base in bases}
    repeats = 1 if quick else _REPEATS
    with progress("Repeating the paper's experiments", reproduction.steps_needed(repeats)) as step:
        paper = reproduction.reproduce(entries, repeats, seed, step)
    return _results(entries, folds, seed, models, paper)


def evaluate_model(entries: Sequence[LabelledTrack], model: Model, seed: int) -> Figures:
    """One model as it is. The figures are honest only if it was not trained on these recordings."""
    folds = [
        fold for fold in plan_folds(entries, _QUICK_PEOPLE_FOLDS, seed) if fold.kind != "unknown"
    ]
    figures = _stream(model.identity, folds, lambda _: model, seed)
    return _results(entries, [], seed, {model.identity: figures}, None)


def _cross_validate(
    entries: Sequence[LabelledTrack], base: StartingPoint, folds: Sequence[Fold], seed: int
) -> Figures:
    examples = gather(entries, base, seed)

    def model_for(fold: Fold) -> Model:
        try:
            return fit_model(examples.without(fold.held_out), base.recipe, seed).model
        except Q2SentryError as error:
            raise Q2SentryError(f"with {fold.name} held out, {error}") from error

    return _stream(base.recipe.name, folds, model_for, seed)


def _stream(
    name: str, folds: Sequence[Fold], model_for: Callable[[Fold], Model], seed: int
) -> Figures:
    trials = []
    with progress(f"Streaming past {name}", len(folds)) as step:
        for fold in folds:
            trials += run_fold(fold, model_for(fold), seed)
            step()
    return tally(trials)


def _results(
    entries: Sequence[LabelledTrack],
    folds: Sequence[Fold],
    seed: int,
    models: Figures,
    paper: Figures | None,
) -> Figures:
    known = [fold for fold in folds if fold.kind == "known"]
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
        "folds": {
            "people": sum(fold.kind == "people" for fold in folds),
            "known": len(known),
            "known_by": "map" if known and known[0].name not in known[0].held_out else "bot game",
            "unknown": sum(fold.kind == "unknown" for fold in folds),
        }
        if folds
        else None,
        "models": models,
        "paper": paper,
    }
