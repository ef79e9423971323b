"""One plugin load's stream: takes each sequence number once, and puts them back in order."""

from dataclasses import dataclass, field
from typing import Any

from q2sentry.sources.feed.envelope import Drop, Rejected
from q2sentry.sources.feed.wire import Record

SocketAddress = tuple[Any, ...]

# A missing datagram is given up for lost after this long, or with this many waiting behind it.
REORDER_WAIT_S = 0.5
REORDER_DEPTH = 64
# How far back a latecomer can still be told from a repeat.
_REMEMBERED = 1024


@dataclass(slots=True, weakref_slot=True, eq=False)
class Link:
    load_id: int
    nonce: int
    address: SocketAddress
    heard_at: float
    sent: int = 0
    received: int = 0
    lost: int = 0
    _expected: int | None = None
    _waiting: dict[int, tuple[float, list[Record]]] = field(default_factory=dict)
    _given_up: set[int] = field(default_factory=set)

    @property
    def established(self) -> bool:
        return self._expected is not None

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def take(self, sequence: int, records: list[Record], now: float) -> list[Record]:
        """The records that are now in order."""
        if self._expected is None:
            self._expected = sequence
        if sequence < self._expected or sequence in self._waiting:
            late = sequence in self._given_up
            self._given_up.discard(sequence)
            raise Rejected(Drop.LATE if late else Drop.REPLAYED)
        self.received += 1
        self.heard_at = now
        if sequence == self._expected and not self._waiting:
            self._expected += 1
            return records
        self._waiting[sequence] = (now, records)
        return self.release(now)

    def release(self, now: float) -> list[Record]:
        """The waiting records whose turn has come, or whose wait is over."""
        ready: list[Record] = []
        while self._waiting:
            assert self._expected is not None
            if self._expected not in self._waiting:
                first_arrival, _ = next(iter(self._waiting.values()))
                if len(self._waiting) < REORDER_DEPTH and now - first_arrival < REORDER_WAIT_S:
                    break
                self._give_up(self._expected, min(self._waiting))
            ready += self._waiting.pop(self._expected)[1]
            self._expected += 1
        return ready

    def _give_up(self, first: int, end: int) -> None:
        self.lost += end - first
        self._expected = end
        if len(self._given_up) > _REMEMBERED:
            self._given_up.clear()
        self._given_up.update(range(max(first, end - REORDER_DEPTH), end))
