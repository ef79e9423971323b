"""Evidence as one HTML file that needs no sidecar or network, and names no path or address."""

import re
import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from q2sentry.evidence.summary import TONES, outcome
from q2sentry.moderation.case import Case
from q2sentry.web.briefing import Record, sureness_of_case
from q2sentry.web.templating import render

# Past this many players, only those with a finding keep their replay.
_MOST_IDLE_REPLAYS = 32
# What a server without a name of its own is called.
_HOST_AND_PORT = re.compile(r"[\d.]{7,}:\d+(#\d+)?|[\da-f.]*:[\da-f:.]*(%\S+)?:\d+(#\d+)?")


def render_report(exhibits: Sequence[Record], unread: int = 0) -> str:
    """Takes an exhibit for each player, and the number of files that could not be read."""
    urgent_first = sorted(exhibits, key=lambda each: TONES.index(outcome(each["player"]).tone))
    crowded = len(exhibits) > _MOST_IDLE_REPLAYS
    everybody = [_without_folders(each) for each in urgent_first]
    for each in everybody:
        if crowded and not each["player"]["findings"]:
            each["footage"] = None
    return render(
        "report.html", everybody=everybody, unread=unread, crowded=crowded, saved_at=time.time()
    )


class SavedCase(NamedTuple):
    case: Case
    exhibits: Sequence[Record]
    now: Record | None = None  # As `sureness_of_case` takes it.


def render_cases(saved: Sequence[SavedCase]) -> str:
    cases = [(_for_an_appeal(each.case), each.exhibits, sureness_of_case(*each)) for each in saved]
    return render("saved_case.html", cases=cases, saved_at=time.time())


def render_case(case: Case, exhibits: Sequence[Record], now: Record | None = None) -> str:
    return render_cases([SavedCase(case, exhibits, now)])


def _for_an_appeal(case: Case) -> Record:
    server = "an unnamed server" if _HOST_AND_PORT.fullmatch(case.server) else case.server
    return case.as_record(with_address=False) | {"server": server}


def _without_folders(exhibit: Record) -> Record:
    path = exhibit["player"]["file"]
    # A warning begins with the path of its own file, which may be the twin of this one.
    warnings = [line.removeprefix(path[: path.rfind("/") + 1]) for line in exhibit["warnings"]]
    name = PurePath(path).name
    return exhibit | {"player": exhibit["player"] | {"file": name}, "warnings": warnings}
