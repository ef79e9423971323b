"""Yamagi's own client plays on the real q2ded."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from q2lab import Arena, YamagiClient, spawn_point
from q2lab.yamagi import DEGREES_PER_COUNT
from q2sentry.events import ATTACK, DEGREES_PER_UNIT, PLACED, Hit, State
from q2sentry.sources.recordings.reading import read_recording
from support import shooters
from support.lab import mocked_server, need_yamagi, real_server
from support.sidecar import SidecarProcess, q2sentry

# Whichever spawn point a player gets, the other is straight ahead.
DUEL = Arena(entities=[spawn_point(-100, 0, 0), spawn_point(100, 0, 180)])
SPAWN_FARTHEST = 512


def udp_addresses(pid):
    """What a process has bound, as /proc writes it."""
    inodes = {re.sub(r"\D", "", str(fd.readlink())) for fd in Path(f"/proc/{pid}/fd").iterdir()}
    tables = "".join(table.read_text() for table in Path("/proc/net").glob("udp*"))
    return {row[1].split(":")[0] for row in map(str.split, tables.splitlines()) if row[9] in inodes}


def test_a_real_client_fires_turns_and_runs_and_the_plugin_sees_it():
    def latest():
        return sidecar.samples("yamagi")[-1]

    def turned():
        return (start["yaw"] - latest()["yaw"]) % 360

    def run():
        return np.array([latest()[axis] - start[axis] for axis in "xy"])

    program, cvars = need_yamagi(), {"dmflags": SPAWN_FARTHEST}
    with mocked_server(lockstep=False, arena=DUEL, cvars=cvars) as (server, sidecar):
        server.join("target")
        with YamagiClient(program, server, "yamagi") as player:
            assert Path(f"/proc/{player.pid}").stat().st_uid != 0
            assert udp_addresses(player.pid) == {"0100007F"}
            server.step_until(lambda: len(sidecar.samples("yamagi")))
            start = latest()

            with player.holding("attack"):
                server.step_until(lambda: len(sidecar.all(Hit)) >= 3)
            for _ in range(10):
                player.move_mouse(right=100)
            server.step_until(lambda: abs(turned() - 1000 * DEGREES_PER_COUNT) < 0.1)
            with player.holding("forward"):
                server.step_until(lambda: np.hypot(*run()) > 500)
            heading = np.degrees(np.arctan2(*run()[::-1]))
            assert (heading - latest()["yaw"] + 180) % 360 == pytest.approx(180, abs=1)
        server.step_until(lambda: "yamagi disconnected" in server.log)

    shooter, samples = sidecar.player("yamagi"), sidecar.samples("yamagi")
    assert {(hit.attacker, hit.weapon) for hit in sidecar.all(Hit)} == {
        (shooter.connection, "blaster")
    }
    assert (samples["state"] == State.PLAYING).sum() > 30
    assert samples["commands"].sum() > len(samples)  # The lab's own players send one a frame.


def test_its_commands_reach_the_match_file_whole_and_scan_agrees_with_the_live_game(tmp_path):
    def record(name):
        return sidecar.player(name) or {"hits": {"hits": 0}, "findings": []}

    corners = [spawn_point(0, y, 0) for y in (-300, 300)]
    arena = Arena(half_width=400, entities=[*DUEL.entities, *corners])
    program, cvars = need_yamagi(), {"cheats": 1, "dmflags": shooters.INFINITE_AMMO}
    with SidecarProcess(tmp_path / "state") as sidecar:
        options = {"lockstep": False, "arena": arena, "cvars": cvars}
        with real_server(sidecar.state, sidecar.listen, **options) as server:
            target, cheat = server.join("target"), server.join("cheat")
            for client in (target, cheat):
                client.command("give health 30000")
            shooters.arm(cheat, "shotgun")
            with YamagiClient(program, server, "yamagi") as player:
                cheat.pilot = shooters.Shooter(shooters.zbot, target, clock=1.5)
                for _ in range(10):
                    with player.holding("attack", "forward"):
                        player.move_mouse(right=100)
                        server.step(3)
                    server.step(3)
                server.step_until(lambda: len(record("cheat")["findings"]) >= 2)
            server.step_until(lambda: "yamagi disconnected" in server.log)
            target.leave()
            cheat.leave()
            server.step_until(lambda: not any(each["connected"] for each in sidecar.players()))
        live = {each["id"]: each for each in sidecar.players()}
        assert not any(sidecar.get("/v1/status")["dropped"].values())

    [file] = sidecar.state.recordings.iterdir()
    [real] = [track for track in read_recording(file).tracks if track.name == "yamagi"]
    sent, samples = real.commands, real.samples
    assert sent["number"].tolist() == list(range(samples["commands"].sum()))
    assert len(sent) > samples["commands"].astype(bool).sum() > 50
    assert (sent["flags"] & PLACED).all() and sent["lightlevel"].any()
    assert 1 <= (np.diff(sent["buttons"].astype(int) & ATTACK) > 0).sum() <= 10
    assert sent["forward"].max() == 400
    turned = np.diff(sent["yaw"]).sum(dtype=int) * DEGREES_PER_UNIT
    assert turned == pytest.approx(-1000 * DEGREES_PER_COUNT, abs=0.1)

    scan = q2sentry("scan", "--json", file)
    scanned = {each["id"]: each for each in map(json.loads, scan.stdout.splitlines())}
    assert scan.returncode == 0 and scanned.keys() == live.keys()
    for player_id, record in scanned.items():
        shared = record.keys() & live[player_id].keys()
        assert shared >= {"name", "verdict", "live_s", "findings", "examined", "hits", "weapons"}
        assert {key: record[key] for key in shared} == {key: live[player_id][key] for key in shared}
    found = {each["name"]: {f["detector"] for f in each["findings"]} for each in scanned.values()}
    assert found["cheat"] >= {"aim", "speed"} and found["yamagi"] == set()
