"""The pages that a reader may see too. They only read: their buttons call the API."""

import asyncio
import heapq

from aiohttp import web

from q2sentry.engine.roster import Player
from q2sentry.moderation.book import accused
from q2sentry.moderation.case import Case
from q2sentry.moderation.networks import household
from q2sentry.moderation.privacy import concealed
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service.sidecar import Sidecar
from q2sentry.web.api import CaseQuery, case_in, cases_for
from q2sentry.web.auth import VISITOR
from q2sentry.web.briefing import Record, sureness_of_case
from q2sentry.web.dossiers import dossier, evidence_on, notes_on
from q2sentry.web.inputs import query_in
from q2sentry.web.report import render_case
from q2sentry.web.responses import ROWS_ON_A_PAGE, is_refresh, page, pager
from q2sentry.web.templating import render

_MOST_ROWS = 300
_NEWEST_CASES = 5


class Pages:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    async def players(self, request: web.Request) -> web.Response:
        sidecar, wanted = self._sidecar, request.query.get("server")
        players = [p for p in sidecar.engine.roster if wanted in (None, p.server.name)]
        here, gone = ([p for p in players if p.connected is state] for state in (True, False))

        def urgency(player: Player) -> tuple[bool, bool, str, int]:
            """Those whose cases were all dismissed come last of all."""
            cases = sidecar.casework.cases_of(player)
            dismissed = {topic for topic, case in cases.items() if case.status == "dismissed"}
            topics = {*cases, *(finding.topic for finding in player.findings)}
            noticed = sidecar.watches.of(player) or sidecar.evasion.hints(player)
            urgent = topics - dismissed or sidecar.comebacks.case_of(player) or noticed
            return not urgent, bool(dismissed) and not urgent, player.server.name, player.slot

        def most_urgent(some: list[Player], most: int) -> list[Record]:
            return [sidecar.record_of(player) for player in heapq.nsmallest(most, some, urgency)]

        waiting = sidecar.casework.book.search(status="open", server=wanted)
        return await page(
            request,
            "players.html",
            open_cases=[case.as_record(with_address=False) for case in waiting[:_NEWEST_CASES]],
            total_open=len(waiting),
            status=sidecar.status(),
            players=most_urgent(here, _MOST_ROWS),
            total=len(here),
            gone=most_urgent(gone, ROWS_ON_A_PAGE),
            total_gone=len(gone),
            wanted=wanted,
        )

    async def player(self, request: web.Request) -> web.Response:
        sidecar, admin = self._sidecar, request[VISITOR].admin
        who, whole = await sidecar.records.find(request.match_info["id"]), not is_refresh(request)
        shown = await evidence_on(sidecar, who, admin=admin) if whole or not who.player else None
        network = household(who.address) if admin and who.address else None
        return await page(
            request,
            "player.html" if who.player else "gone.html",
            record=await dossier(sidecar, who, admin=admin),
            has_address=bool(who.address),
            no_kick=who.player and sidecar.kicker.objection(who.player),
            bans=sidecar.bans.records_on(who.address),
            found=await sidecar.history.at(network, who.id) if whole else None,
            evidence=shown,
        )

    async def player_report(self, request: web.Request) -> web.Response:
        sidecar = self._sidecar
        who = await sidecar.records.find(request.match_info["id"])
        if not (shown := await evidence_on(sidecar, who, admin=request[VISITOR].admin)):
            raise NotFound(f"what was examined of {who.name!r} is not on record")
        values = {
            "record": await dossier(sidecar, who, admin=False),
            "evidence": await asyncio.to_thread(concealed, shown),
            "cases": list(sidecar.casework.book.own_cases(who.id).values()),
            "saved_at": sidecar.clock.wall(),
        }
        return web.Response(
            text=await asyncio.to_thread(render, "saved_player.html", **values),
            content_type="text/html",
            headers={"Content-Disposition": f'attachment; filename="player-{who.id}.html"'},
        )

    async def cases(self, request: web.Request) -> web.Response:
        sidecar, book = self._sidecar, self._sidecar.casework.book
        query = query_in(request, CaseQuery)
        query = query.model_copy(update={"limit": ROWS_ON_A_PAGE, "q": query.q.strip()})
        cases, total = cases_for(sidecar, query, admin=request[VISITOR].admin)
        return await page(
            request,
            "cases.html",
            cases=cases,
            pager=pager(request, query.offset, total),
            open_cases=sum(case.status == "open" for case in book),
            detectors=sorted({name for case in book for name in case.detectors}),
            servers=sorted({case.server for case in book} - {""}),
            watches=[w.as_record(with_address=False) for w in sidecar.watches.all.values()],
        )

    async def case(self, request: web.Request) -> web.Response:
        sidecar, admin = self._sidecar, request[VISITOR].admin
        case, whole = case_in(sidecar, request), not is_refresh(request)
        exhibits = await sidecar.viewing.case(case, admin=admin) if whole else []
        found = await sidecar.history.around(case, with_address=admin) if whole else None
        audit = await sidecar.audit.latest(_MOST_ROWS, case.id)
        now, no_kick = self._accused(case)
        return await page(
            request,
            "case.html",
            case=case.as_record(with_address=admin),
            exhibits=exhibits,
            sureness=sureness_of_case(case, exhibits, now),
            found=found,
            audit=audit,
            notes=await notes_on(sidecar, case, admin=admin),
            has_address=bool(case.address),
            lookalikes=sidecar.evasion.lookalikes(case),
            bans=sidecar.bans.records_on(case.address),
            has_ban=bool(sidecar.bans.of_case(case)),
            others=self._others_there(case, now) if admin else [],
            no_kick=no_kick,
            now=now,
        )

    async def case_report(self, request: web.Request) -> web.Response:
        case = case_in(self._sidecar, request)
        exhibits = await self._sidecar.viewing.case(case, admin=request[VISITOR].admin)
        bans = self._sidecar.bans
        in_force = [*map(bans.record, bans.of_case(case))] or bans.records_on(case.address)
        audit = await self._sidecar.audit.latest(_MOST_ROWS, case.id)
        now = self._accused(case)[0]
        return web.Response(
            text=await asyncio.to_thread(render_case, case, exhibits, now, in_force, audit),
            content_type="text/html",
            headers={"Content-Disposition": f'attachment; filename="case-{case.id}.html"'},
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

    def _others_there(self, case: Case, now: Record | None) -> list[Record]:
        """Who plays from the case's address, besides the connection that earned it."""
        there = self._sidecar.bans.present(household(case.address)) if case.address else []
        return [{"id": p.id, "name": p.name} for p in there if not now or p.id != now["id"]]
