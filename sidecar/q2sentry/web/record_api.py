"""The routes that add to the record of a player, or erase them from it."""

import asyncio
import contextlib
import hashlib
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field

from q2sentry.moderation.notes import LONGEST_NOTE, fit_to_keep, required
from q2sentry.moderation.refusals import Conflict, Invalid, NotFound
from q2sentry.service.erasing import OUT_OF_REACH
from q2sentry.service.live_erasing import LiveEraser
from q2sentry.service.records import Known
from q2sentry.service.sidecar import Sidecar
from q2sentry.web import demo_scans
from q2sentry.web.api import CASE, case_in
from q2sentry.web.auth import VISITOR
from q2sentry.web.connections import unhurried
from q2sentry.web.inputs import Body, body_in, query_in
from q2sentry.web.responses import ROWS_ON_A_PAGE, page
from q2sentry.web.roles import admin, moderator, viewer

_LONGEST_REASON = 500


class _CaseBody(Body):
    player_id: str = Field(max_length=64)
    reason: str = Field(max_length=_LONGEST_REASON)


class _NoteBody(Body):
    text: str = Field(max_length=LONGEST_NOTE)


class _WatchBody(Body):
    reason: str = Field("", max_length=_LONGEST_REASON)


class _LinkBody(Body):
    other: str = Field(max_length=64)


class _ErasureBody(Body):
    target: str = Field(min_length=1, max_length=64)
    all: bool = False
    lift_ban: bool = False
    confirm: bool = False


class _DemoQuery(BaseModel):
    file: str = Field("demo", max_length=255)
    name: str | None = Field(None, max_length=64)


def record_routes(sidecar: Sidecar) -> list[web.RouteDef]:
    api = _RecordApi(sidecar)
    return [
        moderator.post("/v1/cases", api.open_case),
        moderator.post("/v1/cases/from-demo", api.file_demo),
        moderator.post(f"/v1/cases/{CASE}/notes", api.note_on_case),
        moderator.post("/v1/players/{id}/notes", api.note_on_player),
        viewer.get("/v1/watches", api.watches),
        moderator.post("/v1/players/{id}/watch", api.watch),
        moderator.delete("/v1/players/{id}/watch", api.unwatch),
        admin.post("/v1/players/{id}/link", api.link),
        admin.post("/v1/players/{id}/unlink", api.link),
        admin.post("/v1/erasures", api.erase),
        admin.get("/erase", api.erase_page),
    ]


class _RecordApi:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._eraser = LiveEraser(sidecar)
        self._scanning = asyncio.Lock()

    async def open_case(self, request: web.Request) -> web.Response:
        visitor, body = request[VISITOR], await body_in(request, _CaseBody)
        reason = _in_one_line(required(body.reason, "reason"))
        case = await self._sidecar.accusations.by_hand(body.player_id, reason, visitor.actor())
        return web.json_response(case.as_record(with_address=visitor.admin))

    async def file_demo(self, request: web.Request) -> web.Response:
        visitor, query = request[VISITOR], query_in(request, _DemoQuery)
        if (request.content_length or 0) > demo_scans.LARGEST:
            raise Invalid(f"the file is larger than {demo_scans.LARGEST >> 20} MB; gzip it")
        if self._scanning.locked():
            raise Conflict("another demo is being scanned; try again when that is done")
        async with self._scanning:
            with unhurried(request):
                upload = request.clone(client_max_size=demo_scans.LARGEST + 1).read()
                try:
                    content = await asyncio.wait_for(upload, demo_scans.LONGEST_S)
                except TimeoutError:
                    raise Invalid("the upload took too long") from None
                exhibits = await demo_scans.exhibits_of(query.file, content, self._sidecar.settings)
        digest = await asyncio.to_thread(lambda: hashlib.sha256(content).hexdigest())
        accusations = self._sidecar.accusations
        cases = await accusations.from_demo(digest, exhibits, query.name, visitor.actor())
        return web.json_response(
            {"cases": [c.as_record(with_address=visitor.admin) for c in cases]}
        )

    async def note_on_case(self, request: web.Request) -> web.Response:
        visitor, case = request[VISITOR], case_in(self._sidecar, request)
        text = required((await body_in(request, _NoteBody)).text, "text")
        note = await self._sidecar.accusations.note(case, text, visitor.actor())
        return web.json_response(note.as_record(with_address=visitor.admin))

    async def note_on_player(self, request: web.Request) -> web.Response:
        visitor, text = request[VISITOR], required((await body_in(request, _NoteBody)).text, "text")
        note = await self._sidecar.accusations.note(await self._who(request), text, visitor.actor())
        return web.json_response(note.as_record(with_address=visitor.admin))

    async def watches(self, request: web.Request) -> web.Response:
        watches, is_admin = self._sidecar.watches.all.values(), request[VISITOR].admin
        return web.json_response({"watches": [w.as_record(with_address=is_admin) for w in watches]})

    async def watch(self, request: web.Request) -> web.Response:
        visitor, body = request[VISITOR], await body_in(request, _WatchBody)
        reason = _in_one_line(fit_to_keep(body.reason))
        watch = await self._sidecar.watches.add(await self._who(request), reason, visitor.actor())
        return web.json_response(watch.as_record(with_address=visitor.admin))

    async def unwatch(self, request: web.Request) -> web.Response:
        await self._sidecar.watches.remove(request.match_info["id"], request[VISITOR].actor())
        return web.json_response({})

    async def link(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _LinkBody)
        one, other = await self._who(request), await self._sidecar.records.find(body.other.strip())
        await self._sidecar.evasion.link(one, other, actor, same=request.path.endswith("/link"))
        return web.json_response({"linked": await self._sidecar.evasion.linked(one.id)})

    async def erase(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _ErasureBody)
        options = {"everybody": body.all, "lift_ban": body.lift_ban, "confirm": body.confirm}
        with unhurried(request):
            return web.json_response(await self._eraser.erase(body.target, actor, **options))

    async def erase_page(self, request: web.Request) -> web.Response:
        target = request.query.get("target", "")[:64]
        people: list[dict[str, Any]] = []
        with contextlib.suppress(NotFound), unhurried(request):
            people = await self._eraser.preview(target) if target else []
        shown = {"people": people[:ROWS_ON_A_PAGE], "total": len(people)}
        return await page(request, "erase.html", target=target, out_of_reach=OUT_OF_REACH, **shown)

    async def _who(self, request: web.Request) -> Known:
        return await self._sidecar.records.find(request.match_info["id"])


def _in_one_line(text: str) -> str:
    return " ".join(text.split())
