"""What a scan shows a person: the table and the summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from q2sentry.base.terminal import print_table
from q2sentry.evidence.summary import TONES, outcome
from q2sentry.scan.judging import Judged, Record
from q2sentry.scan.review import Review

_STYLES = {"bot": "bold red", "found": "red", "human": "green", "undecided": "yellow"}
_HEADINGS = ("Slot", "Name", "Verdict", "Score", "Live", "Why")
_ACCURACY_HEADINGS = ("Slot", "Name", "Weapon", "Accuracy", "The others'")
_MOMENT_HEADINGS = ("Slot", "Name", "Finding")
_NAME_WIDTH = 16


def print_players(recordings: Sequence[Judged]) -> None:
    """Each file's name has a line of its own, so a long path squeezes no column."""
    for recording in recordings:
        several = any(record["level"] > 1 for record in recording.records)
        everybody = zip(recording.records, recording.reviews, strict=True)
        for level, group in groupby(everybody, lambda player: player[0]["level"]):
            players, title = list(group), recording.name + f", level {level}" * several
            print_table(_HEADINGS, (_player_row(record) for record, _ in players), title)
            print_table(_ACCURACY_HEADINGS, _accuracy_rows(players))
            # A match file is no demo, and q2pro cannot play it.
            seeks = "" if "id" in players[0][0] else " (in q2pro: seek m:ss)"
            print_table((*_MOMENT_HEADINGS, f"Moments to watch{seeks}"), _moment_rows(players))
        for cause in recording.missing_maps.values():
            print(f"\nIn this recording, sight was not examined: {cause}.")
        if not recording.records:
            print(f"\n{recording.name}\nnobody in play")
    if recordings:
        print()


def summary(recordings: Sequence[Judged], unread: int, passed_over: int) -> str:
    outcomes = [outcome(record) for judged in recordings for record in judged.records]
    labels = Counter(each.label for each in sorted(outcomes, key=lambda o: TONES.index(o.tone)))
    tally = ", ".join(
        counted(count, label) if label.endswith(" finding") else f"{count} {label}"
        for label, count in labels.items()
    )
    parts = [f"Read {counted(len(recordings), 'recording')}: {tally or 'no players'}."]
    if empty := sum(not judged.records for judged in recordings):
        parts.append(f"{empty} had nobody in play.")
    if unread:
        parts.append(f"Could not read {counted(unread, 'file')}.")
    if passed_over:
        parts.append(f"Passed over {counted(passed_over, 'file')} with no recording.")
    return " ".join(parts)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _accuracy_rows(players: Sequence[tuple[Record, Review]]) -> Iterator[list[str]]:
    for record, review in players:
        traced = [each for each in review.accuracy if each.hits is not None]
        for place, each in enumerate(traced):
            yield [
                *(("", "") if place else _who(record)),
                each.weapon,
                each.own,
                each.others or "-",
            ]


def _moment_rows(players: Sequence[tuple[Record, Review]]) -> Iterator[list[str]]:
    for record, review in players:
        for detector, moments in review.moments.items():
            yield [*_who(record), detector, "  ".join(moments)]


def _who(record: Record) -> tuple[str, str]:
    name = record["name"]
    if len(name) > _NAME_WIDTH:  # Only a track file's name is this long, and the title has it.
        name = f"{name[: _NAME_WIDTH - 3]}..."
    return f"{record['slot']}" + f"-{record['owner']}" * (record["owner"] > 1), name


def _player_row(record: Record) -> list[str | Text]:
    said = outcome(record)
    return [
        *_who(record),
        Text(said.label, _STYLES[said.tone]),
        "-" if record["score"] is None else f"{record['score']:+.2f}",
        f"{record['live_s']:.0f} s",
        said.why,
    ]
