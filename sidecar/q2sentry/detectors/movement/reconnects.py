"""Judges together a run of connections that were each too short to judge.

Otherwise a bot that reconnects every half minute would never be flagged. The run starts after the
last connection that was judged, so nobody inherits a bot's play from the same house.
"""

from dataclasses import dataclass

import numpy as np

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SECONDS, Packed
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.verdict import STANDING, Outcome, Scoring, advance
from q2sentry.detectors.protocol import Claim
from q2sentry.detectors.state import Objects

# A connection with this many blocks of its own speaks for itself.
LONG_ENOUGH_BLOCKS = 24


@dataclass(slots=True)
class Run:
    first_block: int
    connections: int = 1
    outcome: Outcome = Outcome.TOO_LITTLE
    streak: int = 0

    def score(self, model: Model, blocks: Packed, feed_loss: float) -> None:
        """Takes all of the run's blocks that are still in the window, once for each new one."""
        each = features.count_blocks(blocks)
        counts = each.sum(axis=0, keepdims=True, dtype=np.uint16)
        seconds, loss = np.array([len(blocks) * BLOCK_SECONDS]), np.array([feed_loss])
        scoring = Scoring(model.assess(counts), counts, each[-1:], seconds, loss)
        before = np.array([(self.outcome, self.streak)], STANDING)
        outcome, self.streak = advance(before, scoring, model.rules, same_model=True).item(0)
        self.outcome = Outcome(outcome)


@dataclass(slots=True)
class Visitor:
    claim: Claim | None = None
    run: Run | None = None
    resumed_at: int = 0  # In live samples.


class Visitors(Objects[Visitor]):
    """Holds only those who have reconnected or been flagged."""

    def __init__(self, judge: MovementJudge) -> None:
        super().__init__(Visitor, lasts="visit")
        self._judge = judge

    def resume(self, row: int) -> None:
        """The connection that has just ended either speaks for itself, or joins the run."""
        visitor = self.setdefault(row, Visitor())
        own, live = self._judge.own_play(row), self._judge.live_samples(row)
        if own.outcome in (Outcome.BOT, Outcome.HUMAN) or len(own.blocks) >= LONG_ENOUGH_BLOCKS:
            visitor.claim = visitor.run = None
        elif live > visitor.resumed_at:
            visitor.run = visitor.run or Run(own.blocks.start)
            visitor.run.connections += 1
        visitor.resumed_at = live
