"""The JSON API under /v1, as docs/api.md describes it."""

import asyncio
import gzip
import json
from typing import Any

from aiohttp import web
from pydantic import Field

from q2sentry.base.text import printable
from q2sentry.base.turns import Turn
from q2sentry.engine import Player
from q2sentry.moderation.bans import LONGEST_REASON
from q2sentry.moderation.book import accused
from q2sentry.moderation.case import Case, Status
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service.sidecar import Sidecar
from q2sentry.settings import MAX_BAN_MINUTES
from q2sentry.sources.recordings.track_writer import TRACK_HEADER, track_rows
from q2sentry.web.auth import VISITOR
from q2sentry.web.dossiers import dossier, evidence_on, notes_on
from q2sentry.web.inputs import Body, PageQuery, body_in, query_in

CASE = r"{id:\d{1,18}}"  # In a route.

_DECISIONS: dict[str, Status] = {"confirm": "confirmed", "reopen": "open"}


class _KickBody(Body):
    ban_minutes: float | None = Field(None, ge=0, le=MAX_BAN_MINUTES)
    reason: str = Field("", max_length=LONGEST_REASON)


class CaseQuery(PageQuery):
    status: Status | None = None
    detector: str | None = None
    server: str | None = None
    limit: int | None = Field(None, ge=1)


def cases_for(sidecar: Sidecar, query: CaseQuery, *, admin: bool) -> tuple[list[Case], int]:
    """One page, newest first, and how many match. A reader cannot probe for addresses."""
    found = sidecar.casework.book.search(
        query.q, by_address=admin, status=query.status, detector=query.detector, server=query.server
    )
    return found[query.offset :][: query.limit], len(found)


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
        parts, turn = [], Turn()
        for player in players:
            if not player.forgotten:
                parts.append(json.dumps(self._sidecar.record_of(player, with_address=admin)))
            await turn.end_if_long()
        return web.json_response(text=f'{{"players": [{", ".join(parts)}]}}')

    async def player(self, request: web.Request) -> web.Response:
        sidecar, admin = self._sidecar, request[VISITOR].admin
        who = await sidecar.records.find(request.match_info["id"])
        evidence = await evidence_on(sidecar, who, admin=admin, walls=False)
        return web.json_response(await dossier(sidecar, who, admin=admin) | {"evidence": evidence})

    async def kick_player(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _KickBody)
        player = player_in(self._sidecar, request)
        casework = self._sidecar.casework
        case, alerts = casework.foremost_case(player), casework.alerts(player)
        reason = next((each.reason for each in alerts if not case or each.topic == case.topic), "")
        return await self._kick(player, actor, body, case, reason)

    async def kick_accused(self, request: web.Request) -> web.Response:
        actor, body = request[VISITOR].actor(), await body_in(request, _KickBody)
        case = case_in(self._sidecar, request)
        try:
            player = accused(case, self._sidecar.engine.roster.by_id)
        except Conflict as error:
            detail = f"{case.name!r} of case {case.id}: {error}"
            await self._sidecar.audit.note(actor, "kick refused", detail, case_id=case.id)
            raise
        return await self._kick(player, actor, body, case, case.reason)

    async def cases(self, request: web.Request) -> web.Response:
        admin, query = request[VISITOR].admin, query_in(request, CaseQuery)
        cases, total = cases_for(self._sidecar, query, admin=admin)
        answer: dict[str, Any] = {"cases": [case.as_record(with_address=admin) for case in cases]}
        return web.json_response(answer | ({"total": total} if query.model_fields_set else {}))

    async def case(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        exhibits = await self._sidecar.viewing.case(case, admin=request[VISITOR].admin, walls=False)
        record = case.as_record(with_address=request[VISITOR].admin)
        notes = await notes_on(self._sidecar, case, admin=request[VISITOR].admin)
        return web.json_response(record | {"notes": notes, "evidence": {"exhibits": exhibits}})

    async def case_track(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        track = await self._sidecar.viewing.track(case, admin=request[VISITOR].admin)
        body = await asyncio.to_thread(
            lambda: gzip.compress((TRACK_HEADER + track_rows(*track)).encode())
        )
        disposition = {"Content-Disposition": f'attachment; filename="case-{case.id}.csv.gz"'}
        return web.Response(body=body, content_type="application/gzip", headers=disposition)

    async def decide(self, request: web.Request) -> web.Response:
        actor = request[VISITOR].actor()
        status = _DECISIONS[request.match_info["decision"]]
        case = await self._sidecar.casework.decide(int(request.match_info["id"]), status, actor)
        return web.json_response(case.as_record(with_address=request[VISITOR].admin))

    async def _kick(
        self, player: Player, actor: str, body: _KickBody, case: Case | None, why: str
    ) -> web.Response:
        minutes = body.ban_minutes
        if minutes is None:
            minutes = self._sidecar.policy.rules.on(player.server).ban_minutes
        answer: dict[str, Any] = {
            "result": "kicked",
            "id": player.id,
            "name": player.name,
            "server": player.server.name,
            "slot": player.slot,
            "ban_minutes": minutes if player.address else 0,
        }
        reason = printable(body.reason) or why
        await self._sidecar.bans.kick(player, actor, minutes, case.id if case else None, reason)
        return web.json_response(answer)
