"""Each player's hits and grades, and how they compare with everybody else's.

Against their own history, everything that an aimbot does is ordinary. So the contexts are shared
by all who use a weapon on a server, and a player stands out by earning too many of its grades.
"""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from q2sentry.hits.boundary import Grade
from q2sentry.hits.hit import Hit
from q2sentry.hits.rater import Rater

RECENT_HITS = 40
MAX_WEAPONS = 24  # Per server. Any more share the context "other".
# The hits of a burst are nearly the same shot, so only its first counts as a trial.
TICKS_BETWEEN_TRIALS = 5
MIN_OTHERS_TRIALS = 100
# Strict, because it is asked of every player again and again.
CHANCE_LIMIT = 1e-4


class _Shown(NamedTuple):
    weapon: str
    x: float
    y: float
    strength: float
    distance: float
    damage: int
    grade: Grade


@dataclass(slots=True, eq=False)
class _Trials:
    count: int = 0
    graded: int = 0


@dataclass(slots=True)
class _Player:
    grades: Counter[Grade] = field(default_factory=Counter)
    unrated: int = 0
    recent: deque[_Shown] = field(default_factory=lambda: deque(maxlen=RECENT_HITS))
    # From everybody's trials with a weapon to this player's part of them.
    trials: defaultdict[_Trials, _Trials] = field(default_factory=lambda: defaultdict(_Trials))
    last_trial_tick: int = -TICKS_BETWEEN_TRIALS


class HitTally:
    def __init__(self, rater: Rater) -> None:
        self._rater = rater
        self._players: dict[int, _Player] = {}
        self._servers: defaultdict[str, defaultdict[str, _Trials]] = defaultdict(
            lambda: defaultdict(_Trials)
        )

    def open(self, row: int) -> None:
        self._players.pop(row, None)

    def forget_server(self, server: str) -> None:
        self._servers.pop(server, None)

    def observe(self, row: int, server: str, hit: Hit) -> None:
        weapons = self._servers[server]
        weapon = hit.weapon if hit.weapon in weapons or len(weapons) < MAX_WEAPONS else "other"
        everybody = weapons[weapon]
        context, strength = f"{server}/{weapon}", hit.strength
        points = [(hit.x, hit.y, strength)]
        [rating] = self._rater.rate(context, points)
        self._rater.learn(context, points)

        player = self._players.get(row) or self._players.setdefault(row, _Player())
        player.recent.append(
            _Shown(weapon, hit.x, hit.y, strength, hit.distance, hit.damage, rating.grade)
        )
        player.grades[rating.grade] += 1
        if rating.learning:
            player.unrated += 1
        # Ticks start again when a player returns after the plugin was reloaded.
        elif abs(hit.tick - player.last_trial_tick) >= TICKS_BETWEEN_TRIALS:
            player.last_trial_tick = hit.tick
            for trials in (everybody, player.trials[everybody]):
                trials.count += 1
                trials.graded += rating.grade is not Grade.ORDINARY

    def summary(self, row: int) -> dict[str, Any]:
        """docs/hits.md defines the fields."""
        player = self._players.get(row)
        if player is None:
            return {**_NO_HITS, "grades": dict(_NO_HITS["grades"])}
        return _summarise(player)

    def recent(self, row: int) -> list[dict[str, Any]]:
        """Oldest first."""
        player = self._players.get(row)
        shown = player.recent if player else ()
        return [{**hit._asdict(), "grade": hit.grade.value} for hit in shown]


def _summarise(player: _Player) -> dict[str, Any]:
    compared = graded = 0
    expected = generous = 0.0
    for everybody, own in player.trials.items():
        others, others_graded = everybody.count - own.count, everybody.graded - own.graded
        if others >= MIN_OTHERS_TRIALS:
            compared += own.count
            graded += own.graded
            expected += own.count * others_graded / others
            # The others' share is an estimate too, so the player gets a standard error's doubt.
            generous += own.count * (others_graded + 1 + math.sqrt(others_graded + 1)) / others
    chance = _chance_of_at_least(graded, generous)
    return {
        "hits": player.grades.total(),
        "grades": {grade.value: player.grades[grade] for grade in Grade},
        "unrated": player.unrated,
        "compared": compared,
        "graded_share": graded / compared if compared else None,
        "others_share": expected / compared if compared else None,
        "chance": chance if compared else None,
        "beyond_chance": chance < CHANCE_LIMIT,
    }


def _chance_of_at_least(count: int, mean: float) -> float:
    """Chernoff's upper bound, which holds although each weapon has its own odds."""
    return math.exp(count - mean - count * math.log(count / mean)) if count > mean else 1.0


_NO_HITS = _summarise(_Player())
