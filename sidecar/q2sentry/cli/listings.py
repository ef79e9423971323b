"""Cases, visits and bans as tables."""

import time
from typing import Any

from q2sentry.base.dates import date_of
from q2sentry.base.terminal import print_table


def when(unix_time: float) -> str:
    """In this machine's time zone."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix_time))


def print_cases(cases: list[dict[str, Any]], title: str = "") -> None:
    rows = (
        (str(c["id"]), when(c["opened_at"]), c["status"], c["name"], c["reason"]) for c in cases
    )
    print_table(("Case", "Opened", "Status", "Name", "Reason"), rows, title)


def print_visits(found: dict[str, Any], title: str) -> None:
    """With their cases."""
    rows = (
        (
            "playing" if visit["connected"] else when(visit["last_seen_at"]),
            visit["name"],
            visit["address"] or "-",
            visit["server"],
        )
        for visit in found["visits"]
    )
    print_table(("Last seen", "Name", "Address", "Server"), rows, title)
    print_rest(len(found["visits"]), found["total"])
    print_cases(found["cases"], "Their cases")


def print_bans(bans: list[dict[str, Any]], title: str = "") -> None:
    rows = []
    for ban in bans:
        ends = date_of(ban["ends_at"]) if ban["ends_at"] else "never"
        exceptions = f" (except {', '.join(ban['exceptions'])})" if ban["exceptions"] else ""
        where = ban["address"] or ban["id"]  # A moderator sees no address.
        rows.append((where, ends, ban["name"], (ban["reason"] + exceptions).strip()))
    print_table(("Address", "Ends", "Name", "Reason"), rows, title)


def print_lifted(lifted: list[dict[str, Any]], still_banned: list[dict[str, Any]]) -> None:
    for ban in lifted:
        who = f" ({ban['name']!r})" if ban["name"] else ""
        print(f"The ban on {ban['address'] or 'their address'}{who} is lifted.")
    print_bans(still_banned, "The address is still banned, by")


def print_rest(shown: int, total: int) -> None:
    if shown < total:
        print(f"These are {shown} of {total}.")
