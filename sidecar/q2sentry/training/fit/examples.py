"""Draws the windows that a model learns from: real ones, and real ones under variations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from q2sentry.detectors.model_format import Arrays
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, cut_track
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.model import Model
from q2sentry.events import State, Track
from q2sentry.training.data.corpus import LabelledTrack, by_group, random_for
from q2sentry.training.fit.recipes import Recipe
from q2sentry.training.simulate.client_bots import as_client
from q2sentry.training.simulate.mixtures import (
    BOT_VARIATIONS,
    HUMAN_VARIATIONS,
    Variation,
    person_in_steps,
)

_VARIED_PER_KIND = 2
_AS_CLIENTS, _ODD = 10, 20  # From a group with five minutes of play.
_TRIES = 4
_KNOWN = "known:"

Plan = Sequence[Variation | None]  # An entry for each example. None leaves the play as it is.


class Grouped:
    """For a dataclass of arrays with a row for each example."""

    group: NDArray[np.str_]

    def __getitem__(self, chosen: NDArray[np.bool] | NDArray[np.intp]) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    def without(self, groups: Iterable[str]) -> Self:
        return self[~np.isin(self.group, list(groups))]


@dataclass(frozen=True)
class Examples(Grouped):
    counts: Counts
    is_bot: NDArray[np.bool]
    is_varied: NDArray[np.bool]
    group: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.counts)

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def to_arrays(self, model: Model) -> Arrays:
        """For the model file, where groups are numbers: no name leaves the machine with it."""
        return {
            "example_counts": self.counts[:, _columns(model)].T,  # This way it packs smaller.
            "example_is_bot": self.is_bot,
            "example_is_varied": self.is_varied,
            "example_group": np.unique(self.group, return_inverse=True)[1].astype(np.int32),
        }

    @classmethod
    def from_arrays(cls, model: Model, arrays: Arrays) -> Self:
        counts = np.zeros((len(arrays["example_group"]), features.WIDTH), np.uint16)
        counts[:, _columns(model)] = arrays["example_counts"].T
        groups = np.char.add(_KNOWN, arrays["example_group"].astype(str))
        return cls(counts, arrays["example_is_bot"], arrays["example_is_varied"], groups)


def _columns(model: Model) -> NDArray[np.intp]:
    return np.concatenate([np.arange(features.WIDTH)[features.SPANS[n]] for n in model.histograms])


def draw_examples(
    entries: Sequence[LabelledTrack],
    recipe: Recipe,
    seed: int,
    step: Callable[[], None] = lambda: None,
) -> Examples:
    """A group's examples depend on nothing outside it, so folds can share them."""
    rows = []
    for group, members in by_group([entry for entry in entries if not entry.stuck]).items():
        is_bot, excerpts = members[0].is_bot, Excerpts(members)
        for name, plan in _plans(recipe, excerpts.weight, is_bot=is_bot).items():
            drawn = _draw(excerpts, plan, recipe, random_for(group + name, seed))
            rows += [(counts, is_bot, is_varied, group) for counts, is_varied in drawn]
        step()
    return Examples(
        np.array([row[0] for row in rows], np.uint16).reshape(-1, features.WIDTH),
        np.array([row[1] for row in rows], bool),
        np.array([row[2] for row in rows], bool),
        np.array([row[3] for row in rows], str),
    )


def _plans(recipe: Recipe, weight: float, *, is_bot: bool) -> dict[str, Plan]:
    """Each gets random numbers of its own, so that a change to one leaves the others' examples."""
    real = [None] * round(recipe.real_per_group * weight)
    if not recipe.varied:
        return {"": real}
    variations = BOT_VARIATIONS if is_bot else HUMAN_VARIATIONS
    usual = [*real, *variations * round(_VARIED_PER_KIND * weight)]
    if is_bot:
        return {"": usual, " as clients": [as_client] * round(_AS_CLIENTS * weight)}
    return {"": usual, " with odd input": [person_in_steps] * round(_ODD * weight)}


def _draw(
    excerpts: "Excerpts", plan: Plan, recipe: Recipe, rng: Generator
) -> Iterator[tuple[Counts, bool]]:
    for variation in plan:
        for _ in range(_TRIES):
            chosen = excerpts.choose(rng)
            excerpt = excerpts.cut(chosen, rng.choice(recipe.example_blocks), rng)
            if variation:
                excerpt = variation(excerpt, rng)
            blocks = features.count_blocks(cut_track(excerpt.ticks, excerpt.samples))
            counts = blocks.sum(axis=0, dtype=np.uint16, keepdims=True)
            if recipe.rules.usable_s(counts)[0] >= recipe.rules.least_s:
                yield counts[0], variation is not None
                break


class Excerpts:
    """Cuts random stretches of live play out of one group's tracks."""

    def __init__(self, members: Sequence[LabelledTrack]) -> None:
        self._tracks = [member.track for member in members]
        self._live = [np.flatnonzero(t.samples["state"] == State.PLAYING) for t in self._tracks]
        lengths = np.array([len(places) for places in self._live])
        self._odds = np.sqrt(lengths) / max(np.sqrt(lengths).sum(), 1)
        # More play earns more examples, but nobody's hours may drown out the others.
        weight = np.clip(np.sqrt(lengths.sum() / 3000), 0.5, 2 if members[0].is_bot else 3)
        self.weight = float(weight) if lengths.any() else 0.0

    def choose(self, rng: Generator) -> int:
        return int(rng.choice(len(self._tracks), p=self._odds))

    def cut(self, chosen: int, blocks: int, rng: Generator) -> Track:
        track, live, size = self._tracks[chosen], self._live[chosen], blocks * BLOCK_SAMPLES
        # Two spare samples, since resampling loses the ends.
        places = live[rng.integers(max(1, len(live) - size - 1)) :][: size + 2]
        part = slice(places[0], places[-1] + 1)
        return replace(track, ticks=track.ticks[part], samples=track.samples[part])
