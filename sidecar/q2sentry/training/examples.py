"""Draws the windows that a model learns from: real ones, and real ones under variations."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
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
from q2sentry.training import variations as vary
from q2sentry.training.corpus import LabelledTrack, by_group
from q2sentry.training.recipes import Recipe

Variation = Callable[[Track, Generator], Track]

_VARIED_PER_KIND = 2
_TRIES = 4
_KNOWN = "known:"


@dataclass(frozen=True)
class Examples:
    counts: Counts
    is_bot: NDArray[np.bool]
    is_varied: NDArray[np.bool]
    group: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: NDArray[np.bool] | NDArray[np.intp]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return type(self)(*map(np.concatenate, pairs))

    def without(self, groups: Iterable[str]) -> Self:
        return self[~np.isin(self.group, list(groups))]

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


def _key_rate(rng: Generator) -> float:
    """Quake 2 turns at 140°/s, or 210°/s with the run key; players also set their own."""
    return float(rng.choice([140, 140, 210, rng.uniform(90, 300)]))


def _keys(track: Track, rng: Generator) -> Track:
    return vary.keyboard(track, _key_rate(rng), rng.uniform(0.4, 1), taps=rng.random() < 0.4)


def _beginner(track: Track, rng: Generator) -> Track:
    return vary.never_strafing(track, rng.choice([200, 300, 300]))


def _steered(track: Track, rng: Generator) -> Track:
    return vary.steered(track, rng.uniform(0, 1.5))


def _off_beat(track: Track, rng: Generator, jitter_ms: float) -> Track:
    return vary.retimed(track, rng, rng.uniform(0.95, 1.05), rng.uniform(0, jitter_ms))


# What a poor connection or another recorder does to anybody.
_CONDITIONS: tuple[Variation, ...] = (
    lambda track, rng: vary.lossy(track, rng, rng.uniform(0.05, 0.3)),
    lambda track, rng: vary.stalled(track, rng, rng.uniform(0.2, 1), rng.uniform(2, 6)),
    lambda track, rng: _off_beat(track, rng, 40),
    lambda track, rng: vary.framed(track, rng, rng.uniform(12, 30)),
    lambda track, rng: vary.coarse(track, rng.uniform(1.4, 3)),
    lambda track, rng: vary.slowed(track, share=rng.uniform(0.3, 0.7)),
    lambda track, rng: vary.slowed(track, top_speed=rng.uniform(100, 320)),
)
# Other ways for a person to play. The corpus has one beginner, and few who use the keyboard.
_STYLES: tuple[Variation, ...] = (
    _keys,
    _keys,
    _beginner,
    _steered,
    lambda track, rng: vary.steered(track, rng.uniform(1.5, 2.5)),
    lambda track, rng: _beginner(_keys(track, rng), rng),
    lambda track, rng: _keys(_beginner(track, rng), rng),
    lambda track, rng: vary.keyboard(track, _key_rate(rng), rng.uniform(0, 0.4)),
    lambda track, rng: vary.keyboard_unaimed(track, _key_rate(rng), rng.uniform(0, 7)),
    lambda track, rng: vary.turn_limited(track, _key_rate(rng)),
    lambda track, rng: vary.retimed(track, rng, rng.uniform(0.35, 0.8)),
    lambda track, rng: _beginner(vary.retimed(track, rng, rng.uniform(0.5, 0.8)), rng),
    lambda track, rng: vary.shaky(track, rng, rng.uniform(0.5, 2)),
    lambda track, rng: vary.spinning(track, rng, 1, rng.uniform(3, 15)),
    lambda track, rng: vary.spinning(_beginner(track, rng), rng, 1, rng.uniform(3, 15)),
    lambda track, rng: vary.spinning(track, rng, rng.uniform(1, 2), rng.uniform(4, 20)),
    lambda track, rng: _beginner(vary.spinning(track, rng, rng.random(), rng.uniform(3, 12)), rng),
)
# Bots get the conditions of a network client too, or those would come to mean "person".
_BOT_VARIATIONS: tuple[Variation, ...] = (
    _steered,
    lambda track, rng: _off_beat(_steered(track, rng), rng, 15),
    lambda track, rng: _off_beat(track, rng, 20),
    _CONDITIONS[0],
)


def _with_condition(style: Variation) -> Variation:
    return lambda track, rng: _CONDITIONS[rng.integers(len(_CONDITIONS))](style(track, rng), rng)


_HUMAN_VARIATIONS = (*_CONDITIONS, *_STYLES, *map(_with_condition, _STYLES))


def draw_examples(
    entries: Sequence[LabelledTrack],
    recipe: Recipe,
    seed: int,
    step: Callable[[], None] = lambda: None,
) -> Examples:
    """A group's examples depend on nothing outside it, so folds can share them."""
    rows = []
    for group, members in by_group([entry for entry in entries if not entry.stuck]).items():
        rng = np.random.default_rng([seed, zlib.crc32(group.encode(errors="replace"))])
        is_bot = members[0].is_bot
        tracks = [member.track for member in members]
        drawn = _draw_group(tracks, recipe, rng, is_bot=is_bot)
        rows += [(counts, is_bot, is_varied, group) for counts, is_varied in drawn]
        step()
    return Examples(
        np.array([row[0] for row in rows], np.uint16).reshape(-1, features.WIDTH),
        np.array([row[1] for row in rows], bool),
        np.array([row[2] for row in rows], bool),
        np.array([row[3] for row in rows], str),
    )


def _draw_group(
    tracks: list[Track], recipe: Recipe, rng: Generator, *, is_bot: bool
) -> Iterator[tuple[Counts, bool]]:
    live = [np.flatnonzero(track.samples["state"] == State.PLAYING) for track in tracks]
    lengths = np.array([len(places) for places in live])
    if not lengths.any():
        return
    # More play earns more examples, but nobody's hours may drown out the others.
    weight = float(np.clip(np.sqrt(lengths.sum() / 3000), 0.5, 2 if is_bot else 3))
    plan: list[Variation | None] = [None] * round(recipe.real_per_group * weight)
    if recipe.varied:
        plan += (_BOT_VARIATIONS if is_bot else _HUMAN_VARIATIONS) * round(
            _VARIED_PER_KIND * weight
        )
    odds = np.sqrt(lengths) / np.sqrt(lengths).sum()
    for variation in plan:
        for _ in range(_TRIES):
            chosen = rng.choice(len(tracks), p=odds)
            size = rng.choice(recipe.example_blocks) * BLOCK_SAMPLES
            excerpt = _excerpt(tracks[chosen], live[chosen], size, rng)
            if variation:
                excerpt = variation(excerpt, rng)
            blocks = features.count_blocks(cut_track(excerpt.ticks, excerpt.samples))
            counts = blocks.sum(axis=0, dtype=np.uint16, keepdims=True)
            if recipe.rules.usable_s(counts)[0] >= recipe.rules.least_s:
                yield counts[0], variation is not None
                break


def _excerpt(track: Track, live: NDArray[np.intp], size: int, rng: Generator) -> Track:
    # Two spare samples, since resampling loses the ends.
    places = live[rng.integers(max(1, len(live) - size - 1)) :][: size + 2]
    part = slice(places[0], places[-1] + 1)
    return replace(track, ticks=track.ticks[part], samples=track.samples[part])
