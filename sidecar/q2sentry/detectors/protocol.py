"""What a detector is. docs/architecture.md shows how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from q2sentry.events import Hit, Inputs, Rows, Samples, Shot, Ticks, no_inputs, no_ticks
from q2sentry.evidence.parts import Evidence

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


class Chunk(NamedTuple):
    """A stretch of a row's history. `end` and `needed_from` count in the detector's own units."""

    data: bytes
    end: int
    needed_from: int  # Earlier chunks that end at or before this can go.
    # Where `data` ends in a table of int16, its columns and its bytes. It is then stored smaller.
    table: tuple[int, int] = (0, 0)


class ModelLoader(Protocol):
    def __call__(self, name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        """The admin's own model of that name, or else the shipped one. `parse` gets its bytes."""


@dataclass(frozen=True)
class Supplies:
    """What a detector needs from outside, since it opens no file and reads no setting itself."""

    model: ModelLoader
    hit_nu: float = 0.05
    hit_nu_by_context: Mapping[str, float] | None = None
    hit_contexts: int = 1000
    # By name, what the detectors of one engine keep in common since it is too large to keep twice.
    shared: dict[str, Any] = field(default_factory=dict, init=False, compare=False)


class Detector(ABC):
    """Keeps its state by row: a small integer that stands for one visitor, and is reused."""

    name: ClassVar[str]
    checks: ClassVar[tuple[str, ...]] = ()  # Every check that its claims can name.
    subject: ClassVar[Subject] = "aim"
    alerts_by_default: ClassVar[bool] = True

    def __init__(self, supplies: Supplies) -> None:
        pass

    @abstractmethod
    def open(self, row: int) -> None:
        """Clears the row for a new visitor."""

    def resume(self, row: int) -> None:
        """The visitor is back on a new connection, and may be somebody else in the same house."""
        self.open(row)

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

    def record(self, row: int) -> dict[str, Any]:
        """Fields of its own for the player record."""
        return {}

    def save(self, row: int) -> Any:
        """The row's state as JSON data (see `Codec`), or None if there is nothing to keep."""
        return None

    def save_history(self, row: int, since: int) -> Chunk | None:
        """State that is too large to write again and again: what came after that chunk's end."""
        return None

    def restore(self, row: int, saved: Any, history: Sequence[bytes]) -> None:
        """Fills a row that was just opened, from what `save` and `save_history` gave."""

    def save_server(self, server: str) -> Any:
        """The same as `save`, for state that a server's players share."""
        return None

    def restore_server(self, server: str, saved: Any) -> None:
        pass

    def forget_server(self, server: str) -> None:
        pass
