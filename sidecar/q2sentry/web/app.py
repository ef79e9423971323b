"""What every request and response passes through."""

import contextlib
import socket
from collections.abc import AsyncIterator
from urllib.parse import unquote, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from q2sentry.base.addresses import is_loopback
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.moderation.refusals import Conflict, Invalid, NotFound, Unconfirmed
from q2sentry.service.sidecar import Sidecar
from q2sentry.web.auth import VISITOR, Denied, Guard, Visitor
from q2sentry.web.connections import serving
from q2sentry.web.hits_route import hits_handler
from q2sentry.web.metrics import Metrics
from q2sentry.web.pages import Pages
from q2sentry.web.proxies import PREFIX, client_address, own_path
from q2sentry.web.responses import error_page
from q2sentry.web.routes import admin_routes
from q2sentry.web.templating import CONTENT_SECURITY_POLICY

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
async def web_face(sidecar: Sidecar, bound: socket.socket) -> AsyncIterator[None]:
    settings, on_loopback = sidecar.settings, is_loopback(bound.getsockname()[0])
    guard = Guard(StateDir(settings.state_dir), settings.external_url, on_loopback=on_loopback)
    async with serving(make_app(sidecar, guard), bound):
        yield


def make_app(sidecar: Sidecar, guard: Guard) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        request[VISITOR] = Visitor()
        try:
            if own_path(request) != "/healthz":
                remote = client_address(request, sidecar.settings.trusted_proxies)
                request[VISITOR] = guard.admit(request, remote)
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
        web.get("/healthz", healthz),
        web.get("/metrics", Metrics(sidecar).scrape),
        web.post("/v1/hits", hits_handler(posted.rater, posted.refit)),
        web.post("/v1/session", guard.sign_in),
        web.delete("/v1/session", guard.sign_out),
        *admin_routes(sidecar),
    ]
    app.add_routes(routes)
    # Also under the proxy's path, so that it does not matter whether the proxy strips it.
    prefix = unquote(urlsplit(sidecar.settings.external_url or "").path)
    app[PREFIX] = "" if any(f"{r.path}/".startswith(f"{prefix}/") for r in routes) else prefix
    if app[PREFIX]:
        app.add_routes(web.route(r.method, prefix + r.path, r.handler) for r in routes)
        app.router.add_get(prefix, Pages(sidecar).players)
    return app


def _refuse(request: web.Request, status: int, message: str) -> web.Response:
    if own_path(request).startswith("/v1/") or "text/html" not in request.headers.get("Accept", ""):
        response = web.json_response({"error": message}, status=status)
    else:
        response = error_page(request, status, message)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
