"""`q2sentry ban`, `unban` and `bans`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption, YesOption

if TYPE_CHECKING:
    from q2sentry.cli.client import Client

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
    q2admin_ipv6 = "q2admin-ipv6"


def ban(
    target: TargetArgument,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Without it, the ban is permanent.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="The player is told this.")] = "",
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Also kick this player, who plays from the same address."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show who has played from there.")
    ] = False,
    yes: YesOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Keep an address or a network out of every server, and kick whom the ban is aimed at."""
    from q2sentry.base.dates import term
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import print_bans, print_visits
    from q2sentry.cli.questions import can_ask, confirming

    client = Client(state_dir, http, config)
    preview = client.act("GET", route("/v1/bans/preview", target=target))
    address = preview["address"] or "their address"  # A moderator is not told it.
    print_visits(preview, f"Who has played from {address}")
    print_bans(preview["bans"], "Banned already")
    removed, stayers = remove or [], [p for p in preview["would_stay"] if p["removable"]]
    if dry_run:
        kicked = preview["would_kick"] + [p for p in stayers if p["id"] in removed]
        print(f"A ban on {address} would kick {_names(kicked)}.")
        _print_stayers([p for p in preview["would_stay"] if p not in kicked], "Would stay")
        return
    shared = preview["would_stay"] or any(v["name"] != preview["name"] for v in preview["visits"])
    if not yes and can_ask():
        if shared and not preview["existing"]:
            question = f"The ban keeps everybody at {address} out. Go on?"
            typer.confirm(question, abort=True)
        removed = removed or [p["id"] for p in stayers if _wants_removed(p)]
    # Not the admin's own words, since a name may have passed to somebody else by now.
    body = {"target": preview["target"], "minutes": minutes, "reason": reason, "remove": removed}
    done = confirming(
        lambda sure: client.act("POST", "/v1/bans", body | {"confirm": sure}), yes=yes
    )
    who = f" ({done['name']!r})" if done["name"] else ""
    print(f"Banned {done['address'] or address}{who} {term(done['ends_at'])}.")
    if done["kicked"]:
        print(f"Kicked {_names(done['kicked'])}.")
    _print_stayers(done["still_playing"], "Still playing from there")


def unban(
    target: TargetArgument,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Lift a ban."""
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import print_lifted

    done = Client(state_dir, http, config).act("DELETE", route("/v1/bans", target))
    print_lifted([done["lifted"]], done["still_banned"])


def bans(
    export: Annotated[
        Format | None, typer.Option("--export", help="Print the list as a file of this kind.")
    ] = None,
    import_from: Annotated[
        Path | None,
        typer.Option(
            "--import",
            metavar="FILE",
            help="Add the bans in such a file, or in r1q2's, the game's or a plugin's.",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Only show what the import would add, and whom it would kick."
        ),
    ] = False,
    search: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="An address, a network, or part of a name or reason."),
    ] = None,
    replace_kept: Annotated[
        bool,
        typer.Option(
            "--replace-kept", help="Give this list to the plugins that keep a newer one of theirs."
        ),
    ] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """List, export or import the bans."""
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import print_bans
    from q2sentry.store import ban_files

    if export and import_from:
        raise typer.BadParameter("give --export or --import, not both")
    if dry_run and (replace_kept or not import_from):
        raise typer.BadParameter("--dry-run goes with --import alone")
    client = Client(state_dir, http, config)
    if import_from:
        _import(client, import_from, yes=yes, dry_run=dry_run, as_json=as_json)
    if replace_kept:
        client.act("POST", "/v1/bans/replace-kept")
        print("The plugins get this sidecar's list.", file=sys.stderr if as_json else sys.stdout)
    if import_from or replace_kept:
        return
    listed = client.act("GET", route("/v1/bans", q=search))
    if export:
        if any(ban["address"] is None for ban in listed["bans"]):
            raise Q2SentryError("an export holds addresses, so it needs an admin's token")
        text, notes = ban_files.write(listed["bans"], export.value)
        if export is Format.q2pro:
            text = _with_parts_saved(text, notes)
        print(text, end="")
        for note in notes:
            print(note, file=sys.stderr)
    elif as_json:
        print(json.dumps(listed))
    elif listed["bans"]:
        print_bans(listed["bans"])
    else:
        print("No ban matches." if search else "Nobody is banned.")


def _with_parts_saved(text: str, notes: list[str]) -> str:
    """What to print. Parts go beside the file that it is printed into, or else into this folder."""
    from q2sentry.store import ban_parts

    output = Path("/proc/self/fd/1").resolve()
    file = output if output.is_file() else Path("bans.cfg").absolute()
    text, parts = ban_parts.split(text, file.stem)
    if parts:
        ban_parts.save(parts, file)
        notes.append(
            f"q2pro loads no file this large, so the export runs {len(parts)} others, saved in "
            f"{file.parent} as {next(iter(parts))} and so on. Put them all in the mod folder."
        )
    return text


def _import(client: "Client", path: Path, *, yes: bool, dry_run: bool, as_json: bool) -> None:
    from q2sentry.cli.client import route
    from q2sentry.cli.questions import confirming
    from q2sentry.store import ban_parts

    content = ban_parts.read_whole(path)

    def send(confirm: bool) -> Any:
        return client.act(
            "POST", route("/v1/bans/import", confirm=confirm, dry_run=dry_run), content
        )

    done = confirming(send, yes=yes)
    for line in done["skipped"]:
        print(f"Left out {line}", file=sys.stderr)
    if as_json:
        print(json.dumps(done))
        return
    added = "Would add" if dry_run else "Added"
    print(f"{added} {done['added']}. {done['unchanged']} had ended or were banned already.")
    if dry_run:
        print(f"It would kick {_names(done['would_kick'])}.")
    elif done["kicked"]:
        print(f"Kicked {_names(done['kicked'])}.")


def _wants_removed(player: dict[str, Any]) -> bool:
    hint = ", and came after the case opened" if player["came_after_case"] else ""
    question = f"{player['name']!r} is playing from there{hint}. Remove them too?"
    return typer.confirm(question, default=player["same_player"])


def _print_stayers(players: list[dict[str, Any]], label: str) -> None:
    if players:
        print(f"{label}: {_names(players)}. --remove ID removes one of them too.")


def _names(players: list[dict[str, Any]]) -> str:
    return ", ".join(f"{player['name']!r} ({player['id']})" for player in players) or "nobody"
