"""Tells when a player is on another lap of a short route, as on a jump server.

A few seconds of anybody's play can look like a bot's. Seen again on every lap, they would add up.
"""

import numpy as np

from q2sentry.detectors.movement.blocks import (
    BLOCK_SAMPLES,
    CHANNELS,
    PER_DEGREE,
    PER_UNIT,
    YAW,
    Packed,
    X,
    Y,
)

LOOK_BACK_BLOCKS = 13

_NEAR = {X: 48 * PER_UNIT, Y: 48 * PER_UNIT, YAW: round(35 * PER_DEGREE)}
_SHORTEST_LAP = 30  # Ticks.
_LEAST_REACH = 256 * PER_UNIT  # Fidgeting on one spot is no lap.
_LEAST_STEP = 8 * PER_UNIT
_LEAST_SHARE = 0.6


def on_another_lap(blocks: Packed) -> bool:
    """Whether the last block mostly runs where the player ran, and looked, in the last minute."""
    samples = blocks[-LOOK_BACK_BLOCKS:].reshape(-1, CHANNELS)
    latest = samples[-BLOCK_SAMPLES:]
    if np.ptp(latest[:, :2] - latest[0, :2], axis=0).max() < _LEAST_REACH:
        return False
    near = np.tri(BLOCK_SAMPLES, len(samples), len(samples) - BLOCK_SAMPLES - _SHORTEST_LAP, bool)
    for channel, reach in _NEAR.items():
        gaps = latest[:, channel, None] - np.ascontiguousarray(samples[:, channel])
        near &= (gaps < reach) & (gaps > -reach)
    running = np.abs(np.diff(latest[:, :2], axis=0)).sum(axis=1) >= _LEAST_STEP
    return bool(running.any() and near[1:][running].any(axis=1).mean() >= _LEAST_SHARE)
