"""The UDP socket, and the bounded queue between it and the pipeline."""

import asyncio
import contextlib
import math
import socket
import struct
from collections import deque
from typing import cast

import asyncio_dgram

from q2sentry.sources.feed.envelope import MAX_DATAGRAM
from q2sentry.sources.feed.link import SocketAddress
from q2sentry.sources.feed.receiver import Arrival

_RECEIVE_BUFFER = 16 << 20  # The kernel cuts this to net.core.rmem_max.
_DRAIN_AT_ONCE = 4096
_BUSY_WAKES, _BUSY_WITHIN_S = 50, 0.1
_DRAINED_PER_WAKE = 10  # Long turns of the loop have few wakes, however busy it is.
_POLL_S, _QUIET_POLLS = 0.01, 10
# Linux's SO_MEMINFO is an array of counters, of which the ninth is drops.
_SO_MEMINFO = 55
_MEMINFO_DROPS = struct.Struct("32xI")


class Listener:
    def __init__(self, bound: socket.socket, capacity: int) -> None:
        self.capacity = capacity
        self.overflowed = 0
        self._queue: deque[Arrival] = deque()
        self._socket = bound
        self._polling = False
        bound.setblocking(False)
        with contextlib.suppress(OSError):
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)

    def __len__(self) -> int:
        return len(self._queue)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(OSError):  # Out of descriptors: polling needs none.
                await self._wake_for_each()
            self._polling = True
            await self._poll()
            self._polling = False

    def drain(self) -> int:
        """Queues what is waiting in the socket, and says how many that was."""
        count = 0
        with contextlib.suppress(OSError):
            while count < _DRAIN_AT_ONCE:
                self._put(self._socket.recvfrom(MAX_DATAGRAM + 1))
                count += 1
        return count

    def drain_if_busy(self) -> None:
        """For use during long work. While it is quiet, asyncio may hold an earlier datagram."""
        if self._polling:
            self.drain()

    async def _wake_for_each(self) -> None:
        """Until it gets busy. It only moves datagrams, as asyncio-dgram's queue has no limit."""
        loop = asyncio.get_running_loop()
        wakes: deque[float] = deque([-math.inf], maxlen=_BUSY_WAKES)
        stream = await asyncio_dgram.from_socket(self._socket.dup())
        try:
            while loop.time() - wakes[0] > _BUSY_WITHIN_S:
                with contextlib.suppress(OSError):  # An earlier send's error surfaces here.
                    datagram, address = await stream.recv()
                    self._put((datagram[: MAX_DATAGRAM + 1], cast(SocketAddress, address)))
                # asyncio reads one datagram per turn of the loop, too few when turns are long.
                wakes.extend([loop.time()] * (1 + self.drain() // _DRAINED_PER_WAKE))
        finally:
            stream.close()

    async def _poll(self) -> None:
        """Until it gets quiet. A wake-up costs several times what its datagram does."""
        empty_polls = 0
        while empty_polls < _QUIET_POLLS:
            count = self.drain()
            empty_polls = 0 if count else empty_polls + 1
            await asyncio.sleep(0 if count == _DRAIN_AT_ONCE else _POLL_S)

    def take(self, most: int) -> list[Arrival]:
        return [self._queue.popleft() for _ in range(min(most, len(self._queue)))]

    def send(self, datagram: bytes, address: SocketAddress) -> None:
        # Whatever matters is sent again, so a reply is never queued or waited for.
        with contextlib.suppress(OSError):
            self._socket.sendto(datagram, address)

    def kernel_drops(self) -> int:
        try:
            counters = self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO_DROPS.size)
            return int(_MEMINFO_DROPS.unpack(counters)[0])
        except (OSError, struct.error):
            return 0

    def _put(self, arrival: Arrival) -> None:
        if len(self._queue) < self.capacity:
            self._queue.append(arrival)
        else:
            self.overflowed += 1
