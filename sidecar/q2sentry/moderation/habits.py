"""The settings of a player's client that show in its input commands, and outlast a new address."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Play

_WIDEST_TURN = 512  # In the engine's 16-bit units, as is a step.
_FEWEST_TURNS, _ENOUGH_TURNS = 150, 5000
_FEWEST_SIZES = 8  # A turning key gives only a few.
_FINEST_STEP = 3.5  # Rounding to whole units blurs anything finer.
_FREQUENCIES = 8192
_ON_THE_GRID = 0.75
_SHORTEST_MS = 10_000


class Habits(NamedTuple):
    """None where the play has not shown it."""

    mouse_step: float | None = None  # The turn for one count of the mouse.
    commands_per_s: float | None = None


class HabitMeter:
    """Counts each row's turns by size, until it has enough."""

    def __init__(self, rows: int) -> None:
        self._sizes = np.zeros((rows, _WIDEST_TURN), np.uint16)
        self._turns, self._commands, self._msec = np.zeros((3, rows), np.int64)

    def clear(self, row: int) -> None:
        self._sizes[row] = self._turns[row] = self._commands[row] = self._msec[row] = 0

    def observe(self, play: Play) -> None:
        wanted = np.flatnonzero(self._turns[play.command_rows] < _ENOUGH_TURNS)
        if not len(wanted):
            return
        wanted = wanted[np.argsort(play.command_rows[wanted], kind="stable")]
        rows = play.command_rows[wanted]
        number, msec, yaw = (play.commands[name][wanted] for name in ("number", "msec", "yaw"))
        np.add.at(self._commands, rows, 1)
        np.add.at(self._msec, rows, msec.astype(np.int64))
        sizes = np.abs(np.diff(yaw).astype(np.intp))
        turned = (np.diff(rows) == 0) & (np.diff(number) == 1)
        turned &= (sizes > 0) & (sizes < _WIDEST_TURN)
        np.add.at(self._turns, rows[1:][turned], 1)
        np.add.at(self._sizes, (rows[1:][turned], sizes[turned]), np.uint16(1))

    def of(self, row: int) -> Habits:
        commands, msec = self._commands.item(row), self._msec.item(row)
        rate = round(1000 * commands / msec, 1) if msec >= _SHORTEST_MS else None
        enough = self._turns[row] >= _FEWEST_TURNS
        return Habits(_mouse_step(self._sizes[row]) if enough else None, rate)


def _mouse_step(counts: NDArray[np.uint16]) -> float | None:
    """The longest step of which nearly every turn is a multiple. Sticks and filters have none."""
    if np.count_nonzero(counts) < _FEWEST_SIZES:
        return None
    # At frequency 1 / step, turns on the grid all have the same phase.
    fit = np.fft.rfft(counts, _FREQUENCIES).real[: int(_FREQUENCIES / _FINEST_STEP)] / counts.sum()
    past_zero = np.logical_or.accumulate(fit < _ON_THE_GRID / 2)
    fitting = np.flatnonzero(past_zero & (fit >= _ON_THE_GRID))
    if not len(fitting):
        return None
    first_peak = fitting[fitting < 1.5 * fitting[0]]
    sizes = np.arange(len(counts))
    rough = _FREQUENCIES / first_peak[fit[first_peak].argmax()]
    steps = np.rint(sizes / rough)
    weights = counts * steps * (np.abs(sizes - steps * rough) <= 2)
    if np.unique(steps[weights > 0]).size < _FEWEST_SIZES // 2:
        return None
    return round(float(weights @ sizes / (weights @ steps)), 2)
