"""Gathers the play of many games until it is judged."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import MOST_TICKS_AT_ONCE, SeatedHit, SeatedShot
from q2sentry.events import INPUT, SAMPLE, Frame, InputFrame, Ticks


class PackedTable:
    """Rows stay as bytes until the batch is whole."""

    def __init__(self, columns: np.dtype[np.void]) -> None:
        self._columns = columns
        self._packed = bytearray()
        self._heads: list[int] = []  # Each frame's server, tick and bytes.

    def __len__(self) -> int:
        """In frames."""
        return len(self._heads) // 3

    def add(self, serial: int, frame: Frame | InputFrame) -> None:
        self._packed += frame.packed
        self._heads += (serial, frame.tick, len(frame.packed))

    def unpacked(self) -> tuple[NDArray[np.int64], Ticks, NDArray[np.void]]:
        """Each row's server and tick, and the rows."""
        serials, ticks, sizes = np.array(self._heads, np.int64).reshape(-1, 3).T
        counts = sizes // self._columns.itemsize
        table = np.frombuffer(memoryview(self._packed).toreadonly(), self._columns)
        return serials.repeat(counts), ticks.repeat(counts), table


@dataclass(slots=True)
class Batch:
    samples: PackedTable = field(default_factory=lambda: PackedTable(SAMPLE))
    commands: PackedTable = field(default_factory=lambda: PackedTable(INPUT))
    hits: list[SeatedHit] = field(default_factory=list)
    shots: list[SeatedShot] = field(default_factory=list)
    _spans: dict[int, tuple[int, int]] = field(default_factory=dict)  # First tick, and ticks.

    def __bool__(self) -> bool:
        return bool(self.samples or self.commands or self.hits or self.shots)

    def has_room(self, serial: int, tick: int) -> bool:
        first, count = self._spans.get(serial, (tick, 0))
        return max(count, abs(tick - first)) < MOST_TICKS_AT_ONCE

    def add_tick(self, serial: int, frames: list[Frame | InputFrame]) -> None:
        """Takes all that the server with this serial number has said of one tick."""
        for frame in frames:
            (self.samples if type(frame) is Frame else self.commands).add(serial, frame)
        first, count = self._spans.get(serial, (frames[0].tick, 0))
        self._spans[serial] = first, count + 1
