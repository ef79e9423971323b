"""`q2sentry status`."""

import json
from typing import Annotated, Any

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, StateDirOption
from q2sentry.outcome import outcome


def status(
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
    ping: Annotated[bool, typer.Option("--ping", help="Only check that it answers.")] = False,
) -> None:
    """Show the servers and their players."""
    from q2sentry.cli.client import Client
    from q2sentry.terminal import print_table

    client = Client(state_dir, http, config)
    if ping:
        print(client.read("/healthz")["status"])
        return
    report = client.read("/v1/status") | client.read("/v1/players")
    if as_json:
        print(json.dumps(report))
        return
    kicking = "on" if report["automatic_kicking"] else "off"
    print(f"Model {report['model']}. Automatic kicking is {kicking}.")
    for problem in report["problems"]:
        print(f"Problem: {problem}")
    print_table(("Server", "Feed", "Map", "Players", "Lost"), map(_server_row, report["servers"]))
    players = sorted(report["players"], key=lambda p: (not p["connected"], p["server"], p["slot"]))
    print_table(
        ("Id", "Server", "Slot", "Name", "Verdict", "Score", "Live", "Why"),
        map(_player_row, players),
    )
    if not players:
        print("No players.")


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
        *(["left"] if not player["connected"] else []),
        *(["the server's own bot"] if player["server_bot"] else []),
        *(word for word in ("allowlisted", "dismissed") if player[word]),
        *([f"case {player['case']}"] if player["case"] else []),
    ]
    return [
        player["id"],
        player["server"],
        str(player["slot"]),
        player["name"],
        said.label,
        "-" if player["score"] is None else f"{player['score']:+.2f}",
        f"{player['live_s']:.0f} s",
        said.why + (f" ({', '.join(notes)})" if notes else ""),
    ]
