"""The second opinion: small neural nets on the last 20 s, and a running total of what they say."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.model_format import Arrays
from q2sentry.detectors.movement import habits
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.detectors.movement.habits import Habits
from q2sentry.events import TICKS_PER_SECOND

# What the nets tell apart. The third is noise and odd input, which is not accused and not cleared.
PERSON, BOT, NEITHER = range(3)
RECENT_BLOCKS = 4
# Inputs and first weights are whole numbers up to these. Their sums are then exact in float32, so
# they do not depend on how BLAS happens to split a batch.
INPUT_STEPS, WEIGHT_STEPS = 128, 511

# The definitions of the total, which are part of the model format.
_SUREST = 11.0  # In log odds. It takes three blocks to reach the shipped threshold.
_HALF_TRUST_S = 0.5  # A block with this much movement counts half.
_FULL_WINDOW_S = 2.0
_DOUBT = 2.5  # Taken off for each block of movement, so that weak signs never add up.
_MOST = 3.0  # Times the threshold. A flag ends within a minute of a person's play.
_PRIOR_STRIDES = 20
_LIKENESS_MEMORY_S = 300.0
_HUMAN_SLACK = 1.5

OnAnotherLap = Callable[[int], bool]  # Takes a place in the batch.

OPINION = np.dtype(
    [
        ("flagged", "?"),
        ("since", "<i8"),  # The block in which the total last left 0.
        ("total", "<f8"),
        ("likeness", "<f8"),  # The mean log odds of a person...
        ("seen_s", "<f8"),  # ...over this much movement.
    ]
)


@dataclass(frozen=True)
class OpinionRules:
    flag_at: float  # The total that raises a flag, which then stays until the total is 0.
    human_at: float  # The mean log odds of a person that the verdict `human` needs.


@dataclass(frozen=True, eq=False)
class Opinion:
    rules: OpinionRules
    arrays: Arrays

    @cached_property
    def _first(self) -> Floats:
        return self.arrays["net_first"].astype(np.float32)

    def log_odds(self, recent: Habits) -> tuple[Floats, Floats]:
        """That each of these windows is a bot's, and that it is a person's."""
        hidden = (inputs(recent) @ self._first) * self.arrays["net_scales"]
        hidden = np.maximum(hidden + self.arrays["net_offsets"], 0)
        logits = np.einsum("ij,kj->ki", hidden, self.arrays["net_second"])
        person, bot, neither = logits + self.arrays["net_biases"][:, None]
        return bot - np.logaddexp(person, neither), person - np.logaddexp(bot, neither)

    def add(
        self, totals: Floats, bot_odds: Floats, newest: Habits, recent: Habits, lap: OnAnotherLap
    ) -> Floats:
        """The totals after one more block. Standing still adds nothing, nor does another lap."""
        moved_s = seconds(newest)
        trust = (
            moved_s / (moved_s + _HALF_TRUST_S) * np.minimum(1, seconds(recent) / _FULL_WINDOW_S)
        )
        gain = np.clip(bot_odds, -_SUREST, _SUREST) * trust - _DOUBT * np.minimum(1, moved_s)
        gain[[place for place in np.flatnonzero(gain > 0).tolist() if lap(place)]] = 0
        return np.asarray(np.clip(np.round(totals + gain, 3), 0, _MOST * self.rules.flag_at))

    def advance(
        self,
        states: NDArray[np.void],
        newest: Habits,
        recent: Habits,
        ages: NDArray[np.int64],
        lap: OnAnotherLap,
    ) -> None:
        """Updates each state with its newest block."""
        bot, person = self.log_odds(recent)
        states["since"] = np.where(states["total"] > 0, states["since"], ages - 1)
        states["total"] = total = self.add(states["total"], bot, newest, recent, lap)
        states["flagged"] = (total >= self.rules.flag_at) | (states["flagged"] & (total > 0))
        moved_s = seconds(newest)
        states["seen_s"] = seen_s = np.minimum(states["seen_s"] + moved_s, _LIKENESS_MEMORY_S)
        states["likeness"] += (person - states["likeness"]) * moved_s / np.maximum(seen_s, 0.1)

    def certain(self, total: float) -> bool:
        return total >= _MOST * self.rules.flag_at

    def clears(self, states: NDArray[np.void], before: NDArray[np.bool] | bool) -> NDArray[np.bool]:
        """Who is plainly like the people that the nets know. It takes less to stay so."""
        like = states["likeness"] >= self.rules.human_at - _HUMAN_SLACK * before
        return np.asarray(like & (states["total"] < self.rules.flag_at / 2) & ~states["flagged"])

    def follow(self, counts: Habits, laps: Container[int] = ()) -> tuple[Floats, Floats]:
        """By player and block: the total from a fresh start, and the log odds of a person.

        `laps` are the blocks that are another lap.
        """
        totals, person = np.zeros((2, *counts.shape[:2]))
        total: Floats = np.zeros(len(counts))
        for age in range(counts.shape[1]):
            recent = summed(counts[:, max(0, age + 1 - RECENT_BLOCKS) : age + 1])
            bot, person[:, age] = self.log_odds(recent)
            totals[:, age] = total = self.add(
                total,
                bot,
                counts[:, age],
                recent,
                (lambda _: True) if age in laps else (lambda _: False),
            )
        return totals, person


def summed(counts: Habits) -> Habits:
    """Each player's blocks as one window. Four blocks have fewer than 256 strides."""
    return np.asarray(counts.sum(axis=1, dtype=np.uint8))


def seconds(counts: Habits) -> Floats:
    return habits.strides(counts) / TICKS_PER_SECOND


def inputs(recent: Habits) -> NDArray[np.float32]:
    """Square roots of shares, which shrink where there is little movement."""
    scale = INPUT_STEPS**2 / (habits.strides(recent) + _PRIOR_STRIDES)
    values = recent * scale.astype(np.float32)[:, None]
    return np.asarray(np.rint(np.sqrt(values, out=values), out=values))
