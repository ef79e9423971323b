"""What a scan shows a person: progress, the table and the summary."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from q2sentry.scan.judging import Judged, Record

_STYLES = {"bot": "bold red", "human": "green", "undecided": "yellow"}
_VERDICT_WIDTH = max(map(len, _STYLES))
_NAME_WIDTH = 16


@contextmanager
def progress(total: int, *, streaming: bool) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each file. Only a terminal gets a bar."""
    # Records that stream to the same terminal show the progress by themselves.
    wanted = sys.stderr.isatty() and not (streaming and sys.stdout.isatty())
    if not wanted:
        yield lambda: None
        return
    columns = ("Scanning", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def print_table(recordings: Sequence[Judged]) -> None:
    """Each file's name has a line of its own, so a long path squeezes no column."""
    if not recordings:
        return
    console = Console(soft_wrap=True)
    heading = _line("Slot", "Name", "Verdict", "Score", "Live", "Why")
    console.print(Text(heading.plain, "bold"))
    for recording in recordings:
        several = any(record["level"] > 1 for record in recording.records)
        level = None
        for record in recording.records:
            if record["level"] != level:
                level = record["level"]
                console.print(Text(recording.name + f", level {level}" * several, "cyan"))
            console.print(_player_line(record))
        if not recording.records:
            console.print(Text(recording.name, "cyan"), Text("        nobody in play"), sep="\n")
    console.print()


def summary(recordings: Sequence[Judged], unread: int, passed_over: int) -> str:
    verdicts = Counter(record["verdict"] for judged in recordings for record in judged.records)
    tally = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in _STYLES)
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


def _player_line(record: Record) -> Text:
    slot = f"{record['slot']}" + f"-{record['owner']}" * (record["owner"] > 1)
    score = "-" if record["score"] is None else f"{record['score']:+.2f}"
    why = record["reason"]
    if record["flagged_at_s"] is not None:
        why += f" (flagged at {record['flagged_at_s']:.0f} s)"
    name = record["name"]
    if len(name) > _NAME_WIDTH:  # Only a track file's, which stands in full on the line above.
        name = f"{name[: _NAME_WIDTH - 3]}..."
    return _line(slot, name, record["verdict"], score, f"{record['live_s']:.0f} s", why)


def _line(slot: str, name: str, verdict: str, score: str, live: str, why: str) -> Text:
    # As Text, a name is never read as markup.
    return Text.assemble(
        f"{slot:>6}  {name:<{_NAME_WIDTH}}  ",
        (f"{verdict:<{_VERDICT_WIDTH}}", _STYLES.get(verdict, "")),
        f"  {score:>6}  {live:>6}  {why}",
    )
