"""The table that says what a finding leads to, by `detector` or by `detector.check`."""

from collections.abc import Mapping
from typing import Literal, TypeVar

# Each includes those before it.
Action = Literal["show", "alert", "kick"]
Value = TypeVar("Value")


def overlaid(table: Mapping[str, Value], changes: Mapping[str, Value]) -> dict[str, Value]:
    """A change to a detector also replaces what the table says of its single checks."""
    kept = {name: value for name, value in table.items() if name.partition(".")[0] not in changes}
    return kept | dict(changes)
