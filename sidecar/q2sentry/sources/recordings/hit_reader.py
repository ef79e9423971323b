"""Reads a file of hit lines."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from q2sentry.base.csv_files import as_text
from q2sentry.base.text import printable
from q2sentry.events import SAMPLE, ReportedHit, Track
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.hit_lines import parse_hit_record
from q2sentry.sources.recordings.limits import MAX_USELESS_LINES, Budget
from q2sentry.sources.recordings.unpacking import Content

_LONGEST_LINE = 1 << 16


def read_hits(content: Content, name: str, budget: Budget, warnings: list[str]) -> list[Track]:
    """A track with no samples for each attacker. `name` is for one whose lines give none."""
    names: dict[tuple[str, int], str] = {}
    hits: dict[tuple[str, int], list[ReportedHit]] = defaultdict(list)
    for record, reported in hit_lines(content, budget, warnings):
        # Connections are numbered anew at each load of the plugin.
        attacker = str(record.get("load")), reported.hit.attacker
        if attacker not in hits:
            budget.spend_track()
        hits[attacker].append(reported)
        names[attacker] = printable(str(record.get("name") or name))
    return [
        Track(
            names[attacker],
            slot,
            np.empty(0, np.int64),
            np.empty(0, SAMPLE),
            hits=sorted(own, key=lambda each: each.after_tick),
        )
        for slot, (attacker, own) in enumerate(hits.items())
    ]


def hit_lines(
    content: Content, budget: Budget, warnings: list[str]
) -> Iterator[tuple[dict[str, Any], ReportedHit]]:
    """Each line as it stands, and its hit."""
    for number, record in _records(content, warnings):
        budget.spend_hits(1)
        try:
            yield record, parse_hit_record(record)
        except ValueError as error:
            raise RecordingError(f"line {number}: {error}") from None


def _records(content: Content, warnings: list[str]) -> Iterator[tuple[int, Any]]:
    text = as_text(content)
    last = blanks = 0
    broken_off = False
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise RecordingError(f"line {number} is over the limit of {_LONGEST_LINE:,} characters")
        if not line.strip():
            if (blanks := blanks + 1) > MAX_USELESS_LINES:
                raise LimitError(f"has more than the limit of {MAX_USELESS_LINES:,} blank lines")
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            if line.endswith("\n"):
                raise RecordingError(f"line {number} is not JSON") from None
            broken_off = True
        else:
            last = number
            yield number, record
    if broken_off or content.cut_short:
        warnings.append(f"is cut short; read up to line {last}")
