"""`q2sentry ban`, `unban` and `bans`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from q2sentry.base.errors import attempting
from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption, YesOption

TargetArgument = Annotated[
    str,
    typer.Argument(
        metavar="TARGET", help="A player's name or id, a case's number, an address or a network."
    ),
]


class Format(StrEnum):
    json = "json"
    q2pro = "q2pro"
    q2admin = "q2admin"


def ban(
    target: TargetArgument,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Without it, the ban is permanent.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="The player is told this.")] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show who has played from there.")
    ] = False,
    yes: YesOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Keep an address or a network out of every server, and kick whom the ban is aimed at."""
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import print_visits
    from q2sentry.store.ban_files import date_of

    client = Client(state_dir, http, config)
    preview = client.act("GET", route("/v1/bans/preview", target=target))
    print_visits(preview, f"Who has played from {preview['address']}")
    if dry_run:
        print(f"A ban on {preview['address']} would kick {_names(preview['would_kick'])}.")
        return
    shared = preview["would_stay"] or any(v["name"] != preview["name"] for v in preview["visits"])
    if shared and not yes and sys.stdin.isatty():
        typer.confirm(f"The ban keeps everybody at {preview['address']} out. Go on?", abort=True)
    body = {"target": target, "minutes": minutes, "reason": reason, "confirm": yes}
    done = client.act("POST", "/v1/bans", body)
    who = f" ({done['name']!r})" if done["name"] else ""
    term = f"until {date_of(done['ends_at'])}" if done["ends_at"] else "permanently"
    print(f"Banned {done['address']}{who} {term}.")
    if done["kicked"]:
        print(f"Kicked {_names(done['kicked'])}.")
    if done["still_playing"]:
        print(f"Still playing from there: {_names(done['still_playing'])}.")


def unban(
    target: TargetArgument,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Lift a ban."""
    from q2sentry.cli.client import Client, route

    Client(state_dir, http, config).act("DELETE", route("/v1/bans", target))
    print(f"The ban on {target!r} is lifted.")


def bans(
    export: Annotated[
        Format | None, typer.Option("--export", help="Print the list as a file of this kind.")
    ] = None,
    import_from: Annotated[
        Path | None,
        typer.Option("--import", metavar="FILE", help="Add the bans in a file of any such kind."),
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """List, export or import the bans."""
    from q2sentry.base.terminal import print_table
    from q2sentry.cli.client import Client, route
    from q2sentry.store import ban_files

    if export and import_from:
        raise typer.BadParameter("give --export or --import, not both")
    client = Client(state_dir, http, config)
    if import_from:
        with attempting(f"read {import_from}"), import_from.open("rb") as file:
            content = file.read(ban_files.LARGEST + 1)
        ban_files.refuse_if_large(len(content))
        done = client.act("POST", route("/v1/bans/import", confirm=yes), content)
        for line in done["skipped"]:
            print(f"Left out {line}", file=sys.stderr)
        summary = f"Added {done['added']}. {done['unchanged']} had ended or were banned already."
        print(json.dumps(done) if as_json else summary)
        return
    listed = client.act("GET", "/v1/bans")
    if export:
        print(ban_files.write(listed["bans"], export.value), end="")
    elif as_json:
        print(json.dumps(listed))
    elif listed["bans"]:
        rows = []
        for each in listed["bans"]:
            ends = ban_files.date_of(each["ends_at"]) if each["ends_at"] else "never"
            rows.append((each["address"], ends, each["name"], each["reason"]))
        print_table(("Address", "Ends", "Name", "Reason"), rows)
    else:
        print("Nobody is banned.")


def _names(players: list[dict[str, Any]]) -> str:
    return ", ".join(f"{player['name']!r} ({player['id']})" for player in players) or "nobody"
