"""The sidecar's end of the wire, without the socket: handshakes, checks and replies."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from q2sentry.events import Heartbeat
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Drop, Envelope, Rejected, Signer
from q2sentry.sources.feed.link import Link, SocketAddress

Arrival = tuple[bytes, SocketAddress]
Send = Callable[[bytes, SocketAddress], None]

# Forgetting a link is safe: its plugin gets a new nonce, which voids all earlier traffic.
_FORGET_LINK_AFTER_S = 60.0
_CROWD_OUT_AFTER_S = 3.0
_INWARD = Direction.FROM_PLUGIN  # Looking up a member is slow.


class Receiver:
    def __init__(self, key: bytes, send: Send, max_links: int) -> None:
        self.links: dict[int, Link] = {}
        self.accepted = 0
        self.records_dropped = 0  # From accepted datagrams, for a value that we cannot use.
        self.dropped: Counter[Drop] = Counter()
        self.last_dropped_from: dict[Drop, str] = {}
        self._signer = Signer(key)
        self._send = send
        self._max_links = max_links
        self._waiting: set[Link] = set()

    def receive(
        self, arrivals: Iterable[Arrival], now: float
    ) -> Iterator[tuple[Link, list[wire.Record]]]:
        """Each link's records in the order sent. Call it even with no arrivals: waits run out."""
        for datagram, address in arrivals:
            try:
                load_id, nonce, sequence, body = envelope = self._signer.open(_INWARD, datagram)
                link = self.links.get(load_id)
                if link is None or nonce != link.nonce:
                    self._challenge(link, envelope, address, now)
                    continue
                records, unreadable = wire.decode_counting(body)
                ready = link.take(sequence, records, now)
            except Rejected as rejected:
                self.count_drop(rejected.reason, address[0])
                continue
            self.accepted += 1
            self.records_dropped += unreadable
            link.address = address
            if ready is not records:  # Something came out of order.
                self._waiting.add(link)
            for record in records:
                if type(record) is Heartbeat:
                    self.reply(link, [wire.Hello(sequence)])
                    break
            yield link, ready
        for link in self._waiting:
            yield link, link.release(now)
        self._waiting = {link for link in self._waiting if link.waiting}

    def reply(
        self, link: Link, records: Iterable[wire.Record], to: SocketAddress | None = None
    ) -> None:
        for body in wire.bodies(records):
            link.sent += 1
            envelope = Envelope(link.load_id, link.nonce, link.sent, body)
            self._send(self._signer.seal(Direction.FROM_SIDECAR, envelope), to or link.address)

    def count_drop(self, reason: Drop, host: str) -> None:
        self.dropped[reason] += 1
        self.last_dropped_from[reason] = host

    def forget_silent_links(self, now: float) -> None:
        for link in list(self.links.values()):
            if now - link.heard_at > _FORGET_LINK_AFTER_S:
                del self.links[link.load_id]

    def _challenge(
        self, link: Link | None, envelope: Envelope, address: SocketAddress, now: float
    ) -> None:
        if link is None:
            if len(self.links) >= self._max_links:
                quietest = min(self.links.values(), key=lambda old: old.heard_at)
                if now - quietest.heard_at < _CROWD_OUT_AFTER_S:
                    raise Rejected(Drop.TOO_MANY_SERVERS)
                del self.links[quietest.load_id]
            link = Link(envelope.load_id, secrets.randbits(64) | 1, address, now)
            self.links[link.load_id] = link
        # The link's own address stays: a replayed datagram must not redirect kicks.
        self.reply(link, [wire.Hello(envelope.sequence)], to=address)
        if envelope.nonce:
            raise Rejected(Drop.STALE_NONCE)
        if link.established:
            raise Rejected(Drop.REPLAYED)
