"""Timed bans. They go by address, since anybody can copy a name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from q2sentry.engine import Player


@dataclass(frozen=True)
class Ban:
    address: str
    until: float
    # An address may be a whole household. Those who were playing from it stay, by their id and by
    # their connection: a reload of the plugin changes the one, and a crash here can lose the other.
    spared: frozenset[str] = frozenset()

    def spares(self, player: Player) -> bool:
        return not self.spared.isdisjoint(_marks(player))

    def sparing(self, player: Player) -> "Ban":
        return replace(self, spared=self.spared | _marks(player))

    def without(self, player: Player) -> "Ban":
        return replace(self, spared=self.spared - _marks(player))


class BanList:
    def __init__(self, bans: Iterable[Ban] = ()) -> None:
        self._by_address = {ban.address: ban for ban in bans}

    def in_force(self, now: float) -> Iterator[Ban]:
        return (ban for ban in self._by_address.values() if ban.until > now)

    def on(self, address: str, now: float) -> Ban | None:
        ban = self._by_address.get(address)
        return ban if ban and ban.until > now else None

    def keeps_out(self, player: Player, now: float) -> bool:
        ban = self.on(player.address, now)
        return ban is not None and not ban.spares(player)

    def draft(self, target: Player, everybody: Iterable[Player], until: float, now: float) -> Ban:
        housemates = [
            player
            for player in everybody
            if player.address == target.address
            and player.connected
            and player is not target
            and not self.keeps_out(player, now)
        ]
        return Ban(target.address, until, frozenset().union(*map(_marks, housemates)))

    def put(self, ban: Ban, now: float) -> None:
        self._by_address = {each.address: each for each in (*self.in_force(now), ban)}

    def lift(self, address: str) -> None:
        self._by_address.pop(address, None)


def _marks(player: Player) -> frozenset[str]:
    return frozenset((player.id, "{}:{}".format(*player.connection)))
