"""`q2sentry evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.cli.offline_options import (
    SEED,
    AddOption,
    BotOption,
    HumanOption,
    LeaveOutOption,
    MapsOption,
    RecipeName,
    SeedOption,
    SourceArgument,
    search_maps,
)
from q2sentry.cli.options import ConfigOption, StateDirOption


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
    aim_model: Annotated[
        str | None,
        typer.Option(metavar="F", help="Measure this aim model as it is (a file or default)."),
    ] = None,
    leave_out: LeaveOutOption = None,
    maps: MapsOption = None,
    add: AddOption = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Draw the paper's folds once, not ten times.")
    ] = False,
    recipe: Annotated[
        RecipeName | None, typer.Option(help="Fit only this kind of model.", show_default=False)
    ] = None,
    seed: SeedOption = SEED,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """Say what the running models make of your recordings, and measure refitted ones.

    With no recordings given, in a checkout, it reads ../shared/corpus and network_bots.
    """
    from threadpoolctl import threadpool_limits

    from q2sentry.base.state_dir import StateDir
    from q2sentry.scan.judging import Scanner
    from q2sentry.settings import load_settings
    from q2sentry.store.models import choose_models
    from q2sentry.training import pipeline
    from q2sentry.training.data import listing
    from q2sentry.training.data.screening import Screen
    from q2sentry.training.evaluate import report

    settings = load_settings(config, state_dir=state_dir)
    chosen = choose_models(settings, model, aim_model)
    scanner = Scanner(choose_models(settings, None, None), search_maps(maps))
    given = source or human or bot
    listed = (
        listing.list_sources(source, human or [], bot or [])
        if given
        else listing.list_shared_movement()
    )
    adding = bool(given) and listing.index_of(source) is None if add is None else add
    screen = Screen(scanner, StateDir(settings.state_dir), leave_out or [], keep_suspects=True)
    report.prepare(out)
    with threadpool_limits(1):
        aim_only = any(item.for_aim_only for item in listed)
        pipeline.evaluate(
            pipeline.Job(screen.read(listed), seed, adding, aim_only),
            scanner,
            out,
            [each.value for each in ([recipe] if recipe else RecipeName)],
            chosen.movement if model is not None else None,
            chosen.aim if model is not None or aim_model is not None else None,
            quick=quick,
        )
