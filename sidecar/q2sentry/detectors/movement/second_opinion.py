"""Flags bots sooner than the 700 s window, and in disguise. It does not kick by default."""

from collections.abc import Iterator

import numpy as np

from q2sentry.detectors.movement import features, habits
from q2sentry.detectors.movement.blocks import BLOCK_SECONDS, CHANNELS, Packed, unpack
from q2sentry.detectors.movement.detector import MovementDetector
from q2sentry.detectors.movement.evidence import path_of
from q2sentry.detectors.movement.flags import Flags
from q2sentry.detectors.movement.laps import LOOK_BACK_BLOCKS, on_another_lap
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.traits import comparisons
from q2sentry.detectors.movement.verdict import REASONS, Outcome
from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.evidence.parts import Evidence, Facts, Part, Sentence, Series

_REASON = "runs, steers and turns like a bot"
_LEAST_S = 12
_UNSURE_BLOCKS = 6


class SecondOpinionDetector(Detector):
    name = "second_opinion"
    checks = ("habits",)
    subject = "movement"
    labels_tracks = True
    builds_on = MovementDetector

    def __init__(self, config: DetectorConfig, movement: MovementDetector) -> None:
        self._movement = movement
        self._flags = Flags(movement.judge, "opinion", *self.checks)

    def observe(self, play: Play) -> list[int]:
        return self._flags.follow(play, lambda _: _REASON)

    def claims(self, row: int) -> list[Claim]:
        return self._flags.claims(row)

    def examine(self, row: int) -> Examination:
        judge = self._movement.judge
        opinion, state = judge.model.opinion, judge.states["opinion"][row]
        if not opinion:
            return Examination("not_examined", "this movement model has no second opinion")
        if not state["seen_s"]:
            return Examination("not_examined", "no movement with a turning view was seen")
        if state["seen_s"] < _LEAST_S:
            return Examination("undecided", REASONS[Outcome.TOO_LITTLE])
        if opinion.clears(np.asarray(state), judge.outcome(row) is Outcome.HUMAN):
            return Examination("clear", "runs, steers and turns like a person")
        return Examination("undecided", "not plainly like the people that it knows")

    def evidence(self, row: int) -> Evidence:
        return self._evidence(row, leave_out=0) if self.claims(row) else Evidence(())

    def later_evidence(self, row: int) -> Evidence | None:
        """Up to half a minute ago, if the total is still at its highest: a person may take over."""
        judge = self._movement.judge
        opinion, state = judge.model.opinion, judge.states["opinion"][row]
        long_enough = judge.own_play(row).blocks.stop - state["since"] > 2 * _UNSURE_BLOCKS
        if not (opinion and opinion.certain(float(state["total"])) and long_enough):
            return None
        return self._evidence(row, leave_out=_UNSURE_BLOCKS)

    def _evidence(self, row: int, leave_out: int) -> Evidence:
        judge = self._movement.judge
        own, since = judge.own_play(row).blocks, int(judge.states["opinion"]["since"][row])
        # With the minute before, which the total depends on. Only the rest is filed as a bot's.
        seen = judge.blocks(row, max(since - LOOK_BACK_BLOCKS, own.start))
        seen, end = seen[: len(seen) - leave_out], own.stop - leave_out
        blocks = seen[-(end - since) :]
        parts = _describe(judge.model, seen, blocks, end)
        return Evidence(parts, lambda: unpack(blocks.reshape(-1, CHANNELS)))


def _describe(model: Model, seen: Packed, blocks: Packed, end: int) -> Iterator[Part]:
    opinion = model.opinion
    if not opinion:
        return
    yield Sentence(
        f"For {len(blocks) * BLOCK_SECONDS} s this player sped up, steered and turned as known "
        "bots do, with or without a disguise. Many small habits add up to that."
    )
    yield from comparisons(model, features.count_blocks(blocks).sum(axis=0, keepdims=True))
    yield path_of(blocks.reshape(-1, CHANNELS))
    laps = [age for age in range(len(seen)) if on_another_lap(seen[: age + 1])]
    [totals], _ = opinion.follow(habits.count_habits(seen)[None], laps)
    ages = range(end - len(seen) + 1, end + 1)
    points = [
        [age * BLOCK_SECONDS, total] for age, total in zip(ages, totals.tolist(), strict=True)
    ]
    caption = (
        "Each 5 s of play like a bot's adds to the total, and play like a person's takes from it. "
        "A flag starts at the dashed line, and ends when the total is back at 0."
    )
    yield Series("Signs of a bot, added up", points, opinion.rules.flag_at, caption)
    yield Facts({"Model": model.identity})
