"""A client's end of Quake 2's sequenced packets, with one reliable message in flight at a time."""

import struct
from collections import deque

from q2lab.protocol import has_known_salt, next_known_salt

_RELIABLE = 1 << 31


class Channel:
    def __init__(self, qport: int) -> None:
        self._qport = qport
        self._sent = next_known_salt(0) - 1
        self._received = self._received_parity = 0
        self._waiting: deque[bytes] = deque()
        self._in_flight, self._in_flight_since, self._parity = b"", 0, 0
        self._was_lost = False

    def send_reliably(self, message: bytes) -> None:
        self._waiting.append(message)

    def packets(self, unreliable: bytes, skip: int = 0) -> list[bytes]:
        """What to send. The server will count `skip` packets as lost just before the last."""
        packets = []
        if not has_known_salt(self._sent + 1 + skip):
            self._sent = next_known_salt(self._sent) - 1
            packets.append(self._packet(b""))  # Takes the leap, which must not look like loss.
        self._sent += skip
        return [*packets, self._packet(unreliable)]

    def _packet(self, unreliable: bytes) -> bytes:
        self._sent += 1
        reliable = b""
        if self._waiting and not self._in_flight:
            # Servers ignore all but the first few console commands in a packet.
            count = min(len(self._waiting), 6)
            reliable = self._in_flight = b"".join(self._waiting.popleft() for _ in range(count))
            self._parity ^= 1
        elif self._was_lost:
            reliable = self._in_flight
        if reliable:
            self._in_flight_since, self._was_lost = self._sent, False
        sequence = self._sent | _RELIABLE * bool(reliable)
        ack = self._received | _RELIABLE * self._received_parity
        return struct.pack("<IIH", sequence, ack, self._qport) + reliable + unreliable

    def receive(self, packet: bytes) -> bytes:
        """The payload, which is empty for a stale packet."""
        sequence, ack = struct.unpack_from("<II", packet)
        if sequence & ~_RELIABLE <= self._received:
            return b""
        self._received = sequence & ~_RELIABLE
        self._received_parity ^= sequence >> 31
        if ack >> 31 == self._parity:
            self._in_flight = b""
        self._was_lost = bool(self._in_flight) and ack & ~_RELIABLE >= self._in_flight_since
        return packet[8:]
