"""Nothing about a player is shown without a credential, and getting one is easy."""

import os
import pty
import re
import stat

import pytest
from playwright.sync_api import expect

from q2sentry.web.app import load_guard, make_app
from q2sentry.web.auth import Denied
from q2sentry.web.refused_scrapes import RefusedScrapes
from q2sentry.web.sign_in_links import LINK_S, SignInLinks
from support.evening import flag_a_bot, live_game
from support.game import Rig, in_event_loop
from support.pages import fits_the_screen, message, press
from support.sidecar import SidecarProcess


class SetClock:
    seconds = 0.0

    def now(self):
        return self.seconds


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    """With a case, in a state directory that anybody may enter."""
    state = tmp_path_factory.mktemp("sign-in") / "state"
    state.mkdir(mode=0o755)
    with SidecarProcess(state, umask=0o022) as running:
        with live_game(running) as game:
            running.bot = flag_a_bot(running, game, name="Secretive")
        yield running


def code_of(link):
    return link.strip().partition("#sign-in=")[2]


@in_event_loop
async def test_every_route_needs_a_credential_even_on_loopback(sidecar, tmp_path):
    async with Rig(tmp_path) as rig:
        app = make_app(rig.sidecar, await load_guard(rig.sidecar, on_loopback=True))
    routes = {(route.method, route.resource.canonical) for route in app.router.routes()}
    open_here = ("/healthz", "/metrics", "/v1/hits")  # These name no player.
    routes = {each for each in routes if each[0] != "HEAD" and each[1] not in open_here}
    routes.add(("GET", "/metrics/../"))
    assert len(routes) > 30
    for method, pattern in routes:
        path = pattern.replace("/players/{id}", f"/players/{sidecar.bot['id']}")
        path = re.sub(r"\{[^/]+\}", "1", path)
        for accept in ("text/html", "*/*"):
            status, answer = sidecar.request(method, path, headers={"Accept": accept})
            assert (path, status, "Secretive" in str(answer)) == (path, 401, False)


def test_other_users_can_read_nothing_that_it_stores(sidecar):
    sidecar.act("POST", f"/v1/cases/{sidecar.bot['case']}/confirm")
    stored = list(sidecar.state.path.rglob("*"))
    assert any("labelled" in path.parts for path in stored)
    assert [path for path in stored if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_at_a_terminal_serve_prints_a_link_that_signs_in_once(page, browser, tmp_path):
    ours, terminal = pty.openpty()
    with os.fdopen(ours) as screen, SidecarProcess(tmp_path / "s", stdout=terminal) as served:
        os.close(terminal)
        link = next(line for line in screen if "http://" in line).strip()
        assert code_of(link) not in served.log
        page.goto(link)
        expect(page.locator(".problem")).to_contain_text("No game server")
        assert page.url == f"http://{served.http}/"
        assert not any(code_of(link) in url for url in page.urls)

        page.get_by_role("link", name="Admin").click()
        page.get_by_label("Address or network").fill("198.51.100.1")
        press(page, "Allow")
        expect(page.locator("main")).to_contain_text("(browser)")

        with browser.new_context(viewport=page.viewport_size) as context:
            second = context.new_page()
            second.goto(link)
            expect(message(second)).to_contain_text("used already")
            assert fits_the_screen(second)
            second.goto(served.cli("sign-in").stdout)  # Over the open page.
            expect(second.get_by_role("button", name="Sign out")).to_be_visible()
    assert page.faults == []


def test_no_link_goes_into_a_log(sidecar):
    assert "q2sentry sign-in" in sidecar.log
    assert "#sign-in" not in sidecar.log


def test_a_link_grants_no_more_than_the_token_that_asked_for_it(page, sidecar):
    page.goto(sidecar.cli("sign-in", "--read-only").stdout.replace("/#", "/cases#"))
    expect(page.locator(".cases")).to_contain_text("Secretive")
    assert page.goto(f"http://{sidecar.http}/admin").status == 401


def test_a_code_only_signs_in_and_a_session_makes_no_link(sidecar):
    code = code_of(sidecar.cli("sign-in", "--name", "Zoë").stdout)
    for method, path in (("GET", "/v1/players"), ("POST", "/v1/sign-in-links")):
        assert sidecar.request(method, path, token=code)[0] == 401
    ticket = sidecar.request("POST", "/v1/session", token=code)[1]["ticket"]
    assert sidecar.request("POST", "/v1/session", token=code)[0] == 401
    for path in ("/v1/session", "/v1/sign-in-links"):
        assert sidecar.request("POST", path, token=ticket)[0] == 401
    entry = sidecar.request("POST", "/v1/allowlist", {"network": "192.0.2.1"}, ticket)[1]
    assert entry["added_by"] == "admin, as Zoë (browser) from 127.0.0.1"


def test_a_link_ends_and_readers_push_no_admins_link_out():
    links = SignInLinks(clock := SetClock())
    early, late = (code_of(links.make("", "admin", "Ann")) for _ in range(2))
    readers = [code_of(links.make("", "read", "")) for _ in range(500)]
    assert (links.use(readers[0]), links.use(early).alias) == (None, "Ann")
    clock.seconds = LINK_S
    assert links.use(late) is None


def test_a_refused_scraper_is_a_problem_until_it_gets_through_or_stops(caplog):
    scrapes = RefusedScrapes(clock := SetClock())

    def refuse(address, program):
        with pytest.raises(Denied), scrapes.noting(address, program):
            raise Denied(401, "")
        return scrapes.problem()

    assert [bool(refuse("192.0.2.1", "Telegraf")) for _ in range(3)] == [False, False, True]
    with scrapes.noting("192.0.2.1", "curl"):
        pass
    assert "192.0.2.1" in scrapes.problem()
    with scrapes.noting("192.0.2.1", "Telegraf"):
        pass
    assert not scrapes.problem()
    assert refuse("192.0.2.2", "Prometheus/2.42.0")
    clock.seconds += 301
    assert not scrapes.problem()
    assert len(caplog.records) == 1
