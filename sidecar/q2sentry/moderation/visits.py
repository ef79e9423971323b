"""Who has played."""

from dataclasses import asdict, dataclass
from typing import Any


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
