"""The UDP socket, and the bounded queue between it and the pipeline."""

import contextlib
import socket
import struct
from collections import deque
from typing import cast

import asyncio_dgram

from q2sentry.feed.envelope import MAX_DATAGRAM
from q2sentry.feed.link import SocketAddress
from q2sentry.feed.receiver import Arrival

_RECEIVE_BUFFER = 16 << 20  # The kernel cuts this to net.core.rmem_max.
_DRAIN_AT_ONCE = 4096
# Linux's SO_MEMINFO is an array of counters, of which the ninth is drops.
_SO_MEMINFO = 55
_MEMINFO_DROPS = struct.Struct("32xI")


class Listener:
    def __init__(self, bound: socket.socket, capacity: int) -> None:
        self.capacity = capacity
        self.overflowed = 0
        self._queue: deque[Arrival] = deque()
        self._socket = bound
        bound.setblocking(False)
        with contextlib.suppress(OSError):
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)

    def __len__(self) -> int:
        return len(self._queue)

    async def run(self) -> None:
        """Does nothing but move datagrams, because asyncio-dgram's own queue has no limit."""
        stream = await asyncio_dgram.from_socket(self._socket.dup())
        try:
            while True:
                with contextlib.suppress(OSError):  # An earlier send's error surfaces here.
                    datagram, address = await stream.recv()
                    self._put((datagram[: MAX_DATAGRAM + 1], cast(SocketAddress, address)))
                # asyncio reads one datagram per turn of the loop, too few when turns are long.
                self.drain()
        finally:
            stream.close()

    def drain(self) -> None:
        with contextlib.suppress(OSError):
            for _ in range(_DRAIN_AT_ONCE):
                self._put(self._socket.recvfrom(MAX_DATAGRAM + 1))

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
