"""`train` and `evaluate`, for both models: from labelled tracks to files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import print_table, progress, say
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.model_file import encode_aim_model, parse_aim_model
from q2sentry.detectors.movement import Model
from q2sentry.detectors.movement.model_file import encode_model, parse_model
from q2sentry.scan.judging import Scanner
from q2sentry.store.models import checked, load_aim_model, write_files
from q2sentry.training import AS_RECORDED, Figures
from q2sentry.training.data.corpus import LabelledTrack, some_of
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.evaluate import aim as aim_evaluation
from q2sentry.training.evaluate import movement, report, running, targets
from q2sentry.training.evaluate.comparison import compare
from q2sentry.training.fit import aim as aim_fitting
from q2sentry.training.fit.movement import StartingPoint, gather, start_from
from q2sentry.training.fit.recipes import RECIPES


@dataclass(frozen=True)
class Job:
    entries: Sequence[LabelledTrack]
    seed: int
    adding: bool = False  # To what the shipped model knows. Otherwise it starts from nothing.
    aim_only: bool = False

    @property
    def adding_aim(self) -> bool:
        """Only a set of fights has enough hits to learn aim from nothing."""
        return self.adding or not self.aim_only

    def starting_point(self, recipe: str) -> StartingPoint:
        return start_from(recipe) if self.adding else StartingPoint(RECIPES[recipe])

    def hit_series(self, *, bots: bool) -> list[HitSeries]:
        all_series = (HitSeries.of(e.group, e.track) for e in self.entries if e.is_bot == bots)
        return [series for series in all_series if series.hits]


@dataclass(frozen=True)
class Candidate:
    """A model that is fitted, and not yet written."""

    identity: str
    data: bytes
    objections: list[str] = field(default_factory=list)


def train(job: Job, recipe: str, out: Path, aim_out: Path, *, live: bool, force: bool) -> None:
    """Writes both models or neither.

    With `live`, a sidecar takes them up, so one that is worse is written only by force.
    """
    people, games = ({e.group for e in job.entries if e.is_bot == side} for side in (False, True))
    say(f"Tracks read: {len(job.entries)}. People: {len(people)}. Bot games: {len(games)}.")
    candidates = {}
    if not job.aim_only:
        candidates[out] = candidate = fit_movement(job, recipe, vetted=True)
        if candidate.objections and live and not force:
            raise Q2SentryError(
                "the new model was not installed:\n"
                + "".join(f"- {objection}\n" for objection in candidate.objections)
                + "Check the labels, write it elsewhere with --out, or install it with --force."
            )
        for objection in candidate.objections:
            say(f"warning: {objection}")
    if aim := fit_aim(job, force=force):
        candidates[aim_out] = aim
    install(candidates, keep_previous=live)
    if live and candidates:
        say("`serve` and `scan` use it from now on. Delete it to go back to the shipped model.")
    elif candidates:
        flags = [f"--{'aim-' * (file == aim_out)}model {file}" for file in candidates]
        say(f"To judge recordings with it: q2sentry scan {' '.join(flags)} PATH")


def fit_movement(job: Job, recipe: str, *, vetted: bool = False) -> Candidate:
    training = gather(job.entries, job.starting_point(recipe), job.seed)
    with progress(f"Fitting {recipe} to {len(training.examples):,} windows", 1):
        fitted = training.fit(job.seed)
    model = fitted.model
    if fitted.raised_by:
        names = some_of(entry.title for entry in job.entries if entry.group == fitted.raised_by)
        say(f"The threshold rose to {model.rules.flag_at} to clear {names}.")
    data = checked(encode_model(model, training.examples.to_arrays(model)), parse_model)
    objections = compare(model, job.entries, training, job.seed) if vetted else []
    return Candidate(model.identity, data, objections)


def fit_aim(job: Job, *, force: bool = False) -> Candidate | None:
    """None where the recordings hold no hits by people."""
    all_series, shipped = job.hit_series(bots=False), load_aim_model() if job.adding_aim else None
    if shipped and not force:
        # One cheat among the people would raise every limit until the detector is blind.
        suspects = {s.person for s in all_series if aim_evaluation.findings_about(s, shipped)}
        all_series = [series for series in all_series if series.person not in suspects]
        for name in sorted(suspects):
            say(
                f"warning: {name} has an aim finding, and was left out of the aim model. "
                "If you trust them, use --force."
            )
    if not all_series:
        say("The aim model is unchanged, since there are no people's hits to learn from.")
        return None
    model = aim_fitting.fit(aim_fitting.vary(all_series, job.seed), job.seed, shipped).model
    both = {"shipped": shipped, "new": model} if shipped else {"new": model}
    rows = [(sign, *(f"{each.limits[sign]:g}" for each in both.values())) for sign in model.limits]
    print_table(("Limit of aim evidence", *both), rows)
    return Candidate(model.identity, checked(encode_aim_model(model), parse_aim_model))


def install(candidates: dict[Path, Candidate], *, keep_previous: bool = False) -> None:
    files = {file: candidate.data for file, candidate in candidates.items()}
    for copy in write_files(files, keep_previous=keep_previous):
        say(f"The model that was installed is kept as {copy}.")
    for file, candidate in candidates.items():
        say(f"Wrote {candidate.identity} to {file}.")


def evaluate(
    job: Job,
    scanner: Scanner,
    out: Path,
    recipes: Sequence[str],
    model: Model | None,
    aim_model: AimModel | None,
    *,
    quick: bool,
) -> None:
    """`scanner` has the running models. One that is given is measured as it is, not refitted."""
    as_it_runs = running.measure(job.entries, scanner)
    conclusions = list(running.conclusions(as_it_runs))
    results = None
    if not job.aim_only:
        if model:
            results = movement.evaluate_model(job.entries, model, job.seed)
        else:
            starts = [job.starting_point(recipe) for recipe in recipes]
            results = movement.evaluate_recipes(job.entries, starts, job.seed, quick=quick)
        results["running"] = as_it_runs
        report.print_targets(results)
        report.save_json(out / "results.json", results)
        conclusions += targets.conclusions(results)
    if aim := _evaluate_aim(job, aim_model):
        aim_evaluation.show(aim)
        report.save_json(out / "aim.json", aim | {"running": as_it_runs})
        if flagged := aim["flagged_people"][AS_RECORDED]:
            which = aim_model.identity if aim_model else "The refitted aim model"
            conclusions.append(f"{which} flags the aim of {some_of(flagged)}.")
    else:
        conclusions.append("Aim was not measured: that needs people's hits, or fight folders.")
    page = report.render(results, conclusions, aim, aim_refitted=aim_model is None)
    report.save(out / "report.html", page)
    print()
    for line in conclusions:
        say(line)


def _evaluate_aim(job: Job, model: AimModel | None) -> Figures | None:
    if not (all_series := job.hit_series(bots=False)):
        return None
    varied = aim_fitting.vary(all_series, job.seed)
    if model:
        fitted = aim_fitting.FittedAim(model, {series.person: model for series in all_series})
    else:
        fitted = aim_fitting.fit(varied, job.seed, load_aim_model() if job.adding_aim else None)
    bots = job.hit_series(bots=True)
    return aim_evaluation.measure(varied, fitted.without, bots, fitted.model, job.seed)
