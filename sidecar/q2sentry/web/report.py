"""Evidence as one HTML file that needs no sidecar, network or script."""

from typing import Any

from q2sentry.web.templating import render

_ORDER = {"bot": 0, "undecided": 1, "human": 2}


def render_report(players: list[tuple[dict[str, Any], dict[str, Any]]]) -> str:
    """Takes pairs of a player record and the judge's evidence for that player."""
    return render_evidence([{"player": record, "movement": shown} for record, shown in players])


def render_evidence(evidence: list[dict[str, Any]]) -> str:
    bots_first = sorted(evidence, key=lambda details: _ORDER[details["player"]["verdict"]])
    return render("report.html", everybody=bots_first)
