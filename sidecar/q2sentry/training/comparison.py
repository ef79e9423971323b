"""Checks a new model against the shipped one, on the admin's recordings and the shipped bots."""

from collections.abc import Sequence
from dataclasses import dataclass

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import progress
from q2sentry.detectors.movement import Model, MovementDetector
from q2sentry.training.corpus import LabelledTrack
from q2sentry.training.examples import Examples
from q2sentry.training.fitting import deal
from q2sentry.training.learning import TrainingSet
from q2sentry.training.streaming import Outcome, stream

_FOLDS = 5


@dataclass(frozen=True)
class Results:
    """How one model did on each recording."""

    entries: Sequence[LabelledTrack]
    outcomes: Sequence[Outcome]

    def flagged(self, *, bots: bool, by: str | None = None) -> list[LabelledTrack]:
        return [
            entry
            for entry, outcome in zip(self.entries, self.outcomes, strict=True)
            if entry.is_bot == bots and (by in outcome.flags if by else outcome.flagged)
        ]

    def kickable(self, *, bots: bool) -> list[LabelledTrack]:
        return self.flagged(bots=bots, by=MovementDetector.name)

    def called_human(self) -> list[LabelledTrack]:
        pairs = zip(self.entries, self.outcomes, strict=True)
        return [entry for entry, outcome in pairs if not entry.is_bot and outcome.called_human]


def results_of(model: Model, entries: Sequence[LabelledTrack]) -> Results:
    return Results(entries, stream(model, (entry.track for entry in entries)))


def held_out_results(
    entries: Sequence[LabelledTrack], training: TrainingSet, seed: int
) -> Results | None:
    """Each group past a model fitted without it, or None where the rest is too little to fit."""
    folds: list[set[str]] = [set() for _ in range(_FOLDS)]
    for side in (False, True):
        dealt = deal([entry.group for entry in entries if entry.is_bot == side], _FOLDS, seed)
        for fold, groups in zip(folds, dealt, strict=False):
            fold.update(groups)
    folds = [fold for fold in folds if fold]

    outcomes: dict[int, Outcome] = {}
    with progress("Comparing on held-out recordings", len(folds)) as step:
        for fold in folds:
            try:
                model = training.fit(seed, without=fold).model
            except Q2SentryError:
                return None
            held = [index for index, entry in enumerate(entries) if entry.group in fold]
            outcomes.update(zip(held, stream(model, (entries[i].track for i in held)), strict=True))
            step()
    return Results(entries, [outcomes[index] for index in range(len(entries))])


def recognised_share(model: Model, examples: Examples) -> float:
    """The share of the real bot windows among these that reach the model's threshold."""
    scores = model.assess(examples.counts[examples.is_bot & ~examples.is_varied]).score
    return float((scores >= model.rules.flag_at).sum() / max(len(scores), 1))
