"""The pages, in headless Chromium the size of a phone."""

import http.server
import threading

import pytest
from playwright.sync_api import expect

from support.evening import HOSTILE_NAMES, flag_a_bot, live_game
from support.pages import fits_the_screen, sign_in
from support.sidecar import BOT_TRACKS, SidecarProcess, q2sentry


@pytest.fixture
def other_site():
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<body>another site</body>")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


def shows_all_the_evidence(page):
    for part in (
        ".claim p",
        ".replay canvas",
        ".path polyline",
        ".plane .player",
        ".scores polyline",
    ):
        expect(page.locator(part).first).to_be_attached()
    return page.locator(".histogram polygon").count() >= 6 and fits_the_screen(page)


def test_an_alerts_link_leads_through_sign_in_to_that_case_and_the_right_kick(page, tmp_path):
    config = 'external_url = "https://example.org"\nkick.ban_minutes = 5'
    with (
        SidecarProcess(tmp_path / "s", config=config) as sidecar,
        live_game(sidecar) as game,
    ):
        first = flag_a_bot(sidecar, game, name="first")
        game.leave(0)
        second = flag_a_bot(sidecar, game, name=HOSTILE_NAMES[1])

        assert page.goto(f"http://{sidecar.http}/cases/{first['case']}").status == 401
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("not this sidecar's token")
        sign_in(page, sidecar.admin_token)
        expect(page.locator("h1")).to_contain_text("first")
        assert shows_all_the_evidence(page)
        expect(page.get_by_role("button", name="Kick")).to_be_disabled()
        page.get_by_role("button", name="Dismiss").click()
        expect(page.locator("main [role=alert]")).to_contain_text("Dismissed")

        page.get_by_role("link", name="Players").click()
        page.locator("#players").get_by_role("link", name=second["name"]).click()
        page.get_by_role("button", name="Kick").click()
        expect(page.locator("main [role=alert]")).to_contain_text("Kicked")
        expect(page.locator("#whereabouts")).to_have_text(
            "No kick is possible: this player has left. See their record."
        )
        assert not sidecar.player(second["name"])["connected"]
        assert sidecar.get("/v1/bans")["bans"] == []

        page.get_by_role("link", name="Admin").click()
        page.get_by_label("Address or network").fill("198.51.100.0/24")
        page.get_by_role("button", name="Allow").click()
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("main")).to_contain_text("disallowed")
        assert fits_the_screen(page)
        actors = {entry["actor"] for entry in sidecar.get("/v1/audit")["audit"]}
        assert actors == {"q2sentry", "admin, as Ann (browser) from 127.0.0.1"}
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        assert all(url.startswith(f"http://{sidecar.http}/") for url in page.urls)
    assert (page.faults, page.dialogs) == ([], ["confirm"])


def test_the_players_page_is_live_and_shows_names_as_text(page, tmp_path):
    with SidecarProcess(tmp_path / "s") as sidecar:
        page.goto(sidecar.cli("sign-in").stdout)
        expect(page.locator(".problem")).to_contain_text("No game server")
        with live_game(sidecar) as game:
            for slot, name in enumerate([*HOSTILE_NAMES, b"W" * 63]):
                game.join(slot, name)
            expect(page.locator("#players tbody tr")).to_have_count(6)
            names = [player["name"] for player in sidecar.players()]
            assert page.locator("#players a").all_inner_texts() == names
            assert fits_the_screen(page)

            page.get_by_role("link", name=names[0]).click()
            page.evaluate("localStorage.clear()")  # The cookie alone cannot act.
            page.get_by_role("button", name="Kick").click()
            sign_in(page, sidecar.admin_token)
            expect(page.locator("main [role=alert]")).to_contain_text("Kicked")
        page.get_by_role("link", name="Players").click()
    expect(page.locator("#stale")).to_contain_text("does not answer")
    assert (page.faults, page.dialogs) == ([], ["confirm"])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_another_site_in_the_admins_browser_can_neither_act_nor_read(
    page, tmp_path, other_site, host
):
    with SidecarProcess(tmp_path / "s") as sidecar, live_game(sidecar) as game:
        bot, base = flag_a_bot(sidecar, game), f"http://{sidecar.http}"
        page.goto(f"{base}/admin")
        sign_in(page, sidecar.admin_token)
        expect(page.locator("h1")).to_have_text("Admin")
        kick = f"/v1/players/{bot['id']}/kick"
        # Cookies ignore ports, so a site on this host may even learn the cookie itself.
        cookie = "{name}={value}".format(**page.context.cookies()[0])
        assert sidecar.request("POST", kick, headers={"Cookie": cookie})[0] == 401
        assert sidecar.request("POST", kick, token=cookie.partition("=")[2])[0] == 401

        page.goto(f"http://{host}:{other_site}/")
        outcome = page.evaluate(
            """async ([base, kick]) => {
                const asAdmin = {credentials: "include"};
                const blindly = {method: "POST", mode: "no-cors", ...asAdmin};
                await fetch(base + kick, blindly).catch(() => {});
                const frame = document.createElement("iframe");
                frame.src = base + "/cases/1";
                await new Promise((done) => { frame.onload = done; document.body.append(frame); });
                return fetch(base + "/v1/players", asAdmin).then(() => "read", () => "refused");
            }""",
            [base, kick],
        )
        assert outcome == "refused"
        assert page.frames[1].locator("#summary").count() == 0
        with page.expect_navigation() as navigation:
            page.evaluate(
                """(action) => document.body.appendChild(
                    Object.assign(document.createElement("form"), {method: "post", action})
                ).submit()""",
                base + kick,
            )
        assert navigation.value.status == 403
        assert sidecar.player("bot")["connected"]

        page.goto(f"http://{host}:{other_site}/")
        page.evaluate("(url) => { location = url; }", f"{base}/admin")
        expect(page.locator("h1")).to_have_text("Admin")


def test_a_scan_report_is_one_file_with_the_same_evidence(page, tmp_path):
    report = tmp_path / "report.html"
    assert q2sentry("scan", BOT_TRACKS[0], "--report", report).returncode == 0
    page.goto(report.as_uri())
    assert shows_all_the_evidence(page)
    assert (page.urls, page.faults) == ([report.as_uri()], [])
