"""The `q2sentry` command. Each command imports what it needs late, to keep start-up quick."""

import importlib
import importlib.util
import sys

import typer

from q2sentry.errors import Q2SentryError
from q2sentry.names import printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _root() -> None:
    """An anti-cheat sidecar for Quake 2 servers."""


for _name in (
    "serve",
    "status",
    "kick",
    "allow",
    "scan",
    "replay",
    "train",
    "evaluate",
    "doctor",
    "demo",
    "plugin",
):
    if importlib.util.find_spec(f"q2sentry.cli.{_name}"):
        _command = getattr(importlib.import_module(f"q2sentry.cli.{_name}"), _name)
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command()(_command)


def main() -> None:
    try:
        app(prog_name="q2sentry")
    except Q2SentryError as error:
        lines = [printable(line) for line in str(error).split("\n")]
        print("q2sentry:", "\n".join(lines), file=sys.stderr)
        sys.exit(1)
