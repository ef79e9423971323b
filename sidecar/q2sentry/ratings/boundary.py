"""A fitted one-class SVM: where a context's ordinary hits end, and what lies beyond.

scikit-learn fits it. Rating needs only the support vectors, so it is done here in numpy,
which spares a single hit scikit-learn's input checks and the sidecar its import.
"""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import repeat
from operator import sub, truediv
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Point = tuple[float, float, float]  # x, y, strength

# On standardised hits. scikit-learn's default, 1/3, gives a ragged boundary with holes in it.
GAMMA = 0.1
MAX_DEVIATIONS = 16.0  # Standardised hits are clipped here.
_STRENGTH_STEP = 0.1
# The most that the kernel sum can rise between two strengths a step apart: |f''| h² / 8.
_HIDDEN_RISE = 2 * GAMMA * _STRENGTH_STEP**2 / 8
# Rounding must not put hits that tie with the boundary, such as identical ones, outside it.
_TIE = 1e-9


class Grade(StrEnum):
    ORDINARY = "ordinary"
    GOOD = "good"
    EXCELLENT = "excellent"
    OUTSTANDING = "outstanding"


class Rating(NamedTuple):
    score: float  # Above 0 outside the boundary, and at most 1.
    outlier: bool
    grade: Grade
    learning: bool


_GRADES = np.array(list(Grade), object)
LEARNING = Rating(0.0, outlier=False, grade=Grade.ORDINARY, learning=True)


@dataclass(frozen=True, eq=False)
class Boundary:
    nu: float
    centre: Point
    scale: Point
    support: Floats  # Standardised, a row each.
    weights: Floats  # They add up to 1.
    level: float  # The kernel sum on the boundary.
    # The standardised strengths at which `excellent` and `outstanding` begin.
    grade_cuts: tuple[float, float] = (2.0, 3.0)

    def rate(self, hit: Point) -> Rating:
        """For a single hit, plain Python beats most of numpy's calls."""
        x, y, strength = self.standardise(hit)
        # One matrix product gives every exponent; see `_exponents`.
        terms = np.array((x, y, strength, 1.0, x * x + y * y + strength * strength))
        score = 1 - float(np.exp(self._exponents.dot(terms)).dot(self.weights)) / self.level
        if score <= 0 or strength <= 0:
            return Rating(score, score > 0, Grade.ORDINARY, False)
        return Rating(score, True, _GRADES[self._grades(terms[None, :3])[0]], False)

    def rate_many(self, hits: Floats) -> list[Rating]:
        points = _standardised(hits, self.centre, self.scale)
        terms = np.column_stack((points, np.ones(len(points)), (points**2).sum(axis=1)))
        exponents = terms @ self._exponents.T
        scores = 1 - np.exp(exponents, out=exponents) @ self.weights / self.level
        grades = np.zeros(len(points), np.intp)
        strong = (scores > 0) & (points[:, 2] > 0)
        grades[strong] = self._grades(points[strong])
        columns = scores.tolist(), (scores > 0).tolist(), _GRADES[grades].tolist(), repeat(False)
        return list(map(Rating._make, zip(*columns, strict=False)))

    def standardise(self, hit: Point) -> list[float]:
        x, y, strength = map(truediv, map(sub, hit, self.centre), self.scale)
        if x * x + y * y + strength * strength <= MAX_DEVIATIONS**2:
            return [x, y, strength]
        return [max(-MAX_DEVIATIONS, min(MAX_DEVIATIONS, value)) for value in (x, y, strength)]

    @cached_property
    def _exponents(self) -> Floats:
        """−γ|v − h|² for a support vector v is its row here, times (h, 1, |h|²)."""
        squares = (self.support**2).sum(axis=1)
        return -GAMMA * np.column_stack((-2 * self.support, squares, np.ones_like(squares)))

    def _grades(self, outliers: Floats) -> NDArray[np.intp]:
        """Indices into `_GRADES`, for standardised outliers that are stronger than the median."""
        strengths = outliers[:, 2]
        grades = 1 + np.searchsorted(self.grade_cuts, strengths, side="right")
        return np.where(strengths > self._strongest_ordinary(outliers), grades, 0)

    def _strongest_ordinary(self, places: Floats) -> Floats:
        """The standardised strength above which every outlier at each place earns a grade.

        An outlier can be stronger than the median and still lie below ordinary hits, as when
        strength depends on the place. Grading it would rank it above a stronger hit.
        """
        xs, ys, strengths = self.support.T
        nearness = np.exp(-GAMMA * ((xs - places[:, :1]) ** 2 + (ys - places[:, 1:2]) ** 2))
        # Past the strongest support vector the sum only falls.
        steps = np.arange(0, max(strengths.max(), 0) + _STRENGTH_STEP, _STRENGTH_STEP)
        totals = (nearness * self.weights) @ np.exp(-GAMMA * (strengths[:, None] - steps) ** 2)
        reach = np.where(totals >= self.level, steps, steps + _STRENGTH_STEP)
        strongest: Floats = (reach * (totals >= self.level - _HIDDEN_RISE)).max(axis=1)
        return strongest


def _standardised(hits: Floats, centre: ArrayLike, scale: ArrayLike) -> Floats:
    with np.errstate(over="ignore"):
        points: Floats = np.divide(np.subtract(hits, centre), scale)
    return points.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


def fit_boundary(hits: Floats, nu: float) -> Boundary:
    """Takes tens of milliseconds, and the first call imports scikit-learn."""
    from sklearn.svm import OneClassSVM

    centre = np.median(hits, axis=0)
    scale = np.array([_spread(axis) for axis in hits.T])
    points = _standardised(hits, centre, scale)
    svm = OneClassSVM(nu=max(nu, 1 / len(hits)), gamma=GAMMA).fit(points)
    weights = svm.dual_coef_[0]
    totals = svm.score_samples(points) / weights.sum()
    # The solver's own offset is this quantile, but only to within its tolerance, which would
    # decide the fate of every hit in a context that has just a few distinct ones.
    level = float(np.quantile(totals, nu, method="lower")) * (1 - _TIE)
    boundary = Boundary(
        nu,
        tuple(centre.tolist()),
        tuple(scale.tolist()),
        svm.support_vectors_,
        weights / weights.sum(),
        level,
    )
    outside = totals < level
    ratings = boundary.rate_many(hits[outside])
    graded = points[outside, 2][[rating.grade is not Grade.ORDINARY for rating in ratings]]
    if len(set(graded)) < 3:
        return boundary
    return replace(boundary, grade_cuts=_cluster_cuts(graded))


def _spread(values: Floats) -> float:
    """A standard deviation that a few wild values cannot inflate, and that is never 0."""
    for kept in (np.clip(values, *np.quantile(values, (0.005, 0.995))), values):
        span = float(np.ptp(kept))
        # Dividing first keeps the squares of very small or large units in range.
        if span > 0 and (spread := float(np.std((kept - kept[0]) / span)) * span) > 0:
            return spread
    return math.fabs(values[0]) / 100 or 1.0


def _cluster_cuts(strengths: Floats) -> tuple[float, float]:
    """The borders between three k-means clusters: the paper's vector quantiser."""
    from scipy.cluster.vq import kmeans

    # A wild hit must not take a whole grade for itself.
    strengths = np.minimum(strengths, 6.0)
    centres, _ = kmeans(strengths, np.quantile(np.unique(strengths), (1 / 6, 1 / 2, 5 / 6)))
    if len(centres) < 3:
        return Boundary.grade_cuts
    low, middle, high = sorted(centres.tolist())
    return (low + middle) / 2, (middle + high) / 2
