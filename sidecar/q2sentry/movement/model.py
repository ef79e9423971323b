"""A fitted model: histograms → landmark Isomap → kernel SSVM, and the rules for its scores."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.movement import features
from q2sentry.movement.features import Counts
from q2sentry.movement.geometry import Floats, extend_embedding, gaussian_kernel, squared_distances

# Points are whole numbers this far from the origin at most. Their squared distances are then exact
# in float32, so the neighbours do not depend on how BLAS happens to split a batch.
RADIUS = 2000
_CHUNK = 256


@dataclass(frozen=True)
class Rules:
    """When scores become verdicts."""

    flag_at: float  # The score that raises a flag...
    confirmations: int  # ...when reached this many times in a row.
    release_at: float  # A flag stays until the score falls below this.
    human_at: float
    least_s: float  # Play needed before the first score.
    half_trust_s: float  # With this much movement, a score counts half.
    gate: float  # The nearest known person must be this many times farther than the nearest bot.
    farthest: float  # Beyond this distance from everything known, there is no verdict.
    guarded: bool  # Whether only movement with a known view, on a sound feed, counts as play.


@dataclass(frozen=True)
class Assessment:
    """What a model makes of each of several windows."""

    score: Floats  # NaN with too little play.
    to_human: Floats
    to_bot: Floats
    plane: Floats


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    histograms: tuple[str, ...]
    roots: bool  # Square roots of the shares make Euclidean distance the Hellinger distance.
    neighbours: int
    humans: int  # The first so many points are people.
    gamma: float
    bias: float
    rules: Rules
    arrays: dict[str, NDArray[Any]]
    about: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def identity(self) -> str:
        settings = (
            self.histograms,
            self.roots,
            self.neighbours,
            self.humans,
            self.gamma,
            self.bias,
        )
        digest = hashlib.sha256(repr((*settings, *vars(self.rules).values())).encode())
        for name in sorted(self.arrays):
            digest.update(self.arrays[name].tobytes())
        return f"{self.name}-{digest.hexdigest()[:8]}"

    @cached_property
    def _points(self) -> tuple[Floats, Floats]:
        points = np.asfortranarray(self.arrays["points"], np.float32)
        return points, np.einsum("ij,ij->i", points, points)

    def usable_s(self, counts: Counts) -> Floats:
        """Seconds of each window that this model can judge."""
        if self.rules.guarded:
            return features.viewed_steps(counts) / 10
        return features.total(counts, "step_size") / 10

    def assess(self, counts: Counts) -> Assessment:
        usable = self.usable_s(counts)
        ready = np.flatnonzero(usable >= self.rules.least_s)
        results = np.full((len(counts), 5), np.nan)
        for start in range(0, len(ready), _CHUNK):
            chosen = ready[start : start + _CHUNK]
            results[chosen] = self._place(counts[chosen])
        trust = usable / np.maximum(usable + self.rules.half_trust_s, 1e-9)
        score = np.round(results[:, 0] * trust, 3)
        return Assessment(score, results[:, 1], results[:, 2], results[:, 3:])

    def _place(self, counts: Counts) -> Floats:
        arrays = self.arrays
        shares = features.shares(counts, self.histograms)
        queries = project(
            np.sqrt(shares) if self.roots else shares, arrays["mean"], arrays["basis"]
        )
        squared = squared_distances(queries, *self._points)
        nearest = np.argpartition(squared, self.neighbours - 1, axis=1)[:, : self.neighbours]
        distances = np.sqrt(np.take_along_axis(squared, nearest, axis=1))
        embedded = extend_embedding(
            nearest, distances, arrays["geodesics"], arrays["mean_squares"], arrays["axes"]
        )
        margin = gaussian_kernel(embedded, arrays["centres"], self.gamma) @ arrays["weights"]
        to_human = np.sqrt(squared[:, : self.humans].min(axis=1))
        to_bot = np.sqrt(squared[:, self.humans :].min(axis=1))
        return np.column_stack([margin + self.bias, to_human, to_bot, embedded[:, :2]])


def project(vectors: Floats, mean: Floats, basis: Floats) -> Floats:
    """The whole-numbered points between which distances are measured."""
    return np.rint((vectors - mean) @ basis).astype(np.float32)
