"""One person's findings on one topic, and the admin's decision."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from q2sentry.detectors.protocol import Subject
from q2sentry.engine import Finding
from q2sentry.engine.finding import topic_of

Status = Literal["open", "confirmed", "dismissed"]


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
    findings: tuple[Finding, ...] = ()  # None for a case that the first release opened.

    @property
    def topic(self) -> str:
        return topic_of(self.detector, self.kind)

    @property
    def detectors(self) -> set[str]:
        return {self.detector, *(finding.detector for finding in self.findings)}

    @property
    def player_ids(self) -> set[str]:
        return {self.player_id, *(finding.player_id for finding in self.findings)}

    def as_record(self, *, with_address: bool) -> dict[str, Any]:
        """Without the player's address, the admin's is left out too."""
        admin = self.decided_by
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "address": self.address or None if with_address else None,
            "decided_by": admin if with_address or not admin else admin.rsplit(" from ", 1)[0],
            "findings": [finding.as_record() for finding in self.findings],
        }
