"""Cases, players, visits and bans as tables."""

import time
from typing import Any

from q2sentry.base.dates import date_of
from q2sentry.base.terminal import print_table
from q2sentry.base.text import printable
from q2sentry.moderation.privacy import signer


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
            visit["player_id"],
        )
        for visit in found["visits"]
    )
    print_table(("Last seen", "Name", "Address", "Server", "Id"), rows, title)
    print_rest(len(found["visits"]), found["total"])
    print_cases(found["cases"], "Their cases")


def print_player(record: dict[str, Any]) -> None:
    seen = "playing" if record["connected"] else f"last seen {when(record['last_seen_at'])}"
    print(f"{record['name']!r} (id {record['id']}) on {record['server']!r}, {seen}")
    watch = record["watch"]
    print_facts(
        {
            "Address": record["address"],
            "Cases": ", ".join(map(str, record["cases"])),
            "Watched": watch and f"by {signer(watch['added_by'])}. {watch['reason']}".strip(),
            "Linked": ", ".join(f"{each['name']!r} ({each['id']})" for each in record["linked"]),
        }
    )
    for each in record["may_be"]:
        whom = f"the player of case {each['case_id']}" if each["case_id"] else "a banned player"
        print(
            f"May be {whom}, {each['name']!r} ({each['player_id']}): {', '.join(each['reasons'])}"
        )
    print_findings(record["findings"])
    print_examined(record["examined"])
    if not record["examined"]:
        print("What was examined in this visit is not on record.")
    matches = (
        (when(each["started_at"]), each["map"], each["file"] if each["kept"] else "no longer kept")
        for each in record["matches"]
    )
    print_table(("Began", "Map", "Match file"), matches)
    print_notes(record["notes"])


def print_facts(facts: dict[str, str | None]) -> None:
    for label, fact in facts.items():
        if fact:
            print(printable(f"{label + ':':<10}{fact}"))


def print_findings(findings: list[dict[str, Any]]) -> None:
    rows = (
        (f"{each['live_s']:.0f} s", each["reason"], (each["since"] or {}).get("reason", ""))
        for each in findings
    )
    print_table(("After", "Finding", "Since"), rows)


def print_examined(examined: dict[str, Any]) -> None:
    rows = (
        (name.replace("_", " "), each["state"].replace("_", " "), each["reason"])
        for name, each in examined.items()
    )
    print_table(("Detector", "Result", "Why"), rows)


def print_notes(notes: list[dict[str, Any]]) -> None:
    rows = ((when(n["at"]), signer(n["author"]), " ".join(n["text"].split())) for n in notes)
    print_table(("Noted", "By", "Note"), rows)


def print_watches(watches: list[dict[str, Any]]) -> None:
    rows = ((w["player_id"], w["name"], when(w["added_at"]), w["reason"]) for w in watches)
    print_table(("Id", "Name", "Since", "Why"), rows)
    if not watches:
        print("Nobody is watched.")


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
