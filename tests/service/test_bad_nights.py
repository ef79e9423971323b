"""Disks, directories, ports and models that let the sidecar down."""

import ctypes
import os
import resource
import signal
import socket
import sqlite3
import time

import pytest

from q2sentry.base.bundled import bundled
from q2sentry.store.database import StorageError
from support.evening import flag_a_bot, live_game
from support.game import FLAGGED_WITHIN_S, Rig, bot_samples, in_event_loop
from support.sidecar import SidecarProcess, q2sentry, wait_for

ANY_PORTS = ("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")


def refusal(*flags):
    done = q2sentry("serve", *ANY_PORTS, *flags)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def obey_file_modes():
    """Makes a child of root give up its right to write anywhere."""
    drop_capability, override_modes = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_capability, override_modes, 0, 0, 0) == 0


def detects_but_saves_nothing(sidecar, words):
    assert words in sidecar.log
    with live_game(sidecar) as game:
        bot = flag_a_bot(sidecar, game)
        assert sidecar.metric("q2sentry_player_flagged") == 1
        assert "Path from above" in sidecar.get(f"/cases/{bot['case']}")
        status, answer = sidecar.act("POST", "/v1/allowlist", {"network": "203.0.113.1"})
        assert status == 503
        assert words in answer["error"]
        assert words in sidecar.cli("status", "--http", sidecar.http).stdout
        assert sidecar.metric("q2sentry_degraded", part="database") == 1


@pytest.mark.parametrize(
    ("flag", "kind"), [("--listen", socket.SOCK_DGRAM), ("--http", socket.SOCK_STREAM)]
)
def test_a_port_in_use_is_named(tmp_path, flag, kind):
    with socket.socket(type=kind) as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = refusal("--state-dir", tmp_path, flag, address)
    assert all(words in line for words in (address, "already in use", flag))


def test_a_second_sidecar_on_the_same_state_is_refused(tmp_path):
    with SidecarProcess(tmp_path / "state") as first:
        assert "another sidecar" in refusal("--state-dir", first.state.path)
        assert first.cli("status").returncode == 0


def test_a_damaged_key_is_never_replaced(tmp_path):
    (tmp_path / "key").write_text("half")
    assert "key is damaged" in refusal("--state-dir", tmp_path)
    assert "it is a file" in refusal("--state-dir", tmp_path / "key")
    assert (tmp_path / "key").read_text() == "half"


def test_a_read_only_state_directory(tmp_path):
    with SidecarProcess(tmp_path / "state", preexec_fn=obey_file_modes) as sidecar:
        sidecar.stop()
        sidecar.state.database_file.chmod(0o400)
        sidecar.state.path.chmod(0o500)
        try:
            detects_but_saves_nothing(sidecar.start(), "let this user write")
        finally:
            sidecar.state.path.chmod(0o700)


@pytest.mark.parametrize("fault", ["garbage", "torn", "newer"])
def test_a_database_that_cannot_be_used_is_left_untouched(tmp_path, fault):
    with SidecarProcess(tmp_path / "state") as sidecar:
        sidecar.stop()
        file = sidecar.state.database_file
        if fault == "newer":
            database = sqlite3.connect(file)
            database.execute("PRAGMA user_version = 99")
            database.close()
        else:
            kept = 4096 * (fault == "torn")
            file.write_bytes(file.read_bytes()[:kept].ljust(file.stat().st_size, b"\xa5"))
        before = file.read_bytes()
        detects_but_saves_nothing(sidecar.start(), "upgrade" if fault == "newer" else "damaged")
    assert file.read_bytes() == before


def test_a_disk_that_takes_no_writes_and_then_does_again(tmp_path):
    def limit_file_size(size):
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with SidecarProcess(tmp_path / "state", "--record") as sidecar:
        with live_game(sidecar) as game:
            limit_file_size(8192)  # Room for the log alone.
            bot = flag_a_bot(sidecar, game)
            assert "Path from above" in sidecar.get(f"/cases/{bot['case']}")
            status, answer = sidecar.act("POST", f"/v1/cases/{bot['case']}/dismiss")
            assert (status, "cannot write" in answer["error"]) == (503, True)
            assert "the disk is full" in sidecar.log
            assert sidecar.player("bot")["alerting"]
            game.hurry(60)  # More than the match file has room for.
            wait_for(lambda: sidecar.metric("q2sentry_degraded", part="recorder"))
            limit_file_size(resource.RLIM_INFINITY)
            game.hurry(5)
        sidecar.stop()
        sidecar.start()
        assert sidecar.get(f"/v1/cases/{bot['case']}")["status"] == "open"
        assert [entry["action"] for entry in sidecar.get("/v1/audit")["audit"]] == ["opened"]
        scanned = q2sentry("scan", sidecar.state.recordings)
        assert (scanned.returncode, "cut short" in scanned.stderr) == (0, False)


@in_event_loop
async def test_while_the_database_is_full_nobody_is_kicked_automatically(tmp_path, caplog):
    async with Rig(tmp_path, kick={"automatic": True}) as rig:
        database = rig.sidecar.database
        await database.read(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall())
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        for _ in range(FLAGGED_WITHIN_S // 10):
            await rig.run(20)
            await rig.sidecar.save()
        assert (rig.record("bot")["alerting"], 0 in game.seats) == (True, True)
        assert caplog.text.count("the disk is full") == 1
        with pytest.raises(StorageError):
            await rig.casework.decide(1, "confirmed", "admin")

        await database.read(lambda db: db.execute("PRAGMA max_page_count = 99999").fetchall())
        await rig.sidecar.save()
        await rig.run(1)
        await rig.during(rig.sidecar.kicker.settled())
        assert 0 not in game.seats


def test_models_swap_without_losing_windows_and_a_bad_one_is_refused(tmp_path):
    def model():
        return sidecar.get("/v1/status")["model"]

    def put(content):
        (tmp_path / "draft").write_bytes(content)
        (tmp_path / "draft").replace(sidecar.state.model_file)

    paper = (bundled("models") / "paper.npz").read_bytes()
    with SidecarProcess(tmp_path / "state") as sidecar, live_game(sidecar) as game:
        before = flag_a_bot(sidecar, game)
        put(paper)
        wait_for(lambda: model().startswith("paper"))
        game.hurry(10)
        assert sidecar.player("bot")["window_s"] > before["window_s"]

        put(paper[:5000])
        wait_for(lambda: sidecar.metric("q2sentry_degraded", part="model"))
        status, answer = sidecar.act("POST", "/v1/model/reload")
        assert (status, "the old one stays" in answer["error"]) == (400, True)
        sidecar.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "by SIGHUP" in sidecar.log)
        assert model().startswith("paper")

        sidecar.state.model_file.unlink()
        wait_for(lambda: model().startswith("default"))
        assert sidecar.metric("q2sentry_degraded") == 0


def test_the_feed_outlives_a_spell_without_file_descriptors(tmp_path):
    with SidecarProcess(tmp_path / "state") as sidecar, live_game(sidecar) as game:
        game.join(0, "regular")
        soft, hard = resource.prlimit(sidecar.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_NOFILE, (3, hard))
        for _ in range(2):  # Busy, then quiet: the listener changes its mode each time.
            game.hurry(100)
            with game.turn:
                time.sleep(0.5)
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_NOFILE, (soft, hard))
        assert sidecar.player("regular")["live_s"] > 190
