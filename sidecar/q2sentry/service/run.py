"""`q2sentry serve`: the sockets, the timers and the signals."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass

from q2sentry.base.addresses import Endpoint, bind
from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.service import instance
from q2sentry.service.sidecar import Sidecar
from q2sentry.settings import Settings
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.listener import Listener

log = logging.getLogger(__name__)

# Waking costs more than a datagram does, so they are left to gather for a tick.
_GATHER_S = 0.1
# A batch costs some milliseconds however small it is, which is most of what one server costs. So
# while more frames keep coming, they are judged only this often.
_JUDGE_EVERY_S, _FRAMES_AT_ONCE = 2.0, 500
# A replay waits for answers before it sends more.
_GATHER_FOR_REPLAY_S = 0.005
_DATAGRAMS_AT_ONCE = 1024
# A crash loses the play since the last checkpoint, and that must stay under a minute.
CHECKPOINT_EVERY_S = 50.0
# A purge empties SQLite's log, which writes every window to the disk once more.
PURGE_EVERY_S = 3600.0
_MOST_LOSSES_NAMED = 50

Chore = Callable[[], Awaitable[object]]
# Answers HTTP on the socket for as long as it is entered.
Face = Callable[[Sidecar, socket.socket], contextlib.AbstractAsyncContextManager[None]]


@dataclass(frozen=True)
class Running:
    sidecar: Sidecar
    listen: Endpoint
    http: Endpoint


async def serve(settings: Settings, face: Face) -> None:
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)  # It must not kill a start-up.
    async with running(settings, face) as started, asyncio.TaskGroup() as reloads:
        loop.add_signal_handler(
            signal.SIGHUP,
            lambda: (
                stop.is_set() or reloads.create_task(started.sidecar.models.try_reload("SIGHUP"))
            ),
        )
        tune_interpreter()
        await stop.wait()
        log.info("stopping")


def tune_interpreter() -> None:
    gc.freeze()  # Spares each full collection a walk through every imported module.
    # A batch makes thousands of objects that end with it. Collecting meanwhile only ages them.
    gc.set_threshold(50_000, 20)
    # The loop gives up the GIL at each datagram, and must not wait long for a worker to return it.
    sys.setswitchinterval(0.0005)


@contextlib.asynccontextmanager
async def running(
    settings: Settings, face: Face, clock: Clock | None = None
) -> AsyncIterator[Running]:
    state = StateDir(settings.state_dir)
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(instance.exclusive(state))
        key = state.key(create=True)
        udp = stack.enter_context(
            bind(Endpoint.parse(settings.listen), socket.SOCK_DGRAM, "--listen")
        )
        tcp = stack.enter_context(bind(Endpoint.parse(settings.http), socket.SOCK_STREAM, "--http"))
        listen, http = (Endpoint(*bound.getsockname()[:2]) for bound in (udp, tcp))

        listener = Listener(udp, settings.limits.queued_datagrams)
        sidecar = Sidecar(settings, key, listener.send, clock or Clock())
        stack.push_async_callback(_close, sidecar)
        if sidecar.discord:
            sidecar.discord.pages_at = settings.external_url or f"http://{http.reachable()}"
        await sidecar.load()
        await stack.enter_async_context(_working(sidecar, listener))

        await stack.enter_async_context(face(sidecar, tcp))
        stack.enter_context(instance.announced(state, listen, http))
        log.info("listening for plugins on udp://%s; pages at http://%s/", listen, http)
        log.info(
            "model %s; automatic kicking is %s; state in %s",
            sidecar.models.model.identity,
            sidecar.policy.rules.summary(),
            state.path,
        )
        yield Running(sidecar, listen, http)


async def _close(sidecar: Sidecar) -> None:
    if lost := await sidecar.close():
        rest = [f"and {len(lost) - _MOST_LOSSES_NAMED} more"] * (len(lost) > _MOST_LOSSES_NAMED)
        cause = sidecar.database.problem or sidecar.casework.problem()
        named = "; ".join(lost[:_MOST_LOSSES_NAMED] + rest)
        raise Q2SentryError(f"stopped, and lost what was not saved: {named}\nThe cause: {cause}")


@contextlib.asynccontextmanager
async def _working(sidecar: Sidecar, listener: Listener) -> AsyncIterator[None]:
    stopping = asyncio.Event()

    async def repeat(period_s: float, chore: Chore) -> None:
        # Never cancelled, so that a write is not abandoned halfway.
        while not stopping.is_set():
            due = asyncio.get_running_loop().time() + period_s
            with _surviving(sidecar):
                await chore()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await stopping.wait()

    async def file_cases() -> None:
        while not stopping.is_set():
            await sidecar.casework.work_waiting.wait()
            sidecar.casework.work_waiting.clear()
            with _surviving(sidecar):
                more = True
                while more and not stopping.is_set():
                    async with sidecar.backlog.giving_way():
                        more = await sidecar.casework.file_some()

    chores: list[Coroutine[None, None, None]] = [
        repeat(1.0, sidecar.each_second),
        repeat(0.5, sidecar.enforce),
        repeat(1.0, sidecar.notice_returns),
        repeat(1.0, sidecar.models.reload_if_changed),
        repeat(1.0, lambda: sidecar.game_hits.refit_seldom(sidecar.clock.now())),
        repeat(1.0, sidecar.recorder.write_if_due),
        repeat(CHECKPOINT_EVERY_S, sidecar.save),
        repeat(PURGE_EVERY_S, sidecar.purge),
        file_cases(),
    ]
    finishing = [asyncio.create_task(chore) for chore in chores]
    endless = [asyncio.create_task(work) for work in (listener.run(), _digest(sidecar, listener))]
    if sidecar.discord:
        endless.append(asyncio.create_task(sidecar.discord.run()))
    try:
        yield
    finally:
        stopping.set()
        await sidecar.kicker.settled()  # The answers come through the feed.
        for task in endless:
            task.cancel()
        await asyncio.wait(endless)
        listener.drain()
        with _surviving(sidecar):
            sidecar.feed.digest(listener.take(len(listener)), sidecar.clock.now())
        sidecar.casework.work_waiting.set()
        await asyncio.wait(finishing)


async def _digest(sidecar: Sidecar, listener: Listener) -> None:
    engine, dropped = sidecar.engine, sidecar.feed.receiver.dropped
    # The kernel's buffer may not last for a whole batch.
    engine.detectors.before_each = listener.drain_if_busy
    hurried, due_at = False, 0.0
    while True:
        sidecar.backlog.datagrams = len(listener)
        dropped[Drop.QUEUE_FULL] = listener.overflowed
        dropped[Drop.KERNEL] = listener.kernel_drops()
        arrivals, now = listener.take(_DATAGRAMS_AT_ONCE), sidecar.clock.now()
        with _surviving(sidecar):
            sidecar.feed.take(arrivals, now)
            enough = engine.frames_waiting >= _FRAMES_AT_ONCE or time.monotonic() >= due_at
            if enough or hurried or not arrivals:
                due_at = time.monotonic() + _JUDGE_EVERY_S
                listener.drain_if_busy()
                engine.flush(now)
        hurried = any(server.replay and server.up(now) for server in engine.servers)
        await asyncio.sleep(0 if len(listener) else _GATHER_FOR_REPLAY_S if hurried else _GATHER_S)


@contextlib.contextmanager
def _surviving(sidecar: Sidecar) -> Iterator[None]:
    """One chore's bug must not end the watch, nor pass unseen."""
    try:
        yield
    except Exception:
        sidecar.internal_errors += 1
        if sidecar.internal_errors.bit_count() == 1:  # Ever more rarely, to spare the disk.
            log.exception("internal error number %d; please report it", sidecar.internal_errors)
