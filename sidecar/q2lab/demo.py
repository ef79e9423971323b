"""Puts the cast of `q2sentry demo` on the real server."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from q2lab import Arena, LabServer, TrackPilot, find_q2ded
from q2sentry.addresses import Endpoint
from q2sentry.demo.games import SERVER_NAME, Game, RunTick
from q2sentry.events import Track
from q2sentry.state_dir import StateDir


def find_real_game() -> Game | None:
    q2ded = find_q2ded() if shutil.which(os.environ.get("CC", "cc")) else None
    return functools.partial(_real_game, q2ded) if q2ded else None


@contextlib.contextmanager
def _real_game(
    q2ded: Path, tracks: Sequence[Track], state: StateDir, to: Endpoint
) -> Iterator[RunTick]:
    with LabServer(q2ded, arena=Arena(half_width=4000)) as server:
        server.install_plugin(state, str(to), name=SERVER_NAME)
        server.start()
        for number, track in enumerate(tracks, start=2):
            server.join(track.name, TrackPilot(track), address=f"127.0.0.{number}")
        yield server.step
