"""Checks a new model against the shipped one, on the admin's recordings and the shipped bots."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import print_table, progress, say
from q2sentry.detectors.movement import Model, MovementDetector
from q2sentry.training.data.corpus import LabelledTrack, deal, some_of
from q2sentry.training.evaluate.streaming import Showing, stream
from q2sentry.training.fit.examples import Examples
from q2sentry.training.fit.movement import TrainingSet, start_from
from q2sentry.training.fit.second_opinion import FEWEST_GROUPS

_FOLDS = 5
# Two fits of the same recordings differ by less than this share of the shipped bot windows.
_NOISE = 0.015


@dataclass(frozen=True)
class Results:
    """How one model did on each recording."""

    entries: Sequence[LabelledTrack]
    showings: Sequence[Showing]

    def flagged(self, *, bots: bool, by: str | None = None) -> list[LabelledTrack]:
        return [
            entry
            for entry, showing in zip(self.entries, self.showings, strict=True)
            if entry.is_bot == bots and (by in showing.flags if by else showing.flagged)
        ]

    def kickable(self, *, bots: bool) -> list[LabelledTrack]:
        return self.flagged(bots=bots, by=MovementDetector.name)

    def called_human(self) -> list[LabelledTrack]:
        pairs = zip(self.entries, self.showings, strict=True)
        return [entry for entry, showing in pairs if not entry.is_bot and showing.called_human]


def results_of(model: Model, entries: Sequence[LabelledTrack]) -> Results:
    return Results(entries, stream(model, (entry.track for entry in entries)))


def compare(
    model: Model, entries: Sequence[LabelledTrack], training: TrainingSet, seed: int
) -> list[str]:
    """Prints the two models side by side, and returns the objections to the new one."""
    shipped = start_from(training.start.recipe.name)
    assert shipped.model and shipped.examples is not None
    judged = [entry for entry in entries if not entry.stuck]
    old, new = results_of(shipped.model, judged), results_of(model, judged)
    held_out = _held_out_results(judged, training, seed)
    shares = [_recognised_share(each, shipped.examples) for each in (shipped.model, model)]
    _show(old, held_out, shares, [each.rules.flag_at for each in (shipped.model, model)])
    if flagged := new.flagged(bots=False):
        say(f"warning: the new model still flags {_names(flagged)}. See `q2sentry allow`.")

    objections = list(_objections(old, new, held_out, shares[0] - shares[1]))
    if shipped.model.opinion and not model.opinion:
        objections.append(
            f"it has no second opinion, which takes {FEWEST_GROUPS} people and as many bot games"
        )
    if objections and (suspects := old.flagged(bots=False)):
        objections.append(f"these are labelled human, but play like bots: {_names(suspects)}")
    return objections


def _objections(old: Results, new: Results, held_out: Results | None, lost: float) -> Iterator[str]:
    """Each way in which the new model is worse. The second opinion may not make up for any."""
    if held_out is None:
        yield "there are too few people or bot games to hold any out and check it"
    checked = [new, held_out] if held_out else [new]
    accused = [
        e for each in checked for e in _more(each.flagged(bots=False), old.flagged(bots=False))
    ]
    accused += [
        e for each in checked for e in _more(each.kickable(bots=False), old.kickable(bots=False))
    ]
    if accused:
        yield f"it flags people whom the shipped model does not: {_names(accused)}"
    for each in checked:
        if len(each.kickable(bots=True)) < len(old.kickable(bots=True)):
            missed = _more(old.kickable(bots=True), each.kickable(bots=True))
            yield f"it misses bots that the shipped model flags: {_names(missed)}"
            break
    if lost > _NOISE:
        yield f"it no longer recognises {lost:.0%} of the bot windows that the shipped model knows"


def _more(these: Sequence[LabelledTrack], those: Sequence[LabelledTrack]) -> list[LabelledTrack]:
    return [entry for entry in these if entry not in those]


def _names(entries: Iterable[LabelledTrack]) -> str:
    return some_of(entry.title for entry in entries)


def _show(
    old: Results, held_out: Results | None, shares: Sequence[float], thresholds: Sequence[float]
) -> None:
    rows: list[list[object]] = []
    both = (old, held_out) if held_out else ()
    if both and (people := len({entry.group for entry in old.entries if not entry.is_bot})):
        for title, chosen in (
            ("flagged", [each.flagged(bots=False) for each in both]),
            ("called human", [each.called_human() for each in both]),
        ):
            counts = (len({entry.group for entry in some}) for some in chosen)
            rows.append([f"Held-out people {title}, of {people}", *counts])
    if both and (bots := sum(entry.is_bot for entry in old.entries)):
        flagged, kickable = zip(
            *((e.flagged(bots=True), e.kickable(bots=True)) for e in both), strict=True
        )
        rows.append([f"Held-out bot tracks flagged, of {bots}", *map(len, flagged)])
        rows.append(["  by the check that may kick", *map(len, kickable)])
    rows.append(["The shipped model's bot windows over threshold", *(f"{s:.0%}" for s in shares)])
    rows.append(["Threshold", *thresholds])
    print_table(("", "shipped", "new"), ([str(cell) for cell in row] for row in rows))


def _held_out_results(
    entries: Sequence[LabelledTrack], training: TrainingSet, seed: int
) -> Results | None:
    """Each group is judged by a model fitted without it. None where too little is left to fit."""
    folds: list[set[str]] = [set() for _ in range(_FOLDS)]
    for side in (False, True):
        dealt = deal([entry.group for entry in entries if entry.is_bot == side], _FOLDS, seed)
        for fold, groups in zip(folds, dealt, strict=False):
            fold.update(groups)
    folds = [fold for fold in folds if fold]

    showings: dict[int, Showing] = {}
    with progress("Comparing on held-out recordings", len(folds)) as step:
        for fold in folds:
            try:
                model = training.fit(seed, without=fold).model
            except Q2SentryError:
                return None
            held = [index for index, entry in enumerate(entries) if entry.group in fold]
            showings.update(zip(held, stream(model, (entries[i].track for i in held)), strict=True))
            step()
    return Results(entries, [showings[index] for index in range(len(entries))])


def _recognised_share(model: Model, examples: Examples) -> float:
    """The share of the real bot windows among these that reach the model's threshold."""
    scores = model.assess(examples.counts[examples.is_bot & ~examples.is_varied]).score
    return float((scores >= model.rules.flag_at).sum() / max(len(scores), 1))
