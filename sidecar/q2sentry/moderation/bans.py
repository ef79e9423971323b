"""Bans. They go by address, since anybody can copy a name."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from q2sentry.engine import Player
from q2sentry.moderation.networks import Network, NetworkMap, holds, spelled

PERMANENT = math.inf
MOST_MINUTES = 10 * 366 * 24 * 60
LONGEST_REASON = 100


@dataclass(frozen=True)
class Ban:
    network: Network
    until: float
    reason: str = ""
    name: str = ""  # Of the player that it was aimed at, if any.
    case_id: int | None = None
    added_at: float | None = None  # None from the first release.
    added_by: str = ""
    # An address may be a whole household. Those who were playing from it stay, by their id and by
    # their connection: a reload of the plugin changes the one, and a crash here can lose the other.
    spared: frozenset[str] = frozenset()

    @property
    def address(self) -> str:
        return spelled(self.network)

    def spares(self, player: Player) -> bool:
        return not self.spared.isdisjoint(_marks(player))

    def sparing(self, *players: Player) -> "Ban":
        return replace(self, spared=self.spared.union(*map(_marks, players)))

    def without(self, player: Player) -> "Ban":
        return replace(self, spared=self.spared - _marks(player))

    def letting_finish(self, player: Player) -> "Ban":
        """Their connection stays, but they get no other."""
        return replace(self, spared=self.spared | {_last_mark(player)})

    def keeps_out(self, player: Player) -> bool:
        return not self.spares(player) and _last_mark(player) not in self.spared


class BanList(NetworkMap[Ban]):
    def __init__(self, bans: Iterable[Ban] = ()) -> None:
        super().__init__()
        for ban in bans:
            self.put(ban.network, ban)

    def in_force(self, now: float) -> list[Ban]:
        return [ban for ban in self if ban.until > now]

    def on(self, address: str, now: float) -> list[Ban]:
        return [ban for ban in self.covering(address) if ban.until > now]

    def against(self, player: Player, now: float) -> Ban | None:
        """The longest ban that keeps them out."""
        bans = (ban for ban in self.on(player.address, now) if ban.keeps_out(player))
        return max(bans, key=lambda ban: ban.until, default=None)

    def housemates(self, network: Network, everybody: Iterable[Player], now: float) -> list[Player]:
        """Whom a new ban may spare: those there who are playing, or away with a pass."""
        there = ((p, self.on(p.address, now)) for p in everybody if holds(network, p.address))
        return [
            player
            for player, bans in there
            if (player.connected or bans) and all(ban.spares(player) for ban in bans)
        ]

    def after_kick(self, ban: Ban, player: Player, now: float) -> Ban:
        """A kick's ban never shortens the one in force, nor lets in whom that one keeps out."""
        known = self.get(ban.network)
        if not known or known.until <= now:
            return ban
        longer = ban if ban.until >= known.until else known
        return replace(longer, spared=known.without(player).spared)

    def drop_ended(self, now: float) -> None:
        for ban in [ban for ban in self if ban.until <= now]:
            self.remove(ban.network)


def _marks(player: Player) -> frozenset[str]:
    return frozenset((player.id, "{}:{}".format(*player.connection)))


def _last_mark(player: Player) -> str:
    return "only {}:{}".format(*player.connection)
