"""Simulated hits."""

import numpy as np

from q2sentry.events import ATTACK, COMMAND, DEGREES_PER_UNIT, ON_TARGET, Hit

SNAP = [60] * 10 + [0] * 10
BY_HAND = [60] * 5 + [55, 40, 20, 5, 1] + [0] * 10


def hit(tick, errors, *, shot=12, firing=None, flags=0, target_yaw=170, attacker=1):
    """From the crosshair's sideways distance to the target at each command, in degrees."""
    errors = np.array(errors)
    commands = np.zeros(len(errors), COMMAND)
    commands["msec"] = 16
    commands["yaw"] = ((target_yaw + errors) / DEGREES_PER_UNIT).astype(int).astype("i2")
    commands["yaw_error"] = -errors / DEGREES_PER_UNIT
    commands["flags"] = np.where(abs(errors) < 2, ON_TARGET, 0) | flags
    commands["flags"][firing or [shot]] |= ATTACK
    return Hit(
        tick=tick,
        attacker=attacker,
        victim=9,
        weapon="railgun",
        distance=400,
        first_command=6 * tick,
        shot=shot,
        commands=commands,
    )
