"""Yamagi's own client plays on the real q2ded."""

import re
from pathlib import Path

import numpy as np
import pytest

from q2lab import Arena, YamagiClient, spawn_point
from q2lab.yamagi import DEGREES_PER_COUNT
from q2sentry.events import Hit, State
from support.lab import mocked_server, need_yamagi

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
