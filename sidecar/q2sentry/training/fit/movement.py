"""Fits a model to examples, and sets its threshold on people whom it has not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.detectors.movement.model import RADIUS, Model, feature_vectors, project
from q2sentry.movement import SSVM, LandmarkIsomap
from q2sentry.training.fit.examples import Examples
from q2sentry.training.fit.recipes import Recipe

_CALIBRATION_FOLDS = 4
_FREAK_SHARE = 0.001
_FEWEST_EXAMPLES = 5
_BAND_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class FittedModel:
    model: Model
    # The held-out person who scored highest, where that raised the threshold.
    raised_by: str | None = None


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


def deal(groups: Sequence[str], folds: int, seed: int) -> list[list[str]]:
    """The groups, shuffled into at most that many folds."""
    shuffled = np.random.default_rng(seed).permutation(sorted(set(groups))).tolist()
    return [shuffled[fold::folds] for fold in range(min(folds, len(shuffled)))]


def _highest_held_out(examples: Examples, recipe: Recipe, seed: int) -> tuple[float, str]:
    """Takes no credit for the gate or for confirmations, which stay in hand as margin."""
    scores = np.full(len(examples), -np.inf)
    for people in deal(examples.group[~examples.is_bot].tolist(), _CALIBRATION_FOLDS, seed):
        held = np.isin(examples.group, people)
        if (~held & ~examples.is_bot).sum() >= _FEWEST_EXAMPLES:
            model = _fit(examples[~held], recipe, seed)
            scores[held] = np.fmax(model.assess(examples.counts[held]).score, -np.inf)
    # Every real window counts. The worst few variations are freaks of stacked extremes.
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
