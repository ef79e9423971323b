"""Which moment of the game was on a client's screen when it made each command.

A frame takes half the ping to reach the client, and a command the other half to come back. The
client draws the others on their way to the last frame that it has, so they are one frame older.
"""

from typing import NamedTuple

import numpy as np

from q2sentry.detectors.protocol import Play
from q2sentry.detectors.rows import runs, tick_keys
from q2sentry.engine.poses import Poses
from q2sentry.events import Inputs, Rows, Ticks
from q2sentry.evidence.gaze import MOST_LAG_TICKS, TICK_MS
from q2sentry.geometry import Floats

_STEADIED_OVER_TICKS = 5
_MOST_UNEVEN_MS = 50  # A tick whose commands claim more than this beyond it is a stall, or a lie.


class Timed(NamedTuple):
    """Commands, with an entry in each array. Moments are in ticks."""

    rows: Rows
    ticks: Ticks
    commands: Inputs
    received: Floats  # The last frame that the client had.
    drawn: Floats

    def take(self, places: Rows | slice) -> "Timed":
        return Timed._make(each[places] for each in self)


def timed(play: Play, order: Rows, poses: Poses) -> Timed:
    """Its commands in that order, which must keep each player's together and as they came."""
    rows, ticks = play.command_rows[order], play.command_ticks[order]
    commands = play.commands.take(order)
    starts, sizes = runs(tick_keys(rows, ticks))
    last = starts + sizes - 1
    ends_ms = commands["msec"].cumsum(dtype=np.int64)
    before_last_ms = np.minimum(ends_ms[last].repeat(sizes) - ends_ms, TICK_MS + _MOST_UNEVEN_MS)
    behind_ms = before_last_ms + _lag_ms(poses, rows[last], ticks[last]).repeat(sizes)
    behind = (behind_ms / TICK_MS).clip(0, MOST_LAG_TICKS)
    frame = (1 - commands["phase"][last] / 256).repeat(sizes)  # The last one's length.
    newest = ticks - frame
    return Timed(rows, ticks, commands, newest - np.floor(behind / frame) * frame, newest - behind)


def _lag_ms(poses: Poses, rows: Rows, ticks: Ticks) -> Floats:
    """How far behind the end of its tick each player's last command was."""
    lag_ms = poses.at(rows, ticks - 1)[0]["ping_ms"].astype(float)
    # A server that reads packets only in its frames gives any lower ping as one tick.
    lag_ms[lag_ms == TICK_MS] = 0
    # Commands come in bunches, so a tick may get some of the next's. The client's clock is even.
    for back in range(_STEADIED_OVER_TICKS - 1):
        own, known = poses.at(rows, ticks - back)
        extra_ms = (own["claimed_ms"] - float(TICK_MS)).clip(-_MOST_UNEVEN_MS, _MOST_UNEVEN_MS)
        lag_ms -= known * extra_ms * (1 - (back + 1) / _STEADIED_OVER_TICKS)
    return lag_ms
