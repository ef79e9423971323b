"""Adds up each player's clues, and raises a finding when they pass a check's limit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from q2sentry.detectors.aim import snap, snap_return, trigger
from q2sentry.detectors.aim.finding import Check, Clue, Finding
from q2sentry.detectors.aim.shot import Shot
from q2sentry.detectors.aim.speed import SpeedCheck
from q2sentry.detectors.hits.checkpoint import Checkpoint
from q2sentry.events import TICKS_PER_SECOND, Hit, Rows, Samples, Ticks

# Suspicion fades by one clue in this time, so an evening's lucky shots never add up.
FADE_TICKS = 30 * TICKS_PER_SECOND
_CHANGED_HABIT_SHARE = 1 / 3
_EXAMPLES = 5
_COMMANDS_REMEMBERED = 8


class _Rule(NamedTuple):
    examine: Callable[[Shot], Clue | None]
    limit: float
    detail: str


_SHOT_CHECKS: dict[Check, _Rule] = {
    "snap": _Rule(snap.examine, snap.LIMIT, snap.DETAIL),
    "snap_return": _Rule(snap_return.examine, snap_return.LIMIT, snap_return.DETAIL),
    "trigger": _Rule(trigger.examine, trigger.LIMIT, trigger.DETAIL),
}


@dataclass(slots=True)
class _Suspicion:
    level: float = 0.0
    tick: int = 0
    count: int = 0  # Clues against the player since the level was last 0,
    since_tick: int = 0  # and the tick of the first.
    habit: int = 0
    examples: list[str] = field(default_factory=list)
    # Projectiles can land out of order, so the latest command alone would not do.
    counted: list[int] = field(default_factory=list)

    def add(self, clue: Clue, hit: Hit) -> None:
        command = hit.first_command + clue.command
        if command in self.counted:
            return
        self.counted = [*self.counted, command][-_COMMANDS_REMEMBERED:]
        self.level -= max(hit.tick - self.tick, 0) / FADE_TICKS
        self.tick = hit.tick
        if self.level <= 0:
            self.level, self.count, self.since_tick, self.examples = 0.0, 0, hit.tick, []
        changed_habit = clue.weight > 0 and clue.habit != self.habit
        self.level += clue.weight * (_CHANGED_HABIT_SHARE if changed_habit else 1)
        if clue.weight > 0:
            self.habit = clue.habit
            self.count += 1
            self.examples = [*self.examples, f"{hit.weapon}: {clue.example}"][-_EXAMPLES:]

    def finding(self, name: Check, check: _Rule) -> Finding:
        seconds = (self.tick - self.since_tick) / TICKS_PER_SECOND
        detail = f"{check.detail.format(count=self.count)} in {seconds:.0f} s"
        return Finding(name, detail, self.tick, tuple(self.examples))


@dataclass(slots=True)
class _Player:
    findings: dict[str, Finding] = field(default_factory=dict)
    suspicions: dict[str, _Suspicion] = field(default_factory=dict)
    stray_presses: int = 0


_CHECKPOINT = Checkpoint(_Player, "aim findings")


class AimWatch:
    """A finding is raised once, and stands for the rest of that connection."""

    def __init__(self) -> None:
        self._players: dict[int, _Player] = {}
        self._speed = SpeedCheck()

    def open(self, row: int) -> None:
        self._players[row] = _Player()
        self._speed.open(row)

    def resume(self, row: int) -> None:
        """Whoever returns may be somebody else in the same house, so they start afresh."""
        self.open(row)

    def findings(self, row: int) -> list[Finding]:
        return list(self._players[row].findings.values())

    def observe_hit(self, row: int, hit: Hit) -> list[Finding]:
        if not len(hit.commands):
            return []
        player = self._players[row]
        shot = Shot(hit, max(hit.stray_presses - player.stray_presses, 0))
        player.stray_presses = max(hit.stray_presses, player.stray_presses)
        if shot.disturbed:
            return []
        raised = []
        for name, check in _SHOT_CHECKS.items():
            if name in player.findings or (clue := check.examine(shot)) is None:
                continue
            suspicion = player.suspicions.setdefault(name, _Suspicion())
            suspicion.add(clue, hit)
            if suspicion.level >= check.limit:
                player.findings[name] = suspicion.finding(name, check)
                raised.append(player.findings[name])
        return raised

    def observe_samples(
        self, rows: Rows, ticks: Ticks, samples: Samples
    ) -> list[tuple[int, Finding]]:
        raised = self._speed.observe(rows, ticks, samples)
        for row, finding in raised:
            self._players[row].findings[finding.check] = finding
        return raised

    def export_row(self, row: int) -> dict[str, Any] | None:
        """Leaves out the speed balance, which means nothing across a gap in the feed."""
        player = self._players[row]
        suspected = any(suspicion.level > 0 for suspicion in player.suspicions.values())
        return _CHECKPOINT.dump(player) if player.findings or suspected else None

    def import_row(self, row: int, data: object) -> None:
        self._players[row] = _CHECKPOINT.load(data)
        if "speed" in self._players[row].findings:
            self._speed.mark_raised(row)
