"""The routes for bans and the history. A moderator gets the same answers without addresses."""

import asyncio
from collections.abc import Awaitable
from dataclasses import asdict
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field

from q2sentry.base.text import printable
from q2sentry.moderation.bans import LONGEST_REASON, MOST_MINUTES
from q2sentry.moderation.networks import as_network
from q2sentry.moderation.privacy import concealed
from q2sentry.moderation.refusals import Invalid
from q2sentry.moderation.targets import Ambiguous
from q2sentry.service.history import PAGE, Found
from q2sentry.service.sidecar import Sidecar
from q2sentry.store import ban_files, ban_parts
from q2sentry.web.auth import VISITOR, Denied
from q2sentry.web.inputs import Body, PageQuery, body_in, query_in
from q2sentry.web.roles import admin, moderator

Record = dict[str, Any]


class _BanBody(Body):
    target: str = Field(min_length=1, max_length=64)
    minutes: float | None = Field(None, gt=0, le=MOST_MINUTES)
    keep_end: bool = False
    reason: str = Field("", max_length=LONGEST_REASON)
    remove: list[str] = Field([], max_length=1000)
    confirm: bool = False


class _DismissBody(Body):
    lift_ban: bool | None = None


class _HistoryQuery(PageQuery):
    limit: int = Field(PAGE, ge=1, le=1000)


class _TargetQuery(BaseModel):
    target: str = Field(max_length=64)


class _FileQuery(BaseModel):
    format: ban_files.Format = "json"
    confirm: bool = False
    dry_run: bool = False


def as_shown(request: web.Request, answer: Any) -> Any:
    return answer if request[VISITOR].admin else concealed(answer)


def permitted(request: web.Request, text: str) -> str:
    """Who could ask about networks could find any player's address by halving them."""
    if as_network(text) and not request[VISITOR].admin:
        raise Denied(403, "only an admin can give an address; give a player's name, id or case")
    return text


def bans_matching(sidecar: Sidecar, request: web.Request, text: str) -> list[Record]:
    if request[VISITOR].admin:
        return sidecar.bans.records(text)
    lower = permitted(request, text).strip().lower()
    shown = concealed(sidecar.bans.records())
    return [ban for ban in shown if lower in f"{ban['name']}\n{ban['reason']}".lower()]


def bans_near(sidecar: Sidecar, text: str, found: Found) -> list[Record]:
    """Those on what was searched for, and on the addresses that the search found."""
    if not text:
        return []
    if as_network(text):
        return sidecar.bans.records(text)[:PAGE]
    return sidecar.bans.records_on(*{visit.address: None for visit in found.visits})


class BanApi:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._bans = sidecar.bans

    def routes(self) -> list[web.RouteDef]:
        return [
            moderator.get("/v1/bans", self.bans),
            moderator.post("/v1/bans", self.ban),
            moderator.get("/v1/bans/preview", self.preview),
            admin.get("/v1/bans/export", self.export),
            admin.post("/v1/bans/import", self.import_file),
            admin.post("/v1/bans/replace-kept", self.replace_kept),
            moderator.delete("/v1/bans/{target:.+}", self.lift),
            moderator.post(r"/v1/cases/{id:\d{1,18}}/dismiss", self.dismiss),
            moderator.get("/v1/history", self.history),
        ]

    async def bans(self, request: web.Request) -> web.Response:
        text = query_in(request, PageQuery).q
        return web.json_response({"bans": bans_matching(self._sidecar, request, text)})

    async def preview(self, request: web.Request) -> web.Response:
        target = permitted(request, query_in(request, _TargetQuery).target)
        return await _or_choices(request, self._bans.preview(target))

    async def ban(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _BanBody)
        if body.keep_end and body.minutes:
            raise Invalid("give minutes or keep_end, not both")
        options = body.model_dump(include={"keep_end", "remove", "confirm"})
        target, reason = permitted(request, body.target), printable(body.reason)
        return await _or_choices(
            request, self._bans.ban(target, body.minutes, reason, actor, **options)
        )

    async def lift(self, request: web.Request) -> web.Response:
        target = permitted(request, request.match_info["target"][:64])
        return await _or_choices(request, self._bans.lift(target, request[VISITOR].actor()))

    async def dismiss(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _DismissBody)
        done = await self._bans.dismiss(int(request.match_info["id"]), actor, lift=body.lift_ban)
        return web.json_response(as_shown(request, done))

    async def history(self, request: web.Request) -> web.Response:
        query = query_in(request, _HistoryQuery)
        text = permitted(request, query.q)
        found = await self._sidecar.history.search(text, query.limit, query.offset)
        answer = found.as_record() | {"bans": bans_near(self._sidecar, text, found)}
        return web.json_response(as_shown(request, answer))

    async def export(self, request: web.Request) -> web.Response:
        kind = query_in(request, _FileQuery).format
        text, _ = await asyncio.to_thread(ban_files.write, self._bans.records(), kind)
        if kind == "q2pro" and (archive := await asyncio.to_thread(ban_parts.zipped, text)):
            return web.Response(body=archive, content_type="application/zip")
        return web.Response(text=text)

    async def import_file(self, request: web.Request) -> web.Response:
        actor, query = request[VISITOR].actor(), query_in(request, _FileQuery)
        ban_files.refuse_if_large(request.content_length or 0)
        content = await request.clone(client_max_size=ban_files.LARGEST + 1).read()
        done = await self._bans.import_file(
            content, actor, confirm=query.confirm, dry_run=query.dry_run
        )
        return web.json_response(done)

    async def replace_kept(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        await self._sidecar.plugin_bans.replace_kept_lists(self._sidecar.audit, actor)
        return web.json_response({})


async def _or_choices(request: web.Request, answer: Awaitable[object]) -> web.Response:
    try:
        return web.json_response(as_shown(request, await answer))
    except Ambiguous as error:
        refusal = {"error": str(error), "choices": [asdict(each) for each in error.choices]}
        return web.json_response(as_shown(request, refusal), status=409)
