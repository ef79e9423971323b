"""'He cheated last night, please look', in Chromium and from a terminal, on one sidecar."""

import contextlib
import json
import sqlite3

import pytest
from playwright.sync_api import expect

from support.discord import MockDiscord
from support.evening import live_game
from support.game import SPEEDING, person_samples
from support.pages import DESKTOP, PHONE, fits_the_screen, follow, message, press
from support.remains import holders
from support.sidecar import BOT_TRACKS, SidecarProcess, wait_for

PEOPLE = {"phone": "<i>Zaphod</i>", "desktop": "Trillian", "terminal": "Slarti"}
SIZES = {"phone": PHONE, "desktop": DESKTOP}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    """Simulated players, who left an hour before it started. One is banned."""
    with MockDiscord() as discord:
        config = f'discord_webhook = "{discord.url}"'
        with SidecarProcess(tmp_path_factory.mktemp("record") / "s", config=config) as running:
            with live_game(running, "last night") as game:
                for slot, name in enumerate(PEOPLE.values()):
                    game.join(slot, name, person_samples(slot), f"192.0.2.{10 + slot}")
                game.join(3, "Speedy", SPEEDING, "203.0.113.7")
                game.hurry(20)
                wait_for(lambda: running.get("/v1/cases")["cases"])
                running.ids = {each["name"]: each["id"] for each in running.players()}
            assert running.act("POST", "/v1/bans", {"target": "case 1"})[0] == 200
            running.stop()
            with contextlib.closing(sqlite3.connect(running.state.database_file)) as database:
                database.executescript("UPDATE players SET seen_at = seen_at - 3600")
            running.start()
            assert not running.players()
            running.posted = lambda: "\n".join(each["content"] for each in discord.messages)
            yield running


def enter(page, sidecar, size, path):
    page.set_viewport_size(SIZES[size])
    page.goto(sidecar.act("POST", "/v1/sign-in-links")[1]["link"])
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.goto(f"http://{sidecar.http}/{path}")


@pytest.mark.parametrize("size", SIZES)
def test_look_into_a_visit_accuse_watch_and_erase(page, sidecar, size):
    name = PEOPLE[size]
    enter(page, sidecar, size, "history")
    follow(page, name)
    expect(page.locator(".examined")).to_contain_text("Movement")
    expect(page.locator("#matches")).to_contain_text("q2dm1")
    with page.expect_download() as saved:
        follow(page, "a report")
    report = saved.value.path().read_text()
    assert "Nothing was found" in report and "192.0.2." not in report and "<i>Z" not in report

    press(page, "Watch for their return")
    expect(page.locator("#watch")).to_be_visible()
    assert fits_the_screen(page)
    page.get_by_label("What are they suspected of?").fill("sees <b>through</b> walls")
    press(page, "Open a case")
    expect(page.locator("#summary")).to_contain_text("<b>through</b>")
    expect(page.locator(".replay canvas").first).to_be_visible()
    page.get_by_label("A note for the others").fill(f"{name} is fine\nfrom 192.0.2.10")
    press(page, "Add the note")
    expect(page.locator(".note")).to_have_text(f"{name} is fine from (address)")
    assert fits_the_screen(page)

    follow(page, "See their record.")
    page.get_by_text("Link or erase this player").click()
    follow(page, "Erase…")
    expect(page.locator(".person h2")).to_have_text(name)
    assert fits_the_screen(page)
    press(page, "Erase")
    expect(message(page)).to_have_text("Erased.")
    assert page.dialogs == ["confirm"] and not page.faults
    assert not holders(sidecar.state.path, name, f"192.0.2.{10 + list(PEOPLE).index(size)}")


@pytest.mark.parametrize("size", SIZES)
def test_a_hint_is_shown_and_posted_and_an_admin_links_and_unlinks(page, sidecar, size):
    with live_game(sidecar, size) as game:
        game.join(0, "Speedy", address=f"203.0.113.{len(size) + 20}")
        player = wait_for(lambda: (p := sidecar.player("Speedy")) and p["may_be"] and p)
        wait_for(lambda: f"/players/{player['id']}" in sidecar.posted())
        assert "case 1, going by the same name, the same network" in sidecar.posted()
        enter(page, sidecar, size, "")
        expect(page.locator("main")).to_contain_text("may be the player of case 1")
        assert fits_the_screen(page)
        page.goto(f"http://{sidecar.http}/players/{player['id']}")
        assert fits_the_screen(page)
        press(page, "The same person")
        expect(page.locator("#linked")).to_contain_text("case 1")
        press(page, "Unlink")
        expect(page.locator("#linked")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text("the player of case 1")
        assert sidecar.player("Speedy")["connected"] and not page.faults


def test_a_demo_is_scanned_and_filed_from_the_page(page, sidecar):
    enter(page, sidecar, "phone", "cases")
    page.get_by_text("Open a case yourself").click()
    page.get_by_label("Demo").set_input_files(BOT_TRACKS[0])
    assert fits_the_screen(page)
    press(page, "Scan and file")
    expect(page.locator("h1 + p")).to_contain_text("from a demo", timeout=60_000)
    expect(page.get_by_role("button", name="Kick", exact=True)).to_be_disabled()
    assert not page.faults


def test_the_same_from_a_terminal(sidecar, tmp_path):
    def says(*arguments):
        done = sidecar.cli(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    name, report = PEOPLE["terminal"], tmp_path / "report.html"
    case = json.loads(says("open", name, "--reason", "odd rails", "--json"))
    says("note", case["id"], "watched two maps")
    says("watch", f"case {case['id']}", "--reason", "next match")
    says("link", name, "case 1")
    shown = says("player", sidecar.ids[name], "--report", report)
    assert all(each in shown for each in ("movement", "two maps", "next match", "Speedy", "q2dm1"))
    assert "Nothing was found" in report.read_text()
    says("link", name, "case 1", "--remove")
    with live_game(sidecar, "tonight") as game:
        game.join(0, name, address="192.0.2.12")
        wait_for(lambda: "has the name and address of a watched player" in sidecar.posted())
        assert "playing now" in sidecar.cli("erase", name, "--yes").stderr
    wait_for(lambda: not sidecar.player(name)["connected"])
    assert "(2 visits, case" in says("erase", name, "--yes", "--http", sidecar.http)
    assert not holders(sidecar.state.path, name, "192.0.2.12")
    assert "two maps" in says("cases", case["id"])

    (text := tmp_path / "notes.dm2").write_text("no demo")
    refused = sidecar.cli("open", "--demo", text)
    assert (
        refused.returncode == 1 and "notes.dm2" in refused.stderr and "/tmp" not in refused.stderr
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/cases", {"player_id": "0000000000", "reason": "x"}, 404, "no player has the id"),
        ("/v1/cases", {"player_id": "0000000000", "reason": " "}, 400, "must not be empty"),
        ("/v1/cases", {"reason": "x"}, 400, "player_id"),
        ("/v1/cases/1/notes", {"text": "x" * 2001}, 400, "2000"),
        ("/v1/cases/999/notes", {"text": "x"}, 404, "no case 999"),
        ("/v1/erasures", {"target": "nobody", "confirm": True}, 404, "nothing that is stored"),
        ("/v1/erasures", {"target": " ", "confirm": True}, 404, "nothing that is stored"),
        ("/v1/erasures", {"target": "case 1"}, 409, "Their ban stays"),
    ],
)
def test_bad_input_is_named(sidecar, path, body, status, words):
    answer = sidecar.act("POST", path, body)
    assert answer[0] == status and words in answer[1]["error"]
