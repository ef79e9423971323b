"""The pages for moderators and admins. Their buttons call the API."""

from dataclasses import asdict
from typing import Any

from aiohttp import web

from q2sentry.moderation.accounts import LONGEST_NAME
from q2sentry.moderation.refusals import Conflict, Invalid, NotFound
from q2sentry.moderation.targets import Ambiguous
from q2sentry.service.accounts import Accounts
from q2sentry.service.sidecar import Sidecar
from q2sentry.web.auth import Denied
from q2sentry.web.ban_api import as_shown, bans_matching, bans_near, permitted
from q2sentry.web.inputs import PageQuery, query_in
from q2sentry.web.responses import ROWS_ON_A_PAGE, page, pager
from q2sentry.web.roles import admin, moderator

_LATEST_ENTRIES = 10


class AdminPages:
    def __init__(self, sidecar: Sidecar, accounts: Accounts) -> None:
        self._sidecar = sidecar
        self._accounts = accounts

    def routes(self) -> list[web.RouteDef]:
        return [
            moderator.get("/history", self.history),
            moderator.get("/bans", self.bans),
            moderator.get("/ban", self.ban),
            admin.get("/admin", self.overview),
            admin.get("/audit", self.audit),
        ]

    async def overview(self, request: web.Request) -> web.Response:
        entries, total = await self._sidecar.audit.search("", _LATEST_ENTRIES)
        return await page(
            request,
            "admin.html",
            accounts=list(self._accounts),
            longest_name=LONGEST_NAME,
            allowlist=list(self._sidecar.allowlist.entries),
            audit=entries,
            total=total,
        )

    async def audit(self, request: web.Request) -> web.Response:
        query = query_in(request, PageQuery)
        entries, total = await self._sidecar.audit.search(query.q, ROWS_ON_A_PAGE, query.offset)
        return await page(
            request, "audit.html", audit=entries, pager=pager(request, query.offset, total)
        )

    async def bans(self, request: web.Request) -> web.Response:
        query = query_in(request, PageQuery)
        bans = bans_matching(self._sidecar, request, query.q)
        bans.sort(key=lambda ban: -(ban["added_at"] or 0))
        shown = bans[query.offset :][:ROWS_ON_A_PAGE]
        return await page(
            request,
            "bans.html",
            bans=shown,
            keeping=self._sidecar.plugin_bans.keeping(),
            timed=[ban["address"] for ban in self._sidecar.bans.records() if ban["ends_at"]],
            pager=pager(request, query.offset, len(bans)),
        )

    async def ban(self, request: web.Request) -> web.Response:
        """What a ban would do, above the form that makes it."""
        target = request.query.get("target", "").strip()[:64]
        shown: dict[str, Any] = {"preview": None, "problem": None, "choices": []}
        try:
            if target:
                shown["preview"] = await self._sidecar.bans.preview(permitted(request, target))
        except Ambiguous as error:
            choices = [asdict(each) for each in error.choices[:ROWS_ON_A_PAGE]]
            shown |= {"problem": error.doubt, "choices": choices}
        except (Conflict, Denied, Invalid, NotFound) as error:
            shown["problem"] = str(error)
        return await page(request, "ban.html", target=target, **as_shown(request, shown))

    async def history(self, request: web.Request) -> web.Response:
        query = query_in(request, PageQuery)
        text = permitted(request, query.q.strip())
        found = await self._sidecar.history.search(text, ROWS_ON_A_PAGE, query.offset)
        return await page(
            request,
            "history.html",
            found=found,
            bans=as_shown(request, bans_near(self._sidecar, text, found)),
            pager=pager(request, query.offset, found.total),
        )
