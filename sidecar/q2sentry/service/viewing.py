"""What somebody may see of the evidence. Recent play would tell a player where the enemy is."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from q2sentry.base.clock import Clock
from q2sentry.base.state_dir import StateDir
from q2sentry.engine import Engine, Player
from q2sentry.engine.records import Record, exhibit
from q2sentry.engine.servers import SILENT_AFTER_S
from q2sentry.events import TICKS_PER_SECOND, Samples, Ticks
from q2sentry.evidence.clips import Clip, shortened, uncut, with_walls
from q2sentry.evidence.takes import Take
from q2sentry.moderation.case import Case
from q2sentry.service.archive import Archive, Stay
from q2sentry.service.casework import Casework
from q2sentry.service.replays import read_within, take_among
from q2sentry.store.maps import map_search

_WITHHELD_TICKS = 60 * TICKS_PER_SECOND
PART_TICKS = 600 * TICKS_PER_SECOND  # A longer match is watched in parts.


class Part(NamedTuple):
    """Of a visitor's stay in a match."""

    footage: Clip | None
    withheld_after: int | None


class Viewing:
    """Only an admin sees play from the last minute of a level that is still running."""

    def __init__(self, engine: Engine, casework: Casework, clock: Clock, state: StateDir) -> None:
        self._state = state
        self._engine = engine
        self._casework = casework
        self._clock = clock

    async def player(self, player: Player, *, admin: bool) -> Record:
        taken = exhibit(self._engine, player)
        last_tick = None if admin else self._last_shown(*taken.as_of, self._clock.wall())
        if last_tick is not None and (source := taken.source):

            def earlier(moments: Collection[int]) -> Take | None:
                take = source(moments)
                return take and take.until(last_tick)

            taken = replace(taken, source=earlier)
        return await asyncio.to_thread(lambda: self._for_a_page([(taken.details, last_tick)])[0])

    async def case(self, case: Case, *, admin: bool, walls: bool = True) -> list[Record]:
        return await self.stored(await self._casework.exhibits(case), admin=admin, walls=walls)

    async def stored(
        self, exhibits: list[Record], *, admin: bool, walls: bool = True
    ) -> list[Record]:
        limits = [(each, None if admin else self._last_shown_of(each)) for each in exhibits]
        if walls:
            return await asyncio.to_thread(self._for_a_page, limits)
        return await asyncio.to_thread(lambda: [_withholding(*each) for each in limits])

    async def part(
        self, archive: Archive, visitor: str, stay: Stay, number: int, *, admin: bool
    ) -> Part:
        """Parts are counted from 0."""
        game, first = stay.match.game, stay.first_tick + number * PART_TICKS
        last = min(first + PART_TICKS, stay.last_tick)
        shown = None if admin else self._last_shown(game, stay.last_tick, stay.written_at)
        if shown is not None and shown >= last:
            shown = None

        def cut() -> Clip | None:
            spans = [(first, last)]
            take = take_among(read_within(archive.places(game, spans), spans), visitor)
            clip = uncut(take.until(last if shown is None else shown)) if take else None
            return with_walls(clip, map_search(self._state).scenery)

        return Part(await asyncio.to_thread(cut), shown)

    async def maps_found(self) -> dict[str, bool]:
        """By name, for the maps that game servers are running."""
        beats = [(s.map_name, s.heartbeat) for s in self._engine.servers if s.running]
        running = {(name, b.map_checksum) for name, b in beats if name and b and not b.replay}

        def look() -> dict[str, bool]:
            maps = map_search(self._state)
            missing = {name for name, checksum in running if not maps.scenery(name, checksum)}
            return {name: name not in missing for name, _ in running}

        return await asyncio.to_thread(look)

    async def track(self, case: Case, *, admin: bool) -> tuple[Ticks, Samples]:
        ticks, samples = await self._casework.track(case)
        # A case's track has a clock of its own, but none of its samples is later than its exhibit.
        too_recent = [
            each["as_of"][1] - last_tick
            for each in ([] if admin else await self._casework.exhibits(case))
            if (last_tick := self._last_shown_of(each)) is not None
        ]
        end = max(0, len(ticks) - max(too_recent, default=0))
        return ticks[:end], samples[:end]

    def _for_a_page(self, limits: list[tuple[Record, int | None]]) -> list[Record]:
        find, shown = map_search(self._state).scenery, [_withholding(*each) for each in limits]
        return [
            each | {"footage": with_walls(each["footage"], find)} if "footage" in each else each
            for each in shown
        ]

    def _last_shown_of(self, details: Record) -> int | None:
        as_of = details.get("as_of")  # Earlier releases did not note it.
        return self._last_shown(as_of[0], as_of[1], details["taken_at"]) if as_of else None

    def _last_shown(self, game: int, tick: int, taken_at: float) -> int | None:
        """The last tick that a reader may see, or None if that is all up to `tick`."""
        server = self._engine.servers.by_game.get(game)
        if server and server.heartbeat:
            if not server.running:
                return None
            now, level_tick = server.tick, server.level_tick
            silent_s = max(0, self._clock.now() - server.heard_at - SILENT_AFTER_S)
        elif all(each.displaced_game != game for each in self._engine.servers):
            # The sidecar has restarted, and the game may be heard again at any moment.
            now, silent_s, level_tick = tick, self._clock.wall() - taken_at, 0
        else:
            return None
        last = max(now + int(silent_s * TICKS_PER_SECOND) - _WITHHELD_TICKS, level_tick - 1)
        return last if last < tick else None


def _withholding(details: Record, last_tick: int | None) -> Record:
    if last_tick is None:
        return details
    # A path has no times, so it cannot be cut.
    sections = {
        name: [part for part in parts if part["part"] != "path"]
        for name, parts in details["sections"].items()
    }
    footage = details["footage"] and shortened(details["footage"], last_tick)
    return details | {"sections": sections, "footage": footage, "withheld_after": last_tick}
