"""Cases and visits as tables."""

import time
from typing import Any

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
            visit["address"] or "unknown",
            visit["server"],
        )
        for visit in found["visits"]
    )
    print_table(("Last seen", "Name", "Address", "Server"), rows, title)
    print_rest(len(found["visits"]), found["total"])
    print_cases(found["cases"], "Their cases")


def print_rest(shown: int, total: int) -> None:
    if shown < total:
        print(f"These are {shown} of {total}.")
