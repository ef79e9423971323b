"""The 700 s window, landmark Isomap and SSVM, as a detector."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from q2sentry.detectors.movement import stretch
from q2sentry.detectors.movement.blocks import CHANNELS, Packed, unpack
from q2sentry.detectors.movement.evidence import describe
from q2sentry.detectors.movement.flags import end_of_block
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.model_file import parse_model
from q2sentry.detectors.movement.reconnects import LONG_ENOUGH_BLOCKS, Visitor, Visitors
from q2sentry.detectors.movement.verdict import REASONS, Outcome, Verdict
from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.evidence.parts import Evidence, Part

_WINDOW, _RECONNECTS = "window", "reconnects"


class MovementDetector(Detector):
    name = "movement"
    checks = (_WINDOW, _RECONNECTS)
    subject = "movement"
    labels_tracks = True
    blank_record: ClassVar = Verdict(
        "undecided", "the detector failed", None, 0.0, None, 0.0, 0.0, False
    ).as_record()

    def __init__(self, config: DetectorConfig) -> None:
        judge = MovementJudge(config.model(self.name, parse_model))
        self._visitors = Visitors(judge)  # First, since it reads the connection that is ending.
        self.judge = judge

    def observe(self, play: Play) -> list[int]:
        self.judge.observe(play.rows, play.ticks, play.samples)
        if not len(scored := self.judge.scored):
            return []
        earned = scored[self.judge.states["earned_at"][scored] > 0].tolist()
        due = sorted({*earned, *(self._visitors.keys() & scored.tolist())})
        return [row for row in due if self._review(row, play)]

    def claims(self, row: int) -> list[Claim]:
        visitor = self._visitors.get(row)
        return [visitor.claim] if visitor and visitor.claim else []

    def examine(self, row: int) -> Examination:
        outcome = self.judge.outcome(row)
        if outcome is Outcome.HUMAN:
            return Examination("clear", REASONS[outcome])
        if outcome is Outcome.NO_VIEW:
            return Examination("not_examined", REASONS[outcome])
        if not self.judge.live_samples(row):
            return Examination("not_examined", "no play was seen")
        return Examination("undecided", self.judge.verdict(row).reason)

    def record(self, row: int) -> dict[str, Any]:
        return self.judge.verdict(row).as_record()

    def verdicts(self, rows: Sequence[int]) -> Sequence[str]:
        return self.judge.words(rows)

    def swap_model(self, model: Model) -> None:
        self.judge.swap_model(model)

    def evidence(self, row: int) -> Evidence:
        if not self.claims(row):
            window = self.judge.window(row)
            return self._evidence(row, lambda: window)
        model, blocks = self.judge.model, self._claimed_blocks(row)
        return self._evidence(row, functools.cache(lambda: stretch.bot_like_end(model, blocks)))

    def later_evidence(self, row: int) -> Evidence | None:
        blocks = stretch.borne_out(self.judge.model, self._claimed_blocks(row))
        return self._evidence(row, lambda: blocks) if len(blocks) else None

    def _review(self, row: int, play: Play) -> bool:
        """Takes the row's newest block into account, and says whether its claim has changed."""
        check = self._check_that_holds(row)
        if check == next((claim.check for claim in self.claims(row)), None):
            return False
        visitor = self._visitors.setdefault(row, Visitor())
        visitor.claim = None
        if check:
            tick = end_of_block(self.judge, row, play)
            reason = REASONS[Outcome.BOT]
            if check == _RECONNECTS and visitor.run:
                reason += f", over {visitor.run.connections} short visits from one address"
            visitor.claim = Claim(check, reason, tick, (tick,), own=check == _WINDOW)
        return True

    def _check_that_holds(self, row: int) -> str | None:
        visitor, verdict = self._visitors.get(row), self.judge.verdict(row)
        if verdict.earned:
            return _WINDOW
        if not visitor or not (run := visitor.run):
            return None
        own = self.judge.own_play(row)
        if own.outcome is Outcome.HUMAN or len(own.blocks) >= LONG_ENOUGH_BLOCKS:
            visitor.run = None
            return None
        blocks = self.judge.blocks(row, run.first_block)
        if len(blocks):
            run.score(self.judge.model, blocks, verdict.feed_loss)
        return _RECONNECTS if run.outcome is Outcome.BOT else None

    def _claimed_blocks(self, row: int) -> Packed:
        visitor = self._visitors[row]
        if visitor.claim and not visitor.claim.own and visitor.run:
            return self.judge.blocks(row, visitor.run.first_block)
        return self.judge.blocks(row, self.judge.own_play(row).blocks.start)

    def _evidence(self, row: int, shown: Callable[[], Packed]) -> Evidence:
        model, verdict, scores = self.judge.model, self.judge.verdict(row), self.judge.scores(row)

        def parts() -> Iterator[Part]:
            yield from describe(model, shown().reshape(-1, CHANNELS), verdict, scores)

        return Evidence(parts(), lambda: unpack(shown().reshape(-1, CHANNELS)))
