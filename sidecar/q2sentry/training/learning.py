"""Adds recordings to what a model knows, and checks the new model against the old."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from q2sentry.detectors.movement import Model
from q2sentry.errors import Q2SentryError
from q2sentry.store.models import read_model
from q2sentry.terminal import progress
from q2sentry.training.corpus import LabelledTrack, by_group
from q2sentry.training.examples import Examples, draw_examples
from q2sentry.training.fitting import deal, fit_model
from q2sentry.training.recipes import RECIPES, Recipe
from q2sentry.training.streaming import Outcome, joined, stream

_FOLDS = 5
# Keeps a fit within a minute or so, and the file within what `load_model` takes.
_MOST_NEW_EXAMPLES = 60_000


@dataclass(frozen=True)
class StartingPoint:
    """Where training starts: a recipe, and what an earlier model was fitted to, if anything."""

    recipe: Recipe
    examples: Examples | None = None


@dataclass(frozen=True)
class HeldOutResult:
    """How one model did on the held-out recordings."""

    flagged_people: frozenset[str]
    called_human: int
    caught_bots: int


@dataclass(frozen=True)
class OldAndNew:
    people: int
    bot_tracks: int
    old: HeldOutResult
    new: HeldOutResult

    @property
    def newly_flagged(self) -> list[str]:
        return sorted(self.new.flagged_people - self.old.flagged_people)


def start_from(source: str | Path) -> StartingPoint:
    model, arrays = read_model(source)
    recipe = RECIPES.get(str(model.about.get("recipe")))
    if recipe is None or recipe.histograms != model.histograms:
        raise Q2SentryError(f"{source} was made by a recipe that this q2sentry cannot add to")
    return StartingPoint(recipe, Examples.from_arrays(model, arrays))


def gather(entries: Sequence[LabelledTrack], base: StartingPoint, seed: int) -> Examples:
    groups = by_group(entry for entry in entries if not entry.stuck)
    with progress(f"Drawing examples for {base.recipe.name}", len(groups)) as step:
        examples = draw_examples(entries, base.recipe, seed, step)
    if not len(examples):
        raise Q2SentryError(
            "these recordings hold too little play to learn from: a track needs at least "
            f"{base.recipe.rules.least_s:.0f} s of movement, with view angles"
        )
    if len(examples) > _MOST_NEW_EXAMPLES:
        chosen = np.random.default_rng(seed).permutation(len(examples))[:_MOST_NEW_EXAMPLES]
        examples = examples[np.sort(chosen)]
    return examples if base.examples is None else base.examples + examples


def compare(
    entries: Sequence[LabelledTrack], examples: Examples, recipe: Recipe, old: Model, seed: int
) -> OldAndNew | None:
    """Streams each group past the old model, and past a new one fitted without that group.

    None where the rest is too little to fit.
    """
    people = by_group(entry for entry in entries if not entry.is_bot)
    # A person's play in one stream, as the sidecar would have seen it across maps.
    streams = [(group, False, joined([e.track for e in part])) for group, part in people.items()]
    streams += [(e.group, True, e.track) for e in entries if e.is_bot and not e.stuck]
    folds: list[set[str]] = [set() for _ in range(_FOLDS)]
    for side in (False, True):
        dealt = deal([group for group, is_bot, _ in streams if is_bot == side], _FOLDS, seed)
        for fold, groups in zip(folds, dealt, strict=False):
            fold.update(groups)
    folds = [fold for fold in folds if fold]

    outcomes: dict[int, Outcome] = {}
    with progress("Comparing on held-out recordings", len(folds)) as step:
        for fold in folds:
            try:
                model = fit_model(examples.without(fold), recipe, seed).model
            except Q2SentryError:
                return None
            held = [index for index, (group, _, _) in enumerate(streams) if group in fold]
            outcomes.update(zip(held, stream(model, (streams[i][2] for i in held)), strict=True))
            step()

    def result(results: Sequence[Outcome]) -> HeldOutResult:
        humans, bots = results[: len(people)], results[len(people) :]
        return HeldOutResult(
            frozenset(group for group, one in zip(people, humans, strict=True) if one.flagged),
            sum(outcome.verdict.verdict == "human" for outcome in humans),
            sum(outcome.flagged for outcome in bots),
        )

    return OldAndNew(
        len(people),
        len(streams) - len(people),
        result(stream(old, (track for _, _, track in streams))),
        result([outcomes[index] for index in range(len(streams))]),
    )


def still_flagged(entries: Sequence[LabelledTrack], model: Model) -> list[str]:
    """The people whom the model flags although it was told that they are people."""
    people = [entry for entry in entries if not entry.is_bot]
    outcomes = stream(model, (entry.track for entry in people))
    return sorted({e.group for e, one in zip(people, outcomes, strict=True) if one.flagged})


def recognised_share(model: Model, examples: Examples) -> float:
    """The share of the real bot windows among these that reach the model's threshold."""
    scores = model.assess(examples.counts[examples.is_bot & ~examples.is_varied]).score
    return float((scores >= model.rules.flag_at).sum() / max(len(scores), 1))
