from contextlib import ExitStack

import pytest

from q2sentry.state_dir import StateDir
from support.fake_game import FakeGame, sanitizer_flags
from support.mock_sidecar import MockSidecar


@pytest.fixture
def start(tmp_path):
    """Starts a game under the sanitizers, leak check included."""
    state = StateDir(tmp_path / "state")
    with ExitStack() as stack:

        def start(api=3, fps=10):
            sidecar = stack.enter_context(MockSidecar(state.key(create=True)))
            game = FakeGame(
                tmp_path / "mod", state, sidecar.address, api=api, flags=sanitizer_flags()
            )
            stack.enter_context(game)
            game.greeting = game.start(fps)
            return game, sidecar

        yield start
