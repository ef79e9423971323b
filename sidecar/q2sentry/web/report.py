"""Evidence as one HTML file that needs no sidecar or network, and names no path or address."""

import re
import time
from collections.abc import Sequence
from pathlib import PurePath

from q2sentry.cases.case import Case
from q2sentry.outcome import TONES, outcome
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


def render_case(case: Case, exhibits: Sequence[Record], now: Record | None = None) -> str:
    record = case.as_record(with_address=False)
    if _HOST_AND_PORT.fullmatch(case.server):
        record["server"] = "an unnamed server"
    return render(
        "saved_case.html",
        case=record,
        exhibits=exhibits,
        sureness=sureness_of_case(case, exhibits, now),
        saved_at=time.time(),
    )


def _without_folders(exhibit: Record) -> Record:
    path = exhibit["player"]["file"]
    # A warning begins with the path of its own file, which may be the twin of this one.
    warnings = [line.removeprefix(path[: path.rfind("/") + 1]) for line in exhibit["warnings"]]
    name = PurePath(path).name
    return exhibit | {"player": exhibit["player"] | {"file": name}, "warnings": warnings}
