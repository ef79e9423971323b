"""The pages. They only read: their buttons call the API."""

import asyncio
import heapq
from typing import Any

from aiohttp import web

from q2sentry.app.sidecar import Sidecar
from q2sentry.cases.book import accused
from q2sentry.cases.refusals import Conflict
from q2sentry.engine.records import exhibit
from q2sentry.engine.roster import Player
from q2sentry.web.api import case_in, player_in
from q2sentry.web.auth import VISITOR, Denied
from q2sentry.web.report import render_case
from q2sentry.web.templating import render

_MOST_ROWS = 300


class Pages:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    async def players(self, request: web.Request) -> web.Response:
        sidecar, wanted = self._sidecar, request.query.get("server")
        players = [p for p in sidecar.engine.roster if wanted in (None, p.server.name)]
        shown = heapq.nsmallest(_MOST_ROWS, players, key=_most_urgent_first)
        return await _page(
            request,
            "players.html",
            status=sidecar.status(),
            players=[sidecar.record_of(player) for player in shown],
            total=len(players),
            wanted=wanted,
        )

    async def player(self, request: web.Request) -> web.Response:
        sidecar, player = self._sidecar, player_in(self._sidecar, request)
        return await _page(
            request,
            "player.html",
            record=sidecar.record_of(player, with_address=request[VISITOR].admin),
            evidence=exhibit(sidecar.engine, player).details,
            cases=list(sidecar.casework.cases_of(player).values()),
            no_kick=sidecar.kicker.objection(player),
        )

    async def cases(self, request: web.Request) -> web.Response:
        cases = sorted(self._sidecar.casework.book, key=lambda c: (c.status != "open", -c.id))
        return await _page(request, "cases.html", cases=cases[:_MOST_ROWS], total=len(cases))

    async def case(self, request: web.Request) -> web.Response:
        sidecar = self._sidecar
        case = case_in(sidecar, request)
        exhibits = await sidecar.casework.exhibits(case)
        history = await sidecar.audit.latest(_MOST_ROWS, case.id)
        try:
            player = accused(case, sidecar.engine.roster.by_id)
            no_kick, now = sidecar.kicker.objection(player), sidecar.record_of(player)
        except Conflict as error:
            no_kick, now = str(error), None
        return await _page(
            request,
            "case.html",
            case=case.as_record(with_address=request[VISITOR].admin),
            exhibits=exhibits,
            history=history,
            no_kick=no_kick,
            now=now,
        )

    async def case_report(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        exhibits = await self._sidecar.casework.exhibits(case)
        return web.Response(
            text=await asyncio.to_thread(render_case, case, exhibits),
            content_type="text/html",
            headers={"Content-Disposition": f'attachment; filename="case-{case.id}.html"'},
        )

    async def admin(self, request: web.Request) -> web.Response:
        if not request[VISITOR].admin:
            raise Denied(401, "this page needs the admin token")
        sidecar = self._sidecar
        return await _page(
            request,
            "admin.html",
            allowlist=list(sidecar.access.allowlist.entries.values()),
            bans=sidecar.access.seconds_left(),
            audit=await sidecar.audit.latest(_MOST_ROWS),
        )


def error_page(request: web.Request, status: int, message: str) -> web.Response:
    """The sign-in form stands in for the page asked for, so an alert's link survives it."""
    template = "sign_in.html" if status == 401 else "error.html"
    text = render(template, message=message, **_frame(request))
    return web.Response(status=status, text=text, content_type="text/html")


async def _page(request: web.Request, template: str, **values: Any) -> web.Response:
    text = await asyncio.to_thread(render, template, **values, **_frame(request))
    return web.Response(text=text, content_type="text/html")


def _frame(request: web.Request) -> dict[str, Any]:
    # Links are relative, so the pages work under whatever path a proxy gives them.
    depth = request.rel_url.raw_path.count("/") - 1
    return {"root": "../" * depth or "./", "visitor": request[VISITOR]}


def _most_urgent_first(player: Player) -> tuple[bool, bool, str, int]:
    return not player.connected, not player.findings, player.server.name, player.slot
