"""Turns a run of scores into verdicts, for many players at once."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement import blocks, features
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.detectors.movement.model import Assessment, Rules

Word = Literal["bot", "human", "undecided"]


@dataclass(frozen=True, slots=True)
class Verdict:
    verdict: Word
    reason: str
    score: float | None  # Higher is more bot-like. None while there is too little to score.
    live_s: float
    flagged_at_s: float | None
    window_s: float
    feed_loss: float
    earned: bool  # A bot on this connection's own play.

    def as_record(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "score": self.score,
            "live_s": self.live_s,
            "flagged_at_s": self.flagged_at_s,
            "window_s": self.window_s,
            "feed_loss": self.feed_loss,
        }


class Outcome(IntEnum):
    """Checkpoints store these numbers."""

    TOO_LITTLE = 0
    IDLE = 1
    NO_VIEW = 2
    POOR_FEED = 3
    UNFAMILIAR = 4
    BETWEEN = 5
    CONFIRMING = 6
    CHANGED_HANDS = 7
    HUMAN = 8
    BOT = 9


REASONS: dict[int, str] = {
    Outcome.TOO_LITTLE: "not enough play yet",
    Outcome.IDLE: "not enough play: idle or hardly moving",
    Outcome.NO_VIEW: "view angles are missing, and a path alone is not enough to judge",
    Outcome.POOR_FEED: "poor feed: too many samples are lost",
    Outcome.UNFAMILIAR: "movement unlike any person or bot that the model knows",
    Outcome.BETWEEN: "movement between that of known people and known bots",
    Outcome.CONFIRMING: "moves like a bot, but not yet for long enough",
    Outcome.CHANGED_HANDS: "moved like a bot on an earlier connection, and like a person since",
    Outcome.HUMAN: "moves and turns like a person",
    Outcome.BOT: "moves and turns like a bot",
}
WORDS: dict[int, Word] = dict.fromkeys(Outcome, "undecided")
WORDS |= {Outcome.HUMAN: "human", Outcome.BOT: "bot"}

# One player's standing: the last outcome, and how many scorings in a row were bot-like.
STANDING = np.dtype([("outcome", "u1"), ("streak", "u1")])
Standings = NDArray[np.void]

POOR_FEED_LOSS = 0.4
_LOSS_MEMORY = 0.8  # Per block, so the last half minute counts most.
# A scoring confirms the one before only if this much new movement came between them.
_NEW_MOVEMENT_S = 0.5


@dataclass(frozen=True)
class Scoring:
    """All that the rules may know about each of several windows."""

    assessment: Assessment
    counts: Counts
    newest: Counts  # Of the block that has just come in.
    window_s: Floats
    feed_loss: Floats


def lost_samples(packed: blocks.Packed) -> NDArray[np.int64]:
    lost: NDArray[np.int64] = (packed[:, :, blocks.MARKS] >> blocks.LOST_SHIFT).sum(axis=1)
    return lost


def recent_loss(previous: Floats, lost: NDArray[np.int64], age: NDArray[np.int64]) -> Floats:
    """The share of samples lost lately, after a block that had `age` blocks before it."""
    memory = np.minimum(_LOSS_MEMORY, age / (age + 1))
    loss: Floats = memory * previous + (1 - memory) * lost / (lost + blocks.BLOCK_SAMPLES)
    return loss


def advance(
    standings: Standings, scoring: Scoring, rules: Rules, *, same_model: NDArray[np.bool] | bool
) -> Standings:
    """Each standing after one more scoring. Another model's flag gets no hysteresis."""
    assessment = scoring.assessment
    score, to_human, to_bot = assessment.score, assessment.to_human, assessment.to_bot
    was_bot, was_human = (standings["outcome"] == kind for kind in (Outcome.BOT, Outcome.HUMAN))
    poor_feed = (scoring.feed_loss > POOR_FEED_LOSS) & rules.guarded
    near_bots = (to_human >= rules.gate * to_bot) & (to_bot <= rules.farthest)

    bot_like = (score >= rules.flag_at) & near_bots
    moved = (features.stride_s(scoring.newest) >= _NEW_MOVEMENT_S) | (not rules.guarded)
    streak = np.minimum(standings["streak"] * same_model + moved, rules.confirmations)
    streak = np.where(bot_like & ~poor_feed, streak, 0)
    held = was_bot & (bot_like | (same_model & (score >= rules.release_at)))
    human_at = np.where(was_human, (rules.human_at + rules.release_at) / 2, rules.human_at)

    unscored = np.isnan(score)
    moving = features.moving_s(scoring.counts)
    blind = (moving >= rules.least_s) & (features.stride_s(scoring.counts) < moving / 2)
    idle = (scoring.window_s >= 2 * rules.least_s) & (moving < scoring.window_s / 5)
    confirmed = (streak >= rules.confirmations) & (scoring.window_s >= rules.earliest_s)
    first_that_holds = {
        Outcome.BOT: held | confirmed,
        Outcome.POOR_FEED: poor_feed,
        Outcome.NO_VIEW: unscored & blind,
        Outcome.IDLE: unscored & idle,
        Outcome.TOO_LITTLE: unscored,
        Outcome.CONFIRMING: bot_like,
        Outcome.UNFAMILIAR: (score >= rules.flag_at) | (np.fmin(to_human, to_bot) > rules.farthest),
        Outcome.HUMAN: score < human_at,
    }
    after = np.empty(len(standings), STANDING)
    after["streak"], after["outcome"] = streak, Outcome.BETWEEN
    for outcome, holds in reversed(first_that_holds.items()):
        after["outcome"][holds] = outcome
    return after
