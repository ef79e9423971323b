"""`q2sentry evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.cli.training_options import (
    SEED,
    AddOption,
    BotOption,
    HumanOption,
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
        bool, typer.Option("--quick", help="Five folds of people, and the paper's folds once.")
    ] = False,
    seed: SeedOption = SEED,
) -> None:
    """Measure both kinds of model on held-out people and bots, and repeat the paper's experiments.

    With no recordings given, in a checkout, it reads ../shared/corpus.
    """
    from threadpoolctl import threadpool_limits

    from q2sentry.store.models import load_model
    from q2sentry.training import evaluation, report, sources
    from q2sentry.training.learning import StartingPoint, start_from
    from q2sentry.training.recipes import RECIPES

    if not (source or human or bot):
        source = sources.project_index()
    listed = sources.list_sources(source, human or [], bot or [])
    fixed = None if model is None else load_model(model)
    report.prepare(out)
    with threadpool_limits(1):
        entries = sources.read_tracks(listed)
        if fixed:
            results = evaluation.evaluate_model(entries, fixed, seed)
        else:
            adding = sources.index_of(source) is None if add is None else add
            bases = [start_from(n) if adding else StartingPoint(r) for n, r in RECIPES.items()]
            results = evaluation.evaluate_recipes(entries, bases, seed, quick=quick)
    report.write(results, out)
