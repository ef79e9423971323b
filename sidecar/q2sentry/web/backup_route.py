"""A backup as a download, and the save that comes before any backup."""

import asyncio
from datetime import UTC, datetime
from typing import BinaryIO

from aiohttp import web

from q2sentry.base.errors import attempting
from q2sentry.base.state_dir import StateDir
from q2sentry.service import backups
from q2sentry.service.sidecar import Sidecar
from q2sentry.store.database import StorageError
from q2sentry.web.auth import VISITOR, Denied
from q2sentry.web.roles import admin


class BackupRoutes:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._making = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [admin.post("/v1/save", self.save), admin.post("/v1/backup", self.download)]

    async def save(self, _: web.Request) -> web.Response:
        """So that a backup also holds the last minute's visits and play."""
        await self._sidecar.save(everything=True)
        if problem := self._sidecar.database.problem:
            raise StorageError(problem)
        return web.json_response({})

    async def download(self, request: web.Request) -> web.Response:
        actor, sidecar = request[VISITOR].actor(), self._sidecar
        if request[VISITOR].account:  # Or removing the account would no longer shut them out.
            raise Denied(403, "a backup holds admin.token, so it needs that token")
        async with self._making:
            await self.save(request)
            content = await asyncio.to_thread(_opened_backup, StateDir(sidecar.settings.state_dir))
        await sidecar.audit.note(actor, "downloaded a backup", "with the key and the tokens")
        name = f"q2sentry-{datetime.fromtimestamp(sidecar.clock.wall(), UTC):%Y-%m-%d}.backup"
        disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
        return web.Response(body=content, content_type="application/zip", headers=disposition)


def _opened_backup(state: StateDir) -> BinaryIO:
    """It has no name by the time that it is sent, so nothing is left behind."""
    with attempting(f"write to {state.path}"), backups.scratch_in(state.path) as folder:
        backups.back_up(state, folder / "backup", change_user=False)
        return (folder / "backup").open("rb")
