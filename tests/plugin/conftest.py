from contextlib import ExitStack

import pytest

from q2sentry.base.state_dir import StateDir
from support.fake_game import FakeGame, fake_engine, install_fake, sanitizer_flags
from support.mock_sidecar import MockSidecar


@pytest.fixture
def start(tmp_path):
    """Starts a game under the sanitizers, leak check included."""
    state = StateDir(tmp_path / "state")
    with ExitStack() as stack:

        def start(api=3, fps=10, extra=0, cvars=None, aqtion=False):
            sidecar = stack.enter_context(MockSidecar(state.key(create=True)))
            flags = sanitizer_flags()
            mod = {"api": api, "extra": extra, "aqtion": aqtion}
            done = install_fake(tmp_path / "mod", state, sidecar.address, flags=flags, **mod)
            game = stack.enter_context(FakeGame([fake_engine(flags)], done.plugins[0], extra))
            game.greeting = game.start(fps, cvars)
            return game, sidecar

        yield start
