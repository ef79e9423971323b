"""`q2sentry status`."""

import itertools
import json
import time
from typing import Annotated, Any

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption
from q2sentry.evidence.summary import outcome


def status(
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    ping: Annotated[bool, typer.Option("--ping", help="Only check that it answers.")] = False,
) -> None:
    """Show the servers and their players."""
    from q2sentry.base.terminal import print_table
    from q2sentry.cli.client import Client

    client = Client(state_dir, http, config)
    if ping:
        print(client.read("/healthz")["status"])
        return
    report = client.read("/v1/status") | client.read("/v1/players")
    if as_json:
        print(json.dumps(report))
        return
    print(f"Model {report['model']}. Automatic kicking is {report['kicking']}.")
    print(_matches(report["recording"], **report["matches"]))
    for problem in report["problems"]:
        print(f"Problem: {problem}")
    if waiting := client.read("/v1/cases?status=open&limit=1")["total"]:
        print(f"Open cases: {waiting}. `q2sentry cases` lists them.")
    print_table(("Server", "Feed", "Map", "Players", "Lost"), map(_server_row, report["servers"]))
    players = sorted(
        report["players"],
        key=lambda p: (p["server"], not p["connected"], p["dismissed"], p["slot"]),
    )
    for server, there in itertools.groupby(players, key=lambda player: player["server"]):
        print_table(
            ("Id", "Slot", "Name", "Verdict", "Why"), map(_player_row, there), f"On {server}"
        )
    if not players:
        print("No players.")


def _matches(recording: bool, files: int, megabytes: float, oldest_at: float | None) -> str:
    switch = "" if recording else "Recording is off. "
    if oldest_at is None:
        return f"{switch}No match is recorded{' yet' * recording}."
    since = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(oldest_at))
    return f"{switch}Matches reach back to {since} ({files} file(s), {megabytes:g} MB)."


def _server_row(server: dict[str, Any]) -> list[str]:
    if server["up"]:
        feed = "live" if server["observing"] else "unsupported mod"
    else:
        feed = "ended" if server["replay"] else f"silent {server['silent_s']:.0f} s"
    lost = f"{server['feed_loss']:.0%}"
    return [server["name"], feed, server["map"], str(server["players"]), lost]


def _player_row(player: dict[str, Any]) -> list[str]:
    said = outcome(player)
    notes = [
        f"{player['live_s']:.0f} s of play",
        *([] if player["score"] is None else [f"score {player['score']:+.2f}"]),
        *(f"was {name!r}" for name in player.get("earlier_names", [])[-1:]),
        *(["back from a confirmed case"] if player.get("confirmed_case") else []),
        *(["left"] if not player["connected"] else []),
        *(["the server's own bot"] if player["server_bot"] else []),
        *(word for word in ("allowlisted", "dismissed") if player[word]),
        *([f"case {player['case']}"] if player["case"] else []),
    ]
    why = f"{said.why} ({', '.join(notes)})"
    return [player["id"], str(player["slot"]), player["name"], said.label, why]
