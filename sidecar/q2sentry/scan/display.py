"""What a scan shows a person: who to look at, each recording's tables, and the summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from q2sentry.base.terminal import print_table, say
from q2sentry.evidence.summary import TONES, outcome, title
from q2sentry.scan.judging import Record, without_map
from q2sentry.scan.labels import names_a_path
from q2sentry.scan.pile import HOW_TO_SEEK, Appearance, Pile, Totals, counted

_STYLES = {"bot": "bold red", "found": "red", "human": "green", "undecided": "yellow"}
_SUSPECT_HEADINGS = ("Name", "How sure", "Found in", "Start with")
_TOTALS_HEADINGS = ("Name", "Verdict", "Recordings", "Play", "Shots that hit")
_HEADINGS = ("Slot", "Name", "Verdict", "Score", "Live", "Why")
_ACCURACY_HEADINGS = ("Slot", "Name", "Weapon", "Accuracy", "The others'")
_MOMENT_HEADINGS = ("Slot", "Name", "Finding", "Moments to watch")
_NAME_WIDTH = 16
_FIRST_SEEKS = 3


def print_pile(pile: Pile) -> None:
    if pile.recordings:
        say(f"{pile.headline} {pile.gaps}".strip())
    print_table(_SUSPECT_HEADINGS, map(_suspect_row, pile.to_look_at), "Who to look at")
    if pile.has_seeks:
        print(f"\n{HOW_TO_SEEK}")
    _print_not_judged(pile)
    if len(pile.recordings) - len(pile.empty) > 1:
        print_table(_TOTALS_HEADINGS, map(_totals_row, pile.everybody), "Totals, by name")
    for name, appearances in groupby(pile.in_order, lambda each: each.recording):
        # Each file's name has a line of its own, so a long one squeezes no column.
        for where, group in groupby(appearances, lambda each: each.where):
            players = list(group)
            print_table(_HEADINGS, (_player_row(each.record) for each in players), where)
            print_table(_ACCURACY_HEADINGS, _accuracy_rows(players))
            print_table(_MOMENT_HEADINGS, _moment_rows(players))
        for map_name, cause in pile.recordings[name].missing_maps.items():
            told = f"In this recording, sight was not examined: {cause}."
            print(f"\n{without_map(map_name) if names_a_path(cause) else told}")
    if pile.recordings:
        print()


def _print_not_judged(pile: Pile) -> None:
    if pile.not_judged or pile.passed_over:
        print("\nNot judged")
    for line in pile.not_judged:
        print(f"  {line}")
    if pile.passed_over:
        print(f"  No recording: {', '.join(pile.passed_over)}")


def summary(pile: Pile) -> str:
    outcomes = [outcome(each.record) for each in pile.appearances]
    labels = Counter(each.label for each in sorted(outcomes, key=lambda o: TONES.index(o.tone)))
    tally = ", ".join(
        counted(count, label) if label.endswith(" finding") else f"{count} {label}"
        for label, count in labels.items()
    )
    parts = [f"Read {counted(len(pile.recordings), 'recording')}: {tally or 'no players'}."]
    if pile.empty:
        parts.append(f"{len(pile.empty)} had nobody in play.")
    if pile.unread:
        parts.append(f"Could not read {counted(len(pile.unread), 'file')}.")
    if pile.passed_over:
        parts.append(f"Passed over {counted(len(pile.passed_over), 'file')} with no recording.")
    return " ".join(parts)


def _suspect_row(totals: Totals) -> list[str | Text]:
    first = totals.foremost
    assert first.sureness
    seeks = " ".join(first.seeks[:_FIRST_SEEKS])
    moments = f", {'seek' if first.review.seekable else 'at'} {seeks}" if seeks else ""
    return [
        _fitted(totals.name),
        Text(first.sureness.level, _STYLES[totals.outcome.tone]),
        f"{totals.found_in} of {totals.recordings}",
        f"{totals.found}: {first.where}{moments}",
    ]


def _totals_row(totals: Totals) -> list[str | Text]:
    said = totals.outcome
    return [
        _fitted(totals.name),
        Text(said.label, _STYLES[said.tone]),
        str(totals.recordings),
        f"{totals.live_s:.0f} s",
        totals.accuracy or "-",
    ]


def _accuracy_rows(players: Sequence[Appearance]) -> Iterator[list[str]]:
    for player in players:
        traced = [each for each in player.review.accuracy if each.hits is not None]
        for place, each in enumerate(traced):
            who = ("", "") if place else _who(player.record)
            yield [*who, title(each.weapon), each.own, each.others or "-"]


def _moment_rows(players: Sequence[Appearance]) -> Iterator[list[str]]:
    for player in players:
        for detector, moments in player.review.moments.items():
            yield [*_who(player.record), title(detector), "  ".join(moments)]


def _who(record: Record) -> tuple[str, str]:
    slot = f"{record['slot']}" + f"-{record['owner']}" * (record["owner"] > 1)
    return slot, _fitted(record["name"])


def _fitted(name: str) -> str:
    """Only a track file's name is too long, and those tend to differ at their ends."""
    half = (_NAME_WIDTH - 2) // 2
    return name if len(name) <= _NAME_WIDTH else f"{name[:half]}..{name[-half:]}"


def _player_row(record: Record) -> list[str | Text]:
    said = outcome(record)
    return [
        *_who(record),
        Text(said.label, _STYLES[said.tone]),
        "-" if record["score"] is None else f"{record['score']:+.2f}",
        f"{record['live_s']:.0f} s",
        said.why,
    ]
