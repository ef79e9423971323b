"""Who may read and who may act, and keeping other websites out.

The browser's cookie only ever reads. Acting takes an `Authorization` header, which no other site
can make a browser send, so there is no request to forge.
"""

import hmac
import logging
import secrets
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from aiohttp import web
from itsdangerous import BadData, URLSafeTimedSerializer

from q2sentry.addresses import is_loopback
from q2sentry.errors import Q2SentryError
from q2sentry.names import printable
from q2sentry.state_dir import StateDir

log = logging.getLogger(__name__)

SESSION_S = 30 * 86_400
ACTOR_HEADER = "X-Q2sentry-Actor"


class Denied(Q2SentryError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Visitor:
    signed_in: bool = False
    admin: bool = False  # May see addresses.
    may_act: bool = False
    name: str = ""
    remote: str = ""

    def actor(self) -> str:
        """Refuses anybody who may not act, and names the rest for the audit log."""
        if not self.may_act:
            status = 403 if self.signed_in and not self.admin else 401
            raise Denied(
                status, "this needs the admin token, from admin.token in the state directory"
            )
        return f"{self.name or 'admin'} from {self.remote}"


VISITOR = web.RequestKey("visitor", Visitor)


class Guard:
    def __init__(self, state: StateDir, external_url: str | None, *, on_loopback: bool) -> None:
        self._open = on_loopback and not external_url
        self._external = urlsplit(external_url) if external_url else None
        self._admin_token = _token(state, state.admin_token_file)
        self._read_token = _token(state, state.read_token_file)
        # Replacing either token signs every browser out.
        secret = self._admin_token + self._read_token
        self._cookies = URLSafeTimedSerializer(secret, salt="cookie")
        self._tickets = URLSafeTimedSerializer(secret, salt="ticket")
        # Cookies ignore the port, so two sidecars on one host need a name each.
        self._cookie = "q2sentry-" + hmac.digest(secret.encode(), b"name", "sha256").hex()[:8]

    def admit(self, request: web.Request) -> Visitor:
        self._refuse_other_sites(request)
        visitor = self._identify(request)
        # A name that is not loopback's own is a proxy, or another site's name pointed here.
        local = is_loopback(_host_name(request)) and not _proxied(request)
        if not visitor.signed_in and not (self._open and local):
            raise Denied(401, "this needs a token: send `Authorization: Bearer <token>`")
        return visitor

    def sign_in(self, request: web.Request) -> web.Response:
        visitor = request[VISITOR]
        # A token itself, or else a session could renew itself for ever.
        if self._role_of(_bearer(request)) is None:
            raise Denied(401, "that is not one of this sidecar's tokens")
        ticket = self._tickets.dumps(visitor.name) if visitor.admin else None
        response = web.json_response({"ticket": ticket})
        response.set_cookie(
            self._cookie,
            self._cookies.dumps([visitor.admin, visitor.name]),
            max_age=SESSION_S,
            httponly=True,
            samesite="Lax",  # An alert's link must arrive signed in.
            secure=request.headers.get("Origin", "").startswith("https://"),
        )
        return response

    def sign_out(self) -> web.Response:
        response = web.json_response({})
        response.del_cookie(self._cookie)
        return response

    def _refuse_other_sites(self, request: web.Request) -> None:
        headers = request.headers
        origin = headers.get("Origin")
        own = {request.host.lower(), self._external.netloc.lower() if self._external else None}
        site = headers.get("Sec-Fetch-Site")
        if site == "same-origin":
            return
        following_a_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        foreign_origin = origin is not None and origin.lower().partition("://")[2] not in own
        if foreign_origin or (site not in (None, "none") and not following_a_link):
            raise Denied(403, "requests from other websites are refused")

    def _identify(self, request: web.Request) -> Visitor:
        remote = request.remote or ""
        if bearer := _bearer(request):
            if role := self._role_of(bearer):
                name = printable(unquote(request.headers.get(ACTOR_HEADER, "")))[:64]
                return Visitor(True, role == "admin", role == "admin", name, remote)
            try:
                return Visitor(True, True, True, self._tickets.loads(bearer, SESSION_S), remote)
            except (BadData, UnicodeError):
                raise Denied(401, "that token is wrong, or the sign-in has run out") from None
        try:
            admin, name = self._cookies.loads(request.cookies.get(self._cookie, ""), SESSION_S)
        except (BadData, UnicodeError):
            return Visitor()
        return Visitor(True, admin, False, name, remote)

    def _role_of(self, token: str) -> str | None:
        given = token.encode(errors="replace")
        for role, own in (("admin", self._admin_token), ("read", self._read_token)):
            if hmac.compare_digest(given, own.encode()):
                return role
        return None


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _host_name(request: web.Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname or ""
    except ValueError:
        return ""


def _proxied(request: web.Request) -> bool:
    return any(name in request.headers for name in ("Forwarded", "X-Forwarded-For"))


def _token(state: StateDir, file: Path) -> str:
    try:
        return state.secret(file, create=True)
    except Q2SentryError as error:
        log.error("%s Detection goes on, but nobody has this token.", f"{error}".rstrip(".") + ".")
        return secrets.token_hex()
