"""A scan as one HTML file that needs no sidecar or network, and names no path."""

import time

from q2sentry.scan.pile import HOW_TO_SEEK, Pile
from q2sentry.web.templating import render

# Past this many players, only those with a finding keep their replay.
_MOST_IDLE_REPLAYS = 32


def render_report(pile: Pile) -> str:
    crowded = len(pile.appearances) > _MOST_IDLE_REPLAYS
    exhibits = [
        each.exhibit | ({"footage": None} if crowded and not each.suspected else {})
        for each in pile.appearances
    ]
    return render(
        "report.html",
        pile=pile,
        numbers={each: number for number, each in enumerate(pile.appearances, 1)},
        how_to_seek=HOW_TO_SEEK,
        exhibits=exhibits,
        crowded=crowded,
        saved_at=time.time(),
    )
