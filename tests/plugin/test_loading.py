"""What q2ded's console says when something is wrong with the installation."""

import os
import shutil
import subprocess

import pytest

from q2lab import LabServer
from q2sentry.base.state_dir import StateDir
from q2sentry.install import install
from q2sentry.install.mod_folder import ModFolder, displaced
from support.fake_game import compile_harness, fake_engine, fake_mod
from support.lab import built_plugin, need_q2ded
from support.mock_sidecar import MockSidecar


@pytest.fixture
def server(tmp_path):
    state = StateDir(tmp_path)
    with MockSidecar(state.key(create=True)) as sidecar, LabServer(need_q2ded()) as server:
        server.install_plugin(state, sidecar.address, built=built_plugin())
        yield server


def not_a_game():
    return compile_harness("empty.so", "-shared", "-xc", os.devnull)


def patch(offset, byte):
    def spoil(library):
        content = bytearray(library.read_bytes())
        content[offset] = byte
        library.write_bytes(content)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda library: library.unlink(), "game.so: No such file or directory. Run `q2sentry"),
        (patch(4, 1), "has the wrong architecture: it is 32-bit"),
        (patch(18, 8), "has the wrong architecture: it is 64-bit another processor"),
        (lambda library: library.write_bytes(b"MZ" * 99), "it is not a Linux library"),
        (lambda library: shutil.copy(built_plugin(), library), "is the plugin itself"),
        (lambda library: shutil.copy(not_a_game(), library), "it has no GetGameAPI"),
        (lambda library: shutil.copy(fake_mod(3302), library), "game is version 3302, not 3"),
        (lambda library: shutil.copy(fake_mod(4), library), "game is version 4, not 3"),
    ],
    ids=["missing", "32-bit", "processor", "Windows", "itself", "no entry", "API 3302", "API 4"],
)
def test_a_bad_game_library_is_named_and_the_server_recovers_once_it_is_mended(
    server, spoil, message
):
    good = server.real_library.read_bytes()
    spoil(server.real_library)
    assert message in server.start()

    server.real_library.unlink(missing_ok=True)
    server.real_library.write_bytes(good)
    assert "q2sentry: watching" in server.console("map arena")
    assert server.join("player").in_game
    assert server.stop() == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: folder.key_file.unlink(), ".q2sentry.key: No such file"),
        (lambda folder: folder.key_file.write_text("abc"), ".q2sentry.key is damaged"),
        (
            lambda folder: folder.write_settings(folder.settings() | {"to": "27970"}, None),
            'address "27970" is not IP:PORT',
        ),
    ],
    ids=["no key", "damaged key", "bad address"],
)
def test_the_game_goes_on_when_the_link_cannot_be_set_up(server, spoil, message):
    spoil(ModFolder(server.game_dir))
    assert message in server.start()
    assert server.join("player").in_game
    assert message in server.console("sv q2sentry")


def test_without_its_settings_the_plugin_still_runs_the_library_that_it_displaced(server):
    ModFolder(server.game_dir).settings_file.unlink()
    assert "q2sentry.conf: No such file" in server.start()
    shutil.copy(server.real_library, displaced(server.game_dir / "game.so"))
    assert "not watching: cannot read" in server.console("map arena")
    assert server.join("player").in_game


def test_an_engine_that_checks_the_table_still_shows_why_the_library_did_not_load(tmp_path):
    """r1q2 refuses a table with gaps, and AQtion one of API 3, both before Init."""
    library = shutil.copy(fake_mod(), tmp_path / "real.so")
    state = StateDir(tmp_path / "state")
    done = install(tmp_path / "mod", state, real_library=library, built=built_plugin())
    library.unlink()
    script = f"load {done.plugins[0]}\n"
    engine = subprocess.run([fake_engine()], input=script, capture_output=True, text=True)
    assert "real.so: No such file" in engine.stderr
    assert "real.so: No such file" in engine.stdout.partition("api 3")[2]


def test_the_key_can_be_neither_downloaded_nor_printed(server):
    key = ModFolder(server.game_dir).key().hex()
    server.start()
    server.console("set allow_download 1")
    client = server.join("curious")
    names = ["", "./", "/", "maps/../", "../baseq2/", "baseq2/", "maps\\..\\"]
    for path in [*(f"{prefix}.q2sentry.key" for prefix in names), "maps/arena.bsp"]:
        client.command(f"download {path}")
        server.step(2)
    assert client.downloads == [-1] * len(names) + [1024]
    assert "execing" in server.console("exec .q2sentry.key")
    assert key not in server.log + server.console("cvarlist")


def test_a_missing_library_is_named_on_q2repro_whose_first_table_is_another(tmp_path):
    library = shutil.copy(fake_mod(), tmp_path / "game.so")
    done = install(tmp_path, StateDir(tmp_path / "state"), built=built_plugin())
    displaced(library).unlink()
    script = f"set as_q2repro 1\nload {done.plugins[0]}\n"
    ran = subprocess.run(fake_engine(), input=script, capture_output=True, text=True)
    assert ran.returncode == 2  # The engine's own error, and no signal.
    assert "game.so.q2sentry-real: No such file or directory" in ran.stdout
