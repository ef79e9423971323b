"""The pages that show addresses, and so need the admin token. Their buttons call the API."""

from typing import Any

from aiohttp import web

from q2sentry.moderation.refusals import Conflict, Invalid, NotFound
from q2sentry.moderation.targets import Ambiguous
from q2sentry.service.sidecar import Sidecar
from q2sentry.web.api import PageQuery, bans_near, query_in
from q2sentry.web.auth import VISITOR, Denied
from q2sentry.web.responses import ROWS_ON_A_PAGE, page, pager

_AUDIT_ENTRIES = 300


class AdminPages:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    async def admin(self, request: web.Request) -> web.Response:
        _admit(request)
        return await page(
            request,
            "admin.html",
            allowlist=list(self._sidecar.allowlist.entries),
            audit=await self._sidecar.audit.latest(_AUDIT_ENTRIES),
        )

    async def bans(self, request: web.Request) -> web.Response:
        _admit(request)
        query = query_in(request, PageQuery)
        bans = self._sidecar.bans.records(query.q)
        bans.sort(key=lambda ban: -(ban["added_at"] or 0))
        shown = bans[query.offset :][:ROWS_ON_A_PAGE]
        return await page(
            request,
            "bans.html",
            bans=shown,
            timed=[ban["address"] for ban in self._sidecar.bans.records() if ban["ends_at"]],
            pager=pager(request, query.offset, len(bans)),
        )

    async def ban(self, request: web.Request) -> web.Response:
        """What a ban would do, above the form that makes it."""
        _admit(request)
        target = request.query.get("target", "").strip()[:64]
        shown: dict[str, Any] = {"preview": None, "problem": None, "choices": []}
        try:
            shown["preview"] = await self._sidecar.bans.preview(target) if target else None
        except Ambiguous as error:
            shown |= {"problem": error.doubt, "choices": error.choices[:ROWS_ON_A_PAGE]}
        except (Conflict, Invalid, NotFound) as error:
            shown["problem"] = str(error)
        return await page(request, "ban.html", target=target, **shown)

    async def history(self, request: web.Request) -> web.Response:
        _admit(request)
        query = query_in(request, PageQuery)
        found = await self._sidecar.history.search(query.q.strip(), ROWS_ON_A_PAGE, query.offset)
        return await page(
            request,
            "history.html",
            found=found,
            bans=bans_near(self._sidecar, query.q.strip(), found),
            pager=pager(request, query.offset, found.total),
        )


def _admit(request: web.Request) -> None:
    if not request[VISITOR].admin:
        raise Denied(401, "this page needs the admin token")
