"""Keeps each plugin's copy of the bans current, so that it can refuse at connect by itself."""

import itertools
from collections.abc import Iterator
from weakref import WeakSet

from q2sentry.base.clock import Clock
from q2sentry.engine import Engine
from q2sentry.moderation.bans import Ban
from q2sentry.moderation.networks import number, parse_network, span
from q2sentry.service.access import Access
from q2sentry.service.feed import Feed
from q2sentry.sources.feed import ban_list, wire
from q2sentry.sources.feed.ban_list import Entry, Kind
from q2sentry.sources.feed.link import Link
from q2sentry.store.database import Database

# Half of what a plugin reads in a tick, so that a kick never waits behind the list.
_PARTS_AT_ONCE = 8
_MOST_PASSES = 2000  # With the most bans and allowances, the list then still fits a plugin.
_EMPTY = ban_list.pack([])


class PluginBans:
    def __init__(
        self, feed: Feed, engine: Engine, access: Access, database: Database, clock: Clock
    ) -> None:
        self._feed = feed
        self._engine = engine
        self._access = access
        self._database = database
        self._clock = clock
        self._packed = _EMPTY
        self._changes: tuple[int, int] | None = None
        self._entries: dict[Ban, Entry] = {}
        self._allowances: list[Entry] = []
        self._passes: list[Entry] = []
        self._passes_at = 0.0
        self._cannot_save: WeakSet[Link] = WeakSet()
        feed.on_bans_held = self._answer

    def problem(self) -> str | None:
        servers = (self._engine.servers.by_game.get(link.load_id) for link in self._cannot_save)
        if not (names := sorted(repr(server.name) for server in servers if server)):
            return None
        return (
            f"the plugin on {', '.join(names[:5])} cannot save the bans, so a restart without the "
            "sidecar forgets them; let the game's user write to the mod folder"
        )

    def _answer(self, link: Link, state: wire.BansHeld) -> None:
        (self._cannot_save.add if state.cannot_save else self._cannot_save.discard)(link)
        if not self._database.on_disk:  # We know of no bans then, and the plugin's must stay.
            return
        packed = self._current()
        list_id = packed[: ban_list.ID_SIZE]
        if state.held == list_id or (packed == _EMPTY and not any(state.held)):
            return
        step, start = wire.BAN_LIST_PART, state.received if state.arriving == list_id else 0
        self._feed.receiver.reply(
            link,
            (
                wire.BanListPart(list_id, len(packed), offset, packed[offset : offset + step])
                for offset in range(start, len(packed), step)[:_PARTS_AT_ONCE]
            ),
        )

    def _current(self) -> bytes:
        access, now = self._access, self._clock.now()
        changes = (access.bans.changes, access.allowlist.changes)
        if changes == self._changes and now - self._passes_at < 1:
            return self._packed
        passes = list(itertools.islice(self._passes_now(now), _MOST_PASSES))
        if changes != self._changes:
            self._entries = {ban: self._entries.get(ban) or self._entry(ban) for ban in access.bans}
            self._allowances = self._allowances_now()
        if changes != self._changes or passes != self._passes:
            self._packed = ban_list.pack([*self._entries.values(), *self._allowances, *passes])
        self._changes, self._passes, self._passes_at = changes, passes, now
        return self._packed

    def _entry(self, ban: Ban) -> Entry:
        (first, prefix), ends_at = span(ban.network), self._access.ends_at(ban)
        notice = self._access.notice(ban).encode()
        return Entry(Kind.BAN, prefix, first, ends_at or ban_list.NEVER, notice)

    def _allowances_now(self) -> list[Entry]:
        networks = (parse_network(each.network) for each in self._access.allowlist)
        spans = map(span, networks if self._entries else ())
        return [Entry(Kind.ALLOWED, prefix, first) for first, prefix in spans]

    def _passes_now(self, now: float) -> Iterator[Entry]:
        """One for each player whom every ban spares, for as long as the roster knows them."""
        bans, roster = self._access.bans, self._engine.roster.by_id
        for player_id in sorted({mark for ban in bans for mark in ban.spared} & roster.keys()):
            player = roster[player_id]
            if all(ban.spares(player) for ban in bans.on(player.address, now)):
                yield Entry(Kind.PASS, 128, number(player.address), text=player.raw_name)
