"""A case's brief and its replay: on the page, in saved evidence and in a scan's report."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.web.report import render_case
from support.game import IDLE, Rig, bot_samples, in_event_loop, speeding
from support.hits import BY_HAND, hit
from support.pages import DESKTOP, PHONE, fits_the_screen, press
from support.sidecar import BOT_TRACKS

HOSTILE = "</script><img src=x>"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The case of a simulated speed cheat on a server with no name, and its exhibits."""
    folder, made = tmp_path_factory.mktemp("saved"), []

    @in_event_loop
    async def play():
        async with Rig(folder, alert_on_detectors=["speed"]) as rig:
            plugin = rig.plug_in(name="")
            plugin.join(0, "cheat", bot_samples())
            plugin.join(1, HOSTILE, IDLE)
            await rig.run(20)
            plugin.tell(replace(hit(plugin.tick - 2, BY_HAND), victim=2))
            plugin.seats[0].samples = speeding(bot_samples())
            await rig.run(5)
            case = await rig.casework.decide(1, "confirmed", "Ann (browser) from 198.51.100.9")
            made.extend([case, await rig.casework.exhibits(case)])

    with ThreadPoolExecutor() as threads:  # Playwright has this thread's event loop.
        threads.submit(play).result()
    return made


def show(page, html, folder):
    (folder / "saved.html").write_text(html)
    page.goto((folder / "saved.html").as_uri())


def picture(page):
    return page.locator("canvas").first.evaluate("(canvas) => canvas.toDataURL()")


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_replay_plays_pauses_scrubs_and_jumps(page, saved, tmp_path, size):
    page.set_viewport_size(size)
    page.clock.install(time=0)
    show(page, render_case(*saved), tmp_path)
    page.clock.pause_at(3600)
    clock, slider = page.locator("output"), page.get_by_label("Position in the replay")
    slider.focus()
    slider.fill("100")
    press(page, "Play")
    start, before = int(slider.input_value()), picture(page)
    page.clock.run_for(1100)
    press(page, "Pause")
    page.clock.run_for(1000)
    assert int(slider.input_value()) - start == 10 and picture(page) != before

    [(hit_tick, *_)] = saved[1][0]["footage"]["fire"]
    slider.fill(str(hit_tick - saved[1][0]["footage"]["scenes"][0][0]))
    expect(clock).to_have_text(f"0:{hit_tick / 10:04.1f}")
    expect(page.locator(".happening")).to_contain_text(f"Hit {HOSTILE}: railgun.")
    before = picture(page)
    page.get_by_label("View", exact=True).select_option("Whole map")
    assert picture(page) != before

    slider.fill("0")
    page.get_by_role("button", name="starts to run ahead").click()
    page.clock.run_for(2600)
    expect(page.locator(".happening")).to_contain_text("Now: starts to run ahead.")
    assert fits_the_screen(page)
    assert (len(page.urls), page.faults) == (1, [])


def test_saved_evidence_answers_an_appeal_and_holds_no_address(page, saved, tmp_path):
    html = render_case(*saved)
    show(page, html, tmp_path)
    headings = page.locator("h2:visible, summary").all_inner_texts()
    assert headings == [
        "How sure we are",
        "What was examined when the case opened",
        "Compared with people",
        "Replay",
        "All measurements",
    ]
    expect(page.locator(".comparison:visible")).to_contain_text("3 s, above people's 0 to 1.1 s")
    record = page.locator("#record").inner_text()
    assert re.search(r"Confirmed by Ann \(browser\), 2027-.*Model\s+default-\w{8}", record, re.S)
    assert not re.search(r"\d+\.\d+\.\d+\.\d+", html)


def test_a_moment_that_was_not_kept_says_so(page, saved, tmp_path):
    case, [exhibit] = saved
    lost = {"tick": 3, "text": "long ago", "kept": False}
    show(
        page,
        render_case(case, [exhibit | {"footage": exhibit["footage"] | {"moments": [lost]}}]),
        tmp_path,
    )
    expect(page.get_by_role("button", name="long ago (This moment was not kept.)")).to_be_disabled()


def test_sureness_follows_what_has_happened_since(saved):
    case, [exhibit] = saved
    assert "One finding." in render_case(case, [exhibit])
    assert "Backed up." in render_case(case, [exhibit, exhibit | {"later": True}])
    assert "In doubt." in render_case(case, [exhibit], exhibit["player"] | {"standing": []})
    shared = replace(case, findings=(replace(case.findings[0], own=False),))
    assert "In doubt." in render_case(shared, [exhibit])


def test_a_report_names_no_folder_and_a_failed_scan_leaves_it(tmp_path):
    report, missing = tmp_path / "report.html", tmp_path / "missing.dm2"

    def scan(*files):
        return (
            CliRunner().invoke(app, ["scan", *map(str, files), "--report", str(report)]).exit_code
        )

    cut_short = tmp_path / "cut.csv.gz"
    cut_short.write_bytes(BOT_TRACKS[0].read_bytes()[:-500])
    assert scan(cut_short) == 0
    html = report.read_text()
    assert '<p class="problem">cut.csv.gz: ' in html and str(tmp_path) not in html
    assert scan(missing) == 1
    assert report.read_text() == html
