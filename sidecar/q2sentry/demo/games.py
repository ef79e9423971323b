"""A game for the demo's cast to play in: the real q2ded, or a stand-in for one."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from q2sentry.addresses import Endpoint
from q2sentry.feed.playback import play
from q2sentry.feed.stand_in import StandIn
from q2sentry.lab import Arena, LabServer, TrackPilot
from q2sentry.samples import TELEPORTED, Track
from q2sentry.state_dir import StateDir

RunTick = Callable[[], None]

_NAME = "demo"
_LAPS = 12  # An hour, after which the stand-in's players leave.


@contextlib.contextmanager
def real_game(
    q2ded: Path, tracks: Sequence[Track], state: StateDir, to: Endpoint
) -> Iterator[RunTick]:
    with LabServer(q2ded, arena=Arena(half_width=4000)) as server:
        server.install_plugin(state, str(to), name=_NAME)
        server.start()
        for number, track in enumerate(tracks, start=2):
            server.join(track.name, TrackPilot(track), address=f"127.0.0.{number}")
        yield server.step


@contextlib.contextmanager
def stand_in_game(tracks: Sequence[Track], state: StateDir, to: Endpoint) -> Iterator[RunTick]:
    ticks = itertools.chain(play([_looped(track) for track in tracks]), itertools.repeat([]))
    with StandIn(to, state.key(), _NAME) as server:
        yield lambda: server.run_tick(next(ticks))


def _looped(track: Track) -> Track:
    samples = np.tile(track.samples, _LAPS)
    samples["flags"][:: len(track.samples)] = TELEPORTED
    return replace(track, ticks=np.arange(len(samples)), samples=samples)
