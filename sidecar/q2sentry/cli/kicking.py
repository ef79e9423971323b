"""`q2sentry kicking`."""

import json
from typing import Annotated, Any

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption


def kicking(
    resume: Annotated[
        str | None, typer.Option(metavar="SERVER", help="First resume it where it has halted.")
    ] = None,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Show where automatic kicking is on, and whom a trial would have kicked."""
    from q2sentry.base.terminal import print_table
    from q2sentry.cli.client import Client
    from q2sentry.cli.listings import when

    client = Client(state_dir, http, config)
    if resume:
        client.act("POST", "/v1/automatic-kicking/resume", {"server": resume})
    report = client.read("/v1/automatic-kicking")
    if as_json:
        print(json.dumps(report))
        return
    print(f"Automatic kicking is {report['summary']}.")
    for name in report["unseen_servers"]:
        print(f"The settings name {name!r}, but no server of that name has been seen.")
    print_table(("Server", "Hostname", "Kicking", "For"), map(_server_row, report["servers"]))
    rows = [
        (str(t["case_id"]), when(t["at"]), t["status"], t["name"], t["server"], t["reason"])
        for t in report["would_have_kicked"]
    ]
    columns = ("Case", "When", "Status", "Name", "Server", "Reason")
    print_table(columns, rows, "Whom a trial would have kicked")
    if rows:
        tally = "{confirmed} confirmed, {dismissed} dismissed and {open} still open."
        print(tally.format(**report["decisions"]))
    elif any(server["automatic"] == "trial" for server in report["servers"]):
        print("The trial would have kicked nobody so far.")


def _server_row(server: dict[str, Any]) -> list[str]:
    mode = "halted" if server["halted"] else server["automatic"]
    checks = "" if mode == "off" else ", ".join(server["kicks_for"]) or "no check"
    return [server["name"], server["hostname"] or "", mode, checks]
