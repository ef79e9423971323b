"""The two things that `train` does: rebuild the shipped models, and make an admin's own."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.terminal import print_table, progress
from q2sentry.base.text import printable
from q2sentry.detectors.movement import Model
from q2sentry.store.models import save_model
from q2sentry.training.comparison import Results, held_out_results, recognised_share, results_of
from q2sentry.training.corpus import LabelledTrack
from q2sentry.training.fitting import FittedModel
from q2sentry.training.learning import StartingPoint, TrainingSet, gather, start_from
from q2sentry.training.opinion_fitting import FEWEST_GROUPS
from q2sentry.training.recipes import Recipe

# Two fits of the same recordings differ by less than this share of the shipped bot windows.
_NOISE = 0.015
_NAMES_SHOWN = 10


def rebuild(entries: Sequence[LabelledTrack], recipe: Recipe, out: Path, seed: int) -> None:
    training = gather(entries, StartingPoint(recipe), seed)
    _write(_fit(training, entries, seed).model, training, out)


def train_own(
    entries: Sequence[LabelledTrack],
    start: StartingPoint,
    out: Path,
    seed: int,
    *,
    live: bool,
    force: bool,
) -> None:
    """With `live`, a sidecar watches `out`, so a model that is worse goes there only by force."""
    _say(_census(entries))
    shipped = start_from(start.recipe.name)
    assert shipped.model and shipped.examples is not None
    training = gather(entries, start, seed)
    model, judged = _fit(training, entries, seed).model, [e for e in entries if not e.stuck]
    old, new = results_of(shipped.model, judged), results_of(model, judged)
    held_out = held_out_results(judged, training, seed)
    shares = [recognised_share(each, shipped.examples) for each in (shipped.model, model)]
    _show(old, held_out, shares, [each.rules.flag_at for each in (shipped.model, model)])

    objections = list(_objections(old, new, held_out, shares[0] - shares[1]))
    if shipped.model.opinion and not model.opinion:
        objections.append(
            f"it has no second opinion, which takes {FEWEST_GROUPS} people and as many bot games"
        )
    if objections and (suspects := old.flagged(bots=False)):
        objections.append(f"these are labelled human, but play like bots: {_names(suspects)}")
    if objections and live and not force:
        raise Q2SentryError(
            "the new model was not installed:\n"
            + "".join(f"- {printable(objection)}\n" for objection in objections)
            + "Check the labels, write it elsewhere with --out, or install it with --force."
        )
    for objection in objections:
        _say(f"warning: {objection}")
    if flagged := new.flagged(bots=False):
        _say(f"warning: the new model still flags {_names(flagged)}. See `q2sentry allow`.")
    if live and out.is_file():
        _keep_previous(out)
    _write(model, training, out)
    if live:
        _say("A running sidecar takes it up by itself. Delete it to go back to the shipped model.")
    _say(f"To judge recordings with it: q2sentry scan --model {out} PATH")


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


def _say(line: str) -> None:
    print(printable(line))


def _names(entries: Iterable[LabelledTrack]) -> str:
    names = list(dict.fromkeys(entry.recording or entry.group for entry in entries))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _census(entries: Sequence[LabelledTrack]) -> str:
    people, games = ({e.group for e in entries if e.is_bot == side} for side in (False, True))
    return f"Tracks read: {len(entries)}. People: {len(people)}. Bot games: {len(games)}."


def _fit(training: TrainingSet, entries: Sequence[LabelledTrack], seed: int) -> FittedModel:
    with progress(f"Fitting {training.start.recipe.name} to {len(training.examples):,} windows", 1):
        fitted = training.fit(seed)
    if fitted.raised_by:
        names = _names(entry for entry in entries if entry.group == fitted.raised_by)
        _say(f"The threshold rose to {fitted.model.rules.flag_at} to clear {names}.")
    return fitted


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


def _keep_previous(out: Path) -> None:
    previous = out.with_suffix(".previous.npz")
    with attempting(f"keep a copy of {out}"):
        shutil.copyfile(out, previous)
    _say(f"The model that was installed is kept as {previous}.")


def _write(model: Model, training: TrainingSet, out: Path) -> None:
    save_model(model, training.examples.to_arrays(model), out)
    _say(f"Wrote {model.identity} to {out}.")
