"""The parts that evidence is made of. Pages and reports draw them without knowing any detector."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from q2sentry.events import Samples, Ticks

Points = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Part:
    def as_record(self) -> dict[str, Any]:
        """Stored with cases, so a released part keeps its name and its fields."""
        return {"part": type(self).__name__.lower(), **vars(self)}


@dataclass(frozen=True)
class Sentence(Part):
    text: str


@dataclass(frozen=True)
class Facts(Part):
    """Short texts by label, for whoever wants to check the claim."""

    facts: dict[str, str]


@dataclass(frozen=True)
class Comparison(Part):
    """The player's value against the range of people."""

    title: str
    value: float
    low: float
    high: float
    unit: str
    caption: str = ""


@dataclass(frozen=True)
class Series(Part):
    """A value over the seconds of play, and the limit that it must pass."""

    title: str
    points: Points
    limit: float
    caption: str


@dataclass(frozen=True)
class Path(Part):
    """The player's way from above, in unbroken runs of world x and y."""

    runs: Sequence[Points]


@dataclass(frozen=True)
class Moments(Part):
    """What to watch: seconds of game time, each with what happens then."""

    moments: Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Histogram(Part):
    """The player's share of each bin, against the lowest and highest usual shares."""

    title: str
    unit: str
    labels: Sequence[str]
    player: Sequence[float]
    human: dict[str, Sequence[float]]
    bot: dict[str, Sequence[float]]


@dataclass(frozen=True)
class Scatter(Part):
    """The player among the people and bots that a model knows."""

    player: Sequence[float] | None
    human: Points
    bot: Points


@dataclass(frozen=True)
class Impacts(Part):
    """Where hits landed on the victim. Each has `x`, `y`, `weapon`, `distance` and `grade`."""

    hits: Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Evidence:
    """As things stand at one moment. It may be read much later, and in another thread.

    Parts that are slow to make can come from a generator, if that works on copies.
    """

    parts: Iterable[Part]
    # The play that the evidence is about, for the admin to save and for `train` to learn from.
    track: Callable[[], tuple[Ticks, Samples]] | None = None
