"""The one progress bar and the one table printer."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

Step = Callable[[], None]

_LOG_LINES = 4
_LEAST_LAST_WIDTH = 24
_UNLIMITED_WIDTH = 10_000


@contextlib.contextmanager
def progress(title: str, steps: int, *, in_logs: bool = True, bar: bool = True) -> Iterator[Step]:
    """Yields the function to call after each step. A terminal gets a bar, and a log a few lines."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    if console.is_terminal and bar:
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
