"""Progress bars, and the one table printer."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table
from rich.text import Text

from q2sentry.base.text import printable

Step = Callable[[], None]

_LOG_LINES = 4
_LOG_EVERY_S = 5
_LEAST_LAST_WIDTH = 24
_UNLIMITED_WIDTH = 10_000


@contextlib.contextmanager
def progress(title: str, steps: int, *, in_logs: bool = True) -> Iterator[Step]:
    """Yields the function to call after each step. A terminal gets a bar, and a log a few lines."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    if console.is_terminal:
        columns = (
            "{task.description:<42}",
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
        )
        with Progress(
            *columns, console=console, transient=not in_logs, redirect_stdout=False
        ) as shown:
            task = shown.add_task(title, total=steps)
            yield lambda: shown.advance(task)
            shown.update(task, completed=steps)
        return
    console.quiet, done = not in_logs, 0

    def step() -> None:
        nonlocal done
        done += 1
        if steps >= 4 * _LOG_LINES and done % -(-steps // _LOG_LINES) == 0 and done < steps:
            console.print(f"  {done} of {steps}")

    console.print(f"{title} ...")
    yield step


@contextlib.contextmanager
def meter(
    title: str, *, in_logs: bool = True, bar: bool = True
) -> Iterator[Callable[[float], None]]:
    """For work without even steps. Yields the function to tell which share is done.

    A terminal gets a bar. A log gets a line now and then, so none for a short job.
    """
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    if console.is_terminal and bar:
        columns = SpinnerColumn(), title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as shown:
            task = shown.add_task(title, total=1)
            yield lambda share: shown.update(task, completed=share)
        return
    console.quiet, said_at = not (in_logs or console.is_terminal), time.monotonic()

    def log(share: float) -> None:
        nonlocal said_at
        if share < 1 and time.monotonic() - said_at >= _LOG_EVERY_S:
            said_at = time.monotonic()
            console.print(f"{title}: {share:.0%}")

    yield log


def say(line: str) -> None:
    """Prints a line that may quote a player's or a file's name."""
    print(printable(line))


def warn(line: str) -> None:
    print(printable(f"q2sentry: warning: {line}"), file=sys.stderr)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str | Text]], title: str = ""
) -> None:
    """Prints nothing without rows. Only the last column wraps, so an id can always be copied."""
    columns = [Column(name, no_wrap=True) for name in headings[:-1]]
    table = Table(*columns, Column(headings[-1], overflow="fold"), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text.assemble(cell) for cell in row))  # So a name is never read as markup.
    if not table.row_count:
        return
    console = Console()
    console.width, fitting = _UNLIMITED_WIDTH, console.width
    if console.is_terminal or "COLUMNS" in os.environ:
        last = max(len(str(cell)) for cell in table.columns[-1].cells)
        console.width = max(fitting, console.measure(table).maximum - last + _LEAST_LAST_WIDTH)
    console.print()
    if title:
        console.print(Text(title, "cyan"), soft_wrap=True)
    console.print(table)
