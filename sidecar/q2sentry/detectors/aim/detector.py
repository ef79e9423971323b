"""Adds up each player's clues, and makes a claim when they pass a check's limit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from q2sentry.detectors.aim import snap, snap_return, trigger
from q2sentry.detectors.aim.clue import Clue
from q2sentry.detectors.aim.shot import Shot
from q2sentry.detectors.checkpoint import Codec
from q2sentry.detectors.evidence import Evidence, Moments, Part, Sentence
from q2sentry.detectors.protocol import Claim, Detector, Examination, Play, SeatedHit, Supplies
from q2sentry.events import TICKS_PER_SECOND, Hit

# Suspicion fades by one clue in this time, so an evening's lucky shots never add up.
FADE_TICKS = 30 * TICKS_PER_SECOND
_CHANGED_HABIT_SHARE = 1 / 3
_EXAMPLES = 5
_COMMANDS_REMEMBERED = 8
_HITS_TO_CLEAR = 60


class _Rule(NamedTuple):
    examine: Callable[[Shot], Clue | None]
    limit: float
    detail: str


_SHOT_CHECKS: dict[str, _Rule] = {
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
    moments: list[int] = field(default_factory=list)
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
            self.level, self.count, self.since_tick = 0.0, 0, hit.tick
            self.examples, self.moments = [], []
        changed_habit = clue.weight > 0 and clue.habit != self.habit
        self.level += clue.weight * (_CHANGED_HABIT_SHARE if changed_habit else 1)
        if clue.weight > 0:
            self.habit = clue.habit
            self.count += 1
            self.examples = [*self.examples, f"{hit.weapon}: {clue.example}"][-_EXAMPLES:]
            self.moments = [*self.moments, hit.tick][-_EXAMPLES:]

    def claim(self, name: str, check: _Rule, tick: int) -> Claim:
        seconds = (self.tick - self.since_tick) / TICKS_PER_SECOND
        reason = f"{check.detail.format(count=self.count)} in {seconds:.0f} s"
        return Claim(name, reason, tick, tuple(self.moments), tuple(self.examples))


@dataclass(slots=True)
class _Player:
    claims: dict[str, Claim] = field(default_factory=dict)
    suspicions: dict[str, _Suspicion] = field(default_factory=dict)
    stray_presses: int = 0
    examined_hits: int = 0


_CODEC = Codec(_Player, "a saved aim check")
_UNSEEN = _Player()


class AimDetector(Detector):
    """A claim is made once, and stands for the rest of that connection."""

    name = "aim"

    def __init__(self, supplies: Supplies) -> None:
        self._players: dict[int, _Player] = {}

    def open(self, row: int) -> None:
        self._players.pop(row, None)

    def observe(self, play: Play) -> list[int]:
        return [seated.row for seated in play.hits if self._observe_hit(seated)]

    def claims(self, row: int) -> list[Claim]:
        return list(self._players.get(row, _UNSEEN).claims.values())

    def examine(self, row: int) -> Examination:
        hits = self._players.get(row, _UNSEEN).examined_hits
        if not hits:
            return Examination("not_examined", "no hit was seen with the commands around it")
        if hits < _HITS_TO_CLEAR:
            return Examination("undecided", f"only {hits} of the {_HITS_TO_CLEAR} hits needed")
        return Examination("clear", f"no snaps or instant shots in {hits} hits")

    def evidence(self, row: int) -> Evidence:
        parts: list[Part] = []
        for claim in self.claims(row):
            times = [tick / TICKS_PER_SECOND for tick in claim.moments]
            parts.append(Moments(list(zip(times, claim.examples[-len(times) :], strict=False))))
        if parts:
            parts.append(Sentence("These checks were tuned on scripted clients."))
        return Evidence(parts)

    def save(self, row: int) -> Any:
        return _CODEC.dump(self._players[row]) if row in self._players else None

    def restore(self, row: int, saved: Any, history: Sequence[bytes]) -> None:
        self._players[row] = _CODEC.load(saved)

    def _observe_hit(self, seated: SeatedHit) -> bool:
        """Says whether the hit led to a claim."""
        row, after_tick, hit = seated
        if not len(hit.commands):
            return False
        player = self._players.setdefault(row, _Player())
        shot = Shot(hit, max(hit.stray_presses - player.stray_presses, 0))
        player.stray_presses = max(hit.stray_presses, player.stray_presses)
        if shot.disturbed:
            return False
        # A demo's frames are too coarse for these checks to clear anybody.
        player.examined_hits += bool(hit.commands["msec"].min() < 1000 / TICKS_PER_SECOND)
        before = len(player.claims)
        for name, check in _SHOT_CHECKS.items():
            if name in player.claims or (clue := check.examine(shot)) is None:
                continue
            suspicion = player.suspicions.setdefault(name, _Suspicion())
            suspicion.add(clue, hit)
            if suspicion.level >= check.limit:
                player.claims[name] = suspicion.claim(name, check, after_tick)
        return len(player.claims) > before
