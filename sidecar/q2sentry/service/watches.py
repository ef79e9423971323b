"""Tells the moderators when a player whom they watch comes back. It never leads to a kick."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from q2sentry.base.clock import Clock
from q2sentry.engine import Arrival, Engine, Observer, Player
from q2sentry.engine.finding import Connection
from q2sentry.engine.roster import RETURN_WITHIN_S
from q2sentry.moderation.notes import Sign, Watch
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service.records import Known
from q2sentry.settings import RetentionSettings
from q2sentry.store import notes as stored
from q2sentry.store.audit import ITSELF, Audit
from q2sentry.store.database import Database

log = logging.getLogger(__name__)

# Takes the player, a title, and what to say of them.
Tell = Callable[[Player, str, str], None]

_MOST_WATCHES = 500


class Watches(Observer):
    def __init__(
        self,
        engine: Engine,
        database: Database,
        audit: Audit,
        retention: RetentionSettings,
        clock: Clock,
    ) -> None:
        self.all: dict[str, Watch] = {}  # By the id of the visit in which the watch began.
        self.tell: Tell = lambda *_: None
        self._engine = engine
        self._database = database
        self._audit = audit
        self._keeps_addresses = retention.address_days > 0
        self._clock = clock
        self._arrived: dict[Player, None] = {}
        self._watched: dict[Player, Watch] = {}
        # The connections that need no telling: they were there already, or we have told of them.
        self._told: dict[Player, Connection | None] = {}
        self._told_at: dict[tuple[str, str], float] = {}  # By watch and address.

    def load(self, database: sqlite3.Connection) -> None:
        self._take(stored.watches(database))

    async def reload(self) -> None:
        """After retention or an erasure."""
        self._take(await self._database.read(stored.watches))

    def of(self, player: Player) -> Watch | None:
        return self._watched.get(player)

    def covering(self, player_id: str, name: str, address: str) -> tuple[Watch, Sign] | None:
        """The watch that fits them best."""
        if own := self.all.get(player_id):
            return own, "name and address"
        fits = [(w, sign) for w in self.all.values() if (sign := w.sign_in(name, address))]
        return max(fits, key=lambda fit: fit[1] == "name and address", default=None)

    async def add(self, who: Known, reason: str, actor: str) -> Watch:
        if who.id not in self.all and len(self.all) >= _MOST_WATCHES:
            raise Conflict(f"there is room for {_MOST_WATCHES} watches; end some")
        address, now = who.address if self._keeps_addresses else "", self._clock.wall()
        watch = Watch(who.id, who.name, address, who.last_seen_at, reason, now, actor)
        entry = self._audit.entry(actor, "watched", f"{who}: {reason}" if reason else str(who))
        await self._audit.commit((partial(stored.save_watch, watch=watch), entry))
        if who.player and who.player.connected:
            self._told[who.player] = who.player.connection
        elif who.player:
            self._told.pop(who.player, None)
        self._take(self.all | {who.id: watch})
        return watch

    async def remove(self, player_id: str, actor: str) -> None:
        if not (watch := self.all.get(player_id)):
            raise NotFound(f"nobody with the id {player_id[:64]!r} is watched")
        entry = self._audit.entry(actor, "unwatched", f"{watch.name!r} (id {player_id})")
        await self._audit.commit((partial(stored.remove_watch, player_id=player_id), entry))
        self._take({key: each for key, each in self.all.items() if key != player_id})

    def entered(self, player: Player, arrival: Arrival) -> None:
        if arrival is Arrival.HEARD_AGAIN:
            self._told.setdefault(player, player.connection)
        self.renamed(player)

    def renamed(self, player: Player) -> None:
        if self.all and not player.server_bot:
            self._arrived[player] = None

    def forgotten(self, player: Player) -> None:
        for each in (self._arrived, self._watched, self._told):
            each.pop(player, None)

    async def look(self) -> None:
        while self._arrived:
            player, _ = self._arrived.popitem()
            if fit := self.covering(player.id, player.name, player.address):
                self._watched[player] = fit[0]
                if self._is_news(player, fit[0]):
                    await self._announce(player, *fit)

    def _take(self, watches: dict[str, Watch]) -> None:
        self.all = watches
        fits = ((p, self.covering(p.id, p.name, p.address)) for p in self._engine.roster)
        self._watched = {player: fit[0] for player, fit in fits if fit and not player.server_bot}

    def _is_news(self, player: Player, watch: Watch) -> bool:
        """Once for each visit, and only now and then for an address that keeps reconnecting."""
        if player in self._told and self._told[player] in (None, player.connection):
            return False
        now, key = self._clock.now(), (watch.player_id, player.address)
        self._told_at = {k: at for k, at in self._told_at.items() if now - at < RETURN_WITHIN_S}
        self._told[player] = None
        if key in self._told_at:
            return False
        self._told_at[key] = now
        return True

    async def _announce(self, player: Player, watch: Watch, sign: Sign) -> None:
        said = f"has the {sign} of a watched player"
        log.warning("%s %s", player, said)
        self.tell(player, "Watched player is back", f"{said}.")
        if sign == "name and address":
            self.all[watch.player_id] = watch = replace(watch, seen_at=self._clock.wall())
            seen = partial(stored.saw_watched, player_id=watch.player_id, at=watch.seen_at)
            await self._database.write_eventually(seen, "a watched player's return")
        await self._audit.note(ITSELF, "saw a watched player", f"{player} {said}")
