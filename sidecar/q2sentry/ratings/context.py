"""One context's recent hits and boundary, and the bytes that they are stored as."""

import struct
from collections.abc import Sequence
from typing import Self

import numpy as np

from q2sentry.base.codec import Framing
from q2sentry.ratings.boundary import MAX_DEVIATIONS, Boundary, Floats, Point

HITS_TO_LEARN = 200
HITS_KEPT = 2000
MAX_MAGNITUDE = 1e150  # Of any value, so that no difference or sum overflows.

FRAMING = Framing(b"Q2HC", 2, "a saved hit context")
# The caller's ν or 0, hits seen, hits seen when fitted, support vectors.
_HEAD = struct.Struct("<dQQI")
_BOUNDARY_SCALARS = 10


class Context:
    def __init__(self) -> None:
        self.chosen_nu: float | None = None
        self.boundary: Boundary | None = None
        self.seen = 0
        self.seen_when_fitted = 0
        self._ring = np.empty((HITS_KEPT, 3))

    def learn(self, hits: Sequence[Point]) -> None:
        for hit in hits:
            self._ring[self.seen % HITS_KEPT] = hit
            self.seen += 1

    def recent_hits(self) -> Floats:
        """A copy, in no particular order."""
        return self._ring[: min(self.seen, HITS_KEPT)].copy()

    def is_due(self, nu: float, renewal_share: float) -> bool:
        if self.boundary is None:
            return self.seen >= HITS_TO_LEARN
        # A fit costs in proportion to the hits kept, so this bounds the cost per hit.
        renewal = int(min(self.seen_when_fitted, HITS_KEPT) * renewal_share)
        return self.boundary.nu != nu or self.seen - self.seen_when_fitted >= max(renewal, 50)

    def to_bytes(self) -> bytes:
        numbers = [self.recent_hits().ravel()]
        vectors = 0
        if fitted := self.boundary:
            vectors = len(fitted.weights)
            scalars = (fitted.nu, fitted.level, *fitted.grade_cuts, *fitted.centre, *fitted.scale)
            numbers += [np.array(scalars), fitted.weights, fitted.support.ravel()]
        head = _HEAD.pack(self.chosen_nu or 0, self.seen, self.seen_when_fitted, vectors)
        return FRAMING.seal(head + np.concatenate(numbers).astype("<f8").tobytes())

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        body = FRAMING.open(blob)
        FRAMING.require(len(body) >= _HEAD.size, "its length is wrong")
        nu, seen, seen_when_fitted, vectors = _HEAD.unpack_from(body)
        kept = min(seen, HITS_KEPT)
        count = 3 * kept + (_BOUNDARY_SCALARS + 4 * vectors if vectors else 0)
        FRAMING.require(len(body) == _HEAD.size + 8 * count, "its length is wrong")
        numbers = np.frombuffer(body, "<f8", offset=_HEAD.size)
        FRAMING.require(
            0 <= nu < 1
            and seen_when_fitted <= seen
            and (kept >= HITS_TO_LEARN or not vectors)
            and (np.abs(numbers) <= MAX_MAGNITUDE).all(),
            "its numbers are out of range",
        )
        context = cls()
        context.chosen_nu = nu or None
        context.seen, context.seen_when_fitted = seen, seen_when_fitted
        context._ring[:kept] = numbers[: 3 * kept].reshape(-1, 3)
        if vectors:
            context.boundary = _read_boundary(numbers[3 * kept :].copy(), vectors)
        return context


def _read_boundary(numbers: Floats, vectors: int) -> Boundary:
    scalars, weights, support = np.split(numbers, (_BOUNDARY_SCALARS, _BOUNDARY_SCALARS + vectors))
    nu, level, excellent, outstanding = scalars[:4].tolist()
    centre, scale = tuple(scalars[4:7].tolist()), tuple(scalars[7:].tolist())
    sound = min(level, *scale) > 0 and np.abs(support).max() <= MAX_DEVIATIONS
    FRAMING.require(sound, "its boundary is out of range")
    return Boundary(
        nu, centre, scale, support.reshape(-1, 3), weights, level, (excellent, outstanding)
    )
