"""Turns the flags that the judge raises, block by block, into claims."""

from collections.abc import Callable

from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.protocol import Claim, Play
from q2sentry.detectors.state import Objects
from q2sentry.events import State


class Flags(Objects[Claim]):
    """A claim for each row that is `flagged` in one column of the judge's `states`."""

    def __init__(self, judge: MovementJudge, column: str, check: str) -> None:
        super().__init__(Claim)
        self._judge, self._column, self._check = judge, column, check

    def follow(self, play: Play, reason: Callable[[int], str]) -> list[int]:
        """Takes the play that the judge saw last, and returns the rows whose claim has changed."""
        if not len(scored := self._judge.scored):
            return []
        flagged = set(scored[self._judge.states[self._column]["flagged"][scored]].tolist())
        changed = sorted(flagged ^ (self.keys() & scored.tolist()))
        for row in changed:
            if not self.pop(row, None):
                tick = end_of_block(self._judge, row, play)
                self[row] = Claim(self._check, reason(row), tick, (tick,))
        return changed

    def claims(self, row: int) -> list[Claim]:
        """None where the window that it rests on could not be restored."""
        stands = row in self and self._judge.states[self._column]["flagged"][row]
        return [self[row]] if stands else []


def end_of_block(judge: MovementJudge, row: int, play: Play) -> int:
    """The tick with which this batch completed the row's newest block."""
    ticks = play.ticks[(play.rows == row) & (play.samples["state"] == State.PLAYING)]
    after_block = judge.live_samples(row) % BLOCK_SAMPLES
    return int(ticks[max(0, len(ticks) - 1 - after_block)])
