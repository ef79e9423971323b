"""`q2sentry serve`."""

import functools
import logging
import os
import sys
from typing import Annotated

import typer

from q2sentry.cli.options import ConfigOption, StateDirOption


def serve(
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="UDP, for plugins. Default: 127.0.0.1:27970."),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Pages, API and metrics. Default: 127.0.0.1:9970."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="F", help="A model file, `default` or `paper`.")
    ] = None,
    record: Annotated[
        bool | None, typer.Option(help="Keep a match file of each level. On by default.")
    ] = None,
) -> None:
    """Run the sidecar."""
    # The other cores belong to the game. This must come before numpy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import asyncio

    from q2sentry.cli.client import user_name
    from q2sentry.service import run
    from q2sentry.settings import load_settings
    from q2sentry.web.app import web_face

    settings = load_settings(
        config,
        state_dir=state_dir,
        listen=listen,
        http=http,
        model=model,
        record=None if record is None else {"enabled": record},
    )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("q2sentry").setLevel(settings.log_level.upper())
    # What it stores names players, and the state directory may be one that others can enter.
    os.umask(0o077)
    # A pipe, a file or a journal keeps what it is given, and others may read it there.
    at_terminal = f"{user_name()} (browser)" if sys.stdout and sys.stdout.isatty() else None
    asyncio.run(run.serve(settings, functools.partial(web_face, print_link_for=at_terminal)))
