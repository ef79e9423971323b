"""The game and the sidecar as different users: the plugin gets the sidecar's key, or a refusal."""

import os
import pwd
import shutil
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from q2sentry.base.addresses import Endpoint
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir, default_state_dir
from q2sentry.cli import app
from q2sentry.install import inspect, pairing, placement
from support.fake_game import fake_mod
from support.lab import built_plugin
from support.sidecar import SidecarProcess


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    with SidecarProcess(tmp_path_factory.mktemp("sidecar") / "state") as running:
        yield running


@pytest.fixture
def mod(monkeypatch, sidecar):
    """A mod folder, in the home of the game's user."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Where any user can get.
        monkeypatch.setenv("XDG_STATE_HOME", home)
        monkeypatch.setenv("Q2SENTRY_LISTEN", sidecar.listen)
        monkeypatch.setenv("Q2SENTRY_HTTP", sidecar.http)
        monkeypatch.setattr(pairing, "_PATIENCE_S", 0.5)
        built = Path(shutil.copy(built_plugin(), home))
        monkeypatch.setattr(placement, "_build_for", lambda *_: built)
        (folder := Path(home, "mod")).mkdir()
        shutil.copy(fake_mod(), folder / "game.so")
        yield folder


@pytest.fixture
def as_another_user(monkeypatch):
    """Makes the sidecar's socket somebody else's."""
    real = pairing.listening_user
    nobody = pwd.getpwnam("nobody").pw_uid
    monkeypatch.setattr(pairing, "listening_user", lambda to: None if real(to) is None else nobody)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def install(mod, *options):
    return run("plugin", "install", "--game-dir", mod, *options)


@contextmanager
def shut_out_of(state, mod):
    if os.geteuid():
        state.path.parent.chmod(0)  # Its owner would simply open the directory itself again.
    else:
        nobody = pwd.getpwnam("nobody")
        for path in (mod.parent, mod, *mod.iterdir()):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        os.seteuid(nobody.pw_uid)
    try:
        yield
    finally:
        os.seteuid(os.getuid())
        state.path.parent.chmod(0o700)


@pytest.mark.usefixtures("as_another_user")
@pytest.mark.parametrize("has_a_key", [False, True], ids=["first time", "second key made before"])
def test_a_second_key_is_refused_and_the_cure_works(sidecar, mod, has_a_key):
    if has_a_key:
        StateDir(default_state_dir()).key(create=True)
    cure = f"runs as user nobody.*as root, with --game-dir {mod} --state-dir"
    with pytest.raises(Q2SentryError, match=cure):
        install(mod)
    assert list(mod.iterdir()) == [mod / "game.so"]
    assert default_state_dir().exists() == has_a_key
    install(mod, "--state-dir", sidecar.state.path)
    assert inspect(mod).key == sidecar.state.key()


@pytest.mark.usefixtures("as_another_user")
def test_a_copy_of_the_key_is_taken_and_makes_no_server_appear(sidecar, mod, monkeypatch):
    monkeypatch.setattr(pairing, "_PATIENCE_S", 60)
    (copy := mod.parent / "copy").mkdir()
    shutil.copy(sidecar.state.key_file, copy)
    install(mod, "--state-dir", copy)
    install(mod)
    assert inspect(mod).key == sidecar.state.key()
    assert sidecar.get("/v1/status")["servers"] == []


@pytest.mark.usefixtures("as_another_user")
def test_doctor_does_not_advise_a_second_sidecar(mod):
    printed = run("doctor", "--game-dir", mod)
    assert "the sidecar runs as user nobody" in printed and "run this as root" in printed


def test_ones_own_sidecar_in_another_state_directory_is_noticed(mod):
    with pytest.raises(Q2SentryError, match="Give its own --state-dir"):
        install(mod)


def test_the_games_user_upgrades_without_the_state_directory(sidecar, mod):
    with shut_out_of(sidecar.state, mod), pytest.raises(Q2SentryError, match="Run this as root"):
        run("plugin", "install", "--game-dir", mod, "--state-dir", sidecar.state.path)
    install(mod, "--state-dir", sidecar.state.path)
    with shut_out_of(sidecar.state, mod):
        assert "key is new" not in install(mod, "--name", "renamed")
    assert (inspect(mod).key, inspect(mod).settings["name"]) == (sidecar.state.key(), "renamed")


def test_a_ports_user_is_found_only_while_it_is_bound_at_that_address():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as bound:
        bound.bind(("127.0.0.1", 0))
        here = Endpoint(*bound.getsockname())
        assert pairing.listening_user(here) == os.geteuid()
        assert pairing.listening_user(here._replace(host="127.0.0.2")) is None
    assert pairing.listening_user(here) is None
