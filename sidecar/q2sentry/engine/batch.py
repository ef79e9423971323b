"""Gathers the play of many games until it is judged."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import SeatedHit, SeatedShot
from q2sentry.events import SAMPLE, Frame, Samples, Ticks


@dataclass(slots=True)
class Batch:
    hits: list[SeatedHit] = field(default_factory=list)
    shots: list[SeatedShot] = field(default_factory=list)
    _packed: bytearray = field(default_factory=bytearray)
    _heads: list[int] = field(default_factory=list)  # Each frame's server, tick and bytes.
    _frames_of: dict[int, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self._heads or self.hits or self.shots)

    @property
    def frames(self) -> int:
        return len(self._heads) // 3

    def add(self, serial: int, frame: Frame) -> int:
        """Returns how many frames the server with this serial number now has here."""
        tick, packed = frame
        self._packed += packed
        self._heads += (serial, tick, len(packed))
        self._frames_of[serial] = count = self._frames_of.get(serial, 0) + 1
        return count

    def unpacked(self) -> tuple[NDArray[np.int64], Ticks, Samples]:
        """Each sample's server and tick, and the samples."""
        serials, ticks, sizes = np.array(self._heads, np.int64).reshape(-1, 3).T
        counts = sizes // SAMPLE.itemsize
        samples = np.frombuffer(memoryview(self._packed).toreadonly(), SAMPLE)
        return serials.repeat(counts), ticks.repeat(counts), samples
