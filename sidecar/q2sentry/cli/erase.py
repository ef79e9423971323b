"""`q2sentry erase`."""

import contextlib
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import printable
from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption

_PATIENCE_S = 3600  # It reads every match file.


def erase(
    target: Annotated[str, typer.Argument(help='A name, an id, an address, or "case 7".')],
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
    everybody: Annotated[
        bool, typer.Option("--all", help="Erase all who fit, as for one who had many addresses.")
    ] = False,
    lift_ban: Annotated[
        bool, typer.Option("--lift-ban", help="Also lift their ban, which holds their address.")
    ] = False,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Erase a player's name and address from all that is stored. The sidecar need not run."""
    from q2sentry.cli.questions import confirming

    with _eraser(state_dir, http, config) as request:
        done = confirming(partial(request, target, everybody, lift_ban), yes=yes)
    if as_json:
        print(json.dumps(done))
        return
    lines = [
        f"Erased {done['description']}.",
        f"Rewrote {done['recordings']} of the files in {done['recordings_folder']}.",
        *(f"The ban on {address} is lifted." for address in done["lifted"]),
    ]
    for title, key in (("Kept:", "kept"), ("Out of reach:", "out_of_reach")):
        lines += [title, *(f"  {each}" for each in done[key])] if done[key] else []
    print("\n".join(map(printable, lines)))


@contextlib.contextmanager
def _eraser(
    state_dir: Path | None, http: str | None, config: Path | None
) -> Iterator[Callable[[str, bool, bool, bool], Any]]:
    """Through the sidecar where one runs, and else on its files, which stay locked meanwhile."""
    from q2sentry.cli.client import Client
    from q2sentry.service import instance

    client = Client(state_dir, http, config, timeout_s=_PATIENCE_S)

    def through_the_sidecar(target: str, everybody: bool, lift_ban: bool, confirm: bool) -> Any:
        body = {"target": target, "all": everybody, "lift_ban": lift_ban, "confirm": confirm}
        return client.act("POST", "/v1/erasures", body)

    with contextlib.ExitStack() as stack:
        stopped = False
        if client.state.database_file.exists():
            with contextlib.suppress(Q2SentryError):
                stack.enter_context(instance.exclusive(client.state))
                stopped = True
        yield partial(_on_the_files, client.state.path, config) if stopped else through_the_sidecar


def _on_the_files(
    folder: Path, config: Path | None, target: str, everybody: bool, lift_ban: bool, confirm: bool
) -> Any:
    import asyncio

    from q2sentry.base.clock import Clock
    from q2sentry.base.state_dir import StateDir
    from q2sentry.cli.client import local_actor
    from q2sentry.service.erasing import Eraser
    from q2sentry.service.instance import as_owner
    from q2sentry.settings import load_settings
    from q2sentry.store.audit import Audit
    from q2sentry.store.database import Database
    from q2sentry.store.matches import MatchFolder

    state, clock, record = StateDir(folder), Clock(), load_settings(config).record
    matches = MatchFolder(record.directory or state.recordings, 0, record.days)
    options = {"everybody": everybody, "lift_ban": lift_ban, "confirm": confirm}
    with as_owner(state), contextlib.closing(Database(state.database_file)) as database:
        eraser = Eraser(state, matches, database, Audit(database, clock), clock)
        return asyncio.run(eraser.erase(target, local_actor(), **options))
