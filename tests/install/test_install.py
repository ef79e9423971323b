import os
import pwd
import shutil
import stat
import subprocess
import sys

import pytest

from q2lab import LabServer
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.events import Goodbye, Heartbeat
from q2sentry.install import build_plugin, inspect, install, search, uninstall
from q2sentry.install.libraries import is_plugin
from support.fake_game import fake_mod
from support.lab import built_plugin, need_q2ded
from support.mock_sidecar import MockSidecar

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A machine with no Quake 2 on it."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "home")
    monkeypatch.setattr(search, "_DEBIAN_SERVICE_HOME", tmp_path / "service")
    monkeypatch.setattr(search, "_SYSTEM_FOLDERS", [tmp_path / "system"])
    monkeypatch.setattr(search.shutil, "which", lambda _: None)
    return tmp_path / "home"


@pytest.fixture
def state(tmp_path):
    return StateDir(tmp_path / "state")


@pytest.fixture
def put(state):
    return lambda folder, **options: install(folder, state, built=built_plugin(), **options)


def mod_folder(path, name=search.Q2PRO_ENTRY):
    path.mkdir(parents=True, exist_ok=True)
    shutil.copy(fake_mod(), path / name)
    return path


def snapshot(folder):
    return {
        path: (
            path.is_file() and (path.read_bytes(), path.lstat().st_mtime_ns),
            path.lstat().st_mode,
        )
        for path in folder.rglob("*")
    }


def complaints(installation):
    """Less the one that only a test run by root gets."""
    return [problem.what for problem in installation.problems if "only root" not in problem.what]


@pytest.mark.parametrize("name", search.NATIVE_ENTRIES)
@pytest.mark.parametrize("linked", [False, True], ids=["file", "symlink"])
def test_uninstall_restores_what_was_there_after_any_number_of_installs(
    tmp_path, put, state, name, linked
):
    folder = mod_folder(tmp_path / "my mod", "v2.bin" if linked else name)
    if linked:
        (folder / name).symlink_to("v2.bin")
    before = snapshot(folder)
    for _ in range(3):
        done = put(folder)
    assert done.plugins == (folder / name,)
    assert done.real_library.read_bytes() == fake_mod().read_bytes()
    assert (done.key, complaints(done)) == (state.key(), [])
    assert stat.S_IMODE((folder / ".q2sentry.key").stat().st_mode) == 0o600

    assert uninstall(folder).restored == (folder / name,)
    assert snapshot(folder) == before
    assert uninstall(folder) is None


def test_the_yamagi_home_and_its_library_are_found_and_left_as_they_were(tmp_path, home, put):
    stock = mod_folder(tmp_path / "system/baseq2", "game.so") / "game.so"
    (home / ".yq2").mkdir()
    done = put(None)
    assert (done.plugins, done.real_library) == ((home / ".yq2/baseq2/game.so",), stock)
    assert inspect().game_dir == done.game_dir
    uninstall(None)
    assert list(home.rglob("*")) == [home / ".yq2"]


def test_the_folder_of_a_server_in_the_working_directory_is_found(home, put):
    folder = mod_folder(home / "baseq2")
    assert put(None).game_dir == folder


def test_it_does_not_guess(home, put):
    with pytest.raises(Q2SentryError, match=r"found no Quake 2 server.*--game-dir"):
        put(None)
    (home / ".yq2").mkdir()
    (home / ".q2pro").mkdir()
    with pytest.raises(Q2SentryError, match=r"(?s)several.*\.yq2/baseq2.*\.q2pro/baseq2"):
        put(None)


def test_a_mod_in_q2pros_home_is_found(tmp_path, home, put):
    mod_folder(tmp_path / "system/baseq2")
    folder = mod_folder(home / ".q2pro/action")
    assert put(None).plugins == (folder / search.Q2PRO_ENTRY,)


@pytest.mark.parametrize(
    "folders",
    [("baseq2", "action"), ("baseq2", ".q2pro/action"), (".q2pro/baseq2", ".q2pro/action")],
)
def test_baseq2_is_not_taken_for_the_mod_beside_it(home, put, folders):
    for folder in folders:
        mod_folder(home / folder)
    with pytest.raises(Q2SentryError, match=r"(?s)several.*action"):
        put(None)


def test_a_mod_that_yamagi_has_run_is_found(tmp_path, home, put):
    for mod in ("baseq2", "ctf"):
        mod_folder(tmp_path / "system" / mod, "game.so")
    (home / ".yq2/ctf").mkdir(parents=True)
    assert put(None).game_dir == home / ".yq2/ctf"


def test_a_folder_that_q2pros_home_hides_is_refused(tmp_path, home, put):
    folder, rival = mod_folder(tmp_path / "system/action"), mod_folder(home / ".q2pro/action")
    before = snapshot(tmp_path)
    with pytest.raises(Q2SentryError, match=f"would ignore.*--game-dir {rival}"):
        put(folder)
    assert snapshot(tmp_path) == before
    assert "q2pro finds" in complaints(put(folder, entry=search.Q2PRO_ENTRY))[0]
    (tmp_path / "system/q2proded").touch()  # A portable build, which has no home.
    assert complaints(inspect(folder)) == []


def test_each_engines_home_gets_that_engines_library(tmp_path, home, put):
    stock = mod_folder(mod_folder(tmp_path / "system/baseq2"), "game.so")
    assert put(home / ".yq2/baseq2").real_library == stock / "game.so"
    assert put(home / ".q2pro/baseq2").real_library == stock / search.Q2PRO_ENTRY


def test_a_library_named_with_an_underscore_gives_its_name_to_the_plugin(tmp_path, home, put):
    stock = mod_folder(tmp_path / "system/mod", search.Q2REPRO_ENTRY) / search.Q2REPRO_ENTRY
    assert home / ".q2pro/mod" / stock.name in put(home / ".q2pro/mod").plugins
    assert put(stock.parent, real_library=stock).plugins == (stock,)

    later = put(mod_folder(tmp_path / "other")).game_dir
    mod_folder(later, search.Q2REPRO_ENTRY)
    assert "would not load the plugin" in complaints(inspect(later))[0]


def test_an_empty_folder_gets_the_plugin_under_both_engines_names(tmp_path, put):
    done = put(tmp_path / "new/mod", real_library=fake_mod())
    assert {file.name for file in done.plugins} == {"game.so", search.Q2PRO_ENTRY}
    uninstall(tmp_path / "new/mod")
    assert not (tmp_path / "new").exists()


def test_naming_the_library_that_is_about_to_be_displaced(tmp_path, put):
    folder = mod_folder(tmp_path / "mod", "game.so")
    for _ in range(2):
        done = put(folder, real_library=folder / "game.so")
        assert done.real_library.read_bytes() == fake_mod().read_bytes()


def test_behind_another_proxy(tmp_path, put):
    folder = mod_folder(mod_folder(tmp_path / "mod"), "gamex86_64.real.so")
    put(folder, entry="gamex86_64.real.so")
    assert put(folder).plugins == (folder / "gamex86_64.real.so",)
    with pytest.raises(Q2SentryError, match="under another name"):
        put(folder, entry=search.Q2PRO_ENTRY)


def test_an_upgrade_keeps_the_settings_that_are_not_given(tmp_path, put):
    put(tmp_path / "mod", real_library=fake_mod(), to="localhost:4000", name="duel = #1")
    settings = put(tmp_path / "mod").settings
    assert [settings[name] for name in ("to", "name", "library")] == [
        "127.0.0.1:4000",
        "duel = #1",
        str(fake_mod()),
    ]


def test_a_mod_update_over_the_plugin_is_noticed_and_nothing_is_lost(tmp_path, put):
    folder = mod_folder(tmp_path / "mod", "game.so")
    put(folder)
    shutil.copy(fake_mod(3302), folder / "game.so")
    assert "plugin is gone" in complaints(inspect(folder))[0]

    done = put(folder)
    assert complaints(done) == []
    assert done.real_library.read_bytes() == fake_mod(3302).read_bytes()
    assert (folder / "game.so.q2sentry-real.1").read_bytes() == fake_mod().read_bytes()

    (folder / "game.so").write_bytes(b"newest")
    assert uninstall(folder).kept == (folder / "game.so.q2sentry-real",)
    assert (folder / "game.so").read_bytes() == b"newest"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "found no game library for mod"),
        (None, {"real_library": "missing.so"}, "missing.so: No such file"),
        (lambda _: b"MZ" * 40, {}, "is a Windows library"),
        (lambda good: good[:4] + b"\1" + good[5:], {}, "wrong architecture: it is 32-bit"),
        (lambda good: good.replace(b"GetGameAPI", b"0123456789"), {}, "has no GetGameAPI"),
        (lambda good: good + b"GetCGameAPI\0", {}, "2023 re-release"),
        (bytes, {"to": "27970"}, "is not HOST:PORT"),
        (bytes, {"to": "127.0.0.1:0"}, "not 0"),
        (bytes, {"name": "a\nlibrary = /x"}, "printable ASCII"),
        (bytes, {"user": "no such user"}, "no user named"),
        (bytes, {"entry": "../game.so"}, "without a folder"),
    ],
)
def test_a_refused_install_changes_nothing(tmp_path, put, content, options, message):
    folder = tmp_path / "mod"
    folder.mkdir()
    if content:
        (folder / "game.so").write_bytes(content(fake_mod().read_bytes()))
    if "real_library" in options:
        options = {"real_library": tmp_path / options["real_library"]}
    before = snapshot(tmp_path)
    with pytest.raises(Q2SentryError, match=message):
        put(folder, **options)
    assert snapshot(tmp_path) == before


def test_a_missing_compiler_is_named_and_a_warning_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0 -Wtraditional")
    assert is_plugin(build_plugin(tmp_path / "game.so"))
    monkeypatch.setenv("CC", "no-such-cc")
    with pytest.raises(Q2SentryError, match="cannot run the C compiler no-such-cc"):
        build_plugin(tmp_path / "game.so")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda done: (done.game_dir / ".q2sentry.key").unlink(), "missing or damaged"),
        (lambda done: (done.game_dir / ".q2sentry.key").chmod(0o644), "every user may read"),
        (lambda done: (done.game_dir / "q2sentry.conf").unlink(), "q2sentry.conf is missing"),
        (lambda done: done.plugins[0].unlink(), "plugin is gone"),
    ],
)
def test_inspect_finds_damage_and_installing_again_mends_it(tmp_path, put, spoil, complaint):
    folder = mod_folder(tmp_path / "mod")
    spoil(put(folder))
    (found,) = complaints(inspect(folder))
    assert complaint in found
    assert complaints(put(folder)) == []


def test_inspect_says_where_it_looked(home):
    found = inspect()
    assert found.game_dir is None
    assert str(home / ".yq2") in found.problems[0].what


def test_a_data_directory_that_yamagi_would_ignore_is_pointed_out(tmp_path, put):
    mod_folder(tmp_path / "system/baseq2", "game.so")
    (tmp_path / "system/q2ded").touch()
    for folder in (tmp_path / "data/baseq2", mod_folder(tmp_path / "other/baseq2", "game.so")):
        assert "would ignore this folder" in complaints(put(folder))[0]
    assert complaints(put(mod_folder(tmp_path / "q2pro/baseq2"))) == []
    assert complaints(put(tmp_path / "system/baseq2")) == []


@as_root
def test_root_installs_for_the_servers_user(tmp_path, put, state):
    nobody = pwd.getpwnam("nobody")
    for folder in (tmp_path / "service", state.path):
        folder.mkdir()
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    mod_folder(tmp_path / "system/baseq2", "game.so")
    assert put(None).game_dir == tmp_path / "service/.yq2/baseq2"
    made = [*(tmp_path / "service").rglob("*"), state.key_file]
    assert {path.owner() for path in made} == {"nobody"}


@as_root
def test_in_roots_own_folder_the_user_must_be_named_once(tmp_path, put):
    folder = mod_folder(tmp_path / "mod")
    assert "--user" in put(folder).problems[0].cure
    put(folder, user="nobody")
    put(folder)
    assert (folder / ".q2sentry.key").owner() == "nobody"


def test_the_commands_are_safe_while_the_real_server_runs(state):
    def plugin(*arguments):
        command = [sys.executable, "-m", "q2sentry", "plugin", *arguments]
        return subprocess.check_output([*command, "--game-dir", server.game_dir], text=True)

    with MockSidecar(state.key(create=True)) as sidecar, LabServer(need_q2ded()) as server:
        shutil.copy(server.real_library, server.game_dir)
        server.after_frame = sidecar.poll
        server.start()
        player = server.join("player")

        def play_on_and_reload():
            server.step(10)
            server.change_map(reload=True)
            assert player.in_game

        assert "Installed" in plugin("install", "--to", sidecar.address, "--state-dir", state.path)
        play_on_and_reload()
        assert sidecar.all(Heartbeat)[-1].server_name.endswith(b":%d" % server.port)

        plugin("install", "--name", "renamed")
        play_on_and_reload()
        assert sidecar.all(Heartbeat)[-1].server_name == b"renamed"

        assert "restored game.so" in plugin("uninstall")
        play_on_and_reload()
        assert sidecar.records[-1] == Goodbye()
        assert "Unknown server command" in server.console("sv q2sentry")
