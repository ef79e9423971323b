"""`q2sentry train`."""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.offline_options import (
    SEED,
    AddOption,
    BotOption,
    HumanOption,
    LeaveOutOption,
    RecipeName,
    SeedOption,
    SourceArgument,
)
from q2sentry.cli.options import ConfigOption, StateDirOption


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
    leave_out: LeaveOutOption = None,
    add: AddOption = None,
    recipe: Annotated[RecipeName, typer.Option(help="The kind of model.")] = RecipeName.DEFAULT,
    force: Annotated[
        bool, typer.Option("--force", help="Install it even if it does worse.")
    ] = False,
    seed: SeedOption = SEED,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """Fit the movement and aim models to your recordings, and to the cases that you decided.

    With neither, in a checkout, it rebuilds the shipped models from ../shared.
    """
    from threadpoolctl import threadpool_limits

    from q2sentry.base.state_dir import StateDir
    from q2sentry.base.terminal import say
    from q2sentry.scan.judging import Scanner
    from q2sentry.settings import load_settings
    from q2sentry.sources.maps import MapSearch
    from q2sentry.store.models import choose_models, own_file
    from q2sentry.training import pipeline
    from q2sentry.training.data import listing
    from q2sentry.training.data.screening import Screen

    if out is not None and out.is_dir():
        raise Q2SentryError(f"--out needs a file name, and {out} is a folder")
    settings = load_settings(config, state_dir=state_dir)
    state = StateDir(settings.state_dir)
    listed = listing.list_sources(source, human or [], bot or [])
    if not (aim_only := any(item.for_aim_only for item in listed)):
        listed += listing.list_cases(state)
    if not listed and state_dir is not None and out is None:
        raise Q2SentryError(
            f"{state.path} holds no confirmed or dismissed case. "
            "Give recordings with --human DIR and --bot DIR."
        )
    own = own_file(state, "aim" if aim_only else "movement")
    live = out is None or out.resolve() == own.resolve()
    file = out or own
    aim_file = (
        own_file(state, "aim") if live else file if aim_only else file.with_suffix(".aim.npz")
    )
    # One thread leaves the other cores to the game server, and makes the result repeatable.
    with threadpool_limits(1):
        if not listed:
            return _rebuild(recipe.value, out, seed)
        adding = listing.index_of(source) is None if add is None else add
        try:
            models = choose_models(settings, None, None)
        except Q2SentryError as error:  # Training anew is the cure, so this must not stop it.
            say(f"warning: {str(error).splitlines()[0]}. The shipped models look for cheats.")
            models = choose_models(settings, "default", "default")
        screen = Screen(Scanner(models, MapSearch()), state, leave_out or [], keep_suspects=False)
        job = pipeline.Job(screen.read(listed), seed, adding, aim_only)
        pipeline.train(job, recipe.value, file, aim_file, live=live, force=force)
    if not aim_only and live and settings.model and Path(settings.model).resolve() != own.resolve():
        say(f"warning: the setting `model` names {settings.model}. Remove it to use the new model.")
    return None


def _rebuild(recipe: str, out: Path | None, seed: int) -> None:
    """Every shipped model, or with `out` the movement model of that recipe."""
    from q2sentry.store.models import SHIPPED, shipped_file
    from q2sentry.training import pipeline
    from q2sentry.training.data import listing
    from q2sentry.training.data.corpus import read_tracks

    job = pipeline.Job(read_tracks(listing.list_shared_movement()), seed)
    files = {recipe: out} if out else {name: shipped_file(name) for name in SHIPPED}
    candidates = {file: pipeline.fit_movement(job, name) for name, file in files.items()}
    if not out:
        job = pipeline.Job(read_tracks(listing.list_shared("fights")), seed, aim_only=True)
        if aim := pipeline.fit_aim(job):
            candidates[shipped_file("aim")] = aim
    pipeline.install(candidates)
