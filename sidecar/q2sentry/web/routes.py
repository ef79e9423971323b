"""The routes of players and cases, in the API and as pages."""

from aiohttp import web

from q2sentry.service.sidecar import Sidecar
from q2sentry.web.api import CASE, Api
from q2sentry.web.match_pages import match_routes
from q2sentry.web.pages import Pages
from q2sentry.web.record_api import record_routes
from q2sentry.web.roles import moderator, viewer


def admin_routes(sidecar: Sidecar) -> list[web.RouteDef]:
    api, pages = Api(sidecar), Pages(sidecar)
    return [
        viewer.get("/v1/status", api.status),
        viewer.get("/v1/players", api.players),
        viewer.get("/v1/players/{id}", api.player),
        moderator.post("/v1/players/{id}/kick", api.kick_player),
        viewer.get("/v1/cases", api.cases),
        viewer.get(f"/v1/cases/{CASE}", api.case),
        viewer.get(f"/v1/cases/{CASE}/track", api.case_track),
        moderator.post(f"/v1/cases/{CASE}/{{decision:confirm|reopen}}", api.decide),
        moderator.post(f"/v1/cases/{CASE}/kick", api.kick_accused),
        viewer.get("/", pages.players),
        viewer.get("/players/{id}", pages.player),
        viewer.get("/players/{id}/report", pages.player_report),
        viewer.get("/cases", pages.cases),
        viewer.get(f"/cases/{CASE}", pages.case),
        viewer.get(f"/cases/{CASE}/report", pages.case_report),
        *match_routes(sidecar),
        *record_routes(sidecar),
    ]
