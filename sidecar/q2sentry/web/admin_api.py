"""The routes by which an admin runs the sidecar: accounts, the allowlist and the audit log."""

from dataclasses import asdict

from aiohttp import web
from pydantic import Field

from q2sentry.base.text import printable
from q2sentry.moderation.accounts import Role
from q2sentry.moderation.refusals import Conflict
from q2sentry.service.sidecar import Sidecar
from q2sentry.web.auth import VISITOR, Guard
from q2sentry.web.inputs import Body, PageQuery, body_in, query_in
from q2sentry.web.roles import admin


class _AccountBody(Body):
    name: str = Field(max_length=200)
    role: Role


class _AllowBody(Body):
    network: str = Field(max_length=64)
    note: str = Field("", max_length=200)
    confirm: bool = False


class _ServerBody(Body):
    server: str = Field(max_length=200)


class _AuditQuery(PageQuery):
    limit: int = Field(1000, ge=1, le=1000)


class AdminApi:
    def __init__(self, sidecar: Sidecar, guard: Guard) -> None:
        self._sidecar = sidecar
        self._guard = guard

    def routes(self) -> list[web.RouteDef]:
        return [
            admin.get("/v1/users", self.accounts),
            admin.post("/v1/users", self.add_account),
            admin.delete("/v1/users/{name}", self.remove_account),
            admin.get("/v1/allowlist", self.allowlist),
            admin.post("/v1/allowlist", self.allow),
            admin.delete("/v1/allowlist/{network:.+}", self.disallow),
            admin.get("/v1/audit", self.audit),
            admin.post("/v1/automatic-kicking/resume", self.resume_automatic_kicking),
            admin.post("/v1/model/reload", self.reload_model),
        ]

    async def accounts(self, _: web.Request) -> web.Response:
        return web.json_response({"users": [each.as_record() for each in self._guard.accounts]})

    async def add_account(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _AccountBody)
        account, token = await self._guard.accounts.add(body.name, body.role, actor)
        link = self._guard.link(request, account.id)
        return web.json_response(account.as_record() | {"token": token, "link": link})

    async def remove_account(self, request: web.Request) -> web.Response:
        name, actor = request.match_info["name"], request[VISITOR].actor()
        return web.json_response((await self._guard.remove_account(name, actor)).as_record())

    async def allowlist(self, _: web.Request) -> web.Response:
        entries = self._sidecar.allowlist.entries
        return web.json_response({"allowlist": [asdict(entry) for entry in entries]})

    async def allow(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _AllowBody)
        network = body.network
        if player := self._sidecar.engine.roster.by_id.get(network):
            if not player.address:
                raise Conflict(f"{player} has no address to allow")
            network = player.address
        note = printable(body.note)
        entry = await self._sidecar.allowlist.add(network, note, actor, confirm=body.confirm)
        return web.json_response(asdict(entry))

    async def disallow(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        await self._sidecar.allowlist.remove(request.match_info["network"], actor)
        return web.json_response({})

    async def audit(self, request: web.Request) -> web.Response:
        query = query_in(request, _AuditQuery)
        entries, total = await self._sidecar.audit.search(query.q, query.limit, query.offset)
        return web.json_response({"total": total, "audit": [asdict(entry) for entry in entries]})

    async def resume_automatic_kicking(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _ServerBody)
        await self._sidecar.automatic_kicks.resume(body.server, actor)
        return web.json_response({})

    async def reload_model(self, request: web.Request) -> web.Response:
        await self._sidecar.models.reload(request[VISITOR].actor())
        return web.json_response({"model": self._sidecar.models.model.identity})
