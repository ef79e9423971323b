"""Bans. They go by address, since anybody can copy a name."""

import math
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from q2sentry.engine import Player
from q2sentry.moderation.networks import (
    Network,
    NetworkMap,
    holds,
    household,
    overlap,
    remainder,
    spelled,
)

PERMANENT = math.inf
MOST_MINUTES = 10 * 366 * 24 * 60
LONGEST_REASON = 100
MAX_BANS = 10_000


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
    exceptions: tuple[Network, ...] = ()  # Inside the network. Other bans still hold there.
    # Names it to a moderator, who may not know its address.
    id: str = field(default_factory=lambda: f"ban-{secrets.token_hex(5)}", compare=False)

    @property
    def address(self) -> str:
        return spelled(self.network)

    @cached_property
    def pieces(self) -> list[Network]:
        """What it covers, for plugins and files that know no exceptions."""
        return list(remainder(self.network, self.exceptions)) if self.exceptions else [self.network]

    def exempts(self, address: str) -> bool:
        return any(holds(exception, address) for exception in self.exceptions)

    def spares(self, player: Player) -> bool:
        return not self.spared.isdisjoint(_marks(player))

    def keeps_out(self, player: Player) -> bool:
        """Of a player in its network."""
        finishing = _finishing_mark(player) in self.spared
        return not (self.spares(player) or finishing or self.exempts(player.address))

    def sparing(self, *players: Player) -> "Ban":
        return replace(self, spared=self.spared.union(*map(_marks, players)))

    def aimed_at(self, *players: Player) -> "Ban":
        marks = (_marks(player) | {_finishing_mark(player)} for player in players)
        return replace(self, spared=self.spared.difference(*marks))

    def letting_finish(self, player: Player) -> "Ban":
        """Their connection stays, but they get no other."""
        return replace(self, spared=self.spared - _marks(player) | {_finishing_mark(player)})

    def replacing(self, known: "Ban | None") -> "Ban":
        """Changes the end of the ban in force, and its reason if there is a new one."""
        if not known:
            return self
        return replace(
            self,
            id=known.id,
            reason=self.reason or known.reason,
            name=known.name or self.name,
            case_id=known.case_id or self.case_id,
            spared=known.spared,
            exceptions=tuple(dict.fromkeys(known.exceptions + self.exceptions)),
        )


class BanList(NetworkMap[Ban]):
    def __init__(self, bans: Iterable[Ban] = ()) -> None:
        super().__init__()
        for ban in bans:
            self.put(ban.network, ban)

    def in_force(self, now: float) -> list[Ban]:
        return [ban for ban in self if ban.until > now]

    def with_id(self, text: str, now: float) -> Ban | None:
        return next((ban for ban in self if ban.id == text and ban.until > now), None)

    def exactly_on(self, network: Network, now: float) -> Ban | None:
        ban = self.get(network)
        return ban if ban and ban.until > now else None

    def on(self, what: str | Network, now: float) -> list[Ban]:
        """Those that cover a player's address, or all of a network."""
        return [
            ban
            for ban in self.covering(what)
            if ban.until > now and not _lies_in_an_exception(what, ban)
        ]

    def touching(self, network: Network, now: float) -> list[Ban]:
        """Those that cover the network, and those inside it."""
        near = (ban for ban in self.in_force(now) if overlap(ban.network, network))
        return [ban for ban in near if not _lies_in_an_exception(network, ban)]

    def against(self, player: Player, now: float) -> Ban | None:
        """The longest ban that keeps them out."""
        bans = (ban for ban in self.on(player.address, now) if ban.keeps_out(player))
        return max(bans, key=lambda ban: ban.until, default=None)

    def of_case(self, case_id: int, address: str, now: float) -> list[Ban]:
        """Those that name the case, and the one on its player's address."""
        home = household(address) if address else None
        return [ban for ban in self.in_force(now) if ban.case_id == case_id or ban.network == home]

    def housemates(self, network: Network, everybody: Iterable[Player], now: float) -> list[Player]:
        """Whom a new ban may spare: those there who are playing, or whom a ban spares already."""
        there = ((p, self.on(p.address, now)) for p in everybody if holds(network, p.address))
        return [
            player
            for player, bans in there
            if (player.connected or bans) and all(ban.spares(player) for ban in bans)
        ]

    def after_kick(self, ban: Ban, player: Player, now: float) -> Ban:
        """A kick's ban never shortens the one in force, nor lets in whom that one keeps out."""
        known = self.exactly_on(ban.network, now)
        longer = known if known and known.until > ban.until else ban.replacing(known)
        return longer.aimed_at(player)

    def after_import(self, listed: Iterable[Ban], now: float) -> list[Ban]:
        """The bans that a file adds or lengthens. It never shortens one."""
        new: dict[Network, Ban] = {}
        for ban in listed:
            known = new.get(ban.network) or self.exactly_on(ban.network, now)
            # Files give an end to the minute.
            if ban.until > (known.until + 61 if known else now):
                new[ban.network] = ban.replacing(known)
        return list(new.values())

    def has_room_for(self, bans: Sequence[Ban]) -> bool:
        """Counts pieces, as a plugin holds them. A full list still takes changes."""
        replaced = filter(None, (self.get(ban.network) for ban in bans))
        more = _pieces(bans) - _pieces(replaced)
        return more <= 0 or _pieces(self) + more <= MAX_BANS

    def drop_ended(self, now: float) -> None:
        for ban in [ban for ban in self if ban.until <= now]:
            self.remove(ban.network)


def _lies_in_an_exception(what: str | Network, ban: Ban) -> bool:
    if isinstance(what, str):
        return ban.exempts(what)
    return any(overlap(each, what) and each.prefixlen <= what.prefixlen for each in ban.exceptions)


def _pieces(bans: Iterable[Ban]) -> int:
    return sum(len(ban.pieces) for ban in bans)


def _marks(player: Player) -> frozenset[str]:
    return frozenset((player.id, "{}:{}".format(*player.connection)))


def _finishing_mark(player: Player) -> str:
    return "only {}:{}".format(*player.connection)
