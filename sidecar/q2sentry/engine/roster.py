"""Who is playing, who has just left, and who is the same person come back."""

import ipaddress
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from q2sentry.engine.servers import Server
from q2sentry.events import Presence
from q2sentry.names import display_name

RETURN_WITHIN_S = 600.0

Connection = tuple[int, int]  # The plugin's load id, and its connection number.


@dataclass(slots=True, eq=False)
class Player:
    id: str
    row: int
    server: Server
    connection: Connection
    slot: int
    raw_name: bytes
    address: str  # Empty for bots inside the mod, and for recordings.
    server_bot: bool
    left_at: float | None = None
    forgotten: bool = False
    case_id: int | None = None
    # The connection on which the case was last earned. A later one may be somebody else.
    case_connection: Connection | None = None

    @property
    def name(self) -> str:
        return display_name(self.raw_name)

    @property
    def connected(self) -> bool:
        return self.left_at is None

    def __str__(self) -> str:
        return f"{self.name!r} (id {self.id}, server {self.server.name!r}, slot {self.slot})"


class Entry(Enum):
    NEW = auto()
    RETURNED = auto()  # The same address and name, on a new connection.
    HEARD_AGAIN = auto()  # The same connection, after a silence or a restart of the sidecar.


class Roster:
    def __init__(self, limit: int, on_forget: Callable[[Player], None]) -> None:
        self.limit = limit
        self.by_id: dict[str, Player] = {}
        self.by_row: dict[int, Player] = {}
        self.by_connection: dict[Connection, Player] = {}
        self._departed: dict[Player, None] = {}  # Longest gone first.
        self._may_return: dict[tuple[str, str, bytes], list[Player]] = {}
        self._free_rows: list[int] = []
        self._on_forget = on_forget

    def __iter__(self) -> Iterator[Player]:
        return iter(self.by_id.values())

    def enter(self, server: Server, presence: Presence) -> tuple[Player, Entry] | None:
        """Seats a connection in its slot, which must be empty. None when there is no room."""
        connection = (server.load_id, presence.connection)
        address = _ip_address(presence.address)
        if player := self.by_connection.get(connection):
            entry = Entry.HEARD_AGAIN
        elif leavers := self._may_return.get((server.name, address, presence.name)):
            player, entry = leavers[-1], Entry.RETURNED
        elif player := self.add(server, connection, presence):
            entry = Entry.NEW
        else:
            return None
        self._unlist_departed(player)
        del self.by_connection[player.connection]
        self.by_connection[connection] = player
        player.server, player.connection, player.slot = server, connection, presence.slot
        player.raw_name, player.left_at = presence.name, None
        server.slots[presence.slot] = player
        return player, entry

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

    def leave(self, player: Player, now: float) -> None:
        if player.server.slots.get(player.slot) is player:
            player.server.slots[player.slot] = None
        player.left_at = now
        self._departed[player] = None
        if player.address:
            self._may_return.setdefault(_identity(player), []).append(player)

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
        if player in self._departed:
            del self._departed[player]
            if player.address:
                leavers = self._may_return[_identity(player)]
                leavers.remove(player)
                if not leavers:
                    del self._may_return[_identity(player)]


def _identity(player: Player) -> tuple[str, str, bytes]:
    return player.server.name, player.address, player.raw_name


def _ip_address(raw: bytes) -> str:
    """One spelling per address. Anything else, such as `loopback`, identifies nobody."""
    try:
        address = ipaddress.ip_address(display_name(raw).strip("[]").partition("%")[0])
    except ValueError:
        return ""
    return str(getattr(address, "ipv4_mapped", None) or address)
