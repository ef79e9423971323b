"""Erases from a running sidecar, whose memory would otherwise write the person back."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from q2sentry.base.state_dir import StateDir
from q2sentry.moderation.erasure import Person
from q2sentry.moderation.networks import parse_network
from q2sentry.moderation.refusals import Conflict
from q2sentry.service.erasing import Eraser
from q2sentry.service.sidecar import Sidecar
from q2sentry.store import allowlist, bans
from q2sentry.store.matches import Place


class LiveEraser(Eraser):
    def __init__(self, sidecar: Sidecar) -> None:
        state = StateDir(sidecar.settings.state_dir)
        super().__init__(state, sidecar.matches, sidecar.database, sidecar.audit, sidecar.clock)
        self._sidecar = sidecar

    async def _save_all(self) -> None:
        while await self._sidecar.casework.file_some():
            pass
        await self._sidecar.recorder.flush()
        await self._sidecar.save()

    def _refuse_if_playing(self, person: Person) -> None:
        for player in self._sidecar.engine.roster:
            if player.connected and player.id in person.ids:
                raise Conflict(
                    f"{player} is playing now, and would be recorded again at once; "
                    "erase them when they have left"
                )

    async def _forget(self, person: Person) -> None:
        roster = self._sidecar.engine.roster
        for player in [player for player in roster if player.id in person.ids]:
            roster.forget(player)
        await self._save_all()

    async def _rewrite(self, work: Callable[[], Callable[[Place], Place]]) -> None:
        await self._sidecar.recorder.rewrite(work)

    @contextlib.asynccontextmanager
    async def _following(self, person: Person) -> AsyncIterator[None]:
        sidecar = self._sidecar
        async with sidecar.bans.changing, sidecar.casework.reloading():
            if sidecar.discord:
                sidecar.discord.erase(person.out_of_line)
            yield
            await self._follow_bans()
            await self._follow_allowlist()
        await sidecar.watches.reload()
        await sidecar.evasion.reload()

    async def _follow_bans(self) -> None:
        held = self._sidecar.bans.all
        saved = await self._database.read(lambda database: bans.load(database, 0))
        for ban in list(held):
            if not (new := saved.get(ban.network)):
                held.remove(ban.network)
            elif (new.name, new.reason) != (ban.name, ban.reason):
                held.put(ban.network, replace(ban, name=new.name, reason=new.reason))

    async def _follow_allowlist(self) -> None:
        held = self._sidecar.allowlist.entries
        before = list(held)
        saved = await self._database.read(allowlist.load)
        for entry in before:
            network = parse_network(entry.network)
            if new := saved.get(network):
                held.put(network, new)
            else:
                held.remove(network)
