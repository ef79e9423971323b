"""Evidence as one HTML file that needs no sidecar, network or script."""

from typing import Any

from q2sentry.cases.case import Case
from q2sentry.outcome import TONES, outcome
from q2sentry.web.templating import render


def render_report(exhibits: list[dict[str, Any]]) -> str:
    """Takes an exhibit for each player."""
    urgent_first = sorted(exhibits, key=lambda each: TONES.index(outcome(each["player"]).tone))
    return render("report.html", everybody=urgent_first)


def render_case(case: Case, exhibits: list[dict[str, Any]]) -> str:
    return render("saved_case.html", case=case.as_record(with_address=False), exhibits=exhibits)
