"""The lab's own promises, which the other real-server tests rest on."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from q2lab import Arena, Command, LabServer, TrackPilot, engines
from q2lab.debian import unpack_q2ded
from q2sentry.base.errors import Q2SentryError
from q2sentry.sources.recordings.reading import read_recording
from support.lab import mocked_server, need_q2ded
from support.needs import ROOT
from support.sidecar import wait_for


def test_lockstep_runs_one_frame_a_step_and_none_in_between():
    with mocked_server() as (server, sidecar):
        server.join("player", lambda _: [Command(msec=10)] * 10)
        before = sidecar.tick
        server.step(150)
        time.sleep(0.3)
        sidecar.poll()
        assert sidecar.tick == before + 150
        assert set(sidecar.samples("player")["commands"][-150:]) == {10}


def test_a_server_in_real_time_runs_by_itself():
    with mocked_server(lockstep=False) as (server, sidecar):
        runner = server.join("runner", lambda _: [Command(forward=300)])
        start = runner.state.origin
        server.step_until(lambda: np.linalg.norm(np.subtract(runner.state.origin, start)) > 100)
        before = sidecar.tick
        while sidecar.tick < before + 2:
            time.sleep(0.05)
            sidecar.poll()


def test_the_walls_hold_and_the_server_is_private():
    with LabServer(need_q2ded(), arena=Arena(half_width=200)) as server:
        server.start()
        runner = server.join("runner")
        for yaw, corner in ((45, 184), (225, -184)):
            runner.pilot = lambda client, yaw=yaw: [client.absolute(Command(yaw=yaw, forward=300))]
            server.step(30)
            assert runner.state.origin == pytest.approx((corner, corner, 24), abs=0.2)
        assert Path(f"/proc/{server.pid}").stat().st_uid != 0
        assert f"0100007F:{server.port:04X}" in Path("/proc/net/udp").read_text()
        assert '"public" is "0"' in server.console("public")
    assert not server.home.exists()


def test_a_steered_client_repeats_the_tracks_steps_and_turns():
    (track,) = read_recording(ROOT / "tests/data/bots/jabot__q2dm1__g08__3.csv.gz").tracks
    wanted = track.samples[:101]
    assert not wanted["state"].any()
    with mocked_server(arena=Arena(half_width=4000)) as (server, sidecar):
        client = server.join("steered")
        server.step(5)
        client.pilot = TrackPilot(track)
        server.step(100)
        played = sidecar.samples("steered")[-101:]

    def speeds(samples):
        return np.hypot(np.diff(samples["x"]), np.diff(samples["y"]))

    assert speeds(wanted).mean() > 10
    error = abs(speeds(played) - np.minimum(speeds(wanted), 30))
    assert np.quantile(error, 0.9) < 0.3  # The rest are turns too sharp for the game's physics.
    assert (played["yaw"] - wanted["yaw"] + 90)[1:] % 180 == pytest.approx(90, abs=0.02)


def test_a_server_that_dies_is_reported_with_its_last_words():
    with LabServer(need_q2ded()) as server:
        server.start()
        with pytest.raises(Q2SentryError, match=r"(?s)stopped answering.*shutting down"):
            server.console("quit")


def test_the_server_does_not_outlive_a_killed_test_run():
    script = (
        "import os; from q2lab import *; server = LabServer(find_q2ded()); "
        "server.start(); print(server.pid, server.home, flush=True); os._exit(0)"
    )
    need_q2ded()
    pid, home = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    wait_for(lambda: not Path(f"/proc/{pid}/exe").exists(), what="q2ded to end")
    shutil.rmtree(home)


def test_q2ded_is_found_where_it_is_named_or_unpacked(tmp_path, monkeypatch):
    program = tmp_path / "usr/lib/yamagi-quake2/q2ded"
    engines.stock_library(program).parent.mkdir(parents=True)
    program.touch()
    monkeypatch.setenv(engines.VARIABLE, os.fspath(program))
    assert engines.find_q2ded() is None
    engines.stock_library(program).touch()
    assert engines.find_q2ded() == program
    monkeypatch.setenv("PATH", "")
    assert unpack_q2ded(tmp_path) == program
    with pytest.raises(Q2SentryError, match="needs Debian's apt"):
        unpack_q2ded(tmp_path / "empty")
