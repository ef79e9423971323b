"""Keeps each plugin's copy of the bans current, so that it can refuse at connect by itself."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary, WeakSet

from q2sentry.base.clock import Clock
from q2sentry.engine import Engine
from q2sentry.moderation.bans import Ban
from q2sentry.moderation.networks import number, parse_network, span
from q2sentry.moderation.refusals import NotFound
from q2sentry.service.allowlist import AllowlistKeeper
from q2sentry.service.bans import Bans
from q2sentry.service.feed import Feed
from q2sentry.sources.feed import ban_list, wire
from q2sentry.sources.feed.ban_list import Entry, Kind
from q2sentry.sources.feed.link import Link
from q2sentry.store import ban_lists
from q2sentry.store.audit import Audit, was_restored
from q2sentry.store.database import Database

# Half of what a plugin reads in a tick, so that a kick never waits behind the list.
_PARTS_AT_ONCE = 8
_MOST_PASSES = 2000  # With the most bans and allowances, the list then still fits a plugin.
_STALLED_AFTER_S = 30.0
_EMPTY = ban_list.pack([])


@dataclass
class _Transfer:
    """A list on its way. It is never swapped for a newer one, which might never arrive either."""

    packed: bytes
    advanced_at: float
    received: int = 0


class PluginBans:
    def __init__(
        self,
        feed: Feed,
        engine: Engine,
        bans: Bans,
        allowlist: AllowlistKeeper,
        database: Database,
        clock: Clock,
    ) -> None:
        self._feed = feed
        self._engine = engine
        self._bans = bans
        self._allowlist = allowlist
        self._database = database
        self._clock = clock
        self._packed = _EMPTY
        self._changes: tuple[int, int] | None = None
        self._entries: dict[Ban, list[Entry]] = {}
        self._allowances: list[Entry] = []
        self._passes: list[Entry] = []
        self._passes_at = 0.0
        self._transfers: WeakKeyDictionary[Link, _Transfer] = WeakKeyDictionary()
        self._cannot_save: WeakSet[Link] = WeakSet()
        # A list that this database never made is from a later one, as after a restore.
        self._known_ids: set[bytes] = set()
        self._knows_none = False
        self._unsaved_ids: list[bytes] = []
        self._keeping: WeakKeyDictionary[Link, bytes] = WeakKeyDictionary()
        feed.on_bans_held = self._answer

    def load(self, database: sqlite3.Connection) -> None:
        self._known_ids = ban_lists.load(database)
        # Earlier releases kept no ids, so just after an upgrade every list is unknown.
        upgraded = self._database.just_migrated and not was_restored(database)
        self._knows_none = upgraded and len(self._bans.all) > 0

    async def save(self) -> None:
        self._current()  # So that a list is mostly on disk before a plugin asks for it.
        ids, self._unsaved_ids = self._unsaved_ids, []
        if ids:
            save = partial(ban_lists.save, ids=ids)
            await self._database.write_eventually(save, "which bans the plugins hold")

    def keeping(self) -> str:
        """The servers whose plugin keeps a newer list than the database's, if any."""
        return self._names(self._keeping)

    async def replace_kept_lists(self, audit: Audit, actor: str) -> None:
        """Lets the plugins give up their newer lists for the database's."""
        if not (names := self.keeping()):
            raise NotFound("no plugin keeps a list of bans that is newer than the database")
        kept = dict(self._keeping)
        entry = audit.entry(actor, "replaced the plugins' bans", f"on {names}")
        await audit.commit((partial(ban_lists.save, ids=list(kept.values())), entry))
        self._known_ids.update(kept.values())
        for link in kept:
            self._keeping.pop(link, None)

    def problem(self) -> str | None:
        if names := self.keeping():
            return (
                f"the plugin on {names} has a newer list of bans than the database, so it keeps "
                "that and sees no changes; take its bans over with `q2sentry bans --import` and "
                "the mod folder's .q2sentry.bans if you want them, then run "
                "`q2sentry bans --replace-kept`, or do both on the bans page"
            )
        if len(self._packed) > ban_list.LARGEST:
            return (
                "the list of bans is too long for the plugins, which keep an older one and do not "
                "see changes; lift some bans, or use wider networks"
            )
        overdue = self._clock.now() - _STALLED_AFTER_S
        if names := self._names(k for k, t in self._transfers.items() if t.advanced_at < overdue):
            return (
                f"the list of bans does not reach the plugin on {names}, which keeps an older one; "
                "let UDP datagrams of 1,200 bytes through from the sidecar to the game"
            )
        if names := self._names(self._cannot_save):
            return (
                f"the plugin on {names} cannot save the bans, so a restart without the sidecar "
                "forgets them; let the game's user write to the mod folder"
            )
        return None

    def _names(self, links: Iterable[Link]) -> str:
        servers = (self._engine.servers.by_game.get(link.load_id) for link in links)
        names = (repr(server.name) for server in servers if server and server.up(self._clock.now()))
        return ", ".join(sorted(names)[:5])

    def _answer(self, link: Link, state: wire.BansHeld) -> None:
        (self._cannot_save.add if state.cannot_save else self._cannot_save.discard)(link)
        if not self._database.on_disk:  # We know of no bans then, and the plugin's must stay.
            return
        if self._is_newer(state.held):
            self._keeping[link] = state.held
            return
        self._keeping.pop(link, None)
        if not (transfer := self._transfer_to(link, state.held)):
            return
        packed, list_id = transfer.packed, ban_list.id_of(transfer.packed)
        step, start = wire.BAN_LIST_PART, state.received if state.arriving == list_id else 0
        if start > transfer.received:
            transfer.received, transfer.advanced_at = start, self._clock.now()
        self._feed.receiver.reply(
            link,
            (
                wire.BanListPart(list_id, len(packed), offset, packed[offset : offset + step])
                for offset in range(start, len(packed), step)[:_PARTS_AT_ONCE]
            ),
        )

    def _is_newer(self, held: bytes) -> bool:
        if held in self._known_ids or held == ban_list.id_of(_EMPTY) or not any(held):
            return False
        return not self._knows_none and held != ban_list.id_of(self._current())

    def _transfer_to(self, link: Link, held: bytes) -> _Transfer | None:
        transfer = self._transfers.pop(link, None)
        if not transfer or held == ban_list.id_of(transfer.packed):
            packed = self._current()
            is_held = held == ban_list.id_of(packed) or (packed == _EMPTY and not any(held))
            if is_held or len(packed) > ban_list.LARGEST:
                return None
            transfer = _Transfer(packed, self._clock.now())
        self._transfers[link] = transfer
        return transfer

    def _current(self) -> bytes:
        bans, now = self._bans.all, self._clock.now()
        changes = (bans.changes, self._allowlist.entries.changes)
        if changes == self._changes and now - self._passes_at < 1:
            return self._packed
        passes = list(itertools.islice(self._passes_now(now), _MOST_PASSES))
        if changes != self._changes:
            self._entries = {ban: self._entries.get(ban) or self._entries_of(ban) for ban in bans}
            self._allowances = self._allowances_now()
        if changes != self._changes or passes != self._passes:
            # A piece of one ban may be the network of another, and a plugin reads only one entry.
            pieces = sorted(itertools.chain.from_iterable(self._entries.values()))
            longest = {(entry.prefix, entry.address): entry for entry in pieces}
            self._packed = ban_list.pack([*longest.values(), *self._allowances, *passes])
            if (list_id := ban_list.id_of(self._packed)) not in self._known_ids:
                self._known_ids.add(list_id)
                self._unsaved_ids.append(list_id)
        self._changes, self._passes, self._passes_at = changes, passes, now
        return self._packed

    def _entries_of(self, ban: Ban) -> list[Entry]:
        ends_at, notice = self._bans.ends_at(ban) or ban_list.NEVER, self._bans.notice(ban).encode()
        spans = map(span, ban.pieces)
        return [Entry(Kind.BAN, prefix, first, ends_at, notice) for first, prefix in spans]

    def _allowances_now(self) -> list[Entry]:
        networks = (parse_network(each.network) for each in self._allowlist.entries)
        spans = map(span, networks if self._entries else ())
        return [Entry(Kind.ALLOWED, prefix, first) for first, prefix in spans]

    def _passes_now(self, now: float) -> Iterator[Entry]:
        """One for each player whom every ban spares, for as long as the roster knows them."""
        bans, roster = self._bans.all, self._engine.roster.by_id
        for player_id in sorted({mark for ban in bans for mark in ban.spared} & roster.keys()):
            player = roster[player_id]
            if all(ban.spares(player) for ban in bans.on(player.address, now)):
                yield Entry(Kind.PASS, 128, number(player.address), text=player.raw_name)
