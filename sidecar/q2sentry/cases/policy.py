"""When the sidecar may kick by itself. It decides and remembers, but does nothing."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from q2sentry.settings import KickSettings

_HOUR_S = 3600.0


@dataclass(frozen=True)
class Suspect:
    player_id: str
    flagged_for_s: float
    kickable: bool


@dataclass(frozen=True)
class Ruling:
    kick: list[str] = field(default_factory=list)
    halt: bool = False


class AutoKickPolicy:
    def __init__(self, settings: KickSettings) -> None:
        self.settings = settings
        self.halted: set[str] = set()
        self._attempts: deque[tuple[float, str]] = deque()

    def rule(self, server: str, suspects: Sequence[Suspect], playing: int, now: float) -> Ruling:
        """`playing` counts the server's network players in play, the suspects among them."""
        if not self.settings.automatic or server in self.halted:
            return Ruling()
        # A whole server of bots is less likely than a mod that the model misreads.
        if len(suspects) > 1 and 2 * len(suspects) > playing:
            self.halted.add(server)
            return Ruling(halt=True)
        while self._attempts and now - self._attempts[0][0] >= _HOUR_S:
            self._attempts.popleft()
        room = self.settings.max_per_hour - sum(name == server for _, name in self._attempts)
        due = [
            suspect.player_id
            for suspect in suspects
            if suspect.kickable and suspect.flagged_for_s >= self.settings.sustained_s
        ][:room]
        self._attempts.extend((now, server) for _ in due)
        return Ruling(kick=due)
