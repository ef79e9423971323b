"""Who is playing, who has just left, and who is the same visitor come back."""

import ipaddress
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from q2sentry.base.text import display_name
from q2sentry.engine.finding import Connection, Finding
from q2sentry.engine.servers import Server
from q2sentry.events import Presence

RETURN_WITHIN_S = 600.0
# A new name is a new visitor, unless this many brief visits from the address came just before it.
_BRIEF_VISITS_IN_A_ROW = 2
_SHORTEST_BRIEF_PLAY_S, LONGEST_BRIEF_PLAY_S = 5.0, 90.0
_IN_A_ROW_WITHIN_S = 120.0


@dataclass(slots=True, eq=False)
class Player:
    """A visitor: what we guess to be one person, across reconnects and renames."""

    id: str
    row: int
    server: Server
    connection: Connection
    slot: int
    raw_name: bytes
    address: str  # Empty for bots inside the mod, and for recordings.
    server_bot: bool
    left_at: float | None = None
    came_at: float | None = None  # Their first arrival. Unknown after a restart.
    forgotten: bool = False
    visits: int = 1  # Their connections so far.
    live_s_on_arrival: float = 0.0
    brief_visits: int = 0  # In a row from this address, up to their last departure.
    findings: tuple[Finding, ...] = ()
    standing: list[Finding] = field(default_factory=list)  # Those whose claims still hold.

    @property
    def name(self) -> str:
        return display_name(self.raw_name)

    @property
    def connected(self) -> bool:
        return self.left_at is None

    @property
    def server_name(self) -> str:
        return self.server.name

    @property
    def map_name(self) -> str:
        return self.server.map_name

    def __str__(self) -> str:
        return f"{self.name!r} (id {self.id}, server {self.server.name!r}, slot {self.slot})"


class Arrival(Enum):
    NEW = auto()
    RETURNED = auto()  # The same address and name, on a new connection.
    RENAMED = auto()  # Yet another name, from an address that keeps reconnecting.
    HEARD_AGAIN = auto()  # The same connection, after a silence or a restart of the sidecar.


class Roster:
    def __init__(self, limit: int, on_forget: Callable[[Player], None]) -> None:
        self.limit = limit
        self.by_id: dict[str, Player] = {}
        self.by_row: dict[int, Player] = {}
        self.by_connection: dict[Connection, Player] = {}
        self._departed: dict[Player, None] = {}  # Longest gone first.
        self._may_return: dict[tuple[str, str, bytes], list[Player]] = {}
        self._last_gone: dict[tuple[str, str], Player] = {}
        self._free_rows: list[int] = []
        self._on_forget = on_forget

    def __iter__(self) -> Iterator[Player]:
        return iter(self.by_id.values())

    def enter(
        self, server: Server, presence: Presence, now: float
    ) -> tuple[Player, Arrival] | None:
        """Seats a connection in its slot, which must be empty. None when there is no room."""
        connection, address = (server.game, presence.connection), _ip_address(presence.address)
        last = self._last_gone.get((server.name, address))
        in_a_row = last and last.left_at is not None and now - last.left_at < _IN_A_ROW_WITHIN_S
        brief_visits = last.brief_visits if last and in_a_row else 0
        if player := self.by_connection.get(connection):
            arrival = Arrival.HEARD_AGAIN
        elif leavers := self._may_return.get((server.name, address, presence.name)):
            player, arrival = leavers[-1], Arrival.RETURNED
        elif last and brief_visits >= _BRIEF_VISITS_IN_A_ROW:
            player, arrival = last, Arrival.RENAMED
        elif player := self.add(server, connection, presence):
            arrival, player.came_at = Arrival.NEW, now
        else:
            return None
        self._unlist_departed(player)
        del self.by_connection[player.connection]
        self.by_connection[connection] = player
        player.visits += player.connection != connection
        player.server, player.connection, player.slot = server, connection, presence.slot
        player.raw_name, player.left_at, player.brief_visits = presence.name, None, brief_visits
        server.slots[presence.slot] = player
        return player, arrival

    def add(
        self, server: Server, connection: Connection, presence: Presence, player_id: str = ""
    ) -> Player | None:
        """A player with a row of their own, not yet seated."""
        if len(self.by_id) >= self.limit:
            if not self._departed:
                return None
            self.forget(next(iter(self._departed)))
        while not player_id or player_id in self.by_id:
            player_id = secrets.token_hex(5)
        player = Player(
            id=player_id,
            row=self._free_rows.pop() if self._free_rows else len(self.by_row),
            server=server,
            connection=connection,
            slot=presence.slot,
            raw_name=presence.name,
            address=_ip_address(presence.address),
            server_bot=presence.server_bot,
        )
        self.by_id[player.id] = self.by_row[player.row] = self.by_connection[connection] = player
        return player

    def leave(self, player: Player, now: float, played_s: float) -> None:
        if player.server.slots.get(player.slot) is player:
            player.server.slots[player.slot] = None
        player.left_at = now
        if played_s > LONGEST_BRIEF_PLAY_S:
            player.brief_visits = 0
        elif played_s >= _SHORTEST_BRIEF_PLAY_S:
            player.brief_visits += 1
        self._departed[player] = None
        if player.address:
            self._may_return.setdefault(_identity(player), []).append(player)
            self._last_gone[_identity(player)[:2]] = player

    def flagged_before(self, player: Player) -> list[Player]:
        """Those with a finding who had left this player's server before they came, latest first."""
        return [
            earlier
            for earlier in reversed(self._departed)
            if earlier.findings
            and earlier.server is player.server
            and earlier.left_at is not None
            and player.came_at is not None
            and earlier.left_at <= player.came_at
        ]

    def forget_long_gone(self, now: float) -> None:
        while self._departed:
            player = next(iter(self._departed))
            if player.left_at is None or now - player.left_at < RETURN_WITHIN_S:
                break
            self.forget(player)

    def forget(self, player: Player) -> None:
        self._unlist_departed(player)
        del self.by_id[player.id], self.by_row[player.row], self.by_connection[player.connection]
        self._free_rows.append(player.row)
        player.forgotten = True
        self._on_forget(player)

    def _unlist_departed(self, player: Player) -> None:
        if player not in self._departed:
            return
        del self._departed[player]
        if player.address:
            identity = _identity(player)
            self._may_return[identity].remove(player)
            if not self._may_return[identity]:
                del self._may_return[identity]
            if self._last_gone.get(identity[:2]) is player:
                del self._last_gone[identity[:2]]


def _identity(player: Player) -> tuple[str, str, bytes]:
    return player.server.name, player.address, player.raw_name


def _ip_address(raw: bytes) -> str:
    """One spelling per address. Anything else, such as `loopback`, identifies nobody."""
    try:
        address = ipaddress.ip_address(display_name(raw).strip("[]").partition("%")[0])
    except ValueError:
        return ""
    return str(getattr(address, "ipv4_mapped", None) or address)
