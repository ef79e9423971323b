"""The one path from events to findings, for live play and recordings alike."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Detector, Play, SeatedHit, SeatedShot
from q2sentry.engine.aiming import Aiming
from q2sentry.engine.batch import Batch, PackedTable
from q2sentry.engine.observer import Observer
from q2sentry.engine.panel import Panel
from q2sentry.engine.roster import RETURN_WITHIN_S, Arrival, Player, Roster
from q2sentry.engine.row_index import NOBODY, RowIndex
from q2sentry.engine.servers import NewGame, Server, Servers
from q2sentry.engine.supervisor import Supervisor
from q2sentry.events import (
    TICKS_PER_SECOND,
    Event,
    Frame,
    Goodbye,
    Heartbeat,
    Hit,
    InputFrame,
    Leave,
    Presence,
    Rows,
    Shot,
    State,
    Ticks,
)
from q2sentry.evidence.takes import Source

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Detector)

_GONE_AFTER_TICKS = 100
_GONE_AFTER_SILENT_S = 30.0
_MOST_FRAMES_IN_A_TICK = 512  # More than a plugin sends for a full server under a flood.


class Engine:
    """`take` gathers events from any number of games, and `flush` has them judged as one batch."""

    def __init__(
        self,
        detectors: Sequence[Detector],
        max_servers: int,
        max_players: int,
        *,
        contain_faults: bool = False,
    ) -> None:
        """With `contain_faults` a detector's exception is not raised: show `detectors.problem`."""
        self.servers = Servers(max_servers)
        self.roster = Roster(max_players, self._forgotten)
        # Whoever keeps the play sets this, and exhibits then have a replay.
        self.replay_source: Callable[[Player], Source | None] = lambda _: None
        self.observers: list[Observer] = []
        self.used: Counter[str] = Counter()  # Of "samples", "commands" and "hits".
        # The same of unknown players, "events" of unknown games, and the "players" and "servers"
        # that there was no room for.
        self.dropped: Counter[str] = Counter()
        self.last_refused_host = ""
        self.live_ticks = np.zeros(max_players, np.int64)
        self.ping_ms = np.zeros(max_players, np.uint16)
        supervised = (Supervisor(each, contain_faults=contain_faults) for each in detectors)
        self.detectors = Panel(supervised, self.roster, self.live_ticks, self.observers)
        self._last_tick = np.zeros(max_players, np.int64)
        self._aiming = Aiming(max_players, self.roster.by_connection)
        self._rows = RowIndex()
        self._new_games: dict[int, NewGame] = {}
        self._batch = Batch()

    def detector(self, kind: type[Kind]) -> Kind:
        return next(each.detector for each in self.detectors if isinstance(each.detector, kind))

    @property
    def frames_waiting(self) -> int:
        return len(self._batch.samples)

    def live_s(self, player: Player) -> float:
        return int(self.live_ticks.item(player.row)) / TICKS_PER_SECOND

    def take(self, game: int, host: str, events: Sequence[Event], now: float) -> None:
        server = self.servers.by_game.get(game)
        if server is None:
            self._hold(game, host, events, now)
            return
        for event in events:
            if type(event) is Frame or type(event) is InputFrame:
                self._frame(server, event)
            elif type(event) is Presence:
                self._presence(server, event, now)
            else:
                self._event(server, host, event, now)
        if events:
            server.heard_at = now

    def flush(self, now: float) -> None:
        for game in list(self._new_games.values()):
            self._place(game, now)
        self._judge()

    def tidy(self, now: float, forget_servers_after_s: float) -> None:
        """Ends what has timed out. Call it about once a second."""
        last_tick = self._last_tick.data  # Far quicker to index than the array.
        for server in list(self.servers):
            silent_s = now - server.heard_at
            for player in server.players():
                lost_leave = last_tick[player.row] < server.tick - _GONE_AFTER_TICKS
                if lost_leave or silent_s > _GONE_AFTER_SILENT_S:
                    self._leave(player, now)
            kept_s = RETURN_WITHIN_S if server.replay else forget_servers_after_s
            if silent_s > kept_s and not server.players():
                self.servers.forget(server)
                self.detectors.forget_server(server.name)
        self.roster.forget_long_gone(now)

    def open_row(self, row: int) -> None:
        self.live_ticks[row] = self.ping_ms[row] = 0
        self._aiming.open(row)
        self.detectors.open(row)

    def _hold(self, game: int, host: str, events: Sequence[Event], now: float) -> None:
        if game not in self._new_games:
            named = list(itertools.dropwhile(lambda event: type(event) is not Heartbeat, events))
            self.dropped["events"] += len(events) - len(named)
            if not (named and isinstance(named[0], Heartbeat)):
                return
            self._new_games[game], events = NewGame(game, host, named[0], now), named
        self._new_games[game].events += events
        self._place(self._new_games[game], now)

    def _place(self, game: NewGame, now: float) -> None:
        if (placement := self.servers.place(game, now)) is None:
            return
        del self._new_games[game.id]
        server, could_be, known_place = placement
        if server is None:
            self.dropped["servers"] += 1
            self.last_refused_host = game.host
            return
        self._finish_tick(server)
        self._judge()  # The old game's frames, before its connection numbers mean others.
        self._end_game(server, now)
        self.servers.attach(server, game.id)
        self.take(game.id, game.host, game.events, now)
        for observer in self.observers:
            if not known_place:
                observer.appeared(server)
            observer.guessed(server, could_be)

    def _frame(self, server: Server, frame: Frame | InputFrame) -> None:
        """A tick joins the batch only when it is whole, or when its end has been lost."""
        unfinished = server.unfinished
        if unfinished and (
            unfinished[0].tick != frame.tick or len(unfinished) >= _MOST_FRAMES_IN_A_TICK
        ):
            self._finish_tick(server)
        server.unfinished.append(frame)
        if type(frame) is Frame:
            server.tick = server.frame_tick = frame.tick
            if not frame.continued:
                self._finish_tick(server)

    def _finish_tick(self, server: Server) -> None:
        frames, server.unfinished = server.unfinished, []
        if frames:
            if not self._batch.has_room(server.serial, frames[0].tick):
                self._judge()
            self._batch.add_tick(server.serial, frames)

    def _event(self, server: Server, host: str, event: Event, now: float) -> None:
        match event:
            case Heartbeat():
                self._beat(server, host, event)
            case Hit():
                if player := self._connected(server, event.attacker):
                    self._batch.hits.append(SeatedHit(player.row, server.frame_tick, event))
                else:
                    self.dropped["hits"] += 1
            case Shot():
                if player := self._connected(server, event.attacker):
                    self._batch.shots.append(SeatedShot(player.row, event))
                else:
                    self.dropped["events"] += 1
            case Leave():
                if player := self._connected(server, event.connection):
                    self._leave(player, now)
            case Goodbye() if server.running:
                log.info("server %r has shut its game down", server.name)
                self._end_game(server, now)

    def _beat(self, server: Server, host: str, beat: Heartbeat) -> None:
        last = server.heartbeat
        if last and (last.map_name, last.level) != (beat.map_name, beat.level):
            self._finish_tick(server)
            self._judge()  # A level's play is shown before the next one begins.
        server.beat(host, beat)
        for observer in self.observers:
            observer.beat(server)

    def _connected(self, server: Server, connection: int) -> Player | None:
        player = self.roster.by_connection.get((server.game, connection))
        return player if player and player.connected else None

    def _presence(self, server: Server, presence: Presence, now: float) -> None:
        player = server.slots.get(presence.slot)
        if player and player.connection == (server.game, presence.connection):
            self._last_tick[player.row] = server.tick
            if player.raw_name != presence.name:
                player.raw_name = presence.name
                for observer in self.observers:
                    observer.renamed(player)
            return
        for replaced in (self._connected(server, presence.connection), player):
            if replaced:
                self._leave(replaced, now)
        if (entered := self.roster.enter(server, presence, now)) is None:
            self.dropped["players"] += 1
            return
        player, arrival = entered
        if arrival is Arrival.NEW:
            self.open_row(player.row)
        elif arrival is not Arrival.HEARD_AGAIN:
            player.live_s_on_arrival = self.live_s(player)
            self._aiming.open(player.row)
            self.detectors.resume(player)
        self._rows.add(server.serial, presence.connection, player.row)
        self._last_tick[player.row] = server.tick
        log.debug("%s is here (%s)", player, arrival.name.lower())
        for observer in self.observers:
            observer.entered(player, arrival)

    def _end_game(self, server: Server, now: float) -> None:
        was_running, server.running = server.running, False
        for player in server.players():
            self._leave(player, now)
        if was_running:
            for observer in self.observers:
                observer.ended(server)

    def _leave(self, player: Player, now: float) -> None:
        self._judge()  # Their last samples, while the row is still this connection's.
        self.detectors.follow_up(player)
        self._rows.remove(player.server.serial, player.connection[1])
        self.roster.leave(player, now, self.live_s(player) - player.live_s_on_arrival)
        log.debug("%s has left", player)
        for observer in self.observers:
            observer.left(player)

    def _forgotten(self, player: Player) -> None:
        for observer in self.observers:
            observer.forgotten(player)

    def _judge(self) -> None:
        if not self._batch:
            return
        play = self._gathered()
        self.used["samples"] += len(play.rows)
        self.used["commands"] += len(play.commands)
        self.used["hits"] += len(play.hits)
        self._last_tick[play.rows] = play.ticks
        self.ping_ms[play.rows] = play.samples["ping_ms"]
        np.add.at(self.live_ticks, play.rows[play.samples["state"] == State.PLAYING], 1)
        for observer in self.observers:
            observer.played(play)
        self.detectors.show(play)

    def _gathered(self) -> Play:
        batch, self._batch = self._batch, Batch()
        samples = self._seated(batch.samples, "samples")
        commands = self._seated(batch.commands, "commands")
        play = Play(*samples, batch.hits, self.roster.by_row, batch.shots, *commands)
        return self._aiming.take(play, self.roster.by_row)

    def _seated(self, packed: PackedTable, what: str) -> tuple[Rows, Ticks, NDArray[np.void]]:
        serials, ticks, table = packed.unpacked()
        rows = self._rows.rows(serials, table["connection"])
        if not (known := rows != NOBODY).all():
            self.dropped[what] += int((~known).sum())
            rows, ticks, table = rows[known], ticks[known], table[known]
        return rows, ticks, table
