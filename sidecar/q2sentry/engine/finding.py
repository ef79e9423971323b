"""One detector's claim about one connection. It never changes."""

from dataclasses import asdict, dataclass
from typing import Any

from q2sentry.detectors.protocol import Subject
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.evidence.sequels import Sequel

Connection = tuple[int, int]  # The game's id, and its number for the connection.


def topic_of(detector: str, subject: Subject) -> str:
    """What a case is about. All checks on movement ask whether this is a bot, so they share one."""
    return subject if subject == "movement" else detector


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    player_id: str
    connection: Connection
    own: bool  # Earned on that connection's play alone. No other finding can lead to a kick.
    detector: str
    subject: Subject
    check: str
    reason: str
    live_s: float
    tick: int
    moments: tuple[int, ...]
    examples: tuple[str, ...]

    @property
    def topic(self) -> str:
        return topic_of(self.detector, self.subject)

    def earned_by(self, connection: Connection) -> bool:
        return self.own and self.connection == connection

    def as_record(self, sequel: Sequel | None = None) -> dict[str, Any]:
        return {
            "detector": self.detector,
            "check": self.check,
            "reason": self.reason,
            "live_s": self.live_s,
            "moments": [tick / TICKS_PER_SECOND for tick in self.moments],
            "since": sequel and asdict(sequel),
        }
