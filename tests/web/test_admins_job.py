"""Deciding, banning and finding somebody again, in Chromium, on one sidecar."""

import contextlib
import http.client
import http.server
import re
import signal
import sqlite3
import threading

import pytest
from playwright.sync_api import expect

from support.evening import live_game
from support.game import SPEEDING
from support.pages import DESKTOP, PHONE, fits_the_screen, follow, message, press, sign_in
from support.sidecar import SidecarProcess, wait_for

CONFIG = 'external_url = "https://example.org/sentry"'
SPEEDERS = 53


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    """With a case on each of many simulated speed cheats, who have all left."""
    config = f'{CONFIG}\ntrusted_proxies = ["127.0.0.1", "10.0.0.0/8"]'
    with SidecarProcess(tmp_path_factory.mktemp("job") / "s", config=config) as running:
        with live_game(running, "old") as game:
            for slot in range(SPEEDERS):
                game.join(slot, f"speeder{slot}", SPEEDING, f"203.0.113.{slot + 1}")
            game.hurry(4)
            wait_for(lambda: len(running.get("/v1/cases")["cases"]) == SPEEDERS, timeout=180)
        yield running


def enter(page, sidecar, path="", token=None):
    page.goto(f"http://{sidecar.http}/{path}")
    sign_in(page, token or sidecar.admin_token)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.mark.parametrize(("size", "number"), [(PHONE, 7), (DESKTOP, 8)], ids=["phone", "desktop"])
def test_find_a_case_decide_it_and_ban_somebody_who_has_left(page, sidecar, size, number):
    name, address = f"speeder{number}", f"203.0.113.{number + 1}"
    page.set_viewport_size(size)
    enter(page, sidecar, "cases")
    follow(page, "Older →")
    expect(page.locator(".paging")).to_contain_text(f"51 to {SPEEDERS} of {SPEEDERS}")
    page.get_by_label("Name or address").fill(address)
    page.get_by_label("Status").select_option("open")
    press(page, "Search")
    expect(page.locator(".cases tbody tr")).to_have_count(1)
    assert fits_the_screen(page)

    page.get_by_role("link", name=name).click()
    expect(page.locator("#whereabouts")).to_contain_text("has left")
    for button, status in (("Dismiss", "dismissed"), ("Reopen", "open"), ("Confirm", "confirmed")):
        press(page, button)
        expect(page.locator("h1 + p .badge")).to_have_text(status)
    expect(page.locator(".replay .picture").first).to_be_visible()

    follow(page, "Ban…")
    expect(page.locator(".visits")).to_contain_text(name)
    page.get_by_label("For how long").select_option("A week")
    page.get_by_label("Reason").fill("<b>too fast</b>")
    press(page, "Ban")
    expect(page.locator("#effect")).to_contain_text(f"{address} is banned until")
    assert fits_the_screen(page)
    follow(page, "Bans")
    expect(page.locator("#bans")).to_contain_text("<b>too fast</b>")
    expect(page.locator("#bans")).to_contain_text(re.compile("(7 days|6 days 23 h) left"))
    assert fits_the_screen(page)

    with page.expect_download() as download:
        press(page, "Save for q2pro")
    expect(message(page)).to_contain_text(f"cannot end a ban: {address}")
    with page.expect_download() as download:
        press(page, "Save for q2sentry")
    press(page, "Lift")
    expect(page.locator("main")).to_contain_text("Nobody is banned")
    page.get_by_label("A list in any").set_input_files(download.value.path())
    press(page, "Import")
    expect(message(page)).to_contain_text("Added 1")

    follow(page, address)
    expect(page.locator("h1")).to_have_text("History")
    follow(page, name)
    expect(page.locator("main")).to_contain_text(f"{address} is banned")
    assert fits_the_screen(page) and page.faults == []
    assert sidecar.act("DELETE", f"/v1/bans/{address}")[0] == 200


def test_the_ban_form_asks_whom_and_starts_from_the_ban_in_force(page, tmp_path):
    def ban():
        [found] = sidecar.get("/v1/bans?q=Alice")["bans"]
        return found["ends_at"] is None, found["reason"], found["case_id"]

    def submit(button, answer):
        press(page, button)
        expect(message(page)).to_contain_text(answer)
        expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")

    home = "203.0.113.2"
    with SidecarProcess(tmp_path / "s", config=CONFIG) as sidecar, live_game(sidecar) as game:
        game.join(0, "Alice")
        game.join(1, "Alice", SPEEDING, home)
        game.join(2, "housemate", address=home)
        game.hurry(5)
        wait_for(lambda: sidecar.get("/v1/cases")["cases"])
        game.join(1, "<i>innocent", address=home)
        wait_for(lambda: sidecar.player("<i>innocent"))
        enter(page, sidecar, "ban?target=Alice")
        expect(page.locator("#choices a")).to_have_count(2)
        page.locator("#choices a", has_text="case 1").click()
        follow(page, "case 1")
        expect(page.locator("#others")).to_contain_text("housemate, <i>innocent")

        follow(page, "Ban…")
        page.get_by_label("Came after the case opened").check()
        page.get_by_label("For how long").select_option("For good")
        page.get_by_label("Reason").fill("speed")
        assert fits_the_screen(page)
        submit("Ban", "Banned. Kicked: <i>innocent. Still playing: housemate.")
        expect(page.get_by_label("Reason")).to_have_value("speed")
        sidecar.act("POST", "/v1/bans", {"target": home, "reason": "another admin's"})
        submit("Change the ban", "The ban is changed")
        assert (ban(), page.dialogs) == ((True, "another admin's", 1), [])
        page.get_by_label("For how long").select_option("A day")
        submit("Change the ban", "The ban is changed")
        assert (ban(), page.dialogs) == ((False, "another admin's", 1), ["confirm"])

        follow(page, "Bans")
        (file := tmp_path / "listip.cfg").write_text("sv addip 203.0.113.0")
        page.get_by_label("A list in any").set_input_files(file)
        submit("Import", "Kicked: Alice, housemate")
        assert page.dialogs == ["confirm"] * 2
        page.goto(f"http://{sidecar.http}/history?q=203.0.113.99")
        expect(page.locator("#banned")).to_contain_text("203.0.113.0/24 is banned for good")
        page.goto(f"http://{sidecar.http}/bans?q={home}")
        expect(page.locator("#bans tbody tr")).to_have_count(2)
        follow(page, "case 1")
        submit("Dismiss and lift the ban", "still banned, by the ban on 203.0.113.0/24")
        assert (len(sidecar.get("/v1/bans")["bans"]), page.faults) == (1, [])


def test_a_confirmed_cheat_who_comes_back_is_shown_as_such(page, sidecar):
    [case] = sidecar.get("/v1/cases?q=speeder20")["cases"]
    sidecar.act("POST", f"/v1/cases/{case['id']}/confirm")
    enter(page, sidecar)
    with live_game(sidecar, "another") as game:
        game.join(0, case["name"], address=case["address"])
        expect(page.locator("#players")).to_contain_text("confirmed cheat, back again")


def test_somebody_long_gone_still_has_a_page(page, tmp_path):
    with SidecarProcess(tmp_path / "s", config=CONFIG) as sidecar:
        with live_game(sidecar) as game:
            game.join(0, "passer-by")
            gone = wait_for(lambda: sidecar.player("passer-by"))["id"]
        sidecar.stop()
        with contextlib.closing(sqlite3.connect(sidecar.state.database_file)) as database, database:
            database.execute("DELETE FROM players")  # As ten minutes would.
        enter(page, sidecar.start(), f"players/{gone}")
        expect(page.locator(".examined")).to_contain_text("Movement")
        follow(page, "Ban…")
        expect(page.locator("h1")).to_have_text("Ban 203.0.113.1")


def test_signing_out_ends_the_session_and_a_reader_gets_no_admins_view(page, sidecar):
    case = sidecar.get("/v1/cases")["cases"][0]["id"]
    enter(page, sidecar, f"cases/{case}")
    press(page, "Confirm")
    expect(message(page)).to_contain_text("Confirmed")
    [ticket] = page.evaluate("Object.values(localStorage)")
    cookie = {"Cookie": "{name}={value}".format(**page.context.cookies()[0])}
    assert sidecar.request("GET", "/v1/audit", token=ticket)[0] == 200

    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    reader = sidecar.state.secret(sidecar.state.read_token_file)
    sign_in(page, reader)
    expect(page.locator("#to-do")).to_contain_text("Confirmed by admin, as Ann")
    assert sidecar.request("POST", f"/v1/cases/{case}/dismiss", token=ticket)[0] == 401
    assert sidecar.request("GET", "/v1/cases", headers=cookie)[0] == 401

    player = sidecar.players()[0]["id"]
    for path in (f"cases/{case}", f"players/{player}", "cases", ""):
        page.goto(f"http://{sidecar.http}/{path}")
        assert page.locator("main [data-path], .danger").count() == 0
        assert not any(part in page.content() for part in ("203.0.113", "127.0.0.1"))
    assert "No case matches" in sidecar.request("GET", "/cases?q=203.0.113.1", token=reader)[1]
    for path in ("/history", "/bans", "/ban?target=case+1", "/admin"):
        assert sidecar.request("GET", path, token=reader)[0] == 401
    assert "127.0.0.1" not in str(sidecar.request("GET", "/v1/cases", token=reader))
    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_refresh_leaves_typing_focus_and_folds_alone(page, sidecar):
    page.clock.install()
    page.goto(f"http://{sidecar.http}/")
    page.get_by_label("Token").fill("half a tok")
    page.clock.run_for(10_000)
    expect(page.get_by_label("Token")).to_have_value("half a tok")
    assert len(page.urls) == 1

    enter(page, sidecar)
    expect(page.locator("#gone")).to_be_hidden()
    page.get_by_text("left in the last ten minutes").click()
    link = page.locator("#gone a").nth(3)
    link.focus()
    with live_game(sidecar) as game:
        game.join(0, "before")
        game.join(1, "   ")
        expect(page.locator("#players")).to_contain_text("before")
        game.seats[0].name = b"after"
        expect(page.locator("#players")).to_contain_text("after was before")
        expect(link).to_be_focused()
        expect(link).to_be_visible()
        follow(page, "(no name)")
        expect(page.locator("h1")).to_contain_text("(no name)")


def test_a_stopped_sidecar_makes_the_page_stale_until_it_is_back(page, sidecar):
    enter(page, sidecar)
    with live_game(sidecar):
        expect(page.locator("#servers")).to_contain_text("live")
        sidecar.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#stale")).to_contain_text("stale")
            assert "live" not in page.locator("#servers").inner_text()
        finally:
            sidecar.process.send_signal(signal.SIGCONT)
        expect(page.locator("#stale")).to_be_hidden()


def test_a_double_tap_removes_one_entry_and_a_refusal_is_in_view(page, sidecar):
    for number in range(30):
        sidecar.act("POST", "/v1/allowlist", {"network": f"192.0.2.{number}"})
    enter(page, sidecar, "admin")
    # A slow second tap, which lands just as the next row has moved under the finger.
    page.evaluate(
        """() => new Promise((done) => {
            const tap = () => document.querySelector("td button").click();
            const moved = new MutationObserver(() => done(moved.disconnect(), tap()));
            moved.observe(document.querySelector("tbody"), {childList: true});
            tap();
        })"""
    )
    page.get_by_label("Address or network").fill("nonsense")
    press(page, "Allow")
    expect(message(page)).to_contain_text("nonsense")
    expect(message(page)).to_be_in_viewport(ratio=1)
    assert len(sidecar.get("/v1/allowlist")["allowlist"]) == 29

    page.get_by_label("Address or network").fill("10.0.0.0/2")
    press(page, "Allow")
    expect(page.locator("main table").first).to_contain_text("0.0.0.0/2")
    assert page.dialogs == ["confirm"]
    assert sidecar.act("DELETE", "/v1/allowlist/0.0.0.0/2")[0] == 200


@pytest.mark.parametrize("strips", [True, False])
def test_behind_a_proxy_under_a_path(page, sidecar, strips):
    with proxy(sidecar, "/sentry" if strips else "") as port:
        page.goto(f"http://127.0.0.1:{port}/sentry")
        expect(page).to_have_url(f"http://127.0.0.1:{port}/sentry/")
        sign_in(page, sidecar.admin_token)
        follow(page, "Cases")
        page.locator(".cases a").nth(5 + strips).click()
        press(page, "Dismiss")
        expect(message(page)).to_contain_text("Dismissed")
    assert (
        sidecar.get("/v1/audit")["audit"][0]["actor"] == "admin, as Ann (browser) from 203.0.113.77"
    )


@pytest.mark.parametrize(
    ("forwarded", "client"),
    [("6.6.6.6, 203.0.113.5, 10.1.1.1", "203.0.113.5"), ("<b>", "127.0.0.1"), ("::1%x y", "::1")],
)
def test_only_trusted_proxies_are_believed(sidecar, forwarded, client):
    headers, body = {"X-Forwarded-For": forwarded}, {"network": "192.0.2.200"}
    answer = sidecar.request("POST", "/v1/allowlist", body, sidecar.admin_token, headers)[1]
    assert answer["added_by"] == f"admin from {client}"


@contextlib.contextmanager
def proxy(sidecar, stripped):
    class Forward(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {**self.headers, "X-Forwarded-For": "203.0.113.77"}
            with contextlib.closing(http.client.HTTPConnection(sidecar.http)) as upstream:
                upstream.request(
                    self.command, self.path.removeprefix(stripped) or "/", body, headers
                )
                answer = upstream.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
