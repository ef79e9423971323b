"""Says, beside each route, the least role that may use it: `viewer.get("/cases", handler)`."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from aiohttp import web
from aiohttp.typedefs import Handler

from q2sentry.moderation.accounts import Role
from q2sentry.web.auth import VISITOR, Denied
from q2sentry.web.proxies import own_path

_DECLARED: WeakKeyDictionary[Handler, Role] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Routes:
    least: Role

    def get(self, path: str, handler: Handler) -> web.RouteDef:
        return self._route("GET", path, handler)

    def post(self, path: str, handler: Handler) -> web.RouteDef:
        return self._route("POST", path, handler)

    def put(self, path: str, handler: Handler) -> web.RouteDef:
        return self._route("PUT", path, handler)

    def delete(self, path: str, handler: Handler) -> web.RouteDef:
        return self._route("DELETE", path, handler)

    def _route(self, method: str, path: str, handler: Handler) -> web.RouteDef:
        # A function for each route, since one handler may serve two with different roles.
        async def declared(request: web.Request) -> web.StreamResponse:
            return await handler(request)

        _DECLARED[declared] = self.least
        return web.route(method, path, declared)


viewer, moderator, admin = _Routes("viewer"), _Routes("moderator"), _Routes("admin")


def declared_role(handler: Handler) -> Role | None:
    return _DECLARED.get(handler)


def check_role(request: web.Request) -> None:
    if request.match_info.http_exception:  # There is no such route, and anybody may hear that.
        return
    least = declared_role(request.match_info.handler) or "admin"  # Closed, until somebody decides.
    is_page = request.method in ("GET", "HEAD") and not own_path(request).startswith("/v1/")
    try:
        request[VISITOR].require(least, acting=least != "viewer" and not is_page)
    except Denied as error:  # A page offers to sign in as somebody else.
        raise Denied(401 if is_page else error.status, str(error)) from None
