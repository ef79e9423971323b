import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from q2sentry.base.state_dir import StateDir
from support.lab import need_q2ded, real_server
from support.sidecar import SidecarProcess, q2sentry, wait_for


def failures(done):
    assert done.returncode == 1, done.stderr
    return " ".join(line for line in done.stdout.splitlines() if not line.startswith("ok"))


def test_doctor_names_what_is_missing_and_creates_nothing(tmp_path):
    state = tmp_path / "state"
    with SidecarProcess(tmp_path / "stopped") as stopped:
        pass
    found = failures(
        q2sentry("doctor", "--state-dir", state, "--game-dir", tmp_path, "--http", stopped.http)
    )
    assert all(words in found for words in ("key does not exist", "plugin install", "no sidecar"))
    assert not state.exists()


def test_doctor_names_a_bad_setting_and_a_damaged_model(tmp_path):
    (tmp_path / "s.toml").write_text("lisen = 1")
    assert "lisen: no such setting" in failures(q2sentry("doctor", "--config", tmp_path / "s.toml"))
    with SidecarProcess(tmp_path / "state") as sidecar:
        sidecar.state.model_file.write_text("no model")
        assert "model.npz: it is damaged" in failures(sidecar.cli("doctor", "--game-dir", tmp_path))


def test_doctor_finds_a_wrong_key_and_a_wrong_port(tmp_path):
    with (
        SidecarProcess(tmp_path / "state") as sidecar,
        SidecarProcess(tmp_path / "other") as other,
        real_server(StateDir(tmp_path / "third"), sidecar.listen) as server,
    ):
        wait_for(lambda: server.step() or "wrong key" in sidecar.log)
        found = failures(sidecar.cli("doctor", "--game-dir", server.game_dir))
        assert "its key is not the sidecar's" in found
        assert "signed with the wrong key" in found
        assert f"--to {other.listen}" in failures(
            other.cli("doctor", "--game-dir", server.game_dir)
        )


def test_doctor_says_whether_the_sidecar_finds_the_map(tmp_path):
    with (
        SidecarProcess(tmp_path / "state") as sidecar,
        real_server(sidecar.state, sidecar.listen) as server,
    ):
        wait_for(lambda: server.step() or sidecar.get("/v1/maps")["maps"])
        assert sidecar.read("/v1/maps")[1] == {"maps": [{"name": "arena", "found": True}]}
        (server.game_dir / "maps" / "arena.bsp").rename(tmp_path / "arena.bsp")
        said = sidecar.cli("doctor", "--game-dir", server.game_dir).stdout
        [folder] = re.findall(r"warn  maps .* not find arena, .*\n.*files into (.*)", said)
        Path(folder).mkdir()
        (tmp_path / "arena.bsp").rename(Path(folder, "arena.bsp"))
        assert sidecar.get("/v1/maps")["maps"] == [{"name": "arena", "found": True}]


@pytest.mark.parametrize("real", [False, True])
def test_the_demo_shows_three_cheats_their_replays_and_a_ban(tmp_path, monkeypatch, real):
    if real:
        monkeypatch.setenv("Q2DED", str(need_q2ded()))
    done = q2sentry("demo", *([] if real else ["--simulate"]), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert ("the real q2ded" in done.stdout) == real
    assert not re.search(r"simulated-\d.*\(case ", done.stdout)
    assert "Kicked 'recorded-bot'" in done.stdout
    assert re.search(r"Banned [\d.]+", done.stdout) and "Kicked 'simulated-aimbot'" in done.stdout
    saved = (tmp_path / "q2sentry-demo.html").read_text()
    assert saved.count('<figure class="replay"') >= 3 and '"railgun",true' in saved
    assert saved.count('data-mesh="') == 1 + saved.count('data-mesh="${')
    assert "follows a hidden enemy" in saved and "arena was not found" not in saved


def test_sigterm_ends_the_demos_q2ded(tmp_path, monkeypatch):
    monkeypatch.setenv("Q2DED", str(need_q2ded()))
    command = [sys.executable, "-m", "q2sentry", "demo"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as demo:

        def servers():
            with contextlib.suppress(OSError):  # A thread or a compiler has just ended.
                lists = Path(f"/proc/{demo.pid}/task").glob("*/children")
                found = [Path("/proc", pid) for each in lists for pid in each.read_text().split()]
                return [each for each in found if (each / "comm").read_text() == "q2ded\n"]

        try:
            [server] = wait_for(servers)
        finally:
            demo.terminate()
    assert demo.returncode == 0 and not server.exists()
