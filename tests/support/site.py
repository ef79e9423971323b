"""The real web app on loopback, around a `Rig` whose game goes on while a request waits."""

import contextlib
import gzip
import json

from aiohttp import DummyCookieJar
from aiohttp.test_utils import TestClient, TestServer

from q2sentry.base.state_dir import StateDir
from q2sentry.moderation.accounts import ROLES
from q2sentry.web.app import load_guard, make_app

NAMES = {"viewer": "Vera", "moderator": "Moe", "admin": "Ada"}


class Site:
    def __init__(self, rig, guard, client):
        self.rig, self.guard, self.client = rig, guard, client
        state = StateDir(rig.settings.state_dir)
        self.tokens = {
            "admin.token": state.secret(state.admin_token_file),
            "read.token": state.secret(state.read_token_file),
        }

    async def ask(self, who, method, path, body=None, headers=()):
        """The status, and the body: parsed where it is JSON. `who` is a key of `tokens`, or one."""
        headers = {"Accept": "text/html"} | dict(headers)
        if who:
            headers["Authorization"] = f"Bearer {self.tokens.get(who, who)}"

        async def exchange():
            async with self.client.request(method, path, json=body, headers=headers) as self.last:
                return await self.last.read()

        raw = await self.rig.during(exchange())
        if self.last.content_type == "application/json" and raw:
            return self.last.status, json.loads(raw)
        plain = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
        return self.last.status, plain.decode(errors="replace")

    async def get(self, who, path):
        return await self.do(who, "GET", path)

    async def do(self, who, method, path, body=None):
        status, answer = await self.ask(who, method, path, body)
        assert status == 200, answer
        return answer


@contextlib.asynccontextmanager
async def site_of(rig, *, add_routes=()):
    """With an account for each role."""
    guard = await load_guard(rig.sidecar, on_loopback=False)
    app = make_app(rig.sidecar, guard)
    app.add_routes(add_routes)
    async with TestClient(TestServer(app, host="127.0.0.1"), cookie_jar=DummyCookieJar()) as client:
        site = Site(rig, guard, client)
        for role in ROLES:
            site.tokens[role] = (await guard.accounts.add(NAMES[role], role, "admin"))[1]
        yield site
