"""Line of sight by the engine's own trace, on q2ded in a room with a wall. Players are scripts."""

import json
import math

import numpy as np
import pytest

from q2lab import Arena
from q2lab.arena import spawn_point
from q2lab.protocol import Command
from q2sentry.events import TELEPORTED, Sight, Track, sight_of
from q2sentry.sources.maps.bsp import read_walls
from q2sentry.sources.maps.following import mark_sights
from support.fake_game import frames
from support.lab import mocked_server, real_server
from support.sidecar import SidecarProcess, q2sentry, wait_for
from support.walls import SCREEN

SPAWNS = [spawn_point(-400, 0), spawn_point(400, 0)]
FARTHEST_SPAWN, SKIN_TEAMS, MODEL_TEAMS = 512, 64, 128


def options(screen=SCREEN, dmflags=0, **cvars):
    arena = Arena(entities=SPAWNS, screen=screen)
    return {"arena": arena, "cvars": {"dmflags": FARTHEST_SPAWN | dmflags, **cvars}}


def seat_a_follower_and_a_runner(server, skin="male/grunt"):
    heading = 90

    def run(client):
        nonlocal heading
        if abs(y := client.state.origin[1]) > 400:
            heading = math.copysign(90, -y)
        return [client.absolute(Command(yaw=heading, forward=400))]

    def follow(client):
        x, y, _ = np.subtract(runner.state.origin, client.state.origin)
        return [client.absolute(Command(yaw=math.degrees(math.atan2(y, x)), pitch=1))]

    runner = server.join("runner", run)
    return server.join("follower", follow, {"skin": skin})


def test_the_plugin_and_the_map_say_the_same():
    half_a_wall = options(screen=((-16, -900, 0), (16, 0, 400)))
    with mocked_server(**half_a_wall) as (server, sidecar):
        seat_a_follower_and_a_runner(server)
        server.step(200)
        live = [sidecar.samples(name)[-190:] for name in ("follower", "runner")]
    tracks = []
    for slot, samples in enumerate(map(np.copy, live)):
        samples["flags"] &= TELEPORTED
        tracks.append(Track("", slot, np.arange(len(samples)), samples, team=str(slot)))
    marked = mark_sights(tracks, read_walls(half_a_wall["arena"].bsp()))
    for by_plugin, by_map in zip(live, marked, strict=True):
        assert np.mean(sight_of(by_plugin) == sight_of(by_map.samples)) > 0.98
    counts = np.bincount(sight_of(live[0]))
    assert min(counts[Sight.ON_VISIBLE], counts[Sight.FOLLOWS_HIDDEN]) > 50


@pytest.mark.parametrize(
    ("rules", "friend", "enemy"),
    [
        ({"dmflags": SKIN_TEAMS}, "female/GRUNT", "male/major"),
        ({"dmflags": MODEL_TEAMS}, "male/major", "female/grunt"),
        ({"teamplay": 1}, "male/grunt", "male/major"),
    ],
)
def test_teammates_do_not_count(rules, friend, enemy):
    with mocked_server(**options(**rules)) as (server, sidecar):
        follower = seat_a_follower_and_a_runner(server, friend)
        server.step(30)
        assert not sight_of(sidecar.samples("follower")).any()
        follower.change(skin=enemy)
        server.step(30)
        assert (sight_of(sidecar.samples("follower")) == Sight.FOLLOWS_HIDDEN).sum() > 15


def ring_of_followers(game, sidecar, count, fps=10):
    """On the scripted engine, which blocks every line. Each follows the one across the ring."""
    for slot in range(count):
        game.join(slot, f"p{slot}")
    for frame in range(2 * fps):
        lines = []
        for slot in range(count):
            turn = 2 * math.pi * slot / count + 0.4 * frame / fps
            lines += [
                f"sv body {slot + 1} {500 * math.cos(turn)} {500 * math.sin(turn)} 0 0",
                f"sv state {slot + 1} 0 0 {math.degrees(turn) + 180} 20",
                f"think {slot} {1000 // fps}",
            ]
        frames(game, sidecar, *lines)
    return np.array([sight_of(sidecar.samples(f"p{slot}"))[-16:] for slot in range(count)])


@pytest.mark.parametrize(
    ("fps", "cvars", "sight"),
    [
        (10, {"gamename": "baseq2", "deathmatch": 1}, Sight.FOLLOWS_HIDDEN),
        (40, {"gamename": "action", "deathmatch": 1}, Sight.FOLLOWS_HIDDEN),
        (10, {"gamename": "unheard-of", "deathmatch": 1}, Sight.UNKNOWN),
        (10, {"gamename": "baseq2", "deathmatch": 0}, Sight.UNKNOWN),
    ],
)
def test_players_in_one_skin_are_enemies_only_in_a_known_free_for_all(start, fps, cvars, sight):
    assert (ring_of_followers(*start(fps=fps, cvars=cvars), 2, fps) == sight).all()


def test_a_crowd_shares_a_few_traces_by_turns(start):
    sights = ring_of_followers(*start(cvars={"gamename": "baseq2", "deathmatch": 1}), 8)
    following = sights == Sight.FOLLOWS_HIDDEN  # Each of these takes five traces.
    assert set(following.sum(axis=0)) == {4} and set(following.sum(axis=1)) == {8}


def by_sight(record):
    return [each for each in record["findings"] if each["detector"] == "sight"]


def test_a_follower_is_found_without_an_alert_and_again_by_scan_and_replay(tmp_path):
    with (
        SidecarProcess(tmp_path / "state", "--record") as sidecar,
        real_server(sidecar.state, sidecar.listen, **options()) as server,
    ):
        seat_a_follower_and_a_runner(server)
        wait_for(lambda: server.step(5) or sidecar.player("follower"))
        [live] = wait_for(lambda: server.step(10) or by_sight(sidecar.player("follower")))
        assert not by_sight(sidecar.player("runner"))
        assert "sight" not in [case["detector"] for case in sidecar.get("/v1/cases")["cases"]]

    [recording] = sidecar.state.recordings.iterdir()
    scanned = map(json.loads, q2sentry("scan", "--json", recording).stdout.splitlines())
    assert {each["name"]: by_sight(each) for each in scanned} == {"follower": [live], "runner": []}

    with SidecarProcess(tmp_path / "other", config='alert_on_detectors = ["sight"]') as other:
        assert other.cli("replay", recording, "--speed", 0).returncode == 0
        [case] = wait_for(lambda: other.get("/v1/cases")["cases"])
        assert [each["reason"] for each in by_sight(other.player("follower"))] == [live["reason"]]
        assert "follows a hidden enemy for" in other.get(f"/cases/{case['id']}")
