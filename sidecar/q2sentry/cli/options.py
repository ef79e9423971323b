"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from q2sentry.base.addresses import Endpoint
from q2sentry.base.state_dir import StateDir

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
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]
YesOption = Annotated[
    bool, typer.Option("--yes", help="Go on without asking, even for a very wide network.")
]


def find_state_dir(given: Path | None, config: Path | None = None) -> StateDir:
    """The flag, or else the directory that `serve` would use."""
    from q2sentry.settings import load_settings

    return StateDir(given or load_settings(config).state_dir)


def find_endpoint(
    given: str | None, which: Literal["listen", "http"], state: StateDir, config: Path | None = None
) -> Endpoint:
    """The flag, or else where the sidecar in that state directory is, or else the setting."""
    from q2sentry.service.instance import announcement
    from q2sentry.settings import load_settings

    if given:
        return Endpoint.parse(given)
    found = announcement(state, which) or Endpoint.parse(getattr(load_settings(config), which))
    return found.reachable()
