"""The 700 s window, landmark Isomap and SSVM, as a detector."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from q2sentry.base.codec import Codec
from q2sentry.detectors.movement import stretch
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, CHANNELS, Packed, unpack
from q2sentry.detectors.movement.checkpoint import WINDOW_SAMPLES
from q2sentry.detectors.movement.evidence import describe
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.model_file import parse_model
from q2sentry.detectors.movement.reconnects import LONG_ENOUGH_BLOCKS, Run
from q2sentry.detectors.movement.verdict import REASONS, Outcome, Verdict
from q2sentry.detectors.protocol import Claim, Detector, Examination, Play, Supplies
from q2sentry.detectors.state import Chunk
from q2sentry.events import State
from q2sentry.evidence.parts import Evidence, Part

_WINDOW, _RECONNECTS = "window", "reconnects"


@dataclass(slots=True)
class _Visitor:
    """Kept only for those who have reconnected or been flagged."""

    claim: Claim | None = None
    run: Run | None = None
    resumed_at: int = 0  # In live samples.


_CODEC = Codec(_Visitor, "a saved movement flag")


class MovementDetector(Detector):
    name = "movement"
    checks = (_WINDOW, _RECONNECTS)
    subject = "movement"
    labels_tracks = True
    blank_record: ClassVar = Verdict(
        "undecided", "the detector failed", None, 0.0, None, 0.0, 0.0, False
    ).as_record()

    def __init__(self, supplies: Supplies) -> None:
        self.judge = MovementJudge(supplies.model(self.name, parse_model))
        supplies.shared[self.name] = self.judge
        self._visitors: dict[int, _Visitor] = {}

    def open(self, row: int) -> None:
        self.judge.open(row)
        self._visitors.pop(row, None)

    def resume(self, row: int) -> None:
        visitor = self._visitors.setdefault(row, _Visitor())
        own = self.judge.own_play(row)
        if own.outcome in (Outcome.BOT, Outcome.HUMAN) or len(own.blocks) >= LONG_ENOUGH_BLOCKS:
            visitor.claim = visitor.run = None
        elif self.judge.live_samples(row) > visitor.resumed_at:
            visitor.run = visitor.run or Run(own.blocks.start)
            visitor.run.connections += 1
        visitor.resumed_at = self.judge.live_samples(row)
        self.judge.resume(row)

    def observe(self, play: Play) -> list[int]:
        scored, changed = self.judge.observe(play.rows, play.ticks, play.samples)
        due = [*changed, *(self._visitors.keys() & scored)]
        return [row for row in dict.fromkeys(due) if self._review(row, play)]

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

    def save(self, row: int) -> Any:
        return _CODEC.dump(self._visitors[row]) if row in self._visitors else None

    def save_history(self, row: int, since: int) -> Chunk | None:
        # Also with no new play: a reconnect changes the state that the newest chunk holds.
        live = self.judge.live_samples(row)
        if not live:
            return None
        samples = min(live - since, WINDOW_SAMPLES - BLOCK_SAMPLES)
        table = CHANNELS, 2 * CHANNELS * samples
        return Chunk(self.judge.export_row(row, since), live, live - WINDOW_SAMPLES, table)

    def restore(self, row: int, saved: Any, history: Sequence[bytes]) -> None:
        if history:
            self.judge.import_row(row, history)
        if saved:
            self._visitors[row] = _CODEC.load(saved)
        elif self.judge.verdict(row).earned:  # Version 1 kept the flag in the window alone.
            self._visitors[row] = _Visitor(Claim(_WINDOW, REASONS[Outcome.BOT], 0))

    def _review(self, row: int, play: Play) -> bool:
        """Takes the row's newest block into account, and says whether its claim has changed."""
        check = self._check_that_holds(row)
        if check == next((claim.check for claim in self.claims(row)), None):
            return False
        visitor = self._visitors.setdefault(row, _Visitor())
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


def end_of_block(judge: MovementJudge, row: int, play: Play) -> int:
    """The tick with which this batch completed the row's newest block."""
    ticks = play.ticks[(play.rows == row) & (play.samples["state"] == State.PLAYING)]
    after_block = judge.live_samples(row) % BLOCK_SAMPLES
    return int(ticks[max(0, len(ticks) - 1 - after_block)])
