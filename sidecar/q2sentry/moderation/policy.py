"""What findings, decisions and settings lead to. It decides and remembers, but does nothing."""

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from q2sentry.base.actions import Action
from q2sentry.engine import Finding, Player, Server
from q2sentry.moderation.case import Case

HOUR_S = 3600.0

# A trial goes by the same rules, but only says whom it would have kicked.
Mode = Literal["off", "trial", "on"]


@dataclass(frozen=True)
class Rules:
    actions: Mapping[str, Action]  # By `detector.check`, or else by detector.
    alert_on_server_bots: bool = False
    automatic: Mode = "off"
    sustained_s: float = 60
    max_per_hour: int = 3
    ban_minutes: float = 0
    by_server: Mapping[str, "Rules"] = field(default_factory=dict)

    @property
    def kicks_for(self) -> list[str]:
        return [name for name, action in self.actions.items() if action == "kick"]

    @property
    def modes(self) -> set[Mode]:
        return {rules.automatic for rules in (self, *self.by_server.values())}

    def key_of(self, server: Server) -> str | None:
        """Which of `by_server` it goes by. Its name counts first, then its `hostname`."""
        keys = {key.casefold(): key for key in self.by_server}
        known_as = (server.name, server.own_name, server.hostname)
        names = (each.casefold() for each in known_as)
        return next((keys[name] for name in names if name and name in keys), None)

    def on(self, server: Server) -> "Rules":
        key = self.key_of(server) if self.by_server else None
        return self if key is None else self.by_server[key]

    def summary(self) -> str:
        """Completes "Automatic kicking is ..."."""
        words = {"off": "off", "trial": "on trial", "on": "on"}
        differing = [
            f"{words[rules.automatic]} for {name}"
            for name, rules in self.by_server.items()
            if rules.automatic != self.automatic
        ]
        usual = words[self.automatic]
        return f"{', '.join(differing)}, and {usual} elsewhere" if differing else usual

    def action_for(self, finding: Finding) -> Action:
        of_detector = self.actions.get(finding.detector, "show")
        return self.actions.get(f"{finding.detector}.{finding.check}", of_detector)


@dataclass(frozen=True)
class Candidate:
    """A player with a finding that can lead to a kick."""

    player: Player
    household: Hashable
    stood_for_s: float
    kickable: bool


@dataclass(frozen=True)
class Ruling:
    kick: list[Player] = field(default_factory=list)
    halt: bool = False


def too_many(candidates: Sequence[Candidate], playing: int) -> bool:
    """A whole server of bots is less likely than a mod that the model misreads.

    The flagged players of one household count once, or one cheat could bring a halt on at will.
    """
    flagged = len({candidate.household for candidate in candidates})
    return flagged > 1 and flagged > playing - len(candidates)


class Policy:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.halted: set[str] = set()  # The servers on which automatic kicking has stopped itself.
        self.attempts: deque[tuple[float, str]] = deque()  # When and where, oldest first.

    def reports(self, player: Player, finding: Finding) -> bool:
        """Whether the finding goes into a case."""
        rules = self.rules.on(player.server)
        counts = rules.alert_on_server_bots or not player.server_bot
        return counts and rules.action_for(finding) != "show"

    def alerts(self, player: Player, cases: Mapping[str, Case]) -> list[Finding]:
        """Takes the player's cases by topic. A dismissal silences only its own topic."""
        dismissed = {name for name, case in cases.items() if case.status == "dismissed"}
        return [
            finding
            for finding in player.standing
            if player.connected and finding.topic not in dismissed and self.reports(player, finding)
        ]

    def grounds(self, player: Player, cases: Mapping[str, Case]) -> list[Finding]:
        """The findings for which this connection may be kicked automatically, oldest first."""
        return [
            finding
            for finding in self.alerts(player, cases)
            if finding.earned_by(player.connection)
            and not player.server_bot
            and self.rules.on(player.server).action_for(finding) == "kick"
        ]

    def rule(
        self, server: Server, candidates: Sequence[Candidate], playing: int, now: float
    ) -> Ruling:
        """`playing` counts the server's network players in play, the candidates among them."""
        rules = self.rules.on(server)
        if rules.automatic == "off" or server.name in self.halted:
            return Ruling()
        if too_many(candidates, playing):
            if rules.automatic == "on":  # A trial goes on when the flags have gone.
                self.halted.add(server.name)
            return Ruling(halt=True)
        while self.attempts and now - self.attempts[0][0] >= HOUR_S:
            self.attempts.popleft()
        room = rules.max_per_hour - sum(name == server.name for _, name in self.attempts)
        due = [
            candidate.player
            for candidate in candidates
            if candidate.kickable and candidate.stood_for_s >= rules.sustained_s
        ][: max(room, 0)]
        self.attempts.extend((now, server.name) for _ in due)
        return Ruling(kick=due)
