"""The Windows builds: installed from Linux, and run under Wine with the scripted engine and mod."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.events import Goodbye, Heartbeat, Hit
from q2sentry.install import inspect, install, uninstall
from q2sentry.install.build import MINGW
from q2sentry.install.libraries import architecture, is_plugin
from q2sentry.install.mod_folder import displaced
from q2sentry.sources.feed import ban_list, wire
from support.fake_game import FakeGame, fake_engine, fake_mod, frames
from support.mock_sidecar import MockSidecar
from support.needs import need_program

# Debian's Wine runs 32-bit programs only with the package wine32, from the i386 architecture.
BITS = int(os.environ.get("WINE_BITS", "64"))
ENTRY = {32: "gamex86.dll", 64: "gamex86_64.dll"}


def windows_mod(bits=BITS, api=3):
    need_program(MINGW[bits])
    return fake_mod(api, mingw=MINGW[bits])


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """The command that starts the scripted engine."""
    prefix = tmp_path_factory.mktemp("wine")
    settings = [f"WINEPREFIX={prefix}", "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml="]
    command = ["env", *settings, "LC_ALL=C.UTF-8"]
    program, server = need_program("wine"), need_program("wineserver")
    subprocess.run([*command, server, "--persistent=600"], check=True)
    try:
        subprocess.run([*command, program, "wineboot", "--init"], check=True)
        need_program(MINGW[BITS])
        yield [*command, program, fake_engine(mingw=MINGW[BITS])]
    finally:
        subprocess.run([*command, server, "--kill"])  # Only this prefix's.
        subprocess.run([*command, server, "--wait"])
        shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """From the command, as an admin would get it."""
    folder = tmp_path_factory.mktemp("mod")
    shutil.copy(windows_mod(), folder / ENTRY[BITS])
    command = [sys.executable, "-m", "q2sentry", "plugin", "install", "--game-dir", folder]
    command += ["--state-dir", folder / "state", "--to", "127.0.0.1:1"]
    done = subprocess.run(command, capture_output=True)
    assert b"that address is the Windows machine's own" in done.stderr
    return folder / ENTRY[BITS]


@pytest.fixture
def ready(tmp_path, wine, built):
    """A game that has not started, its sidecar, and the mod's library."""
    state, folder = StateDir(tmp_path / "state"), tmp_path / "Spiele_für_雷神"
    folder.mkdir()
    entry = shutil.copy(windows_mod(), folder / ENTRY[BITS])
    with MockSidecar(state.key(create=True)) as sidecar:
        install(folder, state, to=sidecar.address, built=built)
        with FakeGame(wine, f"Z:{entry}") as game:
            yield game, sidecar, displaced(entry)


def test_it_saves_each_list_of_bans_and_refuses_by_the_last(ready):
    game, sidecar, _ = ready
    for notice in (b"first", b"second"):
        game.start()
        frames(game, sidecar, count=2)
        packed = ban_list.pack(
            [ban_list.Entry(ban_list.Kind.BAN, 96, 0xFFFF << 32, ban_list.NEVER, notice)]
        )
        sidecar.send(wire.BanListPart(packed[:16], len(packed), 0, packed))
        frames(game, sidecar, count=2)
        game.run("unload")
    game.start()
    assert "rejmsg\\second" in game.run("connect 0 \\name\\x\\ip\\192.0.2.1:1")


def test_it_streams_samples_and_obeys_a_kick(ready):
    game, sidecar, _ = ready
    assert "q2sentry: watching" in game.start()
    game.join(2, "player")
    game.join(3, "victim")
    frames(game, sidecar, "sv body 3 9000 -20 30.5 0", "sv state 3 0 -12 77 45", "think 2 16")
    assert sidecar.samples("player")[-1].item()[:7] == (1, 9000, -20, 30.5, 77, -12, 0)
    assert sidecar.all(Heartbeat)[0].server_name.endswith(b":27910")

    frames(game, sidecar, "sv wound 3 4 1", count=3)
    assert len(sidecar.all(Hit)) == (BITS == 64)

    sidecar.send_datagram(bytes(2000))
    sidecar.send(wire.Kick(7, 2, 1, 1000))
    assert "kick 2" in frames(game, sidecar)
    frames(game, sidecar, "drop 2")
    assert sidecar.all(wire.KickResult) == [(7, wire.KickOutcome.KICKED)]
    console = game.run("sv q2sentry")
    assert "link: up" in console
    assert "0 not sent, 1 refused" in console


def test_it_outlives_the_sidecar_and_reloads(ready):
    game, sidecar, _ = ready
    game.start()
    sidecar.go_down()
    frames(game, sidecar, count=20)
    sidecar.restart()
    frames(game, sidecar, count=11)
    assert "link: up" in frames(game, sidecar, "frame", "sv q2sentry")
    for _ in range(5):
        game.run("unload")
        game.start(cvars={"sv_features": 1 << 13})
        frames(game, sidecar, "connect 0 \\name\\six\\ip\\[2001:db8::1]:1")
    assert len({envelope.load_id for envelope in sidecar.envelopes}) == 6
    assert game.run("sv features") == "features 8192\n"
    assert sidecar.player("six").address == b"2001:db8::1"


def test_an_unknown_api_is_reported_and_unloads(ready):
    game, sidecar, library = ready
    shutil.copy(windows_mod(api=2023), library)
    assert "hooked 0" in game.start()
    while len(sidecar.all(Heartbeat)) < 2:
        frames(game, sidecar)
        time.sleep(0.05)
    game.run("unload")
    sidecar.poll()
    assert (sidecar.records[0].game_api, sidecar.records[-1]) == (2023, Goodbye())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file or directory"),
        (lambda: fake_mod().read_bytes(), "it is not a Windows library"),
        (lambda: windows_mod(96 - BITS).read_bytes(), f"architecture: it is {96 - BITS}-bit x86"),
    ],
    ids=["missing", "Linux", "other bits"],
)
def test_a_bad_game_library_is_named(ready, wine, content, message):
    game, _, library = ready
    library.unlink()
    if content:
        library.write_bytes(content())
    script = f"load {game.plugin}\n".encode()
    assert message in subprocess.run(wine, input=script, capture_output=True).stdout.decode()


def test_each_dll_gets_a_plugin_of_its_own_bits_and_comes_back(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    names = {32: "GameX86.DLL", 64: "gamex86_64.dll"}
    for bits, name in names.items():
        shutil.copy(windows_mod(bits), tmp_path / name)
    done = install(tmp_path, StateDir(tmp_path / "state"))
    assert {architecture(file, windows=True).bits: file.name for file in done.plugins} == names
    assert inspect(tmp_path).plugins == done.plugins
    assert [problem for problem in done.problems if "only root" not in problem.what] == []
    assert uninstall(tmp_path).restored == done.plugins
    assert not any(map(is_plugin, done.plugins))


def test_the_name_that_q2repro_tries_first_gets_the_plugin_too(tmp_path, built):
    def put(**options):
        done = install(tmp_path, StateDir(tmp_path / "state"), built=built, **options)
        missed = [problem for problem in done.problems if "would not load" in problem.what]
        return {file.name for file in done.plugins}, len(missed)

    first = {32: "game_x86.dll", 64: "game_x64.dll"}[BITS]
    shutil.copy(windows_mod(), tmp_path / first)
    assert put() == ({first}, 0)
    uninstall(tmp_path)
    shutil.copy(windows_mod(), tmp_path / ENTRY[BITS])
    assert put(entry=ENTRY[BITS]) == ({ENTRY[BITS]}, 1)  # As the last release left it.
    assert put() == ({ENTRY[BITS], first}, 0)
    assert displaced(tmp_path / first).read_bytes() == windows_mod().read_bytes()

    uninstall(tmp_path)
    (tmp_path / first).write_bytes(windows_mod().read_bytes() + b"GetCGameAPI\0")
    with pytest.raises(Q2SentryError, match=r"2023 re-release.*--as"):
        put()
    assert put(entry=ENTRY[BITS]) == put() == ({ENTRY[BITS]}, 0)


def test_a_dll_that_windows_could_not_load_is_refused(tmp_path):
    state = StateDir(tmp_path / "state")
    with pytest.raises(Q2SentryError, match="Windows would not find"):
        install(tmp_path, state, real_library=windows_mod(64))
    shutil.copy(windows_mod(64), tmp_path / "gamex86.dll")
    with pytest.raises(Q2SentryError, match=r"is 64-bit, and a server that loads gamex86\.dll"):
        install(tmp_path, state)
    shutil.copy(fake_mod(), tmp_path / "gamex86.dll")
    with pytest.raises(Q2SentryError, match="is not a Windows x86 library"):
        install(tmp_path, state)
