"""Remembers who has played under which name and from where, and finds them again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from q2sentry.base.clock import Clock
from q2sentry.base.text import name_key
from q2sentry.engine import Arrival, Engine, Observer, Player
from q2sentry.moderation.case import Case
from q2sentry.moderation.networks import Network, as_network, holds, household
from q2sentry.moderation.refusals import NotFound
from q2sentry.moderation.targets import Target, find_target, no_such_name, resembles
from q2sentry.moderation.visits import Visit
from q2sentry.service.casework import Casework
from q2sentry.settings import RetentionSettings
from q2sentry.store import visits as stored
from q2sentry.store.database import Database, StorageError

PAGE = 100

# A crash costs a visit's end at most this much.
_REFRESH_S = 300.0
_MOST_UNSAVED = 50_000


@dataclass(frozen=True)
class Found:
    visits: list[Visit]  # One page, latest first.
    total: int
    cases: list[Case]  # Newest first.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(visit.name for visit in self.visits))

    def as_record(self) -> dict[str, Any]:
        return {
            "visits": [visit.as_record(with_address=True) for visit in self.visits],
            "total": self.total,
            "cases": [case.as_record(with_address=True) for case in self.cases],
        }


class History(Observer):
    def __init__(
        self,
        engine: Engine,
        casework: Casework,
        database: Database,
        retention: RetentionSettings,
        clock: Clock,
    ) -> None:
        self.visits_dropped = 0
        self._engine = engine
        self._casework = casework
        self._database = database
        self._kept = retention.address_days > 0
        self._clock = clock
        self._unsaved: dict[tuple[str, str], Visit] = {}
        self._names: dict[Player, dict[str, None]] = {}  # The latest last.
        self._refreshed_at = clock.now()

    def entered(self, player: Player, arrival: Arrival) -> None:
        self._see(player)

    def renamed(self, player: Player) -> None:
        if names := self._names.get(player):
            self._see(player, next(reversed(names)))
        self._see(player)

    def left(self, player: Player) -> None:
        self._see(player)

    def forgotten(self, player: Player) -> None:
        self._names.pop(player, None)

    def earlier_names(self, player: Player) -> list[str]:
        """Of this visit, oldest first."""
        return [name for name in self._names.get(player, ()) if name != player.name]

    async def save(self) -> None:
        if self._clock.now() - self._refreshed_at >= _REFRESH_S:
            self._refreshed_at = self._clock.now()
            for player in self._engine.roster:
                if player.connected:
                    self._see(player)
        visits, self._unsaved = self._unsaved, {}
        try:
            if visits:
                erased = await self._database.write(lambda db: stored.save(db, visits.values()))
                self.visits_dropped += erased
        except StorageError:  # Already reported. What is on disk can still be searched.
            self._unsaved = visits | self._unsaved

    async def search(self, text: str, limit: int = PAGE, offset: int = 0) -> Found:
        """By part of a name, a player's id, an address or a network. For admins only."""
        network = household(text) if as_network(text) else None
        wanted = {"player_id": text, "name_part": text, "network": network}
        visits, total = await self.visits(limit, offset, **wanted)
        ids, book = {visit.player_id for visit in visits}, self._casework.book
        cases = {case.id: case for case in book.search(text, by_address=True)}
        cases |= {case.id: case for case in book if case.player_ids & ids}
        return Found(visits, total, [cases[each] for each in sorted(cases, reverse=True)])

    async def around(self, who: Player | Case, *, with_address: bool) -> Found:
        """Their own names and cases, and for an admin everybody else's from their address."""
        player_id = who.id if isinstance(who, Player) else who.player_id
        network = household(who.address) if with_address and who.address else None
        return await self.at(network, player_id)

    async def at(self, network: Network | None, player_id: str = "") -> Found:
        visits, total = await self.visits(PAGE, 0, player_id=player_id, network=network)
        cases = [
            case
            for case in self._casework.book.search()
            if player_id in case.player_ids or (network and holds(network, case.address))
        ]
        return Found(visits, total, cases)

    async def find_target(self, text: str) -> Target:
        """Part of a name is never a target, but those whom it fits are offered."""
        players, book = self._engine.roster.by_id, self._casework.book
        try:
            return find_target(text, await self._namesakes(text), players, book)
        except NotFound:
            part = text.strip().lower()
            similar = [visit for visit in self._recent() if resembles(part, visit)]
            similar += (await self.visits(PAGE, 0, name_part=part))[0]
            if not similar:
                raise
            raise no_such_name(text, similar, players, book) from None

    async def _namesakes(self, text: str) -> list[Visit]:
        """Everybody who has that id, or is known to have used a name like that. Latest first."""
        await self.save()
        saved = await self._database.read(lambda database: stored.namesakes(database, text, PAGE))
        # The history may be switched off or behind, and a case outlasts its player's 50 names.
        accused = (
            Visit(c.player_id, c.name, c.server, c.address, c.opened_at, c.opened_at)
            for c in self._casework.book
            if c.address
        )
        key = name_key(text)
        others = [
            visit
            for visit in (*self._recent(), *self._unsaved.values(), *accused)
            if visit.player_id == text or name_key(visit.name) == key
        ]
        return sorted(others + saved, key=lambda visit: -visit.last_seen_at)

    def _recent(self) -> Iterator[Visit]:
        """Each name of those who are here or have just left, their present one first."""
        for player in self._engine.roster:
            left_at = self._clock.now() if player.left_at is None else player.left_at
            at = self._clock.wall_of(left_at)
            for name in (player.name, *reversed(self.earlier_names(player))):
                yield Visit(player.id, name, player.server.name, player.address, at, at)

    async def visits(self, limit: int, offset: int, **wanted: Any) -> tuple[list[Visit], int]:
        await self.save()
        visits, total = await self._database.read(
            lambda database: stored.search(database, limit, offset, **wanted)
        )
        return [self._as_of_now(visit) for visit in visits], total

    def _as_of_now(self, visit: Visit) -> Visit:
        player = self._engine.roster.by_id.get(visit.player_id)
        if player and player.connected and player.name == visit.name:
            return replace(visit, connected=True, last_seen_at=self._clock.wall())
        return visit

    def _see(self, player: Player, name: str | None = None) -> None:
        if player.server_bot:
            return
        name = player.name if name is None else name
        names = self._names.setdefault(player, {})
        names[name] = names.pop(name, None)
        if len(names) > stored.MOST_NAMES:
            del names[next(iter(names))]
        key, now = (player.id, name), self._clock.wall()
        if earlier := self._unsaved.get(key):
            self._unsaved[key] = replace(earlier, last_seen_at=now)
        elif len(self._unsaved) >= _MOST_UNSAVED:
            self.visits_dropped += 1
        elif self._kept:
            self._unsaved[key] = Visit(*key, player.server.name, player.address, now, now)
