"""`q2sentry player`, `open`, `note`, `watch` and `link`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.text import printable
from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption

if TYPE_CHECKING:
    from q2sentry.cli.client import Client

_HELP = 'An id from `q2sentry history`, "case 7", or a name that only one visit had.'
PlayerArgument = Annotated[str, typer.Argument(metavar="PLAYER", help=_HELP)]
_CASE = re.compile(r"case[ :-]?([0-9]{1,18})", re.IGNORECASE)
_ID = re.compile(r"[0-9a-f]{10}")
_SCAN_PATIENCE_S = 660


def player(
    who: PlayerArgument,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save what was found as one HTML file.")
    ] = None,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Show what was found and examined in a visit, however long ago."""
    from q2sentry.base.files import replacing
    from q2sentry.cli.client import Client
    from q2sentry.cli.listings import print_player

    client = Client(state_dir, http, config)
    player_id = _player_id(client, who)
    record = client.read_all(f"/v1/players/{player_id}")
    if report:
        page = client.download(f"/players/{player_id}/report")
        with attempting(f"write {report}"), replacing(report) as file:
            file.write(page)
    if as_json:
        print(json.dumps(record))
        return
    print_player(record)
    if report:
        print(printable(f"Wrote the report to {report}."))


def open_case(
    who: Annotated[
        str | None, typer.Argument(metavar="[PLAYER]", help=f"{_HELP} With --demo, a name in it.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="What they are suspected of.")] = None,
    demo: Annotated[
        Path | None, typer.Option(metavar="FILE", help="File what a scan of this recording finds.")
    ] = None,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Open a case by hand, or from a demo. Neither ever leads to an automatic kick."""
    from q2sentry.cli.client import Client, route

    client = Client(state_dir, http, config, timeout_s=_SCAN_PATIENCE_S)
    if demo:
        with attempting(f"read {demo}"):
            content = demo.read_bytes()
        answer = client.act("POST", route("/v1/cases/from-demo", file=demo.name, name=who), content)
        for case in answer["cases"] if reason else ():
            client.act("POST", f"/v1/cases/{case['id']}/notes", {"text": reason})
    elif who and reason:
        body = {"player_id": _player_id(client, who), "reason": reason}
        answer = client.act("POST", "/v1/cases", body)
    else:
        raise Q2SentryError("give a player and --reason, or --demo")
    if as_json:
        print(json.dumps(answer))
        return
    for case in answer.get("cases", [answer]):
        print(f"Case {case['id']} on {case['name']!r} is {case['status']}: {case['reason']}")


def note(
    who: Annotated[str, typer.Argument(metavar="TARGET", help="A case, as 7, or a player.")],
    text: Annotated[str, typer.Argument(help="Addresses are left out of it.")],
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Add a note to a case, or to a player's visit."""
    from q2sentry.cli.client import Client

    client = Client(state_dir, http, config)
    case = None if _ID.fullmatch(who) else _CASE.fullmatch(f"case {who}") or _CASE.fullmatch(who)
    path = f"/v1/cases/{case[1]}" if case else f"/v1/players/{_player_id(client, who)}"
    added = client.act("POST", f"{path}/notes", {"text": text})
    print(f"Noted on {f'case {case[1]}' if case else 'player ' + added['player_id']}.")


def watch(
    who: Annotated[
        str | None, typer.Argument(metavar="[PLAYER]", help=f"{_HELP} Without it, all are listed.")
    ] = None,
    reason: Annotated[str, typer.Option(help="For the other moderators.")] = "",
    remove: Annotated[bool, typer.Option("--remove", help="Stop watching them.")] = False,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Be told when a player returns."""
    from q2sentry.cli.client import Client
    from q2sentry.cli.listings import print_watches

    client = Client(state_dir, http, config)
    answer = client.read_all("/v1/watches")
    if who and remove:
        named = [w["player_id"] for w in answer["watches"] if w["name"].lower() == who.lower()]
        player_id = named[0] if len(named) == 1 else _player_id(client, who)
        answer = client.act("DELETE", f"/v1/players/{player_id}/watch")
    elif who:
        path = f"/v1/players/{_player_id(client, who)}/watch"
        answer = client.act("POST", path, {"reason": reason})
    elif remove:
        raise Q2SentryError("say whom to stop watching")
    if as_json:
        print(json.dumps(answer))
    elif who:
        print("They are no longer watched." if remove else f"{answer['name']!r} is watched.")
    else:
        print_watches(answer["watches"])


def link(
    who: PlayerArgument,
    other: Annotated[str, typer.Argument(metavar="OTHER", help="Named in the same way.")],
    remove: Annotated[
        bool, typer.Option("--remove", help="Say that PLAYER is somebody else than OTHER.")
    ] = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Say that two visits were one person's. It kicks and bans nobody."""
    from q2sentry.cli.client import Client

    client = Client(state_dir, http, config)
    one, two = _player_id(client, who), _player_id(client, other)
    client.act("POST", f"/v1/players/{one}/{'unlink' if remove else 'link'}", {"other": two})
    print(f"{one} and {two} are {'two people' if remove else 'one person'}.")


def _player_id(client: "Client", text: str) -> str:
    from q2sentry.cli.client import route
    from q2sentry.cli.listings import when
    from q2sentry.moderation.targets import Ambiguous, Choice

    if _ID.fullmatch(text):
        return text
    if case := _CASE.fullmatch(text):
        return str(client.read_all(f"/v1/cases/{case[1]}")["player_id"])

    def is_theirs(visit: dict[str, Any]) -> bool:
        return bool(visit["name"].strip().lower() == text.strip().lower())

    visits = client.act("GET", route("/v1/history", q=text, limit=1000))["visits"]
    exact = list(filter(is_theirs, visits))
    choices = {
        visit[
            "player_id"
        ]: f"{visit['name']!r} on {visit['server']!r}, {when(visit['first_seen_at'])}"
        for visit in exact or visits
    }
    if exact and len(choices) == 1:
        return str(exact[0]["player_id"])
    if not choices:
        # The history may be switched off, and it leaves a server's own bots out.
        here = list(filter(is_theirs, client.read_all("/v1/players")["players"]))
        if len(here) == 1:
            return str(here[0]["id"])
        raise Q2SentryError(f"no visit is on record under the name {text!r}")
    doubt = (
        f"{text!r} fits {len(choices)} visits" if exact else f"nobody is called exactly {text!r}"
    )
    raise Ambiguous(doubt, [Choice(*each) for each in choices.items()])
