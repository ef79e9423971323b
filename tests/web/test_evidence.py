"""A case's brief and its replay: on the page, in saved evidence and in a scan's report."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.web.report import render_case
from support.game import IDLE, Rig, bot_samples, in_event_loop, speeding
from support.hits import BY_HAND, hit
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


def test_a_moment_that_was_not_kept_says_so(page, saved, tmp_path):
    case, [exhibit] = saved
    lost = {"tick": 3, "text": "long ago", "kept": False, "ms": 300, "enemy": None}
    show(
        page,
        render_case(case, [exhibit | {"footage": exhibit["footage"] | {"moments": [lost]}}]),
        tmp_path,
    )
    expect(page.get_by_role("button", name="long ago (This moment was not kept.)")).to_be_disabled()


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
