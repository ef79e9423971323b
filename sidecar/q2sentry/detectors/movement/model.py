"""A fitted model: histograms → landmark Isomap → kernel SSVM, and the rules for its scores.

A score is (margin + nearness × ln(h / b)) × m / (m + half_trust_s). The margin is the SSVM's, h and
b are the distances to the nearest known person and bot, and m is the seconds of usable play.
"""

import hashlib
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.geometry import (
    Floats,
    extend_embedding,
    gaussian_kernel,
)
from q2sentry.detectors.movement.opinion import Opinion

# Points are whole numbers within this distance of the origin. Their squared distances are then
# exact in float32, so the neighbours do not depend on how BLAS happens to split a batch.
RADIUS = 2000
_WINDOWS_AT_ONCE = 512


@dataclass(frozen=True)
class Rules:
    """When scores become verdicts."""

    flag_at: float  # The score that raises a flag...
    confirmations: int  # ...when reached this many times in a row.
    earliest_s: float  # No flag before this much live play, however plain the case.
    release_at: float  # A flag stays until the score falls below this.
    human_at: float
    least_s: float  # Usable play needed before the first score.
    half_trust_s: float  # With this much usable play, a score counts half.
    nearness: float  # Weight in the score of being nearer to known bots than to known people.
    gate: float  # The nearest known person must be this many times farther than the nearest bot.
    farthest: float  # Beyond this distance from everything known, there is no verdict.
    guarded: bool  # Whether only strides count as usable play, and only on a sound feed.

    @property
    def timed_by(self) -> str:
        """The histogram that counts usable play: strides, or all unbroken steps."""
        return "speed" if self.guarded else "step_size"

    def usable_s(self, counts: Counts) -> Floats:
        return features.seconds_in(counts, self.timed_by)


@dataclass(frozen=True)
class Assessment:
    """What a model makes of each of several windows. All NaN with too little play."""

    score: Floats
    to_human: Floats
    to_bot: Floats
    plane: Floats

    def __getitem__(self, chosen: NDArray[np.bool]) -> "Assessment":
        return Assessment(*(values[chosen] for values in vars(self).values()))

    def or_higher(self, other: "Assessment") -> "Assessment":
        """For each window, whichever of the two is more like a bot."""
        better = other.score > self.score
        return Assessment(
            np.where(better, other.score, self.score),
            np.where(better, other.to_human, self.to_human),
            np.where(better, other.to_bot, self.to_bot),
            self.plane,
        )


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    histograms: tuple[str, ...]
    roots: bool  # Square roots of the shares make Euclidean distance the Hellinger distance.
    scale: float  # From that distance to the whole-numbered points.
    neighbours: int
    humans: int  # The first so many points are people.
    gamma: float
    bias: float
    rules: Rules
    arrays: dict[str, NDArray[Any]]
    about: dict[str, Any] = field(default_factory=dict)
    # Taken off the score of the short window. Without it, only the whole window is judged.
    short_margin: float | None = None
    opinion: Opinion | None = None

    @cached_property
    def identity(self) -> str:
        settings = [self.histograms, self.roots, self.scale, self.neighbours, self.humans]
        settings += [self.gamma, self.bias, astuple(self.rules)]
        arrays = self.arrays
        if self.short_margin is not None:
            settings.append(self.short_margin)
        if self.opinion:
            settings.append(astuple(self.opinion.rules))
            arrays = arrays | self.opinion.arrays
        digest = hashlib.sha256(repr(settings).encode())
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
        return f"{self.name}-{digest.hexdigest()[:8]}"

    @cached_property
    def bins_read(self) -> int:
        """`assess` needs only the first so many counts."""
        return max(features.SPANS[name].stop for name in (*self.histograms, self.rules.timed_by))

    @cached_property
    def _points(self) -> Floats:
        """Laid out so that one product with `_widened` queries gives the squared distances."""
        points = self.arrays["points"].astype(np.float32)
        return np.vstack([-2 * points.T, np.vecdot(points, points), np.ones_like(points[:, 0])])

    def assess(self, counts: Counts) -> Assessment:
        usable = self.rules.usable_s(counts)
        ready = np.flatnonzero(usable >= self.rules.least_s)
        results = np.full((len(counts), 5), np.nan)
        for start in range(0, len(ready), _WINDOWS_AT_ONCE):
            chosen = ready[start : start + _WINDOWS_AT_ONCE]
            results[chosen] = self._place(counts[chosen])
        # A short window is noisy, so it needs a plainer case to reach the same score.
        results[ready, 0] *= usable[ready] / (usable[ready] + self.rules.half_trust_s)
        return Assessment(np.round(results[:, 0], 3), results[:, 1], results[:, 2], results[:, 3:])

    def assess_short(self, counts: Counts) -> Assessment:
        """A short window is a new chance every minute to be wrong, so it must be plainer."""
        plain = self.assess(counts)
        return replace(plain, score=np.round(plain.score - (self.short_margin or 0), 3))

    def _place(self, counts: Counts) -> Floats:
        arrays = self.arrays
        vectors = feature_vectors(counts, self.histograms, roots=self.roots)
        queries = project(vectors, arrays["mean"], arrays["direction"], self.scale)
        squared = _widened(queries) @ self._points
        to_human = np.sqrt(squared[:, : self.humans].min(axis=1)) / self.scale
        to_bot = np.sqrt(squared[:, self.humans :].min(axis=1)) / self.scale
        nearest, distances = _take_nearest(squared, self.neighbours)
        embedded = extend_embedding(
            nearest, distances, arrays["geodesics"], arrays["mean_squares"], arrays["axes"]
        )
        margin = gaussian_kernel(embedded, arrays["centres"], self.gamma) @ arrays["weights"]
        # The embedding pulls a stranger onto whatever is nearest; the distances still tell.
        nearer = np.log((to_human + 1 / self.scale) / (to_bot + 1 / self.scale))
        margin += self.bias + self.rules.nearness * nearer
        return np.column_stack([margin, to_human, to_bot, embedded[:, :2]])


def feature_vectors(counts: Counts, histograms: tuple[str, ...], *, roots: bool) -> Floats:
    shares = features.shares(counts, histograms)
    return np.sqrt(shares, out=shares) if roots else shares


def project(vectors: Floats, mean: Floats, direction: Floats, scale: float) -> Floats:
    """The points between which distances are measured: the vectors, and one more axis."""
    centred = (vectors - mean) * scale
    points = np.empty((len(vectors), len(mean) + 1), np.float32)
    points[:, :-1], points[:, -1] = np.rint(centred), np.rint(centred @ direction)
    return points


def _widened(queries: Floats) -> Floats:
    return np.column_stack([queries, np.ones_like(queries[:, 0]), np.vecdot(queries, queries)])


def _take_nearest(squared: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
    """Uses up `squared`. For a few neighbours, repeated argmin beats a partition."""
    rows = np.arange(len(squared))
    nearest = np.empty((len(squared), count), np.intp)
    distances = np.empty((len(squared), count), np.float32)
    for rank in range(count):
        nearest[:, rank] = best = squared.argmin(axis=1)
        distances[:, rank] = squared[rows, best]
        squared[rows, best] = np.inf
    return nearest, np.sqrt(distances)
