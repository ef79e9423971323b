"""Pages and saved files accuse only those with a finding, and agree with themselves."""

import re

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.training.evaluate import report
from support.evening import flag_a_bot, live_game
from support.game import IDLE, bot_samples, person_samples
from support.pages import DESKTOP, PHONE, fits_the_screen
from support.sidecar import SidecarProcess, wait_for

ACCUSING = ".claim, .badge.bot, .badge.found, .above, .below, svg .bot, svg .limit, [data-tick]"
RAW_NAME = re.compile(r"\b[a-z]+_[a-z]+\b")


def words(page):
    """With every fold open."""
    page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")
    return page.locator("main").inner_text()


def show_report(page, folder, *arguments):
    file = folder / "report.html"
    result = CliRunner().invoke(app, ["scan", *map(str, arguments), "--report", str(file)])
    assert result.exit_code == 0
    page.goto(file.as_uri())
    return result.stdout


@pytest.fixture
def sidecar(page, tmp_path):
    with SidecarProcess(tmp_path / "s") as sidecar:
        page.goto(sidecar.cli("sign-in").stdout)
        expect(page.locator("h1")).to_have_text("Players")
        yield sidecar
    assert page.faults == []


def test_an_honest_match_looks_like_no_accusation(page, shared, tmp_path):
    [match] = (shared / "demos").glob("action_teamplay_asylum*")
    table = show_report(page, tmp_path, match, "--maps", shared / "maps")

    assert table.startswith("Nobody has a finding.")
    expect(page.locator("h1").first).to_have_text("Nobody has a finding.")
    assert page.locator("article").count() == 15 and not page.locator(ACCUSING).count()
    text = words(page)
    assert "follows a hidden enemy" not in text and "followed enemies" not in text
    assert not RAW_NAME.findall(text.replace(match.name, "")) and fits_the_screen(page)


def test_a_blatant_aimbot_is_as_sure_in_a_report_as_in_a_case(page, shared, tmp_path):
    table = show_report(page, tmp_path, shared / "staged/game1.mvd2.gz", "--maps", shared / "maps")

    first = page.locator("#to-look-at tbody tr").first
    expect(first).to_contain_text(re.compile(r"birch\s+Backed up.*seek \d:\d\d", re.S))
    expect(page.locator(".sureness").first).to_contain_text("Their later play bears it out")
    assert re.search(r"\nbirch +Backed up .*seek \d:\d\d", table)
    assert "type seek" in words(page) and "type `seek`" in table
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        assert fits_the_screen(page)


def test_open_pages_follow_a_flag_and_its_lapse(page, sidecar):
    with live_game(sidecar) as game:
        game.join(0, "ann", IDLE)
        player = wait_for(lambda: sidecar.player("ann"))
        page.goto(f"http://{sidecar.http}/players/{player['id']}")
        expect(page.locator(".sureness")).to_contain_text("Nothing was")
        assert not page.locator(ACCUSING).count()

        with game.turn:
            game.seats[0].samples, game.seats[0].played = bot_samples(), 3
            game.hurry(45)
        expect(page.locator("h1 .badge.bot")).to_be_visible()
        text = words(page)
        assert "Nothing was" not in text and "How sure we are" in text
        page.get_by_role("link", name="Show the new evidence").click()
        expect(page.locator(".comparison").first).to_be_visible()
        assert "have changed" not in words(page) and not RAW_NAME.findall(words(page))

        page.goto(f"http://{sidecar.http}/cases/1")
        expect(page.locator(".sureness")).not_to_contain_text("In doubt")
        with game.turn:
            game.seats[0].samples = person_samples()
            game.hurry(120)
            game.leave(0)
        expect(page.locator(".sureness")).to_contain_text("In doubt")
        expect(page.locator("h1")).to_contain_text("in doubt")
        expect(page.locator(".examined")).to_contain_text("when the case opened")
        page.reload()
        expect(page.locator("#lapse canvas").first).to_be_visible()
        assert fits_the_screen(page)
        page.get_by_role("link", name="Cases", exact=True).click()
        expect(page.locator("#case-1")).to_contain_text("in doubt")


def test_the_front_page_counts_open_cases_and_lets_the_dismissed_sink(page, sidecar):
    with live_game(sidecar) as game:
        for slot, name in enumerate(["cleared", "one", "two", "three"]):
            game.join(slot, name, bot_samples())
        game.hurry(60)
        wait_for(lambda: len(sidecar.get("/v1/cases")["cases"]) == 4)
        sidecar.act("POST", f"/v1/cases/{sidecar.player('cleared')['case']}/dismiss")
        for slot in (1, 2, 3):
            game.leave(slot)
        game.join(5, "regular")
        expect(page.locator("#players td:first-child")).to_have_text(["regular", "cleared"])
        assert not page.locator("#players .badge.bot").count()
        game.leave(0)
        game.leave(5)
        expect(page.locator("main")).to_contain_text("Nobody is playing")
        assert page.locator("#open-cases tbody a").count() == 3 and fits_the_screen(page)
        assert "Open cases: 3." in sidecar.cli("status").stdout
        page.get_by_role("link", name="3 open cases wait for a decision").click()
        expect(page.locator("table.cases tbody tr")).to_have_count(3)


def test_saved_evidence_opens_with_the_decision_and_holds_no_address(page, sidecar, tmp_path):
    def saved():
        html = sidecar.get("/cases/1/report")
        assert not re.search(r"\d+\.\d+\.\d+\.\d+|2001:db8", html)
        (tmp_path / "saved.html").write_text(html)
        page.goto((tmp_path / "saved.html").as_uri())
        assert page.locator("h2").first.inner_text() == "Decision" and fits_the_screen(page)
        return page.locator("#decision").inner_text()

    with live_game(sidecar, "Bob's 198.51.100.7:27910") as game:
        flag_a_bot(sidecar, game, name="[2001:db8::7]")
        assert "None yet" in saved()
        sidecar.act("POST", "/v1/cases/1/confirm")
        ban = {"target": "case 1", "minutes": 60, "reason": "a bot, also seen at 192.0.2.9"}
        assert sidecar.act("POST", "/v1/bans", ban)[0] < 300
        assert re.search(r"Confirmed by .*Banned until .*a bot, also seen at", saved(), re.S)
        assert "Bob's" in words(page)

        sidecar.act("POST", "/v1/cases/1/dismiss", {"lift_ban": True})
        assert re.search(r"Dismissed by .*No ban is in force.*unbanned by", saved(), re.S)
        assert page.locator("h1 .badge").all_inner_texts() == ["dismissed"]
        assert not page.locator("#summary .claim").count()


def test_the_evaluation_covers_aim_and_reads_on_a_phone(page, tmp_path):
    found = {"of": 9, "found": 7, "median_hits": 12}
    aim = {
        "people": 9,
        "hours": 1.5,
        "instant_hits": 1200,
        "flagged_people": {"as recorded": [], "with lag": ["<i>" + "x" * 80]},
        "findings_per_hour_at_most": 2.0,
        "assists": {"snap": dict.fromkeys(["as recorded", "on a 10 Hz server"], found)},
        "bots": found,
        "all_commands": {
            "people": 4,
            "hours": 0.5,
            "limits": {"grid": 12},
            "habits": {"a gamepad": {"flagged_people": ["<b>y"], "highest": {"grid": 13.5}}},
            "assists": {"a pull": {"of": 6, "found": 5, "median_s": 92}},
        },
    }
    (tmp_path / "report.html").write_text(report.render(None, ["Said first."], aim))
    page.goto((tmp_path / "report.html").as_uri())

    said = r"Said first.*0 of 9.*<i>x.*7 of 9, after 12 hits.*1 of 4.*13.5.*<b>y.*5 of 6.*92 s"
    assert re.search(said, page.inner_text("body"), re.S)
    assert fits_the_screen(page)
    assert page.locator("table").evaluate_all(
        "(all) => all.every((t) => t.scrollWidth <= t.clientWidth)"
    )
