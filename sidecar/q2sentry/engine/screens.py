"""Which moment of the game was on a client's screen when it made each command.

A frame takes half the ping to reach the client, and a command the other half to come back. The
client draws the others on their way to the last frame that it has, so they are one frame older.
"""

import numpy as np
from numpy.typing import NDArray

from q2sentry.engine.poses import Poses
from q2sentry.events import Inputs, Rows, Ticks
from q2sentry.evidence.gaze import MOST_LAG_TICKS, TICK_MS
from q2sentry.geometry import Floats

_STEADIED_OVER_TICKS = 5
_MOST_UNEVEN_MS = 50  # More than this is a stall, and says nothing of the ticks after it.


def screen_times(
    poses: Poses, rows: Rows, ticks: Ticks, lasts: Inputs, sizes: Rows, msec: NDArray[np.uint8]
) -> tuple[Floats, Floats]:
    """For each command, in ticks: the moment that was drawn, and the last frame that had come.

    `msec` has runs of commands, each one player's in one tick. The other arrays have an entry for
    each run, and `lasts` is its last command.
    """
    late_ms = poses.at(rows, ticks - 1)[0]["ping_ms"] - _bunching_ms(poses, rows, ticks)
    ends = np.cumsum(msec, dtype=np.int64)
    before_ms = (late_ms + ends[np.cumsum(sizes) - 1]).repeat(sizes) - ends
    behind = (before_ms / TICK_MS).clip(0, MOST_LAG_TICKS)
    frame = (1 - lasts["phase"] / 256).repeat(
        sizes
    )  # Its length, since the last one ends the tick.
    newest = ticks.repeat(sizes) - frame
    return newest - behind, newest - np.floor(behind / frame) * frame


def _bunching_ms(poses: Poses, rows: Rows, ticks: Ticks) -> Floats:
    """How much later than usual in its tick each last command came.

    Commands arrive in bunches, so a tick may get the next one's. The client's clock is steady.
    """
    later_ms = np.zeros(len(rows))
    for back in range(_STEADIED_OVER_TICKS - 1):
        own, known = poses.at(rows, ticks - back)
        extra_ms = (own["claimed_ms"] - float(TICK_MS)).clip(-_MOST_UNEVEN_MS, _MOST_UNEVEN_MS)
        later_ms += known * extra_ms * (1 - (back + 1) / _STEADIED_OVER_TICKS)
    return later_ms
