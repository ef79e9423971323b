"""`q2sentry train`"""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import StateDirOption, find_state_dir
from q2sentry.cli.training_options import (
    SEED,
    AddOption,
    BotOption,
    HumanOption,
    RecipeName,
    SeedOption,
    SourceArgument,
)


def train(
    source: SourceArgument = None,
    human: HumanOption = None,
    bot: BotOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="F",
            help="Where to write the model. Without it, the model is installed in the state "
            "directory, unless it does worse than the shipped one.",
        ),
    ] = None,
    add: AddOption = None,
    recipe: Annotated[RecipeName, typer.Option(help="The kind of model.")] = RecipeName.DEFAULT,
    force: Annotated[
        bool, typer.Option("--force", help="Install it even if it does worse.")
    ] = False,
    seed: SeedOption = SEED,
    state_dir: StateDirOption = None,
) -> None:
    """Fit the movement and aim models to your recordings, and to the cases that you decided.

    With neither, in a checkout, it rebuilds the shipped models from ../shared.
    """
    from threadpoolctl import threadpool_limits

    from q2sentry.base.bundled import bundled
    from q2sentry.store.models import own_file
    from q2sentry.training import jobs, sources
    from q2sentry.training.aim import jobs as aim
    from q2sentry.training.learning import StartingPoint, start_from
    from q2sentry.training.recipes import RECIPES

    if out is not None and out.is_dir():
        raise Q2SentryError(f"--out needs a file name, and {out} is a folder")
    state = find_state_dir(state_dir)
    if fights := aim.read_fights(source, human or [], bot or []):
        return aim.train(fights, out or own_file(state, "aim"), seed, adding=bool(add), force=force)
    listed = sources.list_sources(source, human or [], bot or []) + sources.list_cases(state)
    # One thread leaves the other cores to the game server, and makes the result repeatable.
    with threadpool_limits(1):
        if not listed:
            if state_dir is not None and out is None:
                raise Q2SentryError(
                    f"{state.path} holds no confirmed or dismissed case. "
                    "Give recordings with --human DIR and --bot DIR."
                )
            entries = sources.read_tracks(sources.list_sources(sources.project_index(), [], []))
            for name in [recipe.value] if out else RECIPES:
                jobs.rebuild(entries, RECIPES[name], out or bundled("models") / f"{name}.npz", seed)
            return None if out else aim.rebuild(seed)
        adding = sources.index_of(source) is None if add is None else add
        base = start_from(recipe.value) if adding else StartingPoint(RECIPES[recipe.value])
        out = out or state.model_file
        live = out.resolve() == state.model_file.resolve()
        entries = sources.read_tracks(listed)
        jobs.train_own(entries, base, out, seed, live=live, force=force)
        aim_out = own_file(state, "aim") if live else out.with_suffix(".aim.npz")
        return aim.train(entries, aim_out, seed, adding=True, force=force)
