"""From a client's commands, through q2ded, the plugin and `serve`, to what an admin sees."""

import json
import subprocess
import sys

from q2lab import Arena, spawn_point
from support import shooters
from support.fights import hits_of, real_fight
from support.lab import real_server
from support.shooters import INFINITE_AMMO, SPAWN_FARTHEST, Shooter, arm
from support.sidecar import SidecarProcess, wait_for

ARENA = Arena(
    half_width=400, entities=[spawn_point(x, y) for x in (-250, 250) for y in (-250, 250)]
)
CVARS = {"cheats": 1, "dmflags": SPAWN_FARTHEST | INFINITE_AMMO}


def test_findings_are_shown_and_recorded_but_neither_judge_nor_kick(tmp_path):
    with (
        SidecarProcess(tmp_path / "state", config="[record]\nenabled = true") as sidecar,
        real_server(sidecar.state, sidecar.listen, arena=ARENA, cvars=CVARS) as server,
    ):
        clients = {name: server.join(name) for name in ("target", "cheat", "fair")}
        wait_for(lambda: server.step() or sidecar.player("fair"))
        target, cheat, fair = clients.values()
        target.command("give health 30000")
        for client in (cheat, fair):
            arm(client, "shotgun")
        server.step(15)
        cheat.pilot = Shooter(shooters.zbot, target, clock=1.5)
        fair.pilot = Shooter(shooters.by_hand, target)

        def checks(name):
            return {finding["check"] for finding in sidecar.player(name)["aim"]}

        server.step(300)
        wait_for(lambda: checks("cheat") >= {"snap_return", "speed"})
        assert checks("fair") == checks("target") == set()
        assert sidecar.player("fair")["hits"]["hits"] >= 5
        assert sidecar.player("cheat")["verdict"] != "bot" and cheat.in_game

    command = [sys.executable, "-m", "q2sentry", "aim", "--json", sidecar.state.recordings]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    found = {each["name"]: {f["check"] for f in each["aim"]} for each in map(json.loads, lines)}
    assert "snap_return" in found["cheat"] and found["fair"] == set()


def test_a_real_persons_commands_are_clear_and_with_an_assist_open_a_case(tmp_path):
    hits = [hit for hit in hits_of(real_fight("f013")) if hit.weapon == "shotgun" and hit.shot > 15]
    corners = [spawn_point(x, y) for x in (-130, 130) for y in (-130, 130)]
    close = Arena(half_width=170, entities=corners)  # So that most shots hit.
    with (
        SidecarProcess(tmp_path / "state") as sidecar,
        real_server(sidecar.state, sidecar.listen, arena=close, cvars=CVARS) as server,
    ):
        target, cheat, fair = (server.join(name) for name in ("target", "cheat", "fair"))
        wait_for(lambda: server.step() or sidecar.player("fair"))
        target.command("give health 30000")
        for client in (cheat, fair):
            arm(client, "shotgun")
        server.step(15)
        cheat.pilot = Shooter(shooters.replaying(hits, pull_ms=80), target)
        fair.pilot = Shooter(shooters.replaying(hits), target)
        server.step(1000)

        wait_for(lambda: sidecar.player("fair")["examined"]["aim"]["state"] == "clear")
        case = wait_for(lambda: sidecar.player("cheat")["case"])
        assert sidecar.player("fair")["findings"] == []
        assert "lock" in {finding["check"] for finding in sidecar.player("cheat")["findings"]}
        assert sidecar.get(f"/v1/cases/{case}")["kind"] == "aim" and cheat.in_game
        wait_for(lambda: server.step() or "FOUND aim: " in server.console("sv q2sentry"))


def test_posted_contexts_survive_a_restart(tmp_path):
    hits = [{"x": n % 7, "y": n % 11, "strength": n % 13} for n in range(500)]
    probe = {"context": "lab/railgun", "hits": [{"x": 3, "y": 5, "strength": 99}]}
    with SidecarProcess(tmp_path / "state") as sidecar:
        assert sidecar.request("POST", "/v1/hits", {**probe, "hits": hits})[0] == 200
        status, before = sidecar.request("POST", "/v1/hits", probe)
        assert (status, before["ratings"][0]["grade"]) == (200, "outstanding")
        sidecar.stop()
        sidecar.start()
        assert sidecar.request("POST", "/v1/hits", probe) == (200, before)
        assert sidecar.request("POST", "/v1/hits", b" " * 2**21)[0] == 413
