"""Joins the wire to the engine: events go in, and verdicts and kicks go back."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, get_args
from weakref import WeakKeyDictionary

from q2sentry.engine import Engine, Finding, Server
from q2sentry.engine.records import verdicts
from q2sentry.events import Event
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.link import Link
from q2sentry.sources.feed.receiver import Arrival, Receiver

_EVENTS = frozenset(get_args(Event))


class Feed:
    def __init__(self, receiver: Receiver, engine: Engine) -> None:
        self.receiver = receiver
        self.on_kick_result: Callable[[int, wire.KickResult], None] = lambda *_: None
        self.on_bans_held: Callable[[Link, wire.BansHeld], None] = lambda *_: None
        self.on_demo: Callable[[int, wire.Demo], None] = lambda *_: None
        self.plugin_drops: Counter[str] = Counter()  # By reason, over all plugins.
        self._engine = engine
        self._reported_drops: WeakKeyDictionary[Link, dict[str, int]] = WeakKeyDictionary()

    def digest(self, arrivals: Iterable[Arrival], now: float) -> None:
        self.take(arrivals, now)
        self._engine.flush(now)

    def take(self, arrivals: Iterable[Arrival], now: float) -> None:
        """Answers the plugins at once, and leaves their play waiting in the engine."""
        for link, records in self.receiver.receive(arrivals, now):
            events: list[Any] = records
            if not _EVENTS.issuperset(map(type, records)):
                events = [record for record in records if type(record) in _EVENTS]
                self._hear_reports(link, records)
            self._engine.take(link.load_id, link.address[0], events, now)

    def dropped(self, reason: Drop) -> int:
        refused = self._engine.dropped["servers"] if reason is Drop.TOO_MANY_SERVERS else 0
        return self.receiver.dropped[reason] + refused

    def dropped_from(self, reason: Drop) -> str | None:
        refused = self._engine.last_refused_host if reason is Drop.TOO_MANY_SERVERS else None
        return refused or self.receiver.last_dropped_from.get(reason)

    def tidy(self, now: float) -> None:
        self.receiver.forget_silent_links(now)
        for server in self._engine.servers:
            if link := self.receiver.links.get(server.game):
                server.count_datagrams(link.received, link.lost)
                link.received = link.lost = 0

    def tell_verdicts(self, server: Server) -> None:
        """Keeps `sv q2sentry` current."""
        players = server.players()
        entries = [
            (player.connection[1], wire.VERDICT_WORDS.index(word), int(self._engine.live_s(player)))
            for player, word in zip(players, verdicts(self._engine, players), strict=True)
        ]
        step = wire.VERDICTS_PER_RECORD
        chunks = [tuple(entries[start : start + step]) for start in range(0, len(entries), step)]
        found = [
            wire.Findings(player.connection[1], _summary(player.standing).encode())
            for player in players
            if player.standing
        ]
        self.send(server.game, [*map(wire.Verdicts, chunks), *found])

    def send(self, game: int, records: Iterable[wire.Record]) -> None:
        link = self.receiver.links.get(game)
        if link and link.established:
            self.receiver.reply(link, records)

    def _hear_reports(self, link: Link, records: Iterable[wire.Record]) -> None:
        """What a plugin says of itself, and not of the game."""
        for record in records:
            if isinstance(record, wire.KickResult):
                self.on_kick_result(link.load_id, record)
            elif isinstance(record, wire.BansHeld):
                self.on_bans_held(link, record)
            elif isinstance(record, wire.Demo):
                self.on_demo(link.load_id, record)
            elif isinstance(record, wire.PluginDrops):
                self._count_drops(link, dict(record.counts))

    def _count_drops(self, link: Link, totals: dict[str, int]) -> None:
        before = self._reported_drops.get(link)
        if totals != before:  # They come every second, and seldom change.
            self.plugin_drops += Counter(totals) - Counter(before)
            self._reported_drops[link] = totals


def _summary(findings: Iterable[Finding]) -> str:
    """Such as "aim: snap, lock; speed"."""
    checks: dict[str, list[str]] = {}
    for finding in findings:
        checks.setdefault(finding.detector, []).append(finding.check)
    return "; ".join(
        name if own == [name] else f"{name}: {', '.join(own)}" for name, own in checks.items()
    )
