"""`q2sentry sign-in`."""

from typing import Annotated

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption


def sign_in(
    name: Annotated[
        str | None, typer.Option(help="Who will use it, for the audit log. Default: you.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="For somebody who may look, but not act.")
    ] = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Print a link that signs one browser in to the pages. It works once, within an hour."""
    from q2sentry.cli.client import Client

    print(Client(state_dir, http, config).sign_in_link(name, read_only=read_only))
