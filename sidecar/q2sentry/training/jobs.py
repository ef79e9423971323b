"""The two things that `train` does: rebuild the shipped models, and make an admin's own."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from q2sentry.detectors.movement import Model
from q2sentry.errors import Q2SentryError, attempting
from q2sentry.names import printable
from q2sentry.store.models import load_model, save_model
from q2sentry.terminal import print_table, progress
from q2sentry.training import learning
from q2sentry.training.corpus import LabelledTrack
from q2sentry.training.examples import Examples
from q2sentry.training.fitting import FittedModel, fit_model
from q2sentry.training.learning import OldAndNew, StartingPoint
from q2sentry.training.recipes import Recipe

# A model that keeps less than this of the old one's eye for bots has been misled.
_LEAST_KEPT = 0.75
_NAMES_SHOWN = 10


def rebuild(entries: Sequence[LabelledTrack], recipe: Recipe, out: Path, seed: int) -> None:
    examples = learning.gather(entries, StartingPoint(recipe), seed)
    _write(_fit(examples, recipe, seed).model, examples, out)


def train_own(
    entries: Sequence[LabelledTrack],
    base: StartingPoint,
    out: Path,
    seed: int,
    *,
    live: bool,
    force: bool,
) -> None:
    """With `live`, a sidecar watches `out`, so a model that is worse goes there only by force."""
    _say(_census(entries))
    shipped = learning.start_from(base.recipe.name).examples
    assert shipped is not None
    old = load_model(base.recipe.name)
    examples = learning.gather(entries, base, seed)
    fitted = _fit(examples, base.recipe, seed)
    model = fitted.model
    comparison = learning.compare(entries, examples, base.recipe, old, seed)
    before, after = (learning.recognised_share(one, shipped) for one in (old, model))
    _show(comparison, old, model, before, after)

    objections = []
    if comparison is None:
        objections.append("there are too few people or bot games to hold any out and check it")
    elif comparison.newly_flagged:
        names = _names(comparison.newly_flagged)
        objections.append(f"it flags held-out people whom the shipped model does not: {names}")
    if after < _LEAST_KEPT * before:
        suspect = f" Check that {fitted.raised_by} is a person." if fitted.raised_by else ""
        objections.append(f"it has lost much of its eye for known bots.{suspect}".rstrip("."))
    if flagged := learning.still_flagged(entries, model):
        _say(f"warning: the new model flags these people despite their label: {_names(flagged)}")
    if objections and live and not force:
        raise Q2SentryError(
            f"the new model was not installed: {'; '.join(objections)}.\n"
            "Check the labels, write it elsewhere with --out, or install it with --force."
        )
    for objection in objections:
        _say(f"warning: {objection}")
    if live and out.is_file():
        _keep_previous(out)
    _write(model, examples, out)
    if live:
        _say("A running sidecar takes it up by itself. Delete it to go back to the shipped model.")


def _say(line: str) -> None:
    print(printable(line))


def _names(groups: Sequence[str]) -> str:
    more = f" and {len(groups) - _NAMES_SHOWN} more" if len(groups) > _NAMES_SHOWN else ""
    return ", ".join(groups[:_NAMES_SHOWN]) + more


def _census(entries: Sequence[LabelledTrack]) -> str:
    people, games = ({e.group for e in entries if e.is_bot == side} for side in (False, True))
    return f"Tracks read: {len(entries)}. People: {len(people)}. Bot games: {len(games)}."


def _fit(examples: Examples, recipe: Recipe, seed: int) -> FittedModel:
    with progress(f"Fitting {recipe.name} to {len(examples):,} windows", 1):
        fitted = fit_model(examples, recipe, seed)
    if fitted.raised_by:
        _say(f"The threshold rose to {fitted.model.rules.flag_at} to clear {fitted.raised_by}.")
    return fitted


def _show(
    comparison: OldAndNew | None, old: Model, new: Model, before: float, after: float
) -> None:
    rows: list[tuple[str, object, object]] = []
    if comparison:
        was, now = comparison.old, comparison.new
        if people := comparison.people:
            flagged = (len(was.flagged_people), len(now.flagged_people))
            rows.append((f"Held-out people flagged, of {people}", *flagged))
            rows.append(
                (f"Held-out people called human, of {people}", was.called_human, now.called_human)
            )
        if bots := comparison.bot_tracks:
            rows.append(
                (f"Held-out bot tracks flagged, of {bots}", was.caught_bots, now.caught_bots)
            )
    rows.append(("The shipped model's bot windows over threshold", f"{before:.0%}", f"{after:.0%}"))
    rows.append(("Threshold", old.rules.flag_at, new.rules.flag_at))
    print_table(("", "shipped", "new"), ([str(cell) for cell in row] for row in rows))


def _keep_previous(out: Path) -> None:
    previous = out.with_suffix(".previous.npz")
    with attempting(f"keep a copy of {out}"):
        shutil.copyfile(out, previous)
    _say(f"The model that was installed is kept as {previous}.")


def _write(model: Model, examples: Examples, out: Path) -> None:
    save_model(model, examples.to_arrays(model), out)
    _say(f"Wrote {model.identity} to {out}.")
