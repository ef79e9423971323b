"""Routes each link's records to the roster and the detectors, in batches across servers."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from q2sentry.detectors.aim import AimWatch, Finding
from q2sentry.detectors.hits import HitTally
from q2sentry.detectors.movement import MovementJudge
from q2sentry.engine.roster import RETURN_WITHIN_S, Entry, Player, Roster
from q2sentry.engine.seating import NOBODY, Seating
from q2sentry.engine.servers import Server, Servers
from q2sentry.events import (
    SAMPLE,
    TICKS_PER_SECOND,
    Frame,
    Goodbye,
    Heartbeat,
    Hit,
    Leave,
    Presence,
    Rows,
    Samples,
    Ticks,
)
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.link import Link
from q2sentry.sources.feed.receiver import Arrival, Receiver

log = logging.getLogger(__name__)

_GONE_AFTER_TICKS = 100
_GONE_AFTER_SILENT_S = 30.0


class Observer:
    """What the pipeline tells the stages after it. Override what you need."""

    def entered(self, player: Player, entry: Entry) -> None: ...
    def left(self, player: Player) -> None: ...
    def forgotten(self, player: Player) -> None: ...
    def sampled(self, rows: Rows, ticks: Ticks, samples: Samples) -> None: ...
    def hit(self, player: Player, hit: Hit) -> None: ...
    def judged(self, player: Player) -> None: ...
    def found(self, player: Player, finding: Finding) -> None: ...
    def kick_answered(self, load_id: int, result: wire.KickResult) -> None: ...


class Pipeline:
    def __init__(
        self,
        receiver: Receiver,
        judge: MovementJudge,
        tally: HitTally,
        max_servers: int,
        max_players: int,
    ) -> None:
        self.receiver = receiver
        self.judge = judge
        self.tally = tally
        self.aim = AimWatch()
        self.servers = Servers(max_servers)
        self.roster = Roster(max_players, self._forgotten)
        self.observers: list[Observer] = []
        self.samples_used = 0
        self.samples_unplaced = 0  # Their player was unknown, or past the limit.
        self.hits_seen = 0
        self.players_refused = 0
        self._last_tick = np.zeros(max_players, np.int64)
        self._ping_ms = np.zeros(max_players, np.uint16)
        self._seating = Seating()
        self._blocks: list[tuple[Server, Frame]] = []

    def feed(self, arrivals: Iterable[Arrival], now: float) -> None:
        for link, records in self.receiver.receive(arrivals, now):
            server = self.servers.by_load.get(link.load_id)
            for record in records:
                if type(record) is Heartbeat:
                    server = self._heartbeat(server, link, record, now)
                elif server is None:
                    continue  # Nothing can be placed before a heartbeat names the server.
                elif type(record) is Frame:
                    server.tick = record.tick
                    self._blocks.append((server, record))
                else:
                    self._event(server, record, now)
            if server:
                server.heard_at = now
        self._flush()

    def tidy(self, now: float) -> None:
        """Ends what has timed out. Call it about once a second."""
        self.receiver.forget_silent_links(now)
        last_tick = self._last_tick.data  # Far quicker to index than the array.
        for server in self.servers:
            if link := self.receiver.links.get(server.load_id):
                server.count_datagrams(link.received, link.lost)
                link.received = link.lost = 0
            if now - server.heard_at > _GONE_AFTER_SILENT_S:
                self._empty(server, now)
            for player in server.players():
                if last_tick[player.row] < server.tick - _GONE_AFTER_TICKS:  # A lost `LEAVE`.
                    self._leave(player, now)
        self.roster.forget_long_gone(now)

    def forget_servers(self, now: float, silent_for_s: float) -> None:
        for server in list(self.servers):
            kept_for_s = RETURN_WITHIN_S if server.replay else silent_for_s
            if now - server.heard_at > kept_for_s and not server.players():
                self.servers.forget(server)
                self.tally.forget_server(server.name)

    def open_row(self, row: int) -> None:
        self.judge.open(row)
        self.tally.open(row)
        self.aim.open(row)
        self._ping_ms[row] = 0

    def record_of(self, player: Player) -> dict[str, Any]:
        return {
            "id": player.id,
            "server": player.server.name,
            "slot": player.slot,
            "name": player.name,
            "connected": player.connected,
            "server_bot": player.server_bot,
            **self.judge.verdict(player.row).as_record(),
            "ping_ms": int(self._ping_ms[player.row]),
            "hits": self.tally.summary(player.row),
            "aim": [finding.as_record() for finding in self.aim.findings(player.row)],
        }

    def tell_verdicts(self, server: Server) -> None:
        """Keeps `sv q2sentry` current."""
        players, judge = server.players(), self.judge
        entries = [
            (
                player.connection[1],
                wire.VERDICT_WORDS.index(word),
                judge.live_samples(player.row) // TICKS_PER_SECOND,
            )
            for player, word in zip(players, judge.words([p.row for p in players]), strict=True)
        ]
        step = wire.VERDICTS_PER_RECORD
        chunks = [tuple(entries[start : start + step]) for start in range(0, len(entries), step)]
        self.send(server.load_id, map(wire.Verdicts, chunks))

    def send(self, load_id: int, records: Iterable[wire.Record]) -> None:
        link = self.receiver.links.get(load_id)
        if link and link.established:
            self.receiver.reply(link, records)

    def _heartbeat(
        self, server: Server | None, link: Link, beat: Heartbeat, now: float
    ) -> Server | None:
        host = link.address[0]
        if server is None:
            server = self.servers.place_for(link.load_id, host, beat, now)
            if server is None:
                self.receiver.count_drop(Drop.TOO_MANY_SERVERS, host)
                return None
            self._empty(server, now)
            self.servers.attach(server, link.load_id)
        self.servers.beat(server, host, beat)
        return server

    def _event(self, server: Server, record: wire.Record, now: float) -> None:
        match record:
            case Presence():
                self._presence(server, record, now)
            case Leave():
                if player := self._connected(server, record.connection):
                    self._leave(player, now)
            case Hit():
                if player := self._connected(server, record.attacker):
                    self._hit(player, record)
            case wire.KickResult():
                for observer in self.observers:
                    observer.kick_answered(server.load_id, record)
            case Goodbye() if server.running:
                log.info("server %r has shut its game down", server.name)
                server.running = False
                self._empty(server, now)

    def _connected(self, server: Server, connection: int) -> Player | None:
        player = self.roster.by_connection.get((server.load_id, connection))
        return player if player and player.connected else None

    def _presence(self, server: Server, presence: Presence, now: float) -> None:
        player = self._connected(server, presence.connection)
        if player and player.slot == presence.slot:
            player.raw_name = presence.name
            self._last_tick[player.row] = server.tick
            return
        for replaced in (player, server.slots.get(presence.slot)):
            if replaced:
                self._leave(replaced, now)
        entered = self.roster.enter(server, presence)
        if entered is None:
            self.players_refused += 1
            return
        player, entry = entered
        if entry is Entry.NEW:
            self.open_row(player.row)
        elif entry is Entry.RETURNED:
            self.judge.resume(player.row)
            self.aim.resume(player.row)
        self._seating.seat(server.serial, presence.connection, player.row)
        self._last_tick[player.row] = server.tick
        log.debug("%s is here (%s)", player, entry.name.lower())
        for observer in self.observers:
            observer.entered(player, entry)

    def _hit(self, player: Player, hit: Hit) -> None:
        self.hits_seen += 1
        self.tally.observe(player.row, player.server.name, hit)
        findings = self.aim.observe_hit(player.row, hit)
        for observer in self.observers:
            observer.hit(player, hit)
            for finding in findings:
                observer.found(player, finding)

    def _empty(self, server: Server, now: float) -> None:
        for player in server.players():
            self._leave(player, now)

    def _leave(self, player: Player, now: float) -> None:
        self._flush()  # Their last samples, while the row is still this connection's.
        self._seating.unseat(player.server.serial, player.connection[1])
        self.roster.leave(player, now)
        log.debug("%s has left", player)
        for observer in self.observers:
            observer.left(player)

    def _forgotten(self, player: Player) -> None:
        for observer in self.observers:
            observer.forgotten(player)

    def _flush(self) -> None:
        if not self._blocks:
            return
        rows, ticks, samples = self._unpack_blocks()
        if not len(rows):
            return
        self.samples_used += len(rows)
        self._last_tick[rows] = ticks
        self._ping_ms[rows] = samples["ping_ms"]
        changed = self.judge.observe(rows, ticks, samples)
        findings = self.aim.observe_samples(rows, ticks, samples)
        for observer in self.observers:
            observer.sampled(rows, ticks, samples)
            for row in changed:
                observer.judged(self.roster.by_row[row])
            for row, finding in findings:
                observer.found(self.roster.by_row[row], finding)

    def _unpack_blocks(self) -> tuple[Rows, Ticks, Samples]:
        blocks, self._blocks = self._blocks, []
        samples = np.frombuffer(b"".join([block.packed for _, block in blocks]), SAMPLE)
        counts = [len(block.packed) // SAMPLE.itemsize for _, block in blocks]
        ticks = np.repeat(np.array([block.tick for _, block in blocks], np.int64), counts)
        serials = np.repeat(np.array([server.serial for server, _ in blocks], np.int64), counts)
        rows = self._seating.rows(serials, samples["connection"])
        placed = rows != NOBODY
        if placed.all():
            return rows, ticks, samples
        self.samples_unplaced += int((~placed).sum())
        return rows[placed], ticks[placed], samples[placed]
