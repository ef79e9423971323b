"""Stands in for a game server's plugin on a real socket, for replays and the demo."""

import contextlib
import select
import time
from collections.abc import Iterable
from typing import Self

from q2sentry.base.addresses import Endpoint, connect_udp
from q2sentry.base.errors import Q2SentryError
from q2sentry.events import TICKS_PER_SECOND, Goodbye, Heartbeat, Leave, Presence
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import MAX_DATAGRAM
from q2sentry.sources.feed.sender import Sender

# Unanswered datagrams stay few enough for the smallest usual receive buffer.
_IN_FLIGHT = 128
_PATIENCE_S = 10.0
_ASK_EVERY_S = 0.25


class StandIn:
    """Unlike a plugin it waits for the sidecar, so that no speed makes it lose samples."""

    def __init__(
        self,
        to: Endpoint,
        key: bytes,
        name: str,
        *,
        map_name: str = "",
        map_checksum: int | None = None,
    ) -> None:
        self.tick = 0
        self.kicked: set[int] = set()
        self._to = to
        self._names = name.encode(), map_name.encode()
        self._checksum = map_checksum
        self._sender = Sender(key)
        self._socket = connect_udp(to)
        self._socket.setblocking(False)
        self._beat_at = 0.0

    def __enter__(self) -> Self:
        try:
            self.catch_up()  # The handshake,
            self.catch_up()  # and a heartbeat that counts.
        except BaseException:
            self._socket.close()
            raise
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._socket:
            if error_type is None:
                self.catch_up()
            for _repeat in range(3):
                self.send([Goodbye()])

    def run_tick(self, records: Iterable[wire.Record]) -> None:
        if self.tick % TICKS_PER_SECOND == 0:
            self._beat()
        # A kicked player stays out. Their samples need no sifting, as nobody is known by them.
        self.send(
            record
            for record in records
            if not (isinstance(record, Presence) and record.connection in self.kicked)
        )
        self._listen(0)
        if self._sender.sent - self._sender.answered > _IN_FLIGHT:
            self.catch_up(within=_IN_FLIGHT // 2)
        self.tick += 1

    def wait_until(self, moment: float) -> None:
        while (left_s := moment - time.monotonic()) > 0:
            if time.monotonic() - self._beat_at > 1:
                self._beat()
            self._listen(min(left_s, 1))

    def send(self, records: Iterable[wire.Record]) -> None:
        for datagram in self._sender.seal(records):
            with contextlib.suppress(OSError):
                self._socket.send(datagram)

    def catch_up(self, within: int = 0) -> None:
        """Returns when the sidecar has answered all but that many of the datagrams sent."""
        wanted, deadline = self._sender.sent + 1 - within, time.monotonic() + _PATIENCE_S
        self._beat()
        while self._sender.answered < wanted:
            if time.monotonic() > deadline:
                raise Q2SentryError(
                    f"no sidecar answers at udp://{self._to}. Is `q2sentry serve` listening there, "
                    "and does it use the key in this --state-dir?"
                )
            if time.monotonic() - self._beat_at > _ASK_EVERY_S:
                self._beat()
            self._listen(_ASK_EVERY_S)

    def _beat(self) -> None:
        self._beat_at = time.monotonic()
        clock_ms = int(1000 * self._beat_at)
        beat = Heartbeat(self.tick, clock_ms, 3, TICKS_PER_SECOND, 0, True, True, *self._names)
        self.send([beat._replace(map_checksum=self._checksum)])

    def _listen(self, timeout_s: float) -> None:
        while select.select([self._socket], [], [], timeout_s)[0]:
            timeout_s = 0
            with contextlib.suppress(OSError):  # Nobody is listening yet.
                for record in self._sender.hear(self._socket.recv(MAX_DATAGRAM)):
                    if isinstance(record, wire.Kick):
                        self._obey(record)

    def _obey(self, kick: wire.Kick) -> None:
        self.kicked.add(kick.connection)
        done = wire.KickResult(kick.kick_id, wire.KickOutcome.KICKED)
        self.send([Leave(kick.connection), done])
