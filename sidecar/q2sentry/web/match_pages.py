"""Any visitor's whole matches, accused or not, for as long as the match files are kept."""

import asyncio

from aiohttp import web

from q2sentry.moderation.refusals import NotFound
from q2sentry.service.sidecar import Sidecar
from q2sentry.service.viewing import PART_TICKS
from q2sentry.web.auth import VISITOR
from q2sentry.web.responses import page
from q2sentry.web.roles import viewer

_MATCHES = "/players/{id:[0-9a-f]{10}}/matches"


def match_routes(sidecar: Sidecar) -> list[web.RouteDef]:
    pages = _MatchPages(sidecar)
    one = _MATCHES + r"/{game:[0-9a-f]{1,16}}-{tick:\d{1,10}}"
    return [
        viewer.get(_MATCHES, pages.matches),
        viewer.get(one, pages.match),
        viewer.get(one + r"/{part:[1-9]\d{0,3}}", pages.match),
        viewer.get("/v1/maps", pages.maps),
    ]


class _MatchPages:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._archive = sidecar.recorder.archive
        self._reading = asyncio.Lock()  # One at a time, so that detection keeps its share.

    async def matches(self, request: web.Request) -> web.Response:
        visitor, recording = request.match_info["id"], self._sidecar.recorder.enabled
        between = await self._when_seen(visitor)
        async with self._reading:
            stays = await asyncio.to_thread(self._archive.stays_of, visitor, between)
        return await page(request, "matches.html", id=visitor, stays=stays, recording=recording)

    async def match(self, request: web.Request) -> web.Response:
        asked, admin = request.match_info, request[VISITOR].admin
        visitor, number = asked["id"], int(asked.get("part", 1))
        file = int(asked["game"], 16), int(asked["tick"])
        async with self._reading:
            stay = await asyncio.to_thread(self._archive.stay, visitor, *file)
            starts = range(stay.first_tick, stay.last_tick, PART_TICKS) if stay else range(0)
            if not stay or number > max(len(starts), 1):
                raise NotFound("no such match of this player is kept")
            viewing = self._sidecar.viewing
            part = await viewing.part(self._archive, visitor, stay, number - 1, admin=admin)
            values = {"id": visitor, "stay": stay, "starts": starts, "number": number}
            response = await page(request, "match.html", **values, **part._asdict())
        response.enable_compression()
        return response

    async def maps(self, _: web.Request) -> web.Response:
        found = await self._sidecar.viewing.maps_found()
        return web.json_response({"maps": [{"name": n, "found": found[n]} for n in sorted(found)]})

    async def _when_seen(self, visitor: str) -> tuple[float, float] | None:
        sidecar = self._sidecar
        if not (visits := (await sidecar.history.at(None, visitor)).visits):
            return None
        here = visitor in sidecar.engine.roster.by_id
        until = sidecar.clock.wall() if here else max(visit.last_seen_at for visit in visits)
        return min(visit.first_seen_at for visit in visits), until
