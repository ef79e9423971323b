"""Counts a block's steps into histograms. A window's counts are the sum of its blocks'."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from q2sentry.movement import blocks as b

Counts = NDArray[np.uint16]


@dataclass(frozen=True)
class Histogram:
    name: str
    title: str
    unit: str
    edges: tuple[float, ...]

    @property
    def bins(self) -> int:
        return len(self.edges) + 1


HISTOGRAMS = (
    Histogram("step_size", "Step size", "units", tuple(range(1, 201))),
    Histogram("speed", "Speed", "units/s", (80, 140, 200, 260, 340, 420)),
    Histogram("turn", "Change of course", "°", (1, 3, 6, 12, 25, 45, 90, 135)),
    Histogram("yaw", "Turn of the view", "°", (2.1, 5, 10, 18, 30, 50, 90)),
    Histogram("jerk", "Change in the turn of the view", "°", (3.5, 6, 10, 18, 30, 50, 90)),
    Histogram("slip", "Angle between view and course", "°", (3, 10, 25, 55, 80, 110, 150)),
)
_ENDS = np.cumsum([histogram.bins for histogram in HISTOGRAMS]).tolist()
SPANS = {h.name: slice(end - h.bins, end) for h, end in zip(HISTOGRAMS, _ENDS, strict=True)}
WIDTH: int = _ENDS[-1]
LAYOUT = 0


def count_blocks(blocks: b.Packed) -> Counts:
    x, y, z, yaw, _, marks = np.ascontiguousarray(blocks.transpose(2, 0, 1))
    dx, dy, dz = (np.diff(v).astype(np.float32) / b.PER_UNIT for v in (x, y, z))
    linked = marks[:, 1:] & b.LINKED != 0
    speed = np.hypot(dx, dy)
    moving = linked & (speed > 3)
    seen = marks & b.NO_YAW == 0
    viewed = moving & seen[:, 1:] & seen[:, :-1]
    heading = (np.arctan2(dy, dx) * (32768 / np.pi)).astype(np.int32).astype(np.int16)
    swing = np.diff(yaw)
    values = {
        "step_size": (np.hypot(speed, dz), linked),
        "speed": (speed * 10, moving),
        "turn": (np.abs(np.diff(heading) / b.PER_DEGREE), moving[:, 1:] & moving[:, :-1]),
        "yaw": (np.abs(swing / b.PER_DEGREE), viewed),
        "jerk": (np.abs(np.diff(swing) / b.PER_DEGREE), viewed[:, 1:] & viewed[:, :-1]),
        "slip": (np.abs((heading - yaw[:, 1:]) / b.PER_DEGREE), viewed),
    }
    base = np.arange(len(blocks))[:, None] * WIDTH
    places = [
        (np.searchsorted(h.edges, values[h.name][0], "right") + base + SPANS[h.name].start)[
            values[h.name][1]
        ]
        for h in HISTOGRAMS
    ]
    counts = np.bincount(np.concatenate(places), minlength=len(blocks) * WIDTH)
    return counts.reshape(-1, WIDTH).astype(np.uint16)


def total(counts: Counts, name: str) -> NDArray[np.int64]:
    return counts[:, SPANS[name]].sum(axis=1, dtype=np.int64)


def moving_steps(counts: Counts) -> NDArray[np.int64]:
    return total(counts, "turn")


def viewed_steps(counts: Counts) -> NDArray[np.int64]:
    return total(counts, "jerk")


def shares(counts: Counts, names: tuple[str, ...]) -> NDArray[np.float64]:
    return np.hstack(
        [counts[:, SPANS[n]] / np.maximum(total(counts, n), 1)[:, None] for n in names]
    )
