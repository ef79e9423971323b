"""Game servers, and which of them a new game belongs to.

A server outlasts a reload of the plugin, which starts a game with a new id. Hosts clone configs and
containers share a port, so a name and an address only narrow the choice. What settles it is whether
the server's old game is still heard.
"""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from q2sentry.base.text import display_name
from q2sentry.events import TICKS_PER_SECOND, Event, Frame, Heartbeat, InputFrame

if TYPE_CHECKING:
    from q2sentry.engine.roster import Player

log = logging.getLogger(__name__)

SILENT_AFTER_S = 10.0
# How long a new game waits to learn whether it replaces another. A heartbeat comes each second.
_WAIT_S = 3.0
_MOST_WAITING_EVENTS = 20_000


@dataclass(slots=True, weakref_slot=True, eq=False)
class Server:
    name: str  # Unique here: its own name, with `#2` or the like where that is taken.
    own_name: str
    heard_at: float
    place: tuple[str, int] | None = None  # The host that it sends from, and its game port.
    hostname: str = field(default="", kw_only=True)  # The cvar, if set. It need not be unique.
    game: int = 0
    serial: int = field(default_factory=itertools.count().__next__)
    running: bool = False  # Between a game's first heartbeat and its goodbye.
    replay: bool = False  # Recordings or simulated players, and no game server.
    heartbeat: Heartbeat | None = None
    tick: int = 0
    frame_tick: int = 0  # Of the latest frame, which a heartbeat can be ahead of.
    level_tick: int = 0  # When this game's latest map began.
    ticks_per_second: float = TICKS_PER_SECOND  # Of real time: `timescale` changes it.
    displaced_game: int = 0  # The one before, which may only have stalled.
    # What has come of a tick whose last samples have not.
    unfinished: list[Frame | InputFrame] = field(default_factory=list)
    received: int = 0
    lost: int = 0
    recent_loss: float = 0.0
    # Every slot that has been used, so that a departed player's metric falls to 0.
    slots: dict[int, "Player | None"] = field(default_factory=dict)

    @property
    def observing(self) -> bool:
        return self.heartbeat is None or self.heartbeat.observing

    @property
    def map_name(self) -> str:
        return display_name(self.heartbeat.map_name) if self.heartbeat else ""

    def up(self, now: float) -> bool:
        return self.running and now - self.heard_at < SILENT_AFTER_S

    def may_be_alive(self, now: float) -> bool:
        """Also true of a server that is known from before a restart, and not yet heard."""
        return self.up(now) or (self.heartbeat is None and not self.replay)

    def players(self) -> list["Player"]:
        return [player for player in self.slots.values() if player]

    def beat(self, host: str, beat: Heartbeat) -> None:
        last = self.heartbeat
        if last is None:
            self.frame_tick = max(beat.tick - 1, 0)  # Not that of an earlier game, or of none.
            log.info("server %r is feeding from %s", self.name, host)
            if not beat.observing:
                log.warning(
                    "server %r runs a mod with game API %d, which the plugin cannot read: "
                    "nobody there is watched",
                    self.name,
                    beat.game_api,
                )
        elif beat.tick > last.tick:
            elapsed_ms = max(1, beat.monotonic_ms - last.monotonic_ms)
            self.ticks_per_second = 1000 * (beat.tick - last.tick) / elapsed_ms
        if last is None or (last.map_name, last.level) != (beat.map_name, beat.level):
            self.level_tick = beat.tick if last else 0
        self.heartbeat, self.place, self.replay = beat, (host, beat.game_port), beat.replay
        self.tick, self.running = beat.tick, True
        self.hostname = "" if beat.hostname == b"noname" else display_name(beat.hostname).strip()

    def count_datagrams(self, received: int, lost: int) -> None:
        self.received += received
        self.lost += lost
        if total := received + lost:
            weight = min(1.0, total / 300)  # About half a minute of one server's feed.
            self.recent_loss += weight * (lost / total - self.recent_loss)

    def as_record(self, now: float) -> dict[str, Any]:
        beat = self.heartbeat
        return {
            "name": self.name,
            "hostname": self.hostname or None,
            "up": self.up(now),
            "observing": self.observing,
            "replay": self.replay,
            "silent_s": round(now - self.heard_at, 1),
            "map": self.map_name,
            "game_api": beat.game_api if beat else None,
            "frames_per_second": beat.frames_per_second if beat else None,
            "players": len(self.players()),
            "feed_loss": round(self.recent_loss, 4),
        }


@dataclass(slots=True)
class NewGame:
    """A game whose server is not yet known, and all that it has said so far."""

    id: int
    host: str
    beat: Heartbeat
    since: float
    events: list[Event] = field(default_factory=list)

    @property
    def own_name(self) -> str:
        return display_name(self.beat.server_name) or f"{self.host}:{self.beat.game_port}"

    def can_wait(self, now: float) -> bool:
        return now - self.since < _WAIT_S and len(self.events) < _MOST_WAITING_EVENTS


class Placement(NamedTuple):
    server: Server | None  # None past the limit on servers.
    could_be: list[Server]
    known_place: bool  # Whether a server of its name last sent from that host and game port.


class Servers:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.by_name: dict[str, Server] = {}
        self.by_game: dict[int, Server] = {}

    def __iter__(self) -> Iterator[Server]:
        return iter(self.by_name.values())

    def add(self, server: Server) -> Server | None:
        """None past the limit."""
        if len(self.by_name) >= self.limit:
            return None
        self.by_name[server.name] = server
        if server.game:
            self.by_game[server.game] = server
        return server

    def place(self, game: NewGame, now: float) -> Placement | None:
        """None while it is too early to tell."""
        namesakes = [server for server in self if server.own_name == game.own_name]
        quiet = [s for s in namesakes if not (s.running and s.heard_at > game.since)]
        here = (game.host, game.beat.game_port)
        # A game port has one owner, unless it is in a container. Replays have none.
        candidates = [s for s in quiet if s.place in (here, None) and not game.beat.replay]
        silent, known_place = [s for s in quiet if not s.up(now)], bool(candidates)
        candidates = candidates or silent
        if game.can_wait(now) and not game.beat.replay:
            ended = [server for server in candidates if not server.may_be_alive(now)]
            if candidates and not ended:
                return None
            candidates = ended
        could_be = [s for s in namesakes if s.displaced_game == game.id]
        if known_place:  # Containers that start again can also trade their addresses.
            could_be += candidates + [s for s in silent if s.place and s.place[1] == here[1]]
        server = max(candidates, key=lambda s: s.heard_at, default=None) or self._new(game, now)
        return Placement(server, [other for other in could_be if other is not server], known_place)

    def may_have_been(self, server: Server, name: str) -> bool:
        """Whether it could be the server that had this name, after a move or a new `hostname`."""
        old = self.by_name.get(name)
        namesake = server.own_name in (name, name.rpartition("#")[0])
        return namesake or (old is not None and old.place == server.place)

    def attach(self, server: Server, game: int) -> None:
        self.by_game.pop(server.game, None)
        server.displaced_game, server.game, server.heartbeat = server.game, game, None
        self.by_game[game] = server

    def forget(self, server: Server) -> None:
        del self.by_name[server.name]
        self.by_game.pop(server.game, None)

    def _new(self, game: NewGame, now: float) -> Server | None:
        if len(self.by_name) >= self.limit:
            idle = [server for server in self if not server.up(now) and not server.players()]
            if idle:
                self.forget(min(idle, key=lambda server: server.heard_at))
        numbered = (f"{game.own_name}#{number}" for number in itertools.count(2))
        names = itertools.chain([game.own_name], numbered)
        name = next(name for name in names if name not in self.by_name)
        return self.add(Server(name, game.own_name, heard_at=now))
