"""Finds the frames that q2pro's client never received. It numbers the rest as if none were lost."""

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TICKS_PER_SECOND, State
from q2sentry.sources.recordings.demos.level import Level

# The loops of a player's model: standing, running, and both while crouched.
_LOOPS = (range(40), range(40, 46), range(135, 154), range(154, 160))
_MOST_SKIPPED = 4
_RUNNING = 100 * 8  # Eighths of a unit, per second.


def after_losses(level: Level) -> NDArray[np.bool_]:
    """For each frame, whether more than one of the server's frames went by since the one before.

    Lag also makes a double step, but the server animates bodies by its own clock.
    """
    votes = np.zeros(len(level.frames), np.int64)
    suspect = np.zeros(len(level.frames), np.bool_)
    for occupant in level.occupants:
        rows = occupant.rows()
        playing = rows["state"] == State.PLAYING
        linked = playing[1:] & playing[:-1] & (np.diff(rows["frame"]) == 1)
        frames, advance = rows["frame"][1:], _advance(rows["animation"].astype(np.int64))
        votes[frames[linked & (advance == 1)]] -= 1
        votes[frames[linked & (advance > 1) & (advance <= _MOST_SKIPPED)]] += 1
        suspect[frames[linked & _lone_long_steps(rows)]] = True
    return np.asarray((votes > 0) | (suspect & (votes == 0)))


def _advance(animation: NDArray[np.int64]) -> NDArray[np.int64]:
    """By how many pictures, or 0 where that cannot be told."""
    before, after = animation[:-1], animation[1:]
    advance = np.zeros(len(after), np.int64)
    for loop in _LOOPS:
        inside = (np.minimum(before, after) >= loop.start) & (np.maximum(before, after) < loop.stop)
        # Landing, or the end of a shot, starts a loop anew.
        inside &= (after != loop.start) | (before >= loop.stop - 2)
        advance[inside] = (after - before)[inside] % len(loop)
    return advance


def _lone_long_steps(rows: NDArray[np.void]) -> NDArray[np.bool_]:
    """For a player in the air, whose body is not animated. After lag, short steps come first."""
    steps = np.hypot(*(np.diff(rows[axis].astype(np.float64)) for axis in "xy"))
    slower, faster = np.sort([rows["speed"][1:], rows["speed"][:-1]], axis=0)
    ticks = np.where(slower > _RUNNING, steps * TICKS_PER_SECOND / faster.clip(min=1), np.nan)
    short = np.pad(ticks < 0.7, (2, 0))
    return np.asarray((ticks > 1.6) & ~short[1:-1] & ~short[:-2])
