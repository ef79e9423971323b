"""What automatic kicking does on each server, and whom a trial would have kicked."""

from aiohttp import web

from q2sentry.service.sidecar import Sidecar
from q2sentry.web.inputs import PageQuery, query_in
from q2sentry.web.responses import ROWS_ON_A_PAGE, page, pager
from q2sentry.web.roles import viewer


class Kicking:
    def __init__(self, sidecar: Sidecar) -> None:
        self._kicks = sidecar.automatic_kicks

    def routes(self) -> list[web.RouteDef]:
        return [viewer.get("/v1/automatic-kicking", self.record), viewer.get("/kicking", self.page)]

    async def record(self, _: web.Request) -> web.Response:
        return web.json_response(self._kicks.report())

    async def page(self, request: web.Request) -> web.Response:
        offset, report = query_in(request, PageQuery).offset, self._kicks.report()
        tried = report["would_have_kicked"]
        return await page(
            request,
            "kicking.html",
            report=report,
            shown=tried[offset:][:ROWS_ON_A_PAGE],
            pager=pager(request, offset, len(tried)),
        )
