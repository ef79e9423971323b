"""Flags a recording of a person that is played again and again. It does not kick by default."""

from collections.abc import Iterator

import numpy as np

from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, BLOCK_SECONDS, CHANNELS, Packed
from q2sentry.detectors.movement.companion import Companion
from q2sentry.detectors.movement.evidence import path_of
from q2sentry.detectors.movement.repeats import Timeline, differences, lively
from q2sentry.detectors.protocol import Examination
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.evidence.parts import Comparison, Part, Sentence

# How far real people stay from their own likeliest 5 s of earlier play: the closest of all in the
# corpus, and the median. tests/movement/test_loop.py holds the first to that.
PEOPLE_DEGREES, PEOPLE_UNITS = (2.0, 30.0), (12.0, 370.0)
_SHOWN_BLOCKS = 12


class LoopDetector(Companion):
    name = "loop"
    field = "repeats"
    checks = ("repeat",)

    def reason(self, row: int) -> str:
        return f"repeats the play of {self._lag_s(row):.0f} s before, move for move"

    def examine(self, row: int) -> Examination:
        state = self.state(row)
        if state["points"]:
            return Examination("undecided", "repeats earlier play, but not yet for long enough")
        if state["searches"] < 3:
            return Examination(
                "undecided" if state["searches"] else "not_examined", "not enough lively play yet"
            )
        return Examination("clear", "does not repeat the last 700 s of play")

    def show(self, row: int) -> tuple[Iterator[Part], Packed]:
        own = self.judge.own_play(row).blocks
        blocks, repeated = (
            self.judge.blocks(row, own.start),
            own.stop - int(self.state(row)["since"]),
        )
        return _describe(blocks, repeated, int(self.state(row)["lag"])), blocks[-repeated:]

    def _lag_s(self, row: int) -> float:
        return int(self.state(row)["lag"]) / TICKS_PER_SECOND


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
