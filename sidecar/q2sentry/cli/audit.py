"""`q2sentry audit`."""

import json
from typing import Annotated

import typer

from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption


def audit(
    search: Annotated[
        str | None,
        typer.Argument(
            metavar="[TEXT]", help='Words that must all occur, an address, a network, or "case 7".'
        ),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")] = 50,
    offset: Annotated[int, typer.Option(min=0, help="How many of the latest to skip.")] = 0,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Show who did what, latest first."""
    from q2sentry.base.terminal import print_table
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import when

    path = route("/v1/audit", q=search, limit=limit, offset=offset)
    found = Client(state_dir, http, config).act("GET", path)
    if as_json:
        print(json.dumps(found))
        return
    rows = [
        (when(e["at"]), e["action"], e["actor"], f"{e['detail']} {e['address']}".strip())
        for e in found["audit"]
    ]
    print_table(("When", "Action", "By", "Detail"), rows)
    if not rows:
        print(f"There are only {found['total']}." if found["total"] else "No entry matches.")
    elif (end := offset + len(rows)) < found["total"]:
        print(f"These are {offset + 1} to {end} of {found['total']}. --offset {end} shows more.")
