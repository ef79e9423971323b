"""What a scan shows a person: the table and the summary."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from q2sentry.outcome import TONES, outcome
from q2sentry.scan.judging import Judged, Record
from q2sentry.terminal import print_table

_STYLES = {"bot": "bold red", "found": "red", "human": "green", "undecided": "yellow"}
_HEADINGS = ("Slot", "Name", "Verdict", "Score", "Live", "Why")
_NAME_WIDTH = 16


def print_players(recordings: Sequence[Judged]) -> None:
    """Each file's name has a line of its own, so a long path squeezes no column."""
    for recording in recordings:
        several = any(record["level"] > 1 for record in recording.records)
        for level, records in groupby(recording.records, lambda record: record["level"]):
            title = recording.name + f", level {level}" * several
            print_table(_HEADINGS, map(_player_row, records), title)
        if not recording.records:
            print(f"\n{recording.name}\nnobody in play")
    if recordings:
        print()


def summary(recordings: Sequence[Judged], unread: int, passed_over: int) -> str:
    outcomes = [outcome(record) for judged in recordings for record in judged.records]
    labels = Counter(each.label for each in sorted(outcomes, key=lambda o: TONES.index(o.tone)))
    tally = ", ".join(f"{count} {label}" for label, count in labels.items()) or "no players"
    parts = [f"Read {counted(len(recordings), 'recording')}: {tally}."]
    if empty := sum(not judged.records for judged in recordings):
        parts.append(f"{empty} had nobody in play.")
    if unread:
        parts.append(f"Could not read {counted(unread, 'file')}.")
    if passed_over:
        parts.append(f"Passed over {counted(passed_over, 'file')} with no recording.")
    return " ".join(parts)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _player_row(record: Record) -> list[str | Text]:
    said, name = outcome(record), record["name"]
    if len(name) > _NAME_WIDTH:  # Only a track file's, which stands in full on the line above.
        name = f"{name[: _NAME_WIDTH - 3]}..."
    return [
        f"{record['slot']}" + f"-{record['owner']}" * (record["owner"] > 1),
        name,
        Text(said.label, _STYLES[said.tone]),
        "-" if record["score"] is None else f"{record['score']:+.2f}",
        f"{record['live_s']:.0f} s",
        said.why,
    ]
