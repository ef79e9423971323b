"""Shows how far a long job has come: a bar on a terminal, and plain lines in a log."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

Step = Callable[[], None]
_LINES = 4


@contextlib.contextmanager
def stage(title: str, steps: int) -> Iterator[Step]:
    """Yields the function to call after each step."""
    console = Console(stderr=True, markup=False, highlight=False)
    if console.is_terminal:
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
        )
        with Progress("{task.description:<42}", *columns, console=console) as progress:
            task = progress.add_task(title, total=steps)
            yield lambda: progress.advance(task)
            progress.update(task, completed=steps)
        return
    done = 0

    def step() -> None:
        nonlocal done
        done += 1
        if steps >= 4 * _LINES and done % -(-steps // _LINES) == 0 and done < steps:
            console.print(f"  {done} of {steps}")

    console.print(f"{title} ...")
    yield step
