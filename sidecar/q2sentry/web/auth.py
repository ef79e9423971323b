"""Who may read and who may act, and keeping other websites out.

The browser's cookie only ever reads. Acting takes an `Authorization` header, which no other site
can make a browser send, so there is no request to forge.
"""

import hmac
import logging
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from aiohttp import web
from itsdangerous import BadData, URLSafeTimedSerializer

from q2sentry.base.addresses import is_loopback
from q2sentry.base.clock import Clock
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.base.text import printable
from q2sentry.moderation.accounts import Account, Role, at_least
from q2sentry.service.accounts import Accounts
from q2sentry.web.proxies import is_proxied, own_path
from q2sentry.web.sessions import Sessions, holder_of
from q2sentry.web.sign_in_links import SignInLinks
from q2sentry.web.sign_in_log import SignInLog

log = logging.getLogger(__name__)

SESSION_S = 30 * 86_400
ACTOR_HEADER = "X-Q2sentry-Actor"
# These name no player, so programs on this host may use them without a token.
_OPEN_ON_LOOPBACK = ("/metrics", "/v1/hits")
_NEEDS_A_TOKEN = "this needs a token: send `Authorization: Bearer <token>`"
_TOKEN_FILES: dict[str, Role] = {"admin": "admin", "read": "viewer"}


class Denied(Q2SentryError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Visitor:
    role: Role | None = None  # None for somebody who has not signed in.
    holder: str = ""  # Whose token it is: an account's id, or the name of a token file.
    account: str = ""  # The account's name.
    alias: str = ""  # What the user of a token file says that they are called.
    remote: str = ""
    may_act: bool = False  # A cookie alone may not.
    session: str = ""  # Empty where a token itself, or a link's code, was sent.

    @property
    def admin(self) -> bool:
        """Only an admin sees addresses, and the last minute of play."""
        return self.role == "admin"

    @property
    def moderates(self) -> bool:
        return at_least(self.role, "moderator")

    @property
    def only_reads(self) -> bool:
        return self.role == "viewer"

    @property
    def name(self) -> str:
        """A token file is shared, so its user's word never passes for an account's name."""
        return self.account or self.holder + (f", as {self.alias}" if self.alias else "")

    def actor(self) -> str:
        """Their name in the audit log."""
        self.require("moderator", acting=True)
        return self.signature

    @property
    def signature(self) -> str:
        return f"{self.name} from {self.remote}"

    def require(self, least: Role, *, acting: bool = False) -> None:
        if not at_least(self.role, least):
            whose = "an admin" if least == "admin" else f"a {least} or an admin"
            raise Denied(403 if self.role else 401, f"this needs the token of {whose}")
        if acting and not self.may_act:
            raise Denied(401, _NEEDS_A_TOKEN)


VISITOR = web.RequestKey("visitor", Visitor)


class Guard:
    def __init__(
        self,
        state: StateDir,
        accounts: Accounts,
        sign_ins: SignInLog,
        external_url: str | None,
        clock: Clock,
        *,
        on_loopback: bool,
    ) -> None:
        self.accounts = accounts
        self.links = SignInLinks(clock)
        self._sign_ins = sign_ins
        self._open = on_loopback and not external_url
        self._external = urlsplit(external_url) if external_url else None
        self._admin_token = _token(state, state.admin_token_file)
        self._read_token = _token(state, state.read_token_file)
        # Replacing either token signs every browser out.
        secret = self._admin_token + self._read_token
        self._cookies = URLSafeTimedSerializer(secret, salt="session cookie")
        self._tickets = URLSafeTimedSerializer(secret, salt="session ticket")
        self._sessions = Sessions(state.sessions_file)
        # Cookies ignore the port, so two sidecars on one host need a name each.
        self._cookie = "q2sentry-" + hmac.digest(secret.encode(), b"name", "sha256").hex()[:8]

    def admit(self, request: web.Request, remote: str) -> Visitor:
        self._refuse_other_sites(request)
        visitor = self._by_link(request, remote) or self._identify(request, remote)
        # A name that is not loopback's own is a proxy, or another site's name pointed here.
        local = is_loopback(_host_name(request)) and not is_proxied(request)
        if not visitor.role and not (
            self._open and local and own_path(request) in _OPEN_ON_LOOPBACK
        ):
            raise Denied(401, _NEEDS_A_TOKEN)
        return visitor

    async def sign_in(self, request: web.Request) -> web.Response:
        visitor = _outside_a_session(request)
        await self._sessions.end(self._by_cookie(request, "").session)
        claims = [visitor.alias, await self._sessions.begin(visitor.holder)]
        await self._sign_ins.note(visitor.holder, visitor.signature, f"as {visitor.role}")
        ticket = self._tickets.dumps(claims) if visitor.moderates else None
        response = web.json_response({"ticket": ticket})
        response.set_cookie(
            self._cookie,
            self._cookies.dumps(claims),
            max_age=SESSION_S,
            httponly=True,
            samesite="Lax",  # An alert's link must arrive signed in.
            secure=request.headers.get("Origin", "").startswith("https://"),
        )
        return response

    async def make_link(self, request: web.Request) -> web.Response:
        visitor = _outside_a_session(request)
        return web.json_response({"link": self.link(request, visitor.holder, visitor.alias)})

    def link(self, request: web.Request, holder: str, alias: str = "") -> str:
        pages_at = self._external.geturl() if self._external else f"http://{request.host}"
        return self.links.make(pages_at, holder, alias)

    async def remove_account(self, name: str, actor: str) -> Account:
        account = await self.accounts.remove(name, actor)
        await self._sessions.end(*self._sessions.of(account.id))
        return account

    async def sign_out(self, request: web.Request) -> web.Response:
        await self._sessions.end(request[VISITOR].session, self._by_cookie(request, "").session)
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

    def _by_link(self, request: web.Request, remote: str) -> Visitor | None:
        """A link's code is good for signing in, and for nothing else."""
        signs_in = (request.method, own_path(request)) == ("POST", "/v1/session")
        if signs_in and (invitation := self.links.use(_bearer(request))):
            return self._visitor(invitation.holder, invitation.alias, remote)
        return None

    def _identify(self, request: web.Request, remote: str) -> Visitor:
        if not (bearer := _bearer(request)):
            return self._by_cookie(request, remote)
        if holder := self._holder_of(bearer):
            alias = printable(unquote(request.headers.get(ACTOR_HEADER, "")))[:64].strip()
            visitor = self._visitor(holder, alias, remote)
        elif not (visitor := self._in_session(self._tickets, bearer, remote)).role:
            raise Denied(401, "that token is wrong, or the sign-in has ended")
        return replace(visitor, may_act=True)

    def _by_cookie(self, request: web.Request, remote: str) -> Visitor:
        return self._in_session(self._cookies, request.cookies.get(self._cookie, ""), remote)

    def _in_session(self, signer: URLSafeTimedSerializer, signed: str, remote: str) -> Visitor:
        try:
            alias, session = signer.loads(signed, SESSION_S)
        except (BadData, ValueError):
            return Visitor()
        if session not in self._sessions:
            return Visitor()
        return replace(self._visitor(holder_of(session), alias, remote), session=session)

    def _holder_of(self, token: str) -> str | None:
        given = token.encode(errors="replace")
        for holder, own in (("admin", self._admin_token), ("read", self._read_token)):
            if hmac.compare_digest(given, own.encode()):
                return holder
        account = self.accounts.with_token(token)
        return account.id if account else None

    def _visitor(self, holder: str, alias: str, remote: str) -> Visitor:
        """Looked up at each request, so that removing an account ends its sessions and links."""
        if role := _TOKEN_FILES.get(holder):
            alias = "" if self.accounts.any_named_in(alias) else alias
            return Visitor(role, holder, alias=alias, remote=remote)
        if account := self.accounts.with_id(holder):
            return Visitor(account.role, holder, account.name, remote=remote)
        return Visitor()


def _outside_a_session(request: web.Request) -> Visitor:
    """A session that could begin another would renew itself for ever."""
    if request[VISITOR].session:
        raise Denied(401, "that is not one of this sidecar's tokens")
    return request[VISITOR]


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _host_name(request: web.Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname or ""
    except ValueError:
        return ""


def _token(state: StateDir, file: Path) -> str:
    try:
        return state.secret(file, create=True)
    except Q2SentryError as error:
        log.error("%s Detection goes on, but nobody has this token.", f"{error}".rstrip(".") + ".")
        return secrets.token_hex()
