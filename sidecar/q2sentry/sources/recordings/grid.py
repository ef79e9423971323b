"""Puts samples taken at any rate on the 10 Hz grid, without inventing movement."""

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, Samples, State, Ticks

Seconds = NDArray[np.float64]

# Further than this between two samples is no movement. Lag makes real steps of about 200.
LONGEST_STEP = 300.0
# Sources this close to the grid's rate are taken sample for sample. Interpolating them would
# smooth every step by an amount that drifts with the phase.
_NEAR_TICKS = (0.85, 1.15)
_HOLE_FACTOR = 1.75
_ON_TICK = 1e-3


def rate_caveat(seconds: Seconds) -> str | None:
    """Says so where the source is too slow to show a step of one tick."""
    intervals = np.diff(seconds)
    if len(intervals) < 2 or np.quantile(intervals, 0.1) * TICKS_PER_SECOND <= _NEAR_TICKS[1]:
        return None
    return (
        f"sampled {1 / np.median(intervals):.2g} times a second, and judging needs "
        f"{TICKS_PER_SECOND} (is t in seconds?)"
    )


def to_grid(seconds: Seconds, samples: Samples) -> tuple[Ticks, Samples]:
    """`seconds` must rise strictly."""
    times = seconds * TICKS_PER_SECOND
    intervals = np.diff(times)
    if len(intervals) and np.median(intervals) < _NEAR_TICKS[0]:
        ticks, resampled = _resample(times, samples)
        # A track that is over between two ticks keeps its first sample.
        return (ticks, resampled) if len(ticks) else to_grid(seconds[:1], samples[:1])
    steps = np.rint(intervals).astype(np.int64)
    samples = samples.copy()
    samples["flags"][1:][steps == 0] |= TELEPORTED  # Too soon after the last to count as a step.
    first = np.rint(times[:1]).astype(np.int64)
    return np.cumsum(np.concatenate([first, np.maximum(steps, 1)])), samples


def jumps(samples: Samples) -> NDArray[np.bool_]:
    """For each sample but the first, whether it lies too far from the one before."""
    squares = sum(np.diff(samples[axis].astype(np.float64)) ** 2 for axis in "xyz")
    return np.asarray(squares > LONGEST_STEP**2)


def _resample(times: Seconds, samples: Samples) -> tuple[Ticks, Samples]:
    # Ticks come from the rows and not from a range, so a long gap costs no memory.
    ticks = np.unique(np.floor(times + _ON_TICK)).astype(np.int64)
    after = np.searchsorted(times, ticks - _ON_TICK).clip(max=len(times) - 1)
    exact = np.abs(times[after] - ticks) <= 2 * _ON_TICK
    keep = exact | np.concatenate([[False], _continuous(times, samples)])[after]
    ticks, after, between = ticks[keep], after[keep], ~exact[keep]

    result = samples[after]
    late = after[between]
    share = (ticks[between] - times[late - 1]) / (times[late] - times[late - 1])
    for field in ("x", "y", "z", "yaw", "pitch"):
        start = samples[field][late - 1].astype(np.float64)
        change = samples[field][late] - start
        if field in ("yaw", "pitch"):
            change = (change + 180) % 360 - 180
        result[field][between] = start + share * change

    for field in ("commands", "claimed_ms"):  # They count since the last row, not the last tick.
        result[field] = 0

    # A teleport, or a death that is over before the next tick, marks that next tick.
    teleports = np.cumsum(samples["flags"] & TELEPORTED)[after]
    absences = np.cumsum(samples["state"] != State.PLAYING)[after]
    playing = result["state"] == State.PLAYING
    broken = np.diff(teleports.astype(np.int64), prepend=0) > 0
    broken[1:] |= (np.diff(absences) > 0) & playing[1:] & playing[:-1]
    result["flags"] = np.where(broken, TELEPORTED, 0)
    return ticks, result


def _continuous(times: Seconds, samples: Samples) -> NDArray[np.bool_]:
    """For each sample but the first, whether a point on the way to it may be interpolated."""
    intervals = np.diff(times)
    padded = np.pad(intervals, 1)
    # The neighbours count too, so that a stretch at a lower rate is not taken for lost rows.
    usual = np.maximum(np.median(intervals), np.minimum(padded[:-2], padded[2:]))
    return np.asarray(
        (intervals <= np.minimum(_HOLE_FACTOR * usual, _NEAR_TICKS[1]))
        & (samples["flags"][1:] & TELEPORTED == 0)
        & (samples["state"][1:] == samples["state"][:-1])
        & ~jumps(samples)
    )
