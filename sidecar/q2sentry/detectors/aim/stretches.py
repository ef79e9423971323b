"""Gathers each player's input commands into stretches of a few seconds, shots or not."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import (
    ATTACK,
    DEGREES_PER_UNIT,
    DISTURBED,
    ON_TARGET,
    TICKS_PER_SECOND,
    Inputs,
    Rows,
    Ticks,
)

STRETCH_TICKS = 5 * TICKS_PER_SECOND
# Bits of `flags`, beside ATTACK, ON_TARGET and DISTURBED.
NEAR, FAR, _ON_DRAWN = 16, 32, 64
# A program may go by either place that `AIM` has for the enemy.
ON_EACH_PLACE = ON_TARGET, _ON_DRAWN
_NEAR_DEG, _FAR_DEG = 20, 40

# Angles are yaw and pitch, in 16-bit units. Each has two errors, the second to the enemy as drawn.
# They are 0 unless the enemy is near.
_STEP = np.dtype(
    [("tick", "u1"), ("msec", "u1"), ("flags", "u1"), ("view", "<i2", 2), ("errors", "<i2", (2, 2))]
)


class Stretch(NamedTuple):
    first_tick: int
    steps: NDArray[np.void]  # One for each command. Their ticks count from the first.


@dataclass(slots=True)
class Gathering:
    """The stretch that is not over yet. Stretches begin at fixed ticks, whatever the batches."""

    period: int = 0
    packed: bytearray = field(default_factory=bytearray)
    next_number: int | None = None
    lost_tick: int | None = None  # When commands were last seen to be missing.


class Run(NamedTuple):
    """One player's commands, with none missing, within one stretch."""

    row: int
    tick: int
    number: int
    length: int
    packed: bytes

    def add_to(self, gathering: Gathering) -> Stretch | None:
        """Returns the stretch before it, if it begins a new one."""
        if gathering.next_number is not None and self.number > gathering.next_number:
            gathering.lost_tick = self.tick
        gathering.next_number = self.number + self.length
        over, period = None, self.tick // STRETCH_TICKS
        if period != gathering.period and gathering.packed:
            steps = np.frombuffer(gathering.packed, _STEP)
            over, gathering.packed = Stretch(gathering.period * STRETCH_TICKS, steps), bytearray()
        gathering.period = period
        gathering.packed += self.packed
        return over


def runs(rows: Rows, ticks: Ticks, commands: Inputs, aim: NDArray[np.void]) -> Iterator[Run]:
    """Each array has an entry for each command, and there must be one."""
    order = np.argsort(rows, kind="stable")
    rows, ticks, numbers = rows[order], ticks[order], commands["number"][order].astype(np.int64)
    steps = _steps(commands, aim).take(order)
    periods, steps["tick"] = np.divmod(ticks, STRETCH_TICKS)
    broken = (np.diff(rows) != 0) | (np.diff(periods) != 0) | (np.diff(numbers) != 1)
    starts = np.flatnonzero(np.append(True, broken))
    packed, size = steps.tobytes(), _STEP.itemsize
    columns = rows[starts], ticks[starts], numbers[starts], starts, np.append(starts[1:], len(rows))
    for row, tick, number, start, end in np.column_stack(columns).tolist():
        yield Run(row, tick, number, end - start, packed[start * size : end * size])


def _steps(commands: Inputs, aim: NDArray[np.void]) -> NDArray[np.void]:
    steps = np.zeros(len(commands), _STEP)
    steps["msec"], steps["flags"] = commands["msec"], commands["buttons"] & ATTACK
    steps["flags"] |= commands["flags"] & DISTURBED
    steps["view"][:, 0], steps["view"][:, 1] = commands["yaw"], commands["pitch"]
    squared = aim["yaw_error"] ** 2 + aim["pitch_error"] ** 2
    near, far = squared <= _NEAR_DEG**2, ~(squared <= _FAR_DEG**2)
    for axis, name in enumerate(("yaw_error", "pitch_error")):
        for place, error in enumerate((aim[name], aim[f"drawn_{name}"])):
            steps["errors"][:, axis, place] = np.where(near, error, 0) / DEGREES_PER_UNIT
    on = (ON_TARGET, aim["on_target"]), (_ON_DRAWN, aim["on_drawn"])
    for bit, where in (*on, (NEAR, near), (FAR, far)):
        steps["flags"] |= where * np.uint8(bit)
    return steps
