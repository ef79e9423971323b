"""The pages. They only read: their buttons call the API."""

import asyncio
import heapq
from typing import Any

from aiohttp import web

from q2sentry.app.sidecar import Sidecar
from q2sentry.cases.book import accused
from q2sentry.cases.case import Case
from q2sentry.cases.refusals import Conflict
from q2sentry.engine.records import exhibit
from q2sentry.engine.roster import Player
from q2sentry.web.api import case_in, player_in
from q2sentry.web.auth import VISITOR, Denied
from q2sentry.web.briefing import Record, sureness_of_case
from q2sentry.web.proxies import own_path
from q2sentry.web.report import render_case
from q2sentry.web.templating import render

_MOST_ROWS = 300
_MOST_WHO_LEFT = 50


class Pages:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    async def players(self, request: web.Request) -> web.Response:
        sidecar, wanted = self._sidecar, request.query.get("server")
        players = [p for p in sidecar.engine.roster if wanted in (None, p.server.name)]
        here, gone = ([p for p in players if p.connected is state] for state in (True, False))

        def most_urgent(some: list[Player], most: int) -> list[Record]:
            return [sidecar.record_of(p) for p in heapq.nsmallest(most, some, _most_urgent_first)]

        return await _page(
            request,
            "players.html",
            status=sidecar.status(),
            players=most_urgent(here, _MOST_ROWS),
            total=len(here),
            gone=most_urgent(gone, _MOST_WHO_LEFT),
            total_gone=len(gone),
            wanted=wanted,
        )

    async def player(self, request: web.Request) -> web.Response:
        sidecar, player = self._sidecar, player_in(self._sidecar, request)
        record = sidecar.record_of(player, with_address=request[VISITOR].admin)
        cases, no_kick = (
            [*sidecar.casework.cases_of(player).values()],
            sidecar.kicker.objection(player),
        )
        taken = None if _is_refresh(request) else exhibit(sidecar.engine, player)
        return await _page(
            request,
            "player.html",
            record=record,
            evidence=taken and await asyncio.to_thread(lambda: taken.details),
            cases=cases,
            no_kick=no_kick,
        )

    async def cases(self, request: web.Request) -> web.Response:
        cases = sorted(self._sidecar.casework.book, key=lambda c: (c.status != "open", -c.id))
        return await _page(request, "cases.html", cases=cases[:_MOST_ROWS], total=len(cases))

    async def case(self, request: web.Request) -> web.Response:
        sidecar = self._sidecar
        case = case_in(sidecar, request)
        exhibits = [] if _is_refresh(request) else await sidecar.casework.exhibits(case)
        history = await sidecar.audit.latest(_MOST_ROWS, case.id)
        now, no_kick = self._accused(case)
        return await _page(
            request,
            "case.html",
            case=case.as_record(with_address=request[VISITOR].admin),
            exhibits=exhibits,
            sureness=sureness_of_case(case, exhibits, now),
            history=history,
            no_kick=no_kick,
            now=now,
        )

    async def case_report(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        exhibits = await self._sidecar.casework.exhibits(case)
        return web.Response(
            text=await asyncio.to_thread(render_case, case, exhibits, self._accused(case)[0]),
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
            allowlist=list(sidecar.access.allowlist),
            bans=sidecar.access.ban_records(),
            audit=await sidecar.audit.latest(_MOST_ROWS),
        )

    def _accused(self, case: Case) -> tuple[Record | None, str | None]:
        """Their record if they are still here, and why they cannot be kicked if that is so."""
        sidecar = self._sidecar
        try:
            player = accused(case, sidecar.engine.roster.by_id)
        except Conflict as error:
            return None, str(error)
        standing = {"standing": [finding.detector for finding in player.standing]}
        return sidecar.record_of(player) | standing, sidecar.kicker.objection(player)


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
    path = own_path(request)
    root = "../" * (path.count("/") - 1) or "./"
    return {"root": root, "path": path, "visitor": request[VISITOR]}


def _is_refresh(request: web.Request) -> bool:
    """An open page keeps its evidence, and asks only for what changes."""
    return "X-Q2sentry-Refresh" in request.headers


def _most_urgent_first(player: Player) -> tuple[bool, str, int]:
    return not player.findings, player.server.name, player.slot
