"""What the checks say: a clue about one shot, and a finding once clues add up."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

Check = Literal["snap", "snap_return", "trigger", "speed"]
CHECKS: tuple[Check, ...] = get_args(Check)


class Clue(NamedTuple):
    command: int  # The index of the command that it is about, so that none counts twice.
    weight: float  # Negative speaks for the player.
    example: str = ""
    # What a program repeats exactly and a hand does not. A change from the last clue weakens it.
    habit: int = 0


@dataclass(frozen=True)
class Finding:
    check: Check
    detail: str
    tick: int
    examples: tuple[str, ...] = ()

    def as_record(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "detail": self.detail,
            "tick": self.tick,
            "examples": list(self.examples),
        }
