"""The replay in a real browser: on the pages, in saved evidence and in a scan's report."""

import gzip
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from q2lab import Arena, Command, spawn_point
from q2sentry.cli import app
from q2sentry.evidence.clips import cut, with_walls
from q2sentry.evidence.takes import take_of
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.recordings.file_names import name_for_match
from q2sentry.web.report import render_case
from support.game import Rig, bot_samples, in_event_loop, speeding
from support.lab import real_server
from support.matches import MATCH, duel, write_match
from support.pages import DESKTOP, PHONE, fits_the_screen, follow, press
from support.sidecar import BOT_TRACKS, SidecarProcess, wait_for
from support.walls import ROOM, SCREEN, demo, following

HOSTILE = "</script><img src=x>"


SHOT_TICK = 110
at_both_sizes = pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])

COUNT = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const counts = { orange: 0, blue: 0, wall: 0 };
  for (let at = 0; at < data.length; at += 4) {
    const [r, g, b, opaque] = data.subarray(at, at + 4);
    counts.orange += opaque > 200 && r > 210 && Math.abs(g - 135) < 20 && b < 40;
    counts.blue += opaque > 200 && r < 40 && b > 130 && b > 1.4 * g;
    counts.wall += r === 0xc3 && g === 0xc9 && b === 0xd2;
  }
  return counts;
}"""


def in_a_rig(play):
    with ThreadPoolExecutor() as threads:  # Playwright has this thread's event loop.
        threads.submit(in_event_loop(play)).result()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The case of a simulated speed cheat, and its exhibits."""
    folder, made = tmp_path_factory.mktemp("saved"), []

    async def play():
        async with Rig(folder, actions={"speed": "alert"}) as rig:
            rig.plug_in().join(0, "cheat", speeding(bot_samples()))
            await rig.run(10)
            made.extend([rig.case(1), await rig.casework.exhibits(rig.case(1))])

    in_a_rig(play)
    return made


def show(page, html, folder):
    (folder / "saved.html").write_text(html)
    page.goto((folder / "saved.html").as_uri())


def ready(page):
    page.locator(".picture").first.scroll_into_view_if_needed()
    page.locator(".replay[data-ready]").first.wait_for()


def pixels(page, view=None, canvas=".picture"):
    if view:
        page.get_by_label("View", exact=True).first.select_option(view)
    return page.locator(canvas).first.evaluate(COUNT)


def standing_duel(east=0, **options):
    tracks = duel(match=MATCH._replace(map_checksum=None), names=("snapper", HOSTILE), **options)
    for table in (tracks[0].commands, *(track.samples for track in tracks)):
        table["x"] += east
        table["z"] += 24
    return tracks


@pytest.fixture
def watch(page, saved, tmp_path):
    """Opens a duel at a shot. `wall` is the height of one between the two, or None for no map."""

    def open_it(wall, east=0):
        if wall is not None:
            screen = (east + 284, -900, 0), (east + 316, 900, wall)
            (tmp_path / "box.bsp").write_bytes(Arena(east + 1024, screen=screen).bsp())
        tracks, (case, [exhibit, *_]) = standing_duel(east), saved
        clip = cut(take_of(tracks[0], tracks), [(SHOT_TICK / 10, "snaps"), (21, "snaps again")])
        footage = with_walls(clip, MapSearch(tmp_path).scenery)
        show(page, render_case(case, [exhibit | {"footage": footage}]), tmp_path)
        ready(page)

    yield open_it
    assert (len(page.urls), page.faults) == (1, [])


@at_both_sizes
@pytest.mark.parametrize("wall", [1, 38, 400])
def test_what_is_in_sight_is_a_figure_and_what_is_hidden_an_outline(page, watch, size, wall):
    page.set_viewport_size(size)
    watch(wall)
    seen, strip = pixels(page, "Zoomed in"), pixels(page, canvas=".strip")
    assert (seen["blue"] > 30, seen["orange"] > 30) == (wall < 400, wall > 1)
    assert seen["blue"] * (wall == 400) == seen["orange"] * (wall == 1) == 0
    assert (strip["blue"] > 50, strip["orange"] > 50) == (wall < 400, wall == 400)
    whereabouts = "hidden" if wall == 400 else "in sight"
    expect(page.locator(".happening")).to_have_text(
        f"Now: snaps. Hit {HOSTILE}: railgun. "
        f"The crosshair is 0.0° from {HOSTILE}, who is {whereabouts}."
    )
    assert fits_the_screen(page)


def test_far_from_the_maps_middle_all_is_in_its_place(page, watch):
    watch(38, east=20_000)
    assert min(pixels(page, "Zoomed in")[colour] for colour in ("orange", "blue")) > 30
    expect(page.locator(".happening")).to_contain_text("0.0° from")


def test_without_the_map_nobody_is_said_to_be_hidden(page, watch):
    watch(None)
    seen = pixels(page, "Zoomed in")
    assert seen["blue"] > 30 and seen["orange"] == pixels(page, canvas=".strip")["orange"] == 0
    expect(page.get_by_text("The map box was not found")).to_be_visible()


def test_without_webgl_it_is_shown_from_above_with_walls(page, watch):
    page.add_init_script(
        "const get = HTMLCanvasElement.prototype.getContext;"
        "HTMLCanvasElement.prototype.getContext = function (kind) {"
        "  return kind === '2d' ? get.call(this, kind) : null; }"
    )
    watch(400)
    expect(page.get_by_text("has no WebGL")).to_be_visible()
    assert pixels(page)["wall"] > 200 and pixels(page, "Whole map")["wall"] > 200


@at_both_sizes
def test_it_stops_at_a_moment_and_a_frame_back_shows_the_snap(page, watch, size):
    page.set_viewport_size(size)
    watch(1)
    clock, happening = page.locator("output"), page.locator(".happening")
    page.get_by_role("button", name="snaps again").click()
    expect(clock).to_have_text("0:20.96")
    expect(page.locator("[data-play]")).to_have_text("Play")
    assert pixels(page, "Zoomed in")["blue"] > 30
    press(page, "A frame back")
    expect(clock).to_have_text("0:20.94")
    assert pixels(page)["blue"] == 0
    assert float(re.search(r"([\d.]+)° from", happening.inner_text())[1]) > 45


def test_keys_and_slow_motion(page, watch):
    page.clock.install(time=0)
    watch(1)
    page.clock.pause_at(3600)
    page.get_by_label("Speed").select_option("Slow")
    page.locator(".picture").focus()

    def after(key, ms=0):
        page.keyboard.press(key)
        page.clock.run_for(ms)
        return float(page.locator("output").inner_text()[2:])

    assert [after("ArrowRight"), after("Shift+ArrowLeft")] == [10.98, 9.98]
    played = after("Space", 500)
    assert played == pytest.approx(10.08, abs=0.015) and after("Space", 500) == played
    page.get_by_label("Speed").select_option("Real speed")
    page.locator(".picture").focus()
    page.keyboard.press("n")
    assert after("n") == 18.46


def test_a_report_shows_a_demos_walls_and_holds_them_once(page, tmp_path):
    (tmp_path / "arena.bsp").write_bytes(ROOM)
    (tmp_path / "wall.mvd2").write_bytes(demo(following))
    report = tmp_path / "report.html"
    CliRunner().invoke(app, ["scan", str(tmp_path / "wall.mvd2"), "--report", str(report)])
    page.goto(report.as_uri())
    ready(page)
    assert pixels(page, "Zoomed in")["orange"] > 30
    assert (page.locator("script[data-mesh]").count(), len(page.urls), page.faults) == (1, 1, [])


def test_a_case_of_the_last_release_plays_from_above(page, tmp_path):
    stored = Path(__file__).parents[1] / "data/v2/q2sentry.sqlite.gz"
    (tmp_path / "q2sentry.sqlite").write_bytes(gzip.decompress(stored.read_bytes()))
    made = []

    async def read():
        async with Rig(tmp_path) as rig:
            case = rig.case(2)
            made.append(render_case(case, await rig.sidecar.viewing.case(case, admin=False)))

    in_a_rig(read)
    show(page, made[0], tmp_path)
    ready(page)
    assert pixels(page, "Whole map")["blue"] > 30
    before = page.locator(".picture").first.evaluate("(canvas) => canvas.toDataURL()")
    page.get_by_label("Position in the replay").first.fill("100")
    assert page.locator(".picture").first.evaluate("(canvas) => canvas.toDataURL()") != before
    assert page.faults == []


def test_a_whole_match_of_days_ago_needs_only_its_file(page, tmp_path):
    sidecar = SidecarProcess(tmp_path / "state")
    sidecar.state.recordings.mkdir(parents=True)
    then = time.time() - 3 * 86_400
    file = sidecar.state.recordings / name_for_match(MATCH, then, 0)
    os.utime(write_match(file, standing_duel(seconds=700)), (then, then))
    with sidecar:
        page.set_extra_http_headers({"Authorization": f"Bearer {sidecar.read_token}"})
        page.goto(f"http://{sidecar.http}/players/{'b' * 10}/matches")
        expect(page.get_by_role("heading")).to_have_text(f"The matches of {HOSTILE}")
        assert fits_the_screen(page)
        follow(page, "Watch box")
        follow(page, "From 10:00")
        ready(page)
        page.get_by_label("Position in the replay").press("End")
        expect(page.locator("output")).to_have_text("11:39.90")
        assert fits_the_screen(page) and page.faults == []
        assert str(tmp_path) not in page.content()
        for path in (f"{'b' * 10}/matches/4d-0/3", f"{'c' * 10}/matches/4d-0"):
            assert sidecar.read(f"/players/{path}")[0] == 404


def test_a_wall_finding_on_the_real_server_is_watched_after_a_restart(page, tmp_path):
    arena = Arena(entities=[spawn_point(-400, 0), spawn_point(400, 0)], screen=SCREEN)
    with (
        SidecarProcess(tmp_path / "state", config='actions = { sight = "alert" }') as sidecar,
        real_server(sidecar.state, sidecar.listen, arena=arena, cvars={"dmflags": 512}) as server,
    ):

        def run(client):
            return [
                client.absolute(Command(yaw=90 if server.frames % 40 < 20 else -90, forward=400))
            ]

        def aim(client):
            x, y, _ = np.subtract(runner.state.origin, client.state.origin)
            return [client.absolute(Command(yaw=np.degrees(np.arctan2(y, x)), pitch=1))]

        runner = server.join("runner", run)
        server.join("follower", aim)
        [case] = wait_for(lambda: server.step(10) or sidecar.get("/v1/cases")["cases"])
        sidecar.stop()
        sidecar.start()
        page.set_extra_http_headers({"Authorization": f"Bearer {sidecar.admin_token}"})
        page.goto(f"http://{sidecar.http}/cases/{case['id']}")
        ready(page)
        seen = pixels(page, "Zoomed in")
        assert seen["orange"] > 30 and seen["blue"] == 0 and page.faults == []
        expect(page.locator(".happening").first).to_contain_text("from runner, who is hidden")
        expect(page.locator(".moments button:disabled")).to_have_count(0)


def test_a_moment_that_was_not_kept_says_so(page, saved, tmp_path):
    case, [exhibit, *_] = saved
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
