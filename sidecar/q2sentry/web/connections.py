"""Bounds what HTTP clients can hold: connections, time, and lines in the log."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Iterator

from aiohttp import web
from aiohttp.typedefs import Handler

# Well under the usual limit of 1,024 open files, which the database and the feed need too.
MOST_CONNECTIONS = 256
# For a request to arrive, for its answer, and between two requests.
PATIENCE_S = 40.0
_SWEEP_EVERY_S = 5.0


class _EverRarer(logging.Filter):
    """Lets the 1st, 2nd, 4th, 8th... record through, since a client can cause any number."""

    seen = 0

    def filter(self, record: logging.LogRecord) -> bool:
        self.seen += 1
        return self.seen.bit_count() == 1


_log = logging.getLogger(__name__)
_log.addFilter(_EverRarer())


_unhurried: set[web.RequestHandler] = set()


@contextlib.contextmanager
def unhurried(request: web.Request) -> Iterator[None]:
    """For long work that somebody who has signed in waits for."""
    _unhurried.add(request.protocol)
    try:
        yield
    finally:
        _unhurried.discard(request.protocol)


@contextlib.asynccontextmanager
async def serving(app: web.Application, bound: socket.socket) -> AsyncIterator[None]:
    loop = asyncio.get_running_loop()
    active_at: dict[web.RequestHandler, float] = {}  # The longest quiet first.

    def touch(connection: web.RequestHandler) -> None:
        active_at.pop(connection, None)
        active_at[connection] = loop.time()

    def close(connection: web.RequestHandler) -> None:
        del active_at[connection]
        if connection.transport:
            connection.transport.abort()

    def forget_closed() -> None:
        # One that was accepted in this turn of the loop has no transport yet.
        for connection, at in list(active_at.items()):
            if connection.transport is None and loop.time() - at > 1:
                del active_at[connection]

    def accept() -> web.RequestHandler:
        assert runner.server
        if len(active_at) >= MOST_CONNECTIONS:
            forget_closed()
            # The quietest makes way, so that a flood cannot keep the admin or Prometheus out.
            for connection in [each for each in active_at if each.transport][:-MOST_CONNECTIONS]:
                close(connection)
        touch(connection := runner.server())
        return connection

    @web.middleware
    async def noting_activity(request: web.Request, handler: Handler) -> web.StreamResponse:
        touch(request.protocol)
        return await handler(request)

    async def sweep() -> None:
        while True:
            await asyncio.sleep(_SWEEP_EVERY_S)
            forget_closed()
            for connection, at in list(active_at.items()):
                if connection in _unhurried:
                    touch(connection)
                elif loop.time() - at > PATIENCE_S:
                    close(connection)

    app.middlewares.insert(0, noting_activity)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=10, logger=_log)
    await runner.setup()
    listener, sweeping = await loop.create_server(accept, sock=bound), asyncio.create_task(sweep())
    try:
        yield
    finally:
        sweeping.cancel()
        listener.close()
        await runner.cleanup()
