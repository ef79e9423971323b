"""One hit in the real game, with the attacker's input commands around the shot."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

RECORD_VERSION = 1
DEGREES_PER_UNIT = 360 / 65536  # The engine's 16-bit angles.

# Bits of a command's `flags`.
ATTACK = 1  # The trigger is held.
ON_TARGET = 2  # The crosshair is on the victim.
DISTURBED = 4  # The game moved the view, the attacker was out of play, or commands had stalled.
ON_EARLIER_TARGET = 8  # On where the victim was a tick before, which the attacker may have seen.

# Also the layout on the wire.
COMMAND = np.dtype(
    [
        ("msec", "u1"),
        ("flags", "u1"),
        ("yaw", "<i2"),  # As the client sent them, so a view that the mod forces does not show.
        ("pitch", "<i2"),
        ("yaw_error", "<i2"),  # From the crosshair to the victim's centre.
        ("pitch_error", "<i2"),
    ]
)

Commands = NDArray[np.void]

_RANGES = {
    "x": (-1, 1),
    "y": (-1, 1),
    "distance": (0, 1e6),
    "size_deg": (0.001, 180),
    "crossing_deg_s": (0, 1e6),
    "turn_deg": (0, 360),
}


class Kind(IntEnum):
    INSTANT = 0
    PROJECTILE = 1
    SPLASH = 2


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Hit:
    """docs/wire-hits.md defines the fields. Raises ValueError for one that is out of range."""

    tick: int
    attacker: int
    victim: int
    weapon: str
    kind: Kind = Kind.INSTANT
    x: float = 0.0
    y: float = 0.0
    distance: float = 0.0
    damage: int = 0
    size_deg: float = 180.0
    crossing_deg_s: float = 0.0
    turn_deg: float = 0.0
    stray_presses: int = 0
    first_command: int = 0
    shot: int = 0
    commands: Commands = field(default_factory=lambda: np.empty(0, COMMAND))

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:  # NaN fails this too.
                raise ValueError(f"a hit's {name} must be between {low} and {high}")
        if not 0 <= self.shot < max(len(self.commands), 1):
            raise ValueError("a hit's shot must be one of its commands")

    @property
    def strength(self) -> float:
        """How hard the shot was, in bits: Fitts's index of difficulty.

        The hand had to cover a degree of its own unsteadiness, the target's drift during a
        200 ms reaction, and a share of the turn, which is mostly made without looking.
        """
        reach_deg = 1 + 0.2 * self.crossing_deg_s + 0.25 * self.turn_deg
        return math.log2(1 + reach_deg / self.size_deg)

    def as_record(self) -> dict[str, Any]:
        return {
            "version": RECORD_VERSION,
            **{name: getattr(self, name) for name in _SCALARS},
            "kind": self.kind.name.lower(),
            "strength": self.strength,
            "commands": [list(command) for command in self.commands.tolist()],
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `as_record`. Ignores keys that it does not know."""
        try:
            if record["version"] != RECORD_VERSION:
                raise ValueError(f"only version {RECORD_VERSION} hit records can be read")
            return cls(
                **{name: convert(record[name]) for name, convert in _SCALARS.items()},
                kind=Kind[str(record["kind"]).upper()],
                commands=np.array([tuple(each) for each in record["commands"]], COMMAND),
            )
        except KeyError as error:
            raise ValueError(f"not a hit record: {error} is missing or unknown") from None
        except (TypeError, OverflowError) as error:
            raise ValueError(f"not a hit record: {error}") from None


_SCALARS: dict[str, Any] = {
    each.name: each.type for each in fields(Hit) if each.type in (int, float, str)
}
