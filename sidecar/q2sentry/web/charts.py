"""Places evidence on SVG canvases. The templates draw what this measures out.

So the sidecar needs no plotting library.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

WIDTH = 320
_MARGIN = 8

Point = Sequence[float]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class Canvas:
    x: Scale
    y: Scale

    def points(self, points: Iterable[Point]) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in points)


def to_scale(groups: Iterable[Sequence[Point]], height: int) -> Canvas:
    """Fits the points in, with a unit as long across as it is up."""
    points = [point for group in groups for point in group] or [(0, 0)]
    (left, right), (bottom, top) = ((min(axis), max(axis)) for axis in zip(*points, strict=True))
    per_pixel = max(
        (right - left) / (WIDTH - 2 * _MARGIN), (top - bottom) / (height - 2 * _MARGIN), 1e-9
    )
    x, half_width = (left + right) / 2, per_pixel * WIDTH / 2
    y, half_height = (bottom + top) / 2, per_pixel * height / 2
    return Canvas(
        Scale(x - half_width, x + half_width, 0, WIDTH),
        Scale(y - half_height, y + half_height, height, 0),
    )


def over_time(scores: Sequence[Point], threshold: float) -> Canvas:
    times, values = [time for time, _ in scores], [score for _, score in scores]
    return Canvas(
        Scale(min(times), max(times), 34, WIDTH - _MARGIN),
        Scale(math.floor(min(*values, -1)), math.ceil(max(*values, threshold + 0.2)), 130, _MARGIN),
    )


def along(*values: float) -> Scale:
    """A line that holds the values, with some room at both ends."""
    low, high = min(values), max(values)
    room = (high - low) / 10 or 1
    return Scale(low - room, high + room, _MARGIN, WIDTH - _MARGIN)


def histogram(data: dict[str, Any]) -> dict[str, Any]:
    """The player's outline over the two bands, a step for each bin."""
    bins = len(data["labels"])
    tallest = max(*data["player"], *data["human"]["high"], *data["bot"]["high"], 0.01)
    canvas = Canvas(Scale(0, bins, 34, WIDTH - _MARGIN), Scale(0, tallest**0.5, 110, _MARGIN))

    def steps(shares: Sequence[float]) -> list[Point]:
        # Square roots, since much of what gives a bot away is in the rare bins.
        return [(index + side, share**0.5) for index, share in enumerate(shares) for side in (0, 1)]

    def band(kind: str) -> str:
        return canvas.points(steps(data[kind]["high"]) + steps(data[kind]["low"])[::-1])

    labelled = sorted({round((bins - 1) * share) for share in (0, 1 / 3, 2 / 3, 1)})
    return {
        "player": canvas.points(steps(data["player"])),
        "human": band("human"),
        "bot": band("bot"),
        "tallest": tallest,
        "labels": [(min(canvas.x(i + 0.5), WIDTH - 20), data["labels"][i]) for i in labelled],
    }
