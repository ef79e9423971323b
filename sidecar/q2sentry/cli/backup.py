"""`q2sentry backup` and `restore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import ConfigOption, StateDirOption, find_state_dir

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", readable=False)]


def backup(
    file: FileArgument, state_dir: StateDirOption = None, config: ConfigOption = None
) -> None:
    """Save the state directory, without match files, as one file. The sidecar may be running."""
    from q2sentry.cli.client import Client
    from q2sentry.service import backups, instance

    state = find_state_dir(state_dir, config)
    if instance.is_running(state):
        try:
            Client(state.path, None, config).act("POST", "/v1/save")
        except Q2SentryError as error:
            print(f"What the sidecar has not saved yet is left out: {error}", file=sys.stderr)
    made = backups.back_up(state, file)
    for name in made.left_out:
        print(f"Left out {name}: it is no plain file, or its name is too odd.", file=sys.stderr)
    held = made.holdings
    print(
        f"Saved {len(held.cases)} case(s), {len(held.bans)} ban(s), {len(held.accounts)} "
        f"account(s) and {made.files - 1} other file(s) in {file}.\n"
        "It holds the key, the tokens and players' addresses, so only you can read it."
    )


def restore(
    file: FileArgument,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go on without asking.")] = False,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """Put a backup in the state directory's place. Stop the sidecar first."""
    from q2sentry.cli.client import local_actor
    from q2sentry.cli.questions import can_ask
    from q2sentry.service import backups
    from q2sentry.store.migrations.copies import KEPT_DAYS

    def go_on(changes: list[str]) -> bool:
        print("\n".join(changes))
        return not dry_run and (yes or not can_ask() or typer.confirm("Restore it?", abort=True))

    state = find_state_dir(state_dir, config)
    kept = backups.restore(state, file, local_actor(), go_on)
    if dry_run:
        print("Nothing was changed.")
        return
    print(f"Restored into {state.path}.")
    if kept:
        print(f"What was there is kept for {KEPT_DAYS} days, as the backup {kept}.")
    print("A plugin with a newer list of bans keeps it until you decide; see `q2sentry status`.")
