"""Notices who may be a banned player under another address. It only tells: nobody is kicked."""

import contextlib
import logging
import math
import sqlite3
from collections.abc import Iterator
from functools import partial

from q2sentry.base.clock import Clock
from q2sentry.engine import Arrival, Engine, Observer, Player
from q2sentry.moderation.bans import Ban
from q2sentry.moderation.case import Case
from q2sentry.moderation.habits import Habits
from q2sentry.moderation.likeness import LINKED, Hint, Identity, Wanted, WantedList, hint
from q2sentry.moderation.networks import household
from q2sentry.moderation.refusals import Invalid
from q2sentry.service.bans import Bans
from q2sentry.service.casework import Casework
from q2sentry.service.records import Known, Records
from q2sentry.service.watches import Tell
from q2sentry.store import links, visits
from q2sentry.store.audit import ITSELF, Audit
from q2sentry.store.database import Database, StorageError
from q2sentry.store.records import habits_of

log = logging.getLogger(__name__)

_RELOAD_S = 60.0
_LOOKS_FOR_EVERYBODY = 10  # Habits take some play to show, so each player is compared again.
_MOST_HINTS = 3


class Evasion(Observer):
    def __init__(
        self,
        engine: Engine,
        casework: Casework,
        bans: Bans,
        records: Records,
        database: Database,
        audit: Audit,
        clock: Clock,
    ) -> None:
        self.tell: Tell = lambda *_: None
        self._engine = engine
        self._casework = casework
        self._bans = bans
        self._records = records
        self._database = database
        self._audit = audit
        self._clock = clock
        self._wanted = WantedList()
        self._loaded_for: object = None
        self._looks = 0
        self._due: dict[Player, None] = {}
        self._hints: dict[Player, list[Hint]] = {}
        self._heard_again: set[Player] = set()  # What fits them now was told before a restart.
        self._told: dict[Player, set[str]] = {}  # Whom they may be, by id.

    def hints(self, player: Player) -> list[Hint]:
        return self._hints.get(player, [])

    def lookalikes(self, case: Case) -> list[tuple[Player, Hint]]:
        """Those who are here or have just left, and may be its player."""
        hints = ((player, each) for player, own in self._hints.items() for each in own)
        return [(player, each) for player, each in hints if each.wanted.case_id == case.id]

    async def hints_on(self, who: Known) -> list[Hint]:
        """Also for somebody who has left, for as long as their address is kept."""
        await self._load()
        if who.player:
            return await self._compare_live(who.player)
        return await self._compare(who.identity) if who.address else []

    async def linked(self, player_id: str) -> list[str]:
        return await self._database.read(lambda database: links.linked(database, player_id))

    async def link(self, one: Known, other: Known, actor: str, *, same: bool) -> None:
        if one.id == other.id:
            raise Invalid("give two different players")
        action, verb = ("linked", "is") if same else ("unlinked", "is not")
        change = partial(links.link if same else links.unlink, one=one.id, other=other.id)
        await self._records.save()
        await self._audit.commit(
            (change, self._audit.entry(actor, action, f"{one} {verb} {other}"))
        )
        await self.reload()

    async def reload(self) -> None:
        self._loaded_for = None
        await self.look()

    def entered(self, player: Player, arrival: Arrival) -> None:
        if arrival is Arrival.HEARD_AGAIN:
            self._heard_again.add(player)
        self._due[player] = None

    def renamed(self, player: Player) -> None:
        self._due[player] = None

    def forgotten(self, player: Player) -> None:
        self._heard_again.discard(player)
        for each in (self._due, self._hints, self._told):
            each.pop(player, None)

    async def look(self) -> None:
        with contextlib.suppress(StorageError):  # Already reported.
            await self._load()
            self._looks += 1
            turn = self._looks % _LOOKS_FOR_EVERYBODY
            some = list(self._engine.roster)[turn::_LOOKS_FOR_EVERYBODY]
            self._due |= {player: None for player in some if player.connected}
            while self._due:
                player, _ = self._due.popitem()
                await self._announce(player, await self._compare_live(player))

    async def _load(self) -> None:
        book, now = self._casework.book, self._clock.now()
        confirmed = [case.id for case in book if case.status == "confirmed" and case.address]
        state = (book, confirmed, self._bans.all.changes, now // _RELOAD_S)
        if state == self._loaded_for:
            return
        bans = self._bans.all.in_force(now)
        banned = {ban.case_id for ban in bans}.union(confirmed)
        cases = [case for case in book if case.id in banned and case.address]
        if cases or bans:
            await self._records.save()
        caseless = [ban for ban in bans if not ban.case_id]
        self._wanted = await self._database.read(
            lambda database: WantedList(_wanted(database, cases, caseless))
        )
        self._loaded_for = state
        self._due |= dict.fromkeys(self._hints)

    async def _compare_live(self, player: Player) -> list[Hint]:
        who, hints = Identity(player.id, player.name, player.address), []
        if not player.server_bot and not player.forgotten and self._wanted.near(who):
            hints = await self._compare(who._replace(habits=self._records.habits.of(player.row)))
        self._hints.pop(player, None)
        if hints and not player.forgotten:
            self._hints[player] = hints
        return hints

    async def _compare(self, who: Identity) -> list[Hint]:
        if not (near := [each for each in self._wanted.near(who) if hint(who, each, math.inf)]):
            return []
        since = await self._database.read(lambda db: visits.first_seen(db, who.name, who.address))
        hints = filter(None, (hint(who, each, since) for each in near))
        best_first = sorted(hints, key=lambda h: (LINKED not in h.reasons, -len(h.reasons)))
        return best_first[:_MOST_HINTS]

    async def _announce(self, player: Player, hints: list[Hint]) -> None:
        silent = player in self._heard_again
        self._heard_again.discard(player)
        if not hints or player.forgotten:
            return
        told = self._told.setdefault(player, set())
        news = [h for h in hints if h.wanted.player_id not in told and LINKED not in h.reasons]
        told.update(each.wanted.player_id for each in hints)
        for each in () if silent else news[:1]:
            said = f"{each}, going by {', '.join(each.reasons)}"
            log.warning("%s %s", player, said)
            self.tell(player, "Possible ban evasion", f"{said}. This is a hint, and kicks nobody.")
            # Without the reasons, since the audit log outlasts the address.
            detail = f"{player} {each}"
            await self._audit.note(ITSELF, "saw a likeness", detail, case_id=each.wanted.case_id)


def _wanted(database: sqlite3.Connection, cases: list[Case], bans: list[Ban]) -> Iterator[Wanted]:
    """A ban can outlast its player's visits, and then says nothing more of who they were."""

    def identities(ids: list[str]) -> Iterator[Identity]:
        for visit in filter(None, (visits.latest_of(database, each) for each in ids)):
            yield Identity(visit.player_id, visit.name, visit.address, habits(visit.player_id))

    def habits(player_id: str) -> Habits:
        return habits_of(database, player_id)

    def wanted(player_id: str, name: str, address: str, case_id: int | None, at: float) -> Wanted:
        last = visits.latest_of(database, player_id)
        own = Identity(player_id, name, address, habits(player_id))
        same, others = (links.linked(database, player_id, same=each) for each in (True, False))
        since = min(at, last.last_seen_at) if last else at
        return Wanted(
            player_id, name, case_id, since, (own, *identities(same)), (*identities(others),)
        )

    for ban in bans:
        if not ban.added_at or ban.network != household(str(ban.network.network_address)):
            continue  # A wider one is aimed at nobody in particular.
        if visit := visits.last_before(database, ban.added_at, ban.network, ban.name):
            yield wanted(visit.player_id, visit.name, visit.address, None, ban.added_at)
    for case in cases:  # Last, so that a case wins over a ban on the same visitor.
        yield wanted(case.player_id, case.name, case.address, case.id, case.opened_at)
