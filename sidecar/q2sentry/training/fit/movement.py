"""Fits a movement model to tracks, and sets its threshold on people whom it has not seen."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import progress
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.detectors.movement.model import RADIUS, Model, feature_vectors, project
from q2sentry.movement import SSVM, LandmarkIsomap
from q2sentry.store.models import read_model
from q2sentry.training.data.corpus import LabelledTrack, by_group, deal
from q2sentry.training.fit.examples import Examples, draw_examples
from q2sentry.training.fit.recipes import RECIPES, Recipe
from q2sentry.training.fit.second_opinion import Clips, draw_clips, enough_for_opinion, fit_opinion

# Keeps a fit within a minute or so, and the file within what `load_model` takes.
_MOST_NEW_EXAMPLES = 60_000
_CALIBRATION_FOLDS = 4
_FREAK_SHARE = 0.001
_FEWEST_EXAMPLES = 5
_BAND_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class FittedModel:
    model: Model
    # The held-out person who scored highest, where that raised the threshold.
    raised_by: str | None = None


@dataclass(frozen=True)
class StartingPoint:
    """A recipe, and the shipped model with its examples if training is to add to those."""

    recipe: Recipe
    model: Model | None = None
    examples: Examples | None = None


@dataclass(frozen=True)
class TrainingSet:
    start: StartingPoint
    examples: Examples
    clips: Clips | None  # Where a second opinion is to be fitted too.

    def fit(self, seed: int, without: Iterable[str] = ()) -> FittedModel:
        without, recipe = list(without), self.start.recipe
        if shipped := self.start.model:
            # Its threshold was set on many people, so one odd newcomer must not raise it.
            recipe = replace(recipe, rules=shipped.rules, clearance=None)
        fitted = fit_model(self.examples.without(without), recipe, seed)
        opinion = shipped.opinion if shipped else None
        if self.clips:
            opinion = fit_opinion(self.clips.without(without), seed)
        return replace(fitted, model=replace(fitted.model, opinion=opinion))


def start_from(name: str) -> StartingPoint:
    """The shipped model of that recipe."""
    model, arrays = read_model(name)
    return StartingPoint(RECIPES[name], model, Examples.from_arrays(model, arrays))


def gather(entries: Sequence[LabelledTrack], start: StartingPoint, seed: int) -> TrainingSet:
    recipe, groups = start.recipe, by_group(entry for entry in entries if not entry.stuck)
    with progress(f"Drawing examples for {recipe.name}", len(groups)) as step:
        examples = draw_examples(entries, recipe, seed, step)
    if not len(examples):
        raise Q2SentryError(
            "these recordings hold too little play to learn from: a track needs at least "
            f"{recipe.rules.least_s:.0f} s of movement, with view angles"
        )
    if len(examples) > _MOST_NEW_EXAMPLES:
        chosen = np.random.default_rng(seed).permutation(len(examples))[:_MOST_NEW_EXAMPLES]
        examples = examples[np.sort(chosen)]
    if start.examples is not None:
        return TrainingSet(start, start.examples + examples, None)
    if not (recipe.second_opinion and enough_for_opinion(examples)):
        return TrainingSet(start, examples, None)
    with progress("Drawing clips for the second opinion", len(groups)) as step:
        return TrainingSet(start, examples, draw_clips(entries, seed, step))


def fit_model(examples: Examples, recipe: Recipe, seed: int) -> FittedModel:
    for label, count in (("human", (~examples.is_bot).sum()), ("bot", examples.is_bot.sum())):
        if count < _FEWEST_EXAMPLES:
            raise Q2SentryError(
                f"there is too little {label} play to learn from. Give {label} recordings with at "
                f"least {2 * recipe.rules.least_s:.0f} s of movement each."
            )
    model = _fit(examples, recipe, seed)
    if recipe.clearance is None:
        return FittedModel(model)
    score, person = _highest_held_out(examples, recipe, seed)
    if score + recipe.clearance <= recipe.rules.flag_at:
        return FittedModel(model)
    rules = replace(recipe.rules, flag_at=round(score + recipe.clearance, 2))
    return FittedModel(replace(model, rules=rules), person)


def _highest_held_out(examples: Examples, recipe: Recipe, seed: int) -> tuple[float, str]:
    """The highest raw score, and whose it is. The gate and confirmations are extra margin."""
    scores = np.full(len(examples), -np.inf)
    for people in deal(examples.group[~examples.is_bot].tolist(), _CALIBRATION_FOLDS, seed):
        held = np.isin(examples.group, people)
        if (~held & ~examples.is_bot).sum() >= _FEWEST_EXAMPLES:
            model = _fit(examples[~held], recipe, seed)
            scores[held] = np.fmax(model.assess(examples.counts[held]).score, -np.inf)
    # Every real window counts. The worst few variations stack extremes that no person has.
    varied = np.flatnonzero(examples.is_varied & ~examples.is_bot)
    freaks = varied[np.argsort(-scores[varied])[: int(_FREAK_SHARE * len(varied))]]
    scores[freaks] = -np.inf
    return float(scores.max()), str(examples.group[scores.argmax()])


def _fit(examples: Examples, recipe: Recipe, seed: int) -> Model:
    is_bot = examples.is_bot
    vectors = feature_vectors(examples.counts, recipe.histograms, roots=recipe.roots)
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    direction = np.zeros(len(mean))
    if recipe.stretch:
        # Most of what sets two windows apart is style or map. This axis is about bot or not.
        linear = SSVM(nu=1.0, kernel="linear", alpha=20.0, tol=1e-4).fit(centred, is_bot)
        direction = recipe.stretch * linear.coef_[0]
    reach = np.sqrt(((centred**2).sum(axis=1) + (centred @ direction) ** 2).max())
    scale = float(RADIUS / (1.5 * max(reach, 1.0)))
    projected = project(vectors, mean, direction, scale)

    humans, bots = (_prototypes(projected[side], recipe, seed) for side in (~is_bot, is_bot))
    points = np.vstack([humans, bots])
    isomap = LandmarkIsomap(recipe.neighbours, recipe.dimensions, recipe.landmarks, seed).fit(
        points
    )
    # The classifier learns from where the examples land, since that is how players will arrive.
    embedded = isomap.transform(projected)
    gamma = recipe.sharpness / max(float(embedded.var(axis=0).sum()), 1.0)
    ssvm = SSVM(recipe.nu, "rbf", gamma, recipe.centres, tol=1e-6, random_state=seed)
    ssvm.fit(embedded, is_bot)
    return Model(
        name=recipe.name,
        histograms=recipe.histograms,
        roots=recipe.roots,
        scale=scale,
        neighbours=recipe.neighbours,
        humans=len(humans),
        gamma=gamma,
        bias=float(ssvm.intercept_[0]),
        rules=recipe.rules,
        short_margin=recipe.short_margin,
        arrays={
            "mean": mean,
            "direction": direction,
            "points": points.astype(np.int16),
            "geodesics": isomap.geodesics_.astype(np.float32),
            "mean_squares": isomap.mean_squares_,
            "axes": isomap.axes_,
            "centres": ssvm.centers_,
            "weights": ssvm.coef_[0],
            "bands": np.stack([_band(examples, side) for side in (~is_bot, is_bot)]),
        },
        about={
            "recipe": recipe.name,
            "seed": seed,
            "people": len(set(examples.group[~is_bot])),
            "bot_games": len(set(examples.group[is_bot])),
        },
    )


def _prototypes(points: Floats, recipe: Recipe, seed: int) -> Floats:
    """Cluster centres stand for the examples: a verdict costs less, and they are less noisy."""
    if len(points) <= recipe.prototypes:
        return points
    means = KMeans(recipe.prototypes, init="random", n_init=1, max_iter=6, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres: Floats = np.rint(means.fit(points).cluster_centers_)
    return centres


def _band(examples: Examples, side: NDArray[np.bool]) -> NDArray[np.float32]:
    """The range of each bin's share over the real windows of one label."""
    real = side & ~examples.is_varied
    shares = features.shares(examples.counts[real if real.any() else side], tuple(features.SPANS))
    return np.percentile(shares, _BAND_PERCENTILES, axis=0).astype(np.float32)
