"""`q2sentry evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.cli.options import StateDirOption
from q2sentry.cli.training_options import (
    SEED,
    AddOption,
    BotOption,
    HumanOption,
    RecipeName,
    SeedOption,
    SourceArgument,
)


def evaluate(
    source: SourceArgument = None,
    human: HumanOption = None,
    bot: BotOption = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write results.json and report.html.")
    ] = Path("evaluation"),
    model: Annotated[
        str | None,
        typer.Option(
            metavar="F", help="Measure this model as it is (a file, default or paper); fit none."
        ),
    ] = None,
    add: AddOption = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Draw the paper's folds once, not ten times.")
    ] = False,
    recipe: Annotated[
        RecipeName | None, typer.Option(help="Fit only this kind of model.", show_default=False)
    ] = None,
    seed: SeedOption = SEED,
    state_dir: StateDirOption = None,
) -> None:
    """Say what the running model makes of your recordings, and measure refitted ones.

    With no recordings given, in a checkout, it reads ../shared/corpus.
    """
    from threadpoolctl import threadpool_limits

    from q2sentry.service.models import model_source
    from q2sentry.settings import load_settings
    from q2sentry.store.models import load_model
    from q2sentry.training import evaluation, report, sources
    from q2sentry.training.aim import jobs as aim
    from q2sentry.training.learning import StartingPoint, start_from
    from q2sentry.training.recipes import RECIPES

    if fights := aim.read_fights(source, human or [], bot or []):
        report.prepare(out)
        return aim.evaluate(fights, out, seed, adding=bool(add), as_shipped=bool(model))
    if not (source or human or bot):
        source = sources.project_index()
    listed = sources.list_sources(source, human or [], bot or [])
    fixed = None if model is None else load_model(model)
    running = load_model(model_source(load_settings(state_dir=state_dir)))
    report.prepare(out)
    with threadpool_limits(1):
        entries = sources.read_tracks(listed)
        if fixed:
            results = evaluation.evaluate_model(entries, fixed, seed)
        else:
            adding = sources.index_of(source) is None if add is None else add
            names = [recipe.value] if recipe else RECIPES
            bases = [start_from(n) if adding else StartingPoint(RECIPES[n]) for n in names]
            results = evaluation.evaluate_recipes(entries, bases, seed, quick=quick)
        results["running"] = evaluation.as_it_runs(entries, running)
    report.write(results, out)
    return aim.evaluate(entries, out, seed, adding=True, as_shipped=bool(model))
