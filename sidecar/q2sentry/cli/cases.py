"""`q2sentry cases`, `confirm`, `dismiss`, `reopen` and `history`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import ConfigOption, HttpOption, JsonOption, StateDirOption
from q2sentry.moderation.refusals import LIFT_OR_KEEP

CaseArgument = Annotated[int, typer.Argument(metavar="ID", min=1, help="From `q2sentry cases`.")]
LimitOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="List at most so many.")]
OffsetOption = Annotated[int | None, typer.Option(metavar="N", min=0, help="Skip the N newest.")]


class Status(StrEnum):
    open = "open"
    confirmed = "confirmed"
    dismissed = "dismissed"


def cases(
    case_id: Annotated[
        int | None, typer.Argument(metavar="[ID]", min=1, help="Without it, all are listed.")
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Part of a name, an address or a network.")
    ] = None,
    status: Annotated[Status | None, typer.Option(help="Only these.")] = None,
    limit: LimitOption = None,
    offset: OffsetOption = None,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """List the cases, newest first, or show one."""
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import print_cases, print_rest

    client = Client(state_dir, http, config)
    listing = route("/v1/cases", q=search, status=status, limit=limit, offset=offset)
    answer = client.read_all(f"/v1/cases/{case_id}" if case_id else listing)
    if as_json:
        print(json.dumps(answer))
    elif case_id:
        _print_case(answer, f"http://{client.endpoint}")
    elif answer["cases"]:
        print_cases(answer["cases"])
        print_rest(len(answer["cases"]), answer.get("total", 0))
    else:
        print("No cases.")


def confirm(
    case_id: CaseArgument,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Mark a case as a cheat's. It kicks and bans nobody."""
    _decide("confirm", case_id, state_dir, http, config)


def dismiss(
    case_id: CaseArgument,
    lift_ban: Annotated[
        bool | None, typer.Option("--lift-ban/--keep-ban", help="For a case that has a ban.")
    ] = None,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Mark a case as mistaken, which silences that kind of finding for that player."""
    from q2sentry.cli.listings import print_lifted
    from q2sentry.cli.questions import question_in

    try:
        case = _decide("dismiss", case_id, state_dir, http, config, lift_ban=lift_ban)
    except Q2SentryError as error:
        lift_ban = typer.confirm(f"{question_in(error, LIFT_OR_KEEP)} Lift it?", default=True)
        case = _decide("dismiss", case_id, state_dir, http, config, lift_ban=lift_ban)
    print_lifted(case["lifted"], case["still_banned"])


def reopen(
    case_id: CaseArgument,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back the decision on a case."""
    _decide("reopen", case_id, state_dir, http, config)


def history(
    text: Annotated[str, typer.Argument(help="Part of a name, an id, an address or a network.")],
    limit: LimitOption = None,
    offset: OffsetOption = None,
    as_json: JsonOption = False,
    state_dir: StateDirOption = None,
    http: HttpOption = None,
    config: ConfigOption = None,
) -> None:
    """Show who has played under a name or from an address, with their cases."""
    from q2sentry.cli.client import Client, route
    from q2sentry.cli.listings import print_bans, print_visits

    path = route("/v1/history", q=text, limit=limit, offset=offset)
    found = Client(state_dir, http, config).act("GET", path)
    if as_json:
        print(json.dumps(found))
    elif found["total"] or found["cases"] or found["bans"]:
        print_visits(found, "Visits")
        print_bans(found["bans"], "Bans")
    else:
        print(f"Nobody matches {text!r}, as far back as retention.address_days reaches.")


def _decide(
    decision: str,
    case_id: int,
    state_dir: Path | None,
    http: str | None,
    config: Path | None,
    **body: Any,
) -> Any:
    from q2sentry.cli.client import Client

    case = Client(state_dir, http, config).act("POST", f"/v1/cases/{case_id}/{decision}", body)
    print(f"Case {case['id']} on {case['name']!r} is {case['status']}.")
    return case


def _print_case(case: dict[str, Any], pages_at: str) -> None:
    from q2sentry.cli import listings
    from q2sentry.cli.listings import when

    decided = (
        f" on {when(case['decided_at'])} by {case['decided_by']}" if case["decided_at"] else ""
    )
    print(f"Case {case['id']} on {case['name']!r}: {case['reason']}")
    facts = {
        "Status": case["status"] + decided,
        "Opened": when(case["opened_at"]) + f" on {case['server']!r}" * bool(case["server"]),
        "By": case["opened_by"]
        and case["opened_by"] + ", from a demo" * (case["origin"] == "demo"),
        "Player": case["player_id"],
        "Address": case["address"],
        "Demo": case["demo"] and f"demos/{case['demo']} on the game server",
        "Evidence": f"{pages_at}/cases/{case['id']}" if case["has_evidence"] else "not kept",
    }
    listings.print_facts(facts)
    listings.print_findings(case["findings"])
    for exhibit in case["evidence"]["exhibits"][:1]:
        listings.print_examined(exhibit["player"]["examined"])
    listings.print_notes(case["notes"])
