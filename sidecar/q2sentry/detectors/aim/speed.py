"""Claiming more movement time than has passed.

Each player has a balance: the time that their commands claimed, less the time that passed. Lag
only delays commands, so a stall runs up a credit that its catch-up then spends. The frame rate
changes how time is cut into commands, not its sum. Only a fast clock runs up a debt.
"""

import numpy as np

from q2sentry.detectors.aim.finding import Finding
from q2sentry.events import TICKS_PER_SECOND, Rows, Samples, Ticks

TICK_MS = 1000 // TICKS_PER_SECOND
LIMIT_MS = 3000
# Each tick of play moves the balance this far towards 0. That forgives a clock a tenth too fast,
# and lets an unspent credit lapse.
_SLACK_MS = 10
_MAX_CREDIT_MS = 30_000
# One burst, such as the commands that queued while a map loaded, is never enough.
_MAX_NEW_DEBT_MS = 500
_LONG_LOSS_TICKS = 10


class SpeedCheck:
    def __init__(self) -> None:
        self._balance_ms = np.zeros(0, np.int64)
        self._last_tick = np.zeros(0, np.int64)
        self._debt_since = np.zeros(0, np.int64)
        self._stalled = np.zeros(0, np.bool_)
        self._started = np.zeros(0, np.bool_)  # The time spent connecting earns no credit.
        self._raised = np.zeros(0, np.bool_)

    def open(self, row: int) -> None:
        if row >= len(self._balance_ms):
            for name, column in vars(self).items():
                setattr(self, name, np.pad(column, (0, 2 * row + 1 - len(column))))
        for column in vars(self).values():
            column[row] = 0

    def mark_raised(self, row: int) -> None:
        self._raised[row] = True

    def observe(self, rows: Rows, ticks: Ticks, samples: Samples) -> list[tuple[int, Finding]]:
        """Each row's ticks must rise."""
        claimed_ms = samples["claimed_ms"].astype(np.int64)
        # Recordings and bots inside the mod never have commands.
        if not (claimed_ms.any() or self._started[rows].any()):
            return []
        found = []
        for turn in _rounds(rows):
            found += self._advance(rows[turn], ticks[turn], claimed_ms[turn])
        return found

    def _advance(self, rows: Rows, ticks: Ticks, claimed_ms: Ticks) -> list[tuple[int, Finding]]:
        """No row may appear twice."""
        before, started, playing = self._balance_ms[rows], self._started[rows], claimed_ms > 0
        # Samples that we lost count as a stall only if they may well have been one.
        lost = np.maximum(ticks - self._last_tick[rows] - 1, 0)
        lost *= self._stalled[rows] | ~playing | (lost >= _LONG_LOSS_TICKS)
        balance = (before + claimed_ms - TICK_MS * (1 + lost)) * started
        balance = np.minimum(balance, np.maximum(before, 0) + _MAX_NEW_DEBT_MS)
        balance -= np.minimum(np.maximum(balance, -_SLACK_MS), _SLACK_MS) * playing
        self._balance_ms[rows] = np.maximum(balance, -_MAX_CREDIT_MS)
        self._debt_since[rows] = np.where(before > 0, self._debt_since[rows], ticks)
        self._last_tick[rows] = ticks
        self._stalled[rows] = ~playing
        self._started[rows] = started | playing
        over = rows[balance >= LIMIT_MS]
        return [(row, self._raise(row)) for row in over[~self._raised[over]].tolist()]

    def _raise(self, row: int) -> Finding:
        self.mark_raised(row)
        tick = int(self._last_tick[row])
        ticks = tick - int(self._debt_since[row]) + 1
        claimed_s = (ticks * (TICK_MS + _SLACK_MS) + int(self._balance_ms[row])) / 1000
        passed_s = ticks / TICKS_PER_SECOND
        return Finding("speed", f"claimed {claimed_s:.1f} s of movement in {passed_s:.1f} s", tick)


def _rounds(rows: Rows) -> list[Rows | slice]:
    """Splits a batch, in order, into parts that hold each row at most once."""
    counts = np.bincount(rows)
    most = int(counts.max())
    if most == 1:
        return [slice(None)]
    by_row = np.argsort(rows, kind="stable")
    starts = np.cumsum(counts) - counts
    return [by_row[starts[counts > nth] + nth] for nth in range(most)]
