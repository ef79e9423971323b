"""A game for the demo's cast to play in: a stand-in for a server."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from q2sentry.base.addresses import Endpoint
from q2sentry.base.state_dir import StateDir
from q2sentry.demo import room
from q2sentry.demo.cast import with_sights
from q2sentry.events import TELEPORTED, Presence, Track
from q2sentry.sources.feed.playback import as_plugin
from q2sentry.sources.feed.stand_in import StandIn
from q2sentry.sources.feed.wire import Record
from q2sentry.store.maps import keep_map

RunTick = Callable[[], None]
Game = Callable[[Sequence[Track], StateDir, Endpoint], contextlib.AbstractContextManager[RunTick]]

SERVER_NAME = "demo"
_TICKS = 36_000  # An hour, after which the stand-in's players leave.


@contextlib.contextmanager
def stand_in_game(tracks: Sequence[Track], state: StateDir, to: Endpoint) -> Iterator[RunTick]:
    looped = [_looped(track) for track in with_sights(list(tracks))]
    ticks = itertools.chain(as_plugin(looped), itertools.repeat([]))
    keep_map(state, f"{room.MAP_NAME}.bsp", room.bsp())
    with StandIn(to, state.key(), SERVER_NAME, map_name=room.MAP_NAME) as server:
        yield lambda: server.run_tick(map(_with_an_address, next(ticks)))


def _with_an_address(record: Record) -> Record:
    """One from the range that is kept for examples, so that there is something to ban."""
    if isinstance(record, Presence):
        return record._replace(address=b"192.0.2.%d" % record.connection)
    return record


def _looped(track: Track) -> Track:
    samples = np.resize(track.samples, _TICKS)
    samples["flags"][:: len(track.samples)] = TELEPORTED
    return replace(track, ticks=np.arange(len(samples)), samples=samples)
