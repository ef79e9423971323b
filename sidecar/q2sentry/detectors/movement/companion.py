"""The base of detectors that report on the play which the movement detector keeps."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from q2sentry.base.codec import Codec
from q2sentry.detectors.movement.blocks import CHANNELS, Packed, unpack
from q2sentry.detectors.movement.detector import MovementDetector, end_of_block
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.protocol import Claim, Detector, Play, Supplies
from q2sentry.detectors.state import Chunk
from q2sentry.evidence.parts import Evidence, Part

_CODEC = Codec(Claim, "a saved movement flag")


class Companion(Detector):
    """A window is too large to keep twice, so it shares that of a movement detector before it."""

    subject = "movement"
    field: ClassVar[str]  # Of the judge's `states`. It has `flagged` and `since`.

    def __init__(self, supplies: Supplies) -> None:
        alone = MovementDetector.name not in supplies.shared
        self._keeper = MovementDetector(supplies) if alone else None
        self.judge: MovementJudge = supplies.shared[MovementDetector.name]
        self._claims: dict[int, Claim] = {}

    @abstractmethod
    def reason(self, row: int) -> str: ...

    @abstractmethod
    def show(self, row: int) -> tuple[Iterable[Part], Packed]:
        """A flagged row's evidence, and the blocks that it is about."""

    def state(self, row: int) -> np.void:
        state: np.void = self.judge.states[self.field][row]
        return state

    def open(self, row: int) -> None:
        self._claims.pop(row, None)
        if self._keeper:
            self._keeper.open(row)

    def resume(self, row: int) -> None:
        self._claims.pop(row, None)
        if self._keeper:
            self._keeper.resume(row)

    def observe(self, play: Play) -> list[int]:
        if self._keeper:
            self._keeper.observe(play)
        if not len(scored := self.judge.scored):
            return []
        flagged = set(scored[self.judge.states[self.field]["flagged"][scored]].tolist())
        changed = sorted(flagged ^ (self._claims.keys() & scored.tolist()))
        for row in changed:
            if not self._claims.pop(row, None):
                tick = end_of_block(self.judge, row, play)
                self._claims[row] = Claim(self.checks[0], self.reason(row), tick, (tick,))
        return changed

    def claims(self, row: int) -> list[Claim]:
        return [self._claims[row]] if row in self._claims else []

    def evidence(self, row: int) -> Evidence:
        if row not in self._claims or not self.state(row)["flagged"]:
            return Evidence(())
        parts, blocks = self.show(row)
        return Evidence(parts, lambda: unpack(blocks.reshape(-1, CHANNELS)))

    def save(self, row: int) -> Any:
        return _CODEC.dump(self._claims[row]) if row in self._claims else None

    def save_history(self, row: int, since: int) -> Chunk | None:
        return self._keeper.save_history(row, since) if self._keeper else None

    def restore(self, row: int, saved: Any, history: Sequence[bytes]) -> None:
        if self._keeper:
            self._keeper.restore(row, None, history)
        if saved:
            self._claims[row] = _CODEC.load(saved)
