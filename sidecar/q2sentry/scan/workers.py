"""Spreads jobs over the cores, in processes that can be stopped at any moment."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

from threadpoolctl import threadpool_limits

from q2sentry.base.errors import Q2SentryError

Item = TypeVar("Item")
Result = TypeVar("Result")
Report = Callable[[float], None]  # Takes the share of the work that is done.


def in_parallel(
    job: Callable[[Item, Report], Result], items: Sequence[Item], report: Report
) -> Generator[Result, None, None]:
    """Each item's result, in order. Closing the generator ends every worker at once.

    The standard pools cannot do that: one waits for its running jobs, and the other hangs when a
    worker is killed. `job` is pickled once for each worker.
    """
    shares = [0.0] * len(items)

    def note(index: int, share: float) -> None:
        shares[index] = share
        report(sum(shares) / len(items))

    if (count := min(len(items), _cores())) < 2:
        yield from (job(item, partial(note, index)) for index, item in enumerate(items))
        return
    with ExitStack() as stack:
        idle = [stack.enter_context(_worker()) for _ in range(count)]
        try:
            for pipe in idle:
                pipe.send(job)
            yield from _in_order(idle, items, note)
        except (EOFError, ConnectionError):
            raise Q2SentryError("a process of this scan was killed. Is memory short?") from None


def _in_order(
    idle: list[Connection], items: Sequence[Item], note: Callable[[int, float], None]
) -> Iterator[Any]:
    waiting = iter(enumerate(items))
    busy: dict[Connection, int] = {}
    results: dict[int, object] = {}
    for due in range(len(items)):
        while due not in results:
            while idle and (task := next(waiting, None)):
                busy[pipe := idle.pop()] = task[0]
                pipe.send(task[1])
            for pipe in cast(list[Connection], wait(busy)):
                kind, value = pipe.recv()
                if kind == "error":
                    raise value
                note(busy[pipe], value if kind == "share" else 1)
                if kind == "result":
                    results[busy.pop(pipe)] = value
                    idle.append(pipe)
        yield results.pop(due)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _worker() -> Iterator[Connection]:
    # Forking is unsafe beside the threads of numpy and the progress bar.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(theirs,), daemon=True)
    # Ctrl-C is the parent's to act on, so a worker is born with it blocked. The tracker, which
    # `start` would otherwise launch, unblocks it.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with theirs:
            process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    with ours:
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _work(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        job = pipe.recv()
        threadpool_limits(1)
        while True:
            item = pipe.recv()
            try:
                pipe.send(("result", job(item, lambda share: pipe.send(("share", share)))))
            except Q2SentryError as error:
                pipe.send(("error", error))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
