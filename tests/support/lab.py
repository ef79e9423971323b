"""The real q2ded with the plugin, for tests."""

import atexit
import functools
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from q2lab import LabServer, find_q2ded, find_yamagi, screen
from q2lab.engines import HOW_TO_GET
from q2sentry.base.state_dir import StateDir
from q2sentry.install import build_plugin
from support.mock_sidecar import MockSidecar
from support.needs import missing, need_program


def need_q2ded():
    return find_q2ded() or missing(f"q2ded ({HOW_TO_GET})")


def need_yamagi():
    for program in screen.PROGRAMS:
        need_program(program)
    return find_yamagi() or missing(f"Yamagi's client ({HOW_TO_GET})")


@functools.cache
def build_folder():
    """For what is compiled once per test run."""
    folder = tempfile.mkdtemp(prefix="q2sentry-build-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@functools.cache
def built_plugin(*flags):
    return build_plugin(Path(tempfile.mkdtemp(dir=build_folder())) / "game.so", flags)


@contextmanager
def real_server(state_dir, to, **options):
    """A started `LabServer` whose plugin sends to `to`, with the key of that state directory."""
    with LabServer(need_q2ded(), **options) as server:
        state = state_dir if isinstance(state_dir, StateDir) else StateDir(state_dir)
        server.install_plugin(state, to, built=built_plugin())
        server.start()
        yield server


@contextmanager
def mocked_server(**options):
    """A started `LabServer`, and a `MockSidecar` that is polled after every frame."""
    with tempfile.TemporaryDirectory() as folder:
        state = StateDir(Path(folder))
        with (
            MockSidecar(state.key(create=True)) as sidecar,
            real_server(state, sidecar.address, **options) as server,
        ):
            server.after_frame = sidecar.poll
            server.step(2)
            yield server, sidecar
