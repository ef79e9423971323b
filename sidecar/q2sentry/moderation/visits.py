"""Who has played, and telling whom an admin means."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol, TypeVar

from q2sentry.moderation.refusals import Conflict

# So that a slot number is never taken for the start of an id.
_SHORTEST_ID_PREFIX = 4
_MOST_LISTED = 8


@dataclass(frozen=True)
class Visit:
    """One visitor's stay under one name. Reconnects and map changes are part of it."""

    player_id: str
    name: str
    server: str
    address: str
    first_seen_at: float
    last_seen_at: float
    connected: bool = False

    def as_record(self, *, with_address: bool) -> dict[str, Any]:
        return asdict(self) | {"address": self.address or None if with_address else None}


class Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def connected(self) -> bool: ...


Somebody = TypeVar("Somebody", bound=Named)


def meant(text: str, players: Sequence[Somebody], *, by_prefix: bool = True) -> Somebody | None:
    """By id, name, or the start of either. Raises rather than choose between two.

    Those who have left count too, or else a late `kick bob` would remove bobby.
    """
    lower, long_enough = text.lower(), len(text) >= _SHORTEST_ID_PREFIX
    matches = (
        [p for p in players if p.id == text]
        or [p for p in players if p.name == text]
        or [p for p in players if p.name.lower() == lower]
        or [
            p
            for p in (players if by_prefix and text else ())
            if p.name.lower().startswith(lower) or (long_enough and p.id.startswith(lower))
        ]
    )
    if len({p.name for p in matches}) == 1:
        matches = [p for p in matches if p.connected] or matches
    if len(matches) > 1:
        listed = ", ".join(f"{p.name!r} ({p.id})" for p in matches[:_MOST_LISTED])
        raise Conflict(f"{text!r} fits {len(matches)} players: {listed}. Give the id.")
    return matches[0] if matches else None
