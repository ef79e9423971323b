"""The `q2sentry` command. Each command imports what it needs late, to keep start-up quick."""

import sys
from typing import Annotated

import typer

from q2sentry import __version__
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import printable
from q2sentry.cli import (
    aim,
    allow,
    audit,
    backup,
    bans,
    cases,
    demo,
    doctor,
    erase,
    evaluate,
    four_players,
    kick,
    kicking,
    players,
    plugin,
    replay,
    scan,
    serve,
    sign_in,
    status,
    train,
    user,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (
    serve.serve,
    sign_in.sign_in,
    status.status,
    kick.kick,
    kicking.kicking,
    allow.allow,
    bans.ban,
    bans.unban,
    bans.bans,
    cases.cases,
    cases.confirm,
    cases.dismiss,
    cases.reopen,
    cases.history,
    players.player,
    players.note,
    players.watch,
    players.link,
    erase.erase,
    audit.audit,
    scan.scan,
    replay.replay,
    train.train,
    evaluate.evaluate,
    aim.aim,
    four_players.four_players,
    backup.backup,
    backup.restore,
    doctor.doctor,
    demo.demo,
):
    app.command()(_command)
app.command("open")(players.open_case)
app.add_typer(plugin.plugin, name="plugin")
app.add_typer(user.user, name="user")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"q2sentry {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """An anti-cheat sidecar for Quake 2 servers."""


def main() -> None:
    try:
        app(prog_name="q2sentry")
    except Q2SentryError as error:
        lines = [printable(line) for line in str(error).split("\n")]
        print("q2sentry:", "\n".join(lines), file=sys.stderr)
        sys.exit(1)
