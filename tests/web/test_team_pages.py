"""An admin and a moderator, each in a browser of their own."""

import pytest
from playwright.sync_api import expect

from support.evening import live_game
from support.game import SPEEDING
from support.pages import DESKTOP, PHONE, fits_the_screen, follow, message, press
from support.sidecar import SidecarProcess, q2sentry, wait_for

CONFIG = """
actions.speed = "kick"
kick.sustained_s = 5
servers.duel.kick.automatic = "trial"
"""


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_an_admin_hands_a_case_to_a_new_moderator(page, browser, tmp_path, size):
    def look(at, name):
        assert fits_the_screen(at), name
        assert at is page or "203.0.113" not in at.content(), name

    page.set_viewport_size(size)
    with (
        SidecarProcess(tmp_path / "state", config=CONFIG) as sidecar,
        live_game(sidecar) as game,
        browser.new_context(viewport=size) as other_browser,
    ):
        game.join(0, "speeder", SPEEDING)
        game.hurry(15)
        wait_for(lambda: sidecar.get("/v1/automatic-kicking")["would_have_kicked"])
        page.goto(sidecar.act("POST", "/v1/sign-in-links")[1]["link"].replace("/#", "/admin#"))
        page.get_by_label("New account's name").fill("Moe Müller")
        press(page, "Add account")
        expect(page.locator("#accounts")).to_contain_text("moderator")
        expect(page.locator("#new-token")).to_be_visible()
        look(page, "admin")
        with page.expect_download() as download:
            press(page, "Save a backup")
        said = q2sentry("restore", download.value.path(), "--state-dir", tmp_path / "new").stdout
        assert "Accounts that come back: Moe Müller (moderator)." in said

        moe = other_browser.new_page()
        moe.on("dialog", lambda dialog: dialog.accept())
        moe.goto(f"http://{sidecar.http}/kicking")
        look(moe, "sign-in")
        moe.get_by_label("Token").fill(page.locator("[data-shows=token]").inner_text())
        press(moe, "Sign in")
        expect(moe.locator("#tally")).to_contain_text("1 still open")
        expect(moe.get_by_role("link", name="Admin")).to_have_count(0)
        look(moe, "kicking")
        follow(moe, "1: speeder")
        press(moe, "Confirm")
        expect(moe.locator("#to-do")).to_contain_text("Confirmed by Moe Müller")
        follow(moe, "Ban…")
        look(moe, "ban")
        press(moe, "Ban")
        expect(message(moe)).to_contain_text("Kicked: speeder")
        follow(moe, "History")
        look(moe, "history")
        follow(moe, "Bans")
        look(moe, "bans")
        press(moe, "Lift")
        expect(moe.locator("main")).to_contain_text("Nobody is banned")

        press(page, "Remove account")
        expect(message(page)).to_contain_text("The account is removed")
        moe.reload()
        expect(moe.get_by_role("heading", name="Sign in")).to_be_visible()
        page.get_by_role("link", name="Search").click()
        page.get_by_role("searchbox").fill("müller banned")
        press(page, "Search")
        expect(page.locator("tbody tr")).to_have_count(2)
        look(page, "audit")
    assert page.faults == []
