"""The routes of the API and the pages."""

from aiohttp import web

from q2sentry.service.sidecar import Sidecar
from q2sentry.web.admin_pages import AdminPages
from q2sentry.web.api import Api
from q2sentry.web.pages import Pages

_CASE = r"{id:\d{1,18}}"


def admin_routes(sidecar: Sidecar) -> list[web.RouteDef]:
    api, pages, admin_pages = Api(sidecar), Pages(sidecar), AdminPages(sidecar)
    return [
        web.get("/v1/status", api.status),
        web.get("/v1/players", api.players),
        web.get("/v1/players/{id}", api.player),
        web.post("/v1/players/{id}/kick", api.kick_player),
        web.get("/v1/cases", api.cases),
        web.get(f"/v1/cases/{_CASE}", api.case),
        web.get(f"/v1/cases/{_CASE}/track", api.case_track),
        web.post(f"/v1/cases/{_CASE}/{{decision:confirm|reopen}}", api.decide),
        web.post(f"/v1/cases/{_CASE}/dismiss", api.dismiss),
        web.post(f"/v1/cases/{_CASE}/kick", api.kick_accused),
        web.get("/v1/allowlist", api.allowlist),
        web.post("/v1/allowlist", api.allow),
        web.delete("/v1/allowlist/{network:.+}", api.disallow),
        web.get("/v1/bans", api.bans),
        web.post("/v1/bans", api.ban),
        web.get("/v1/bans/preview", api.preview_ban),
        web.get("/v1/bans/export", api.export_bans),
        web.post("/v1/bans/import", api.import_bans),
        web.delete("/v1/bans/{target:.+}", api.lift_ban),
        web.get("/v1/history", api.history),
        web.get("/v1/audit", api.audit),
        web.post("/v1/automatic-kicking/resume", api.resume_automatic_kicking),
        web.post("/v1/model/reload", api.reload_model),
        web.get("/", pages.players),
        web.get("/players/{id}", pages.player),
        web.get("/cases", pages.cases),
        web.get(f"/cases/{_CASE}", pages.case),
        web.get(f"/cases/{_CASE}/report", pages.case_report),
        web.get("/history", admin_pages.history),
        web.get("/bans", admin_pages.bans),
        web.get("/ban", admin_pages.ban),
        web.get("/admin", admin_pages.admin),
    ]
