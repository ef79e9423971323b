"""Cases as one HTML file that needs no sidecar or network, and names no path or address."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from q2sentry.moderation.case import Case
from q2sentry.moderation.privacy import concealed
from q2sentry.store.audit import AuditEntry
from q2sentry.web.briefing import Record, sureness_of_case
from q2sentry.web.templating import render

# What is left of the name of a server that has none of its own.
_ONLY_AN_ADDRESS = re.compile(r"\[?\(address\)\S*")
_DEEDS = ("kicked", "banned", "unbanned", "confirmed", "dismissed", "reopened")


class Aftermath(NamedTuple):
    now: Record | None = None  # As `sureness_of_case` takes it.
    bans: Sequence[Record] = ()  # Those in force on the player.
    audit: Sequence[AuditEntry] = ()  # The case's.


class SavedCase(NamedTuple):
    case: Case
    exhibits: Sequence[Record]
    aftermath: Aftermath = Aftermath()


def render_cases(saved: Sequence[SavedCase]) -> str:
    return render("saved_case.html", cases=list(map(_for_an_appeal, saved)), saved_at=time.time())


def render_case(
    case: Case,
    exhibits: Sequence[Record],
    now: Record | None = None,
    bans: Sequence[Record] = (),
    audit: Sequence[AuditEntry] = (),
) -> str:
    return render_cases([SavedCase(case, exhibits, Aftermath(now, bans, audit))])


def _for_an_appeal(saved: SavedCase) -> Record:
    case, exhibits, (now, bans, audit) = saved
    deeds = [vars(entry) for entry in sorted(audit, key=lambda e: e.at) if entry.action in _DEEDS]
    shown: Record = concealed(
        {
            "case": case.as_record(with_address=False),
            "exhibits": exhibits,
            "bans": bans,
            "deeds": deeds if len(deeds) > len(bans) + (case.status != "open") else [],
        }
    )
    if _ONLY_AN_ADDRESS.fullmatch(shown["case"]["server"]):
        shown["case"]["server"] = "an unnamed server"
    return shown | {"sureness": sureness_of_case(case, exhibits, now)}
