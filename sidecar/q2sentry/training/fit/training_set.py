"""Gathers what a model is to learn, and fits it with or without some of the people and bots."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import progress
from q2sentry.detectors.movement import Model
from q2sentry.store.models import read_model
from q2sentry.training.corpus import LabelledTrack, by_group
from q2sentry.training.fit.examples import Examples, draw_examples
from q2sentry.training.fit.movement import FittedModel, fit_model
from q2sentry.training.fit.recipes import RECIPES, Recipe
from q2sentry.training.fit.second_opinion import Clips, draw_clips, enough_for_opinion, fit_opinion

# Keeps a fit within a minute or so, and the file within what `load_model` takes.
_MOST_NEW_EXAMPLES = 60_000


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
            # Its threshold was set on many people. An odd newcomer is learnt instead.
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
