"""A bounded set of contexts. It rates and learns at once, and leaves fitting to its caller."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from q2sentry.base.errors import Q2SentryError
from q2sentry.ratings.boundary import LEARNING, Boundary, Floats, Point, Rating, fit_boundary
from q2sentry.ratings.context import HITS_TO_LEARN, Context

DEFAULT_NU = 0.05
DEFAULT_MAX_CONTEXTS = 1000


@dataclass(eq=False)
class Fit:
    """A snapshot of one context, for `fit_boundary` to be run on anywhere."""

    name: str
    context: Context
    seen: int
    hits: Floats
    nu: float
    boundary: Boundary | None = None


class Rater:
    def __init__(
        self,
        nu: float = DEFAULT_NU,
        nu_by_context: Mapping[str, float] | None = None,
        max_contexts: int = DEFAULT_MAX_CONTEXTS,
        renewal_share: float = 0.1,
    ) -> None:
        """A context is fitted again once that share of its hits is new."""
        self.evicted = 0
        self._renewal_share = renewal_share
        self._nu = nu
        self._nu_by_context = dict(nu_by_context or {})
        for value in (nu, *self._nu_by_context.values()):
            _check_nu(value)
        if max_contexts < 1:
            raise Q2SentryError(f"max_contexts must be at least 1, not {max_contexts}")
        self._max_contexts = max_contexts
        self._contexts: OrderedDict[str, Context] = OrderedDict()  # Least recently used first.
        self._changed: set[str] = set()
        self._stored: set[str] = set()

    def __len__(self) -> int:
        return len(self._contexts)

    def rate(self, name: str, hits: Sequence[Point]) -> list[Rating]:
        """Against the boundary as it stands. Learns nothing."""
        context = self._contexts.get(name)
        if context is None or context.boundary is None:
            return [LEARNING] * len(hits)
        if len(hits) == 1:
            return [context.boundary.rate(hits[0])]
        return context.boundary.rate_many(np.fromiter(chain(*hits), np.float64).reshape(-1, 3))

    def learn(self, name: str, hits: Sequence[Point]) -> None:
        """Values must be finite, and no larger than `MAX_MAGNITUDE`."""
        self._use(name).learn(hits)

    def choose_nu(self, name: str, nu: float) -> None:
        """Stays with the context, and overrides the ν that the rater was made with."""
        _check_nu(nu)
        self._use(name).chosen_nu = nu

    def hits_wanted(self, name: str) -> int | None:
        """How many more hits the first fit needs; None once there is a boundary."""
        context = self._contexts.get(name)
        if context is None:
            return HITS_TO_LEARN
        return None if context.boundary else max(HITS_TO_LEARN - context.seen, 0)

    def is_due(self, name: str) -> bool:
        context = self._contexts.get(name)
        return context is not None and context.is_due(self._nu_of(name), self._renewal_share)

    def due_fits(self) -> Iterator[Fit]:
        """A context stays due until a fit is adopted, so run one round of fits at a time."""
        for name in [name for name in self._contexts if self.is_due(name)]:
            if context := self._contexts.get(name):  # Copied only now, so one at a time.
                yield Fit(name, context, context.seen, context.recent_hits(), self._nu_of(name))

    def adopt(self, fit: Fit) -> None:
        """Ignores a fit that has not run, was overtaken, or whose context was evicted."""
        context = fit.context
        current = self._contexts.get(fit.name) is context and fit.seen >= context.seen_when_fitted
        if current and fit.boundary:
            context.boundary, context.seen_when_fitted = fit.boundary, fit.seen
            self._changed.add(fit.name)

    def fit_now(self) -> None:
        """For callers that may block."""
        for fit in self.due_fits():
            fit.boundary = fit_boundary(fit.hits, fit.nu)
            self.adopt(fit)

    def changed(self) -> dict[str, bytes | None]:
        """What to store, or with None to delete, since the last call."""
        blobs: dict[str, bytes | None] = dict.fromkeys(self._stored - self._contexts.keys())
        blobs.update((name, self._contexts[name].to_bytes()) for name in self._changed)
        self._changed.clear()
        self._stored = set(self._contexts)
        return blobs

    def restore(self, context: str, blob: bytes) -> None:
        try:
            restored = Context.from_bytes(blob)
        except Q2SentryError as error:
            raise Q2SentryError(f"the hit context {context!r} is unreadable: {error}") from None
        self._admit(context, restored)
        self._stored.add(context)

    def _nu_of(self, name: str) -> float:
        return self._contexts[name].chosen_nu or self._nu_by_context.get(name, self._nu)

    def _use(self, name: str) -> Context:
        if name not in self._contexts:
            self._admit(name, Context())
        self._contexts.move_to_end(name)
        self._changed.add(name)
        return self._contexts[name]

    def _admit(self, name: str, context: Context) -> None:
        if name not in self._contexts and len(self) >= self._max_contexts:
            # A flood of one-off names must not push out what took hundreds of hits to learn,
            # yet newcomers need some room to learn in.
            learning = [key for key, each in self._contexts.items() if each.boundary is None]
            crowded = len(learning) > self._max_contexts // 4
            evicted = learning[0] if crowded else next(iter(self._contexts))
            del self._contexts[evicted]
            self.evicted += 1
            self._changed.discard(evicted)
        self._contexts[name] = context


def _check_nu(nu: float) -> None:
    if not 0 < nu < 1:
        raise Q2SentryError(f"nu must be above 0 and below 1, not {nu}")
