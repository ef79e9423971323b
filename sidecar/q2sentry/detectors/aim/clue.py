"""What a check says about one shot."""

from typing import NamedTuple


class Clue(NamedTuple):
    command: int  # The index of the command that it is about, so that none counts twice.
    weight: float  # Negative speaks for the player.
    example: str = ""
    # What a program repeats exactly and a hand does not. A change from the last clue weakens it.
    habit: int = 0
