"""One person's findings on one topic, and the admin's decision."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from q2sentry.detectors.protocol import Subject
from q2sentry.engine import Finding
from q2sentry.engine.finding import topic_of
from q2sentry.evidence.sequels import Sequel

Status = Literal["open", "confirmed", "dismissed"]
Origin = Literal["detector", "hand", "demo"]

BY_HAND = "manual"  # In place of a detector's name.


@dataclass(frozen=True)
class Case:
    id: int
    player_id: str
    server: str
    slot: int
    name: str
    address: str
    kind: Subject
    reason: str
    opened_at: float
    status: Status = "open"
    decided_at: float | None = None
    decided_by: str | None = None
    detector: str = "movement"  # That of its first finding.
    has_evidence: bool = True
    demo: str | None = None  # The file that the game server recorded, in its `demos` folder.
    findings: tuple[Finding, ...] = ()  # None in one opened by hand, or by the first release.
    origin: Origin = "detector"
    opened_by: str | None = None
    sequels: dict[str, Sequel] = field(default_factory=dict, hash=False)  # By finding's id.

    @property
    def topic(self) -> str:
        """One that a person opened has its own: it takes no live finding, and silences none."""
        own = self.origin != "detector"
        return f"case {self.id}" if own else topic_of(self.detector, self.kind)

    @property
    def detectors(self) -> set[str]:
        return {self.detector, *(finding.detector for finding in self.findings)}

    @property
    def player_ids(self) -> set[str]:
        return {self.player_id, *(finding.player_id for finding in self.findings)}

    def as_record(self, *, with_address: bool) -> dict[str, Any]:
        """Without the player's address, the admins' are left out too."""
        names = (each.name for each in fields(self) if each.name != "sequels")
        return {name: getattr(self, name) for name in names} | {
            "address": self.address or None if with_address else None,
            "decided_by": self.decided_by and signed(self.decided_by, with_address=with_address),
            "opened_by": self.opened_by and signed(self.opened_by, with_address=with_address),
            "findings": [each.as_record(self.sequels.get(each.id)) for each in self.findings],
        }


def signed(actor: str, *, with_address: bool) -> str:
    return actor if with_address else actor.rsplit(" from ", 1)[0]
