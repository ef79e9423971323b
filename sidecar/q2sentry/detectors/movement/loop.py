"""Flags a recording of a person that is played again and again. It does not kick by default."""

from collections.abc import Iterator

import numpy as np

from q2sentry.detectors.movement.blocks import (
    BLOCK_SAMPLES,
    BLOCK_SECONDS,
    CHANNELS,
    Packed,
    unpack,
)
from q2sentry.detectors.movement.detector import MovementDetector
from q2sentry.detectors.movement.evidence import path_of
from q2sentry.detectors.movement.flags import Flags
from q2sentry.detectors.movement.repeats import Timeline, differences, lively
from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.evidence.parts import Comparison, Evidence, Part, Sentence

# How far real people stay from their own likeliest 5 s of earlier play: the closest of all in the
# corpus, and the median. tests/movement/test_loop.py holds the first to that.
PEOPLE_DEGREES, PEOPLE_UNITS = (2.0, 30.0), (12.0, 370.0)
_SHOWN_BLOCKS = 12


class LoopDetector(Detector):
    name = "loop"
    checks = ("repeat",)
    subject = "movement"
    builds_on = MovementDetector

    def __init__(self, config: DetectorConfig, movement: MovementDetector) -> None:
        self._movement = movement
        self._flags = Flags(movement.judge, "repeats", *self.checks)

    def observe(self, play: Play) -> list[int]:
        return self._flags.follow(play, self._reason)

    def claims(self, row: int) -> list[Claim]:
        return self._flags.claims(row)

    def examine(self, row: int) -> Examination:
        state = self._movement.judge.states["repeats"][row]
        if state["points"]:
            return Examination("undecided", "repeats earlier play, but not yet for long enough")
        if state["searches"] < 3:
            return Examination(
                "undecided" if state["searches"] else "not_examined", "not enough lively play yet"
            )
        return Examination("clear", "does not repeat earlier play")

    def evidence(self, row: int) -> Evidence:
        if not self.claims(row):
            return Evidence(())
        judge = self._movement.judge
        state, own = judge.states["repeats"][row], judge.own_play(row).blocks
        blocks, repeated = judge.blocks(row, own.start), own.stop - int(state["since"])
        parts = _describe(blocks, repeated, int(state["lag"]))
        return Evidence(parts, lambda: unpack(blocks[-repeated:].reshape(-1, CHANNELS)))

    def _reason(self, row: int) -> str:
        lag_s = int(self._movement.judge.states["repeats"]["lag"][row]) / TICKS_PER_SECOND
        return f"repeats the play of {lag_s:.0f} s before, move for move"


def _describe(blocks: Packed, repeated: int, lag: int) -> Iterator[Part]:
    yield Sentence(
        f"For {repeated * BLOCK_SECONDS} s this player did what they had done "
        f"{lag / TICKS_PER_SECOND:.1f} s before, turn for turn. That is how a recording plays. "
        "Somebody who practises one route is a little off on every lap."
    )
    ends = np.flatnonzero(lively(blocks))
    ends = ends[ends >= len(blocks) - repeated][-_SHOWN_BLOCKS:] + 1
    found = differences([Timeline(blocks[:end].reshape(-1, CHANNELS)).overlap(lag) for end in ends])
    if found := [each for each in found if each.points > 0]:
        caption = "People are compared with the 5 s of their own earlier play that fits best."
        view, path = (
            np.median([(each.view_drift, each.path_drift) for each in found], axis=0)
            .round(1)
            .tolist()
        )
        yield Comparison(
            "How far the view is from the last time", view, *PEOPLE_DEGREES, "°", caption
        )
        yield Comparison(
            "How far the path is from the last time",
            path,
            *PEOPLE_UNITS,
            "units",
            "A player is 32 units wide.",
        )
    yield path_of(blocks[-repeated - lag // BLOCK_SAMPLES :].reshape(-1, CHANNELS))
