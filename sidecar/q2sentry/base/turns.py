"""Lets long work on the event loop take turns with the feed.

A thread would hold the feed up for longer, since the listener waits for the GIL at each datagram.
"""

import asyncio
import time

_LONGEST_S = 0.02


class Turn:
    def __init__(self) -> None:
        self._began_at = time.monotonic()

    async def end_if_long(self) -> None:
        if time.monotonic() - self._began_at > _LONGEST_S:
            await asyncio.sleep(0)
            self._began_at = time.monotonic()
