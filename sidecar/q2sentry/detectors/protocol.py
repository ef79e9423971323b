"""What a detector is. docs/architecture.md shows how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import AIM, Hit, Inputs, Rows, Samples, Shot, Ticks, no_inputs, no_ticks
from q2sentry.evidence.parts import Evidence
from q2sentry.ratings import Rater

# No row has more samples than this in one batch, so evidence is never older than its finding by
# more than a few seconds.
MOST_TICKS_AT_ONCE = 50

# The API's `kind` of a case. Only a decision on `movement` labels a track for training.
Subject = Literal["movement", "aim"]
Parsed = TypeVar("Parsed")


class Seat(Protocol):
    """Where a row's player is."""

    @property
    def connection(self) -> tuple[int, int]:
        """The game's id, and the number by which its events name the player."""

    @property
    def server_name(self) -> str: ...

    @property
    def map_name(self) -> str: ...


class SeatedHit(NamedTuple):
    row: int  # The attacker's.
    after_tick: int  # The frame that it followed.
    hit: Hit


class SeatedShot(NamedTuple):
    row: int
    shot: Shot


@dataclass(frozen=True)
class Play:
    """Whole ticks of many games. How play is cut into batches must change no claim."""

    rows: Rows  # These three have an entry for each sample, in the order of arrival.
    ticks: Ticks
    samples: Samples
    hits: Sequence[SeatedHit]
    seats: Mapping[int, Seat]  # By row.
    shots: Sequence[SeatedShot] = ()  # Only demos show them.
    # These three have an entry for each input command. A player's are in the order of arrival.
    command_rows: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    command_ticks: Ticks = field(default_factory=no_ticks)  # Of the samples that count them.
    commands: Inputs = field(default_factory=no_inputs)
    hits_as_sent: Sequence[SeatedHit] = ()  # Before the engine added their commands. For recording.
    find_aim: Callable[[], NDArray[np.void]] = field(default=lambda: np.empty(0, AIM))

    @cached_property
    def aim(self) -> NDArray[np.void]:
        """For each command, where the nearest enemy was (`events.AIM`).

        It is worked out only if asked for, which must be during `observe`.
        """
        return self.find_aim()

    def everybody(self) -> list[int]:
        """The rows that it tells anything of."""
        shooters = [each.row for each in self.hits] + [each.row for each in self.shots]
        return sorted({*self.rows.tolist(), *self.command_rows.tolist(), *shooters})


@dataclass(frozen=True)
class Claim:
    """What one of a detector's checks holds against a player. The engine makes it a finding."""

    check: str
    reason: str
    tick: int  # The frame with which it was reached.
    moments: tuple[int, ...] = ()  # The ticks that are worth watching.
    examples: tuple[str, ...] = ()
    # False where it rests on earlier connections too. It can then alert, but never lead to a kick.
    own: bool = True


class Examination(NamedTuple):
    state: Literal["found", "clear", "undecided", "not_examined"]
    reason: str


class ModelLoader(Protocol):
    def __call__(self, name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        """The admin's own model of that name, or else the shipped one. `parse` gets its bytes."""


@dataclass(frozen=True)
class DetectorConfig:
    """What a detector needs from outside, since it opens no file and reads no setting itself."""

    model: ModelLoader
    hit_nu: float = 0.05
    hit_nu_by_context: Mapping[str, float] | None = None
    hit_contexts: int = 1000


class Detector(ABC):
    """Knows players by row. What it remembers of them goes in attributes from `state.py`."""

    name: ClassVar[str]
    checks: ClassVar[tuple[str, ...]] = ()  # Every check that its claims can name.
    subject: ClassVar[Subject] = "aim"
    alerts_by_default: ClassVar[bool] = True
    # False where finding nothing says nothing. Its `undecided` then holds up nobody's summary.
    clears: ClassVar[bool] = True
    # Whether the track of a decided case shows `train` how a bot or a person moves.
    labels_tracks: ClassVar[bool] = False
    # One of its own package, whose work it reports on. That one is its second argument.
    builds_on: ClassVar["type[Detector] | None"] = None
    blank_record: ClassVar[dict[str, Any]] = {}  # Stands in for `record` if that fails.

    model: Any = None  # From `config.model`, under the detector's own name.
    rater: Rater | None = None

    def __init__(self, config: DetectorConfig) -> None:
        pass

    @abstractmethod
    def observe(self, play: Play) -> Iterable[int]:
        """Returns the rows whose claims may have changed."""

    @abstractmethod
    def claims(self, row: int) -> Sequence[Claim]:
        """Those that stand now, at most one for each check."""

    @abstractmethod
    def examine(self, row: int) -> Examination:
        """Says `clear` only of what it could really see. The engine sees to `found`."""

    @abstractmethod
    def evidence(self, row: int) -> Evidence: ...

    def later_evidence(self, row: int) -> Evidence | None:
        """For an open case whose claim stands: more of the same, if the play since bears it out."""
        return None

    def doubt(self, row: int) -> str | None:
        """For claims that stand all the same: a sentence, if much play since shows no sign.

        It is recorded beside the findings, and stops no alert or kick.
        """
        return None

    def record(self, row: int) -> dict[str, Any]:
        """Fields of its own for the player record."""
        return {}

    def verdicts(self, rows: Sequence[int]) -> Sequence[str] | None:
        """If its `record` has the field `verdict`: just that, at a fraction of the cost."""
        return None

    def swap_model(self, model: Any) -> None:
        """The model's file has changed."""
        self.model = model
