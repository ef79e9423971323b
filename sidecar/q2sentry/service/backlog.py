"""The datagrams that wait to be read. Work that can wait gives way to them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

_BUSY_DATAGRAMS = 200
_REST_PER_WORK = 4
_LONGEST_REST_S = 1.0


class Backlog:
    def __init__(self) -> None:
        self.datagrams = 0

    @contextlib.asynccontextmanager
    async def giving_way(self) -> AsyncIterator[None]:
        """Rests after a piece of work, so that a busy feed keeps most of the core."""
        started_s = time.process_time()
        yield
        rest = _REST_PER_WORK * min(1, self.datagrams / _BUSY_DATAGRAMS)
        await asyncio.sleep(min(_LONGEST_REST_S, rest * (time.process_time() - started_s)))
