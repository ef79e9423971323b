"""What every request and response passes through."""

import contextlib
import logging
import socket
from collections.abc import AsyncIterator
from urllib.parse import unquote, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from q2sentry.base.addresses import Endpoint, is_loopback
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.moderation.privacy import without_addresses
from q2sentry.moderation.refusals import Conflict, Invalid, NotFound, Unconfirmed
from q2sentry.service.accounts import Accounts
from q2sentry.service.sidecar import Sidecar
from q2sentry.web.admin_api import AdminApi
from q2sentry.web.admin_pages import AdminPages
from q2sentry.web.auth import VISITOR, Denied, Guard, Visitor
from q2sentry.web.backup_route import BackupRoutes
from q2sentry.web.ban_api import BanApi
from q2sentry.web.connections import serving
from q2sentry.web.hits_route import hits_handler
from q2sentry.web.kicking import Kicking
from q2sentry.web.metrics import Metrics
from q2sentry.web.pages import Pages
from q2sentry.web.proxies import PREFIX, client_address, own_path
from q2sentry.web.refused_scrapes import RefusedScrapes
from q2sentry.web.responses import error_page
from q2sentry.web.roles import check_role, viewer
from q2sentry.web.routes import admin_routes
from q2sentry.web.sign_in_log import SignInLog
from q2sentry.web.templating import CONTENT_SECURITY_POLICY

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1 << 20

_STATUS = {Invalid: 400, NotFound: 404, Conflict: 409, Unconfirmed: 504}
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@contextlib.asynccontextmanager
async def web_face(
    sidecar: Sidecar, bound: socket.socket, *, print_link_for: str | None = None
) -> AsyncIterator[None]:
    """`print_link_for` names the admin at the terminal, who gets a link that signs in."""
    settings, address = sidecar.settings, Endpoint(*bound.getsockname()[:2])
    guard = await load_guard(sidecar, on_loopback=is_loopback(address.host))
    async with serving(make_app(sidecar, guard), bound):
        if print_link_for:
            pages_at = settings.external_url or f"http://{address.reachable()}"
            link = guard.links.make(pages_at, "admin", print_link_for)
            print(f"\nThis link signs you in to the pages, once:\n\n    {link}\n", flush=True)
        log.info("`q2sentry sign-in` prints a link that signs a browser in")
        yield


async def load_guard(sidecar: Sidecar, *, on_loopback: bool) -> Guard:
    settings, clock = sidecar.settings, sidecar.clock
    accounts, sign_ins = Accounts(sidecar.audit, clock), SignInLog(sidecar.audit, clock)
    await sidecar.database.load(accounts.load)
    state = StateDir(settings.state_dir)
    return Guard(state, accounts, sign_ins, settings.external_url, clock, on_loopback=on_loopback)


def make_app(sidecar: Sidecar, guard: Guard) -> web.Application:
    scrapes = RefusedScrapes(sidecar.clock)
    sidecar.face_faults["scrapes"] = scrapes.problem

    def admit(request: web.Request) -> Visitor:
        remote = client_address(request, sidecar.settings.trusted_proxies)
        if own_path(request) != "/metrics" or _wants_a_page(request):
            return guard.admit(request, remote)
        with scrapes.noting(remote, request.headers.get("User-Agent", "")):
            return guard.admit(request, remote)

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        request[VISITOR] = Visitor()
        try:
            if own_path(request) != "/healthz":
                request[VISITOR] = admit(request)
            if request[VISITOR].role:
                check_role(request)
            return await handler(request)
        except Denied as error:
            return _refuse(request, error.status, str(error))
        except Q2SentryError as error:
            return _refuse(request, _STATUS.get(type(error), 503), str(error))
        except web.HTTPRequestEntityTooLarge:
            return _refuse(request, 413, f"body: larger than {MAX_BODY_BYTES} bytes")
        except (web.RequestPayloadError, ConnectionError):
            return _refuse(request, 400, "body: cut short, or not in the encoding that it claims")
        except web.HTTPClientError as error:
            return _refuse(request, error.status, error.reason.lower())

    async def healthz(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    posted = sidecar.posted_hits
    app = web.Application(middlewares=[guarded], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(add_headers)
    routes = [
        viewer.get("/healthz", healthz),
        viewer.get("/metrics", Metrics(sidecar).scrape),
        viewer.post("/v1/hits", hits_handler(posted.rater, posted.refit)),
        viewer.post("/v1/session", guard.sign_in),
        viewer.delete("/v1/session", guard.sign_out),
        viewer.post("/v1/sign-in-links", guard.make_link),
        *BanApi(sidecar).routes(),
        *AdminApi(sidecar, guard).routes(),
        *AdminPages(sidecar, guard.accounts).routes(),
        *BackupRoutes(sidecar).routes(),
        *Kicking(sidecar).routes(),
        *admin_routes(sidecar),
    ]
    app.add_routes(routes)
    # Also under the proxy's path, so that it does not matter whether the proxy strips it.
    prefix = unquote(urlsplit(sidecar.settings.external_url or "").path)
    app[PREFIX] = "" if any(f"{r.path}/".startswith(f"{prefix}/") for r in routes) else prefix
    if app[PREFIX]:
        app.add_routes(web.route(r.method, prefix + r.path, r.handler) for r in routes)
        app.add_routes([viewer.get(prefix, Pages(sidecar).players)])
    return app


def _wants_a_page(request: web.Request) -> bool:
    return "text/html" in request.headers.get("Accept", "")


def _refuse(request: web.Request, status: int, message: str) -> web.Response:
    message = message if request[VISITOR].admin else without_addresses(message)
    if own_path(request).startswith("/v1/") or not _wants_a_page(request):
        response = web.json_response({"error": message}, status=status)
    else:
        response = error_page(request, status, message)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
