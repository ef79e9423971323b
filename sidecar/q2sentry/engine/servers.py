"""Game servers, known by name so that they outlast a reload of the plugin."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from q2sentry.events import TICKS_PER_SECOND, Heartbeat
from q2sentry.names import display_name

if TYPE_CHECKING:
    from q2sentry.engine.roster import Player

log = logging.getLogger(__name__)

SILENT_AFTER_S = 10.0


@dataclass(slots=True, eq=False)
class Server:
    name: str
    heard_at: float
    serial: int = field(default_factory=itertools.count().__next__)
    load_id: int = 0
    running: bool = False  # Between a load's first heartbeat and its goodbye.
    replay: bool = False  # Recordings or simulated players, and no game server.
    host: str = ""
    heartbeat: Heartbeat | None = None
    tick: int = 0
    ticks_per_second: float = TICKS_PER_SECOND  # Of real time: `timescale` changes it.
    displaced_load_id: int = 0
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

    def players(self) -> list["Player"]:
        return [player for player in self.slots.values() if player]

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


class Servers:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.by_name: dict[str, Server] = {}
        self.by_load: dict[int, Server] = {}

    def __iter__(self) -> Iterator[Server]:
        return iter(self.by_name.values())

    def remember(self, name: str, now: float) -> Server | None:
        """A server that is expected but not yet heard. None past the limit."""
        if name not in self.by_name and len(self.by_name) < self.limit:
            self.by_name[name] = Server(name, heard_at=now)
        return self.by_name.get(name)

    def place_for(self, load_id: int, host: str, beat: Heartbeat, now: float) -> Server | None:
        """The server that a new load belongs to. Two that run at once never share a name."""
        wanted = display_name(beat.server_name) or f"{host}:{beat.game_port}"
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{wanted}#{number}"
            server = self.by_name.get(name)
            if server is None:
                self._make_room(now)
                return self.remember(name, now)
            if not server.up(now) or _is_reload(server, load_id, host, beat):
                return server
        raise AssertionError("unreachable")

    def attach(self, server: Server, load_id: int) -> None:
        self.by_load.pop(server.load_id, None)
        server.displaced_load_id, server.load_id = server.load_id, load_id
        server.heartbeat = None
        self.by_load[load_id] = server

    def beat(self, server: Server, host: str, beat: Heartbeat) -> None:
        last = server.heartbeat
        if last is None:
            log.info("server %r is feeding from %s", server.name, host)
            if not beat.observing:
                log.warning(
                    "server %r runs a mod with game API %d, which the plugin cannot read: "
                    "nobody there is watched",
                    server.name,
                    beat.game_api,
                )
        elif beat.tick > last.tick:
            elapsed_ms = max(1, beat.monotonic_ms - last.monotonic_ms)
            server.ticks_per_second = 1000 * (beat.tick - last.tick) / elapsed_ms
        server.heartbeat, server.host, server.tick, server.running = beat, host, beat.tick, True
        server.replay = beat.replay

    def forget(self, server: Server) -> None:
        del self.by_name[server.name]
        self.by_load.pop(server.load_id, None)

    def _make_room(self, now: float) -> None:
        if len(self.by_name) >= self.limit:
            idle = [server for server in self if not server.up(now) and not server.players()]
            if idle:
                self.forget(min(idle, key=lambda server: server.heard_at))


def _is_reload(server: Server, load_id: int, host: str, beat: Heartbeat) -> bool:
    """A game port has one owner, so the old load has ended even if its goodbye was lost."""
    return (
        server.heartbeat is not None
        and not beat.replay
        and (server.host, server.heartbeat.game_port) == (host, beat.game_port)
        and load_id != server.displaced_load_id
    )
