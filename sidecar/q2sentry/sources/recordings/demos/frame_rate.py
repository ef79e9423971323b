"""Works out how many frames a second a level has. r1q2 records at the server's rate, unstated."""

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TICKS_PER_SECOND, State
from q2sentry.sources.recordings.demos.level import Level

# Servers run at multiples of ten, but a frame lasts whole milliseconds, so "60" is often 62.5.
_RATES = np.array([10, 20, 30, 40, 50, 60, 62.5])
_LEAST_EVIDENCE = 30
_RUNNING = 100 * 8  # Eighths of a unit, per second.
_NO_STEP = 300 * 8


def frame_rate(level: Level) -> float:
    numbers = np.asarray(level.frames)
    seen = [occupant.rows() for occupant in level.occupants]
    animated = _from_animation(seen, numbers)
    # Speed tells 60 from 62.5, but a stalled client keeps its speed and covers no ground.
    if animated == TICKS_PER_SECOND:
        return animated
    return _from_speed(seen, numbers) or level.stated_rate or animated or TICKS_PER_SECOND


def _from_speed(seen: list[NDArray[np.void]], numbers: NDArray[np.int64]) -> float | None:
    """The recording player's stated speed, over the ground that they cover in a frame."""
    for rows in seen:
        steps = np.hypot(*(np.diff(rows[axis].astype(np.float64)) for axis in "xy"))
        running = (rows["speed"] > _RUNNING) & (rows["state"] == State.PLAYING)
        frames = np.diff(numbers[rows["frame"]])
        usable = running[1:] & running[:-1] & (steps < _NO_STEP) & (frames <= 6)
        # Sums, because a client's packets fall unevenly into frames.
        if usable.sum() >= _LEAST_EVIDENCE and steps[usable].any():
            rate = (rows["speed"][1:] * frames)[usable].sum() / steps[usable].sum()
            return float(_RATES[np.abs(_RATES - rate).argmin()])
    return None


def _from_animation(seen: list[NDArray[np.void]], numbers: NDArray[np.int64]) -> float | None:
    """Bodies are animated ten times a second, however fast the server runs."""
    lengths = [np.empty(0, np.int64)]
    for rows in seen:
        advanced = rows["frame"][1:][np.diff(rows["animation"].astype(np.int64)) == 1]
        lengths.append(np.diff(numbers[advanced]))
    counts = np.bincount(np.concatenate(lengths).clip(max=7), minlength=8)
    frames = int(counts[:7].argmax())
    if counts[frames] < max(_LEAST_EVIDENCE, counts.sum() / 2):
        return None
    return 1000 / (100 // frames)
