"""The JSON API under /v1, as docs/api.md describes it."""

import asyncio
import gzip
import json
from dataclasses import asdict
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from q2sentry.app.sidecar import Sidecar
from q2sentry.cases.book import accused
from q2sentry.cases.case import Case, Status
from q2sentry.cases.refusals import Conflict, Invalid, NotFound
from q2sentry.engine import Player
from q2sentry.engine.records import exhibit
from q2sentry.errors import explain
from q2sentry.names import printable
from q2sentry.settings import MAX_BAN_MINUTES
from q2sentry.sources.recordings import TRACK_HEADER, track_rows
from q2sentry.web.auth import VISITOR

_RECORDS_AT_ONCE = 250
_AUDIT_ENTRIES = 1000


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _KickBody(_Body):
    ban_minutes: float | None = Field(None, ge=0, le=MAX_BAN_MINUTES)


class _AllowBody(_Body):
    network: str = Field(max_length=64)
    note: str = Field("", max_length=200)


class _ResumeBody(_Body):
    server: str


Body = TypeVar("Body", bound=_Body)


def player_in(sidecar: Sidecar, request: web.Request) -> Player:
    player_id = request.match_info["id"]
    if player := sidecar.engine.roster.by_id.get(player_id):
        return player
    raise NotFound(f"no player has the id {player_id[:64]!r}; `q2sentry status` lists the ids")


def case_in(sidecar: Sidecar, request: web.Request) -> Case:
    return sidecar.casework.book[int(request.match_info["id"])]


class Api:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    async def status(self, _: web.Request) -> web.Response:
        return web.json_response(self._sidecar.status())

    async def players(self, request: web.Request) -> web.Response:
        admin, wanted = request[VISITOR].admin, request.query.get("server")
        players = [p for p in self._sidecar.engine.roster if wanted in (None, p.server.name)]
        parts = []
        for start in range(0, len(players), _RECORDS_AT_ONCE):
            some = (p for p in players[start : start + _RECORDS_AT_ONCE] if not p.forgotten)
            parts += [json.dumps(self._sidecar.record_of(p, with_address=admin)) for p in some]
            await asyncio.sleep(0)  # Thousands of records must not hold up the feed.
        return web.json_response(text=f'{{"players": [{", ".join(parts)}]}}')

    async def player(self, request: web.Request) -> web.Response:
        player = player_in(self._sidecar, request)
        record = self._sidecar.record_of(player, with_address=request[VISITOR].admin)
        evidence = exhibit(self._sidecar.engine, player).details
        return web.json_response(record | {"evidence": evidence})

    async def kick_player(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _KickBody)
        player = player_in(self._sidecar, request)
        return await self._kick(player, actor, body, self._sidecar.casework.foremost_case(player))

    async def kick_accused(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _KickBody)
        case = case_in(self._sidecar, request)
        try:
            player = accused(case, self._sidecar.engine.roster.by_id)
        except Conflict as error:
            detail = f"{case.name!r} of case {case.id}: {error}"
            await self._sidecar.audit.note(actor, "kick refused", detail, case_id=case.id)
            raise
        return await self._kick(player, actor, body, case)

    async def cases(self, request: web.Request) -> web.Response:
        admin, book = request[VISITOR].admin, self._sidecar.casework.book
        newest_first = sorted(book, key=lambda case: -case.id)
        return web.json_response({"cases": [c.as_record(with_address=admin) for c in newest_first]})

    async def case(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        exhibits = await self._sidecar.casework.exhibits(case)
        record = case.as_record(with_address=request[VISITOR].admin)
        return web.json_response(record | {"evidence": {"exhibits": exhibits}})

    async def case_track(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        track = await self._sidecar.casework.track(case)
        body = await asyncio.to_thread(
            lambda: gzip.compress((TRACK_HEADER + track_rows(*track)).encode())
        )
        disposition = {"Content-Disposition": f'attachment; filename="case-{case.id}.csv.gz"'}
        return web.Response(body=body, content_type="application/gzip", headers=disposition)

    async def decide(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        status: Status = "confirmed" if request.match_info["decision"] == "confirm" else "dismissed"
        case = await self._sidecar.casework.decide(int(request.match_info["id"]), status, actor)
        return web.json_response(case.as_record(with_address=True))

    async def allowlist(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        entries = self._sidecar.access.allowlist.entries.values()
        return web.json_response({"allowlist": [asdict(entry) for entry in entries]})

    async def allow(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _AllowBody)
        network = body.network
        if player := self._sidecar.engine.roster.by_id.get(network):
            if not player.address:
                raise Conflict(f"{player} has no address to allow")
            network = player.address
        entry = await self._sidecar.access.allow(network, printable(body.note), actor)
        return web.json_response(asdict(entry))

    async def disallow(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        await self._sidecar.access.disallow(request.match_info["network"], actor)
        return web.json_response({})

    async def bans(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        bans = self._sidecar.access.seconds_left().items()
        return web.json_response({"bans": [{"address": a, "seconds_left": s} for a, s in bans]})

    async def lift_ban(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        await self._sidecar.access.lift_ban(request.match_info["address"], actor)
        return web.json_response({})

    async def audit(self, request: web.Request) -> web.Response:
        request[VISITOR].actor()
        entries = await self._sidecar.audit.latest(_AUDIT_ENTRIES)
        return web.json_response({"audit": [asdict(entry) for entry in entries]})

    async def resume_automatic_kicking(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await _body(request, _ResumeBody)
        await self._sidecar.enforcer.resume(body.server, actor)
        return web.json_response({})

    async def reload_model(self, request: web.Request) -> web.Response:
        await self._sidecar.models.reload(request[VISITOR].actor())
        return web.json_response({"model": self._sidecar.models.model.identity})

    async def _kick(
        self, player: Player, actor: str, body: _KickBody, case: Case | None
    ) -> web.Response:
        minutes = body.ban_minutes
        if minutes is None:
            minutes = self._sidecar.settings.kick.ban_minutes
        answer: dict[str, Any] = {
            "result": "kicked",
            "id": player.id,
            "name": player.name,
            "server": player.server.name,
            "slot": player.slot,
            "ban_minutes": minutes if player.address else 0,
        }
        await self._sidecar.kicker.kick(player, actor, minutes, case.id if case else None)
        return web.json_response(answer)


async def _body(request: web.Request, shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(await request.read() or b"{}")
    except ValidationError as error:
        raise Invalid("; ".join(explain(error))) from None
