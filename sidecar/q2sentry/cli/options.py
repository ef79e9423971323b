"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from q2sentry.state_dir import StateDir

StateDirOption = Annotated[
    Path | None,
    typer.Option(
        "--state-dir", metavar="D", help="The sidecar's state directory, with its key and tokens."
    ),
]
HttpOption = Annotated[
    str | None, typer.Option("--http", metavar="HOST:PORT", help="The sidecar's HTTP address.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="F", help="A TOML settings file.")
]


def find_state_dir(given: Path | None) -> StateDir:
    """The flag, or else the directory that `serve` would use."""
    from q2sentry.state_dir import default_state_dir

    return StateDir(given or default_state_dir())
