"""Finds players who claim more movement time than has passed.

Each player has a balance: the time that their commands claimed, less the time that passed. Lag
only delays commands, so a stall runs up a credit that its catch-up then spends. The frame rate
changes how time is cut into commands, not its sum. Only a fast clock runs up a debt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.codec import Codec
from q2sentry.detectors.protocol import Claim, Detector, Examination, Play, Supplies
from q2sentry.detectors.rows import grown, rounds
from q2sentry.events import TICKS_PER_SECOND, Rows, State, Ticks
from q2sentry.evidence.parts import Comparison, Evidence, Moments, Sentence

TICK_MS = 1000 // TICKS_PER_SECOND
LIMIT_MS = 3000
# Each tick of play moves the balance this far towards 0. That forgives a clock a tenth too fast,
# and lets an unspent credit lapse.
_SLACK_MS = 10
_MAX_CREDIT_MS = 30_000
# One burst, such as the commands that queued while a map loaded, is never enough.
_MAX_NEW_DEBT_MS = 500
_LONG_LOSS_TICKS = 10
_TICKS_TO_CLEAR = 30 * TICKS_PER_SECOND


@dataclass(frozen=True)
class _Excess:
    claimed_s: float
    passed_s: float
    tick: int

    @property
    def since_tick(self) -> int:
        return self.tick + 1 - round(self.passed_s * TICKS_PER_SECOND)


@dataclass(frozen=True)
class _Saved:
    """Leaves out the balance, which means nothing across a gap in the feed."""

    timed_ticks: int
    excess: _Excess | None


_CODEC = Codec(_Saved, "a saved speed check")


class SpeedDetector(Detector):
    name = "speed"
    checks = ("speed",)

    def __init__(self, supplies: Supplies) -> None:
        self._excess: dict[int, _Excess] = {}
        self._columns = {
            name: np.zeros(0, np.int64)
            for name in ("balance_ms", "last_tick", "debt_since", "stalled", "started", "timed")
        }

    def open(self, row: int) -> None:
        self._excess.pop(row, None)
        for name, column in self._columns.items():
            self._columns[name] = grown(column, row)
            self._columns[name][row] = 0

    def observe(self, play: Play) -> list[int]:
        claimed_ms = play.samples["claimed_ms"].astype(np.int64)
        # Demos and bots inside the mod never have commands.
        if not (claimed_ms.any() or self._columns["started"][play.rows].any()):
            return []
        in_play = play.samples["state"] == State.PLAYING
        found = []
        for turn in rounds(play.rows):
            found += self._advance(
                play.rows[turn], play.ticks[turn], claimed_ms[turn], in_play[turn]
            )
        return found

    def claims(self, row: int) -> list[Claim]:
        if not (excess := self._excess.get(row)):
            return []
        reason = f"claimed {excess.claimed_s:.1f} s of movement in {excess.passed_s:.1f} s"
        return [Claim("speed", reason, excess.tick, (excess.since_tick, excess.tick))]

    def examine(self, row: int) -> Examination:
        timed = self._columns["timed"].item(row)
        if not timed:
            return Examination("not_examined", "no input commands were seen")
        if timed < _TICKS_TO_CLEAR or self._columns["balance_ms"][row] > LIMIT_MS / 2:
            return Examination("undecided", "too little play to tell a fast clock from lag")
        return Examination("clear", "claimed no more movement time than had passed")

    def evidence(self, row: int) -> Evidence:
        if not (excess := self._excess.get(row)):
            return Evidence([])
        rate, allowed = excess.claimed_s / excess.passed_s, 1 + _SLACK_MS / TICK_MS
        return Evidence(
            [
                Sentence(
                    f"This player's game ran {rate:.1f} times as fast as the server's. "
                    "Lag cannot do that: it only makes a game fall behind and catch up."
                ),
                Comparison(
                    "Seconds of movement for each second of the game",
                    rate,
                    low=0,
                    high=allowed,
                    unit="s",
                    caption=f"An honest client claims one second. Up to {allowed:g} is forgiven.",
                ),
                Moments(
                    [
                        (excess.since_tick / TICKS_PER_SECOND, "starts to run ahead"),
                        (excess.tick / TICKS_PER_SECOND, f"is {LIMIT_MS / 1000:g} s ahead"),
                    ]
                ),
            ]
        )

    def save(self, row: int) -> Any:
        timed = self._columns["timed"].item(row)
        return _CODEC.dump(_Saved(timed, self._excess.get(row))) if timed else None

    def restore(self, row: int, saved: Any, history: Sequence[bytes]) -> None:
        state = _CODEC.load(saved)
        self._columns["timed"][row] = state.timed_ticks
        if state.excess:
            self._excess[row] = state.excess

    def _advance(
        self, rows: Rows, ticks: Ticks, claimed_ms: Ticks, in_play: NDArray[np.bool]
    ) -> list[int]:
        """No row may appear twice."""
        state = self._columns
        before, started, sending = state["balance_ms"][rows], state["started"][rows], claimed_ms > 0
        # Samples that we lost count as a stall only if they may well have been one.
        lost = np.maximum(ticks - state["last_tick"][rows] - 1, 0)
        lost *= state["stalled"][rows] | ~sending | (lost >= _LONG_LOSS_TICKS)
        balance = (before + claimed_ms - TICK_MS * (1 + lost)) * started
        balance = np.minimum(balance, np.maximum(before, 0) + _MAX_NEW_DEBT_MS)
        balance -= np.minimum(np.maximum(balance, -_SLACK_MS), _SLACK_MS) * sending
        state["balance_ms"][rows] = np.maximum(balance, -_MAX_CREDIT_MS)
        state["debt_since"][rows] = np.where(before > 0, state["debt_since"][rows], ticks)
        state["last_tick"][rows], state["stalled"][rows] = ticks, ~sending
        # The time spent connecting earns no credit, and a recording starts when play does.
        state["started"][rows] = started | (sending & in_play)
        state["timed"][rows] += started & sending
        over = [row for row in rows[balance >= LIMIT_MS].tolist() if row not in self._excess]
        for row in over:
            tick = state["last_tick"].item(row)
            passed = tick - state["debt_since"].item(row) + 1
            claimed = passed * (TICK_MS + _SLACK_MS) + state["balance_ms"].item(row)
            self._excess[row] = _Excess(claimed / 1000, max(passed, 1) / TICKS_PER_SECOND, tick)
        return over
