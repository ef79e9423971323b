"""Each player's hits and grades, and how they compare with everybody else's.

Against their own history, everything that an aimbot does is ordinary. So the contexts are shared
by all who use a weapon on a server, and a player stands out by earning too many of its grades.
"""

import math
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import NonNegativeInt

from q2sentry.detectors.hits.boundary import Grade
from q2sentry.detectors.hits.checkpoint import Checkpoint
from q2sentry.detectors.hits.rater import Rater
from q2sentry.events import Hit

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


@dataclass(slots=True)
class _Trials:
    count: NonNegativeInt = 0
    graded: NonNegativeInt = 0


_ByWeapon = dict[str, _Trials]


@dataclass(slots=True)
class _Player:
    grades: dict[Grade, NonNegativeInt] = field(default_factory=dict)
    unrated: NonNegativeInt = 0
    recent: list[_Shown] = field(default_factory=list)
    trials: _ByWeapon = field(default_factory=dict)
    last_trial_tick: int = -TICKS_BETWEEN_TRIALS


_PLAYER_CHECKPOINT = Checkpoint(_Player, "hits of a player")
_SERVER_CHECKPOINT = Checkpoint(_ByWeapon, "hits of a server")


class HitTally:
    def __init__(self, rater: Rater) -> None:
        self._rater = rater
        self._players: dict[int, tuple[str, _Player]] = {}  # With the server that they play on.
        self._servers: dict[str, _ByWeapon] = {}

    def open(self, row: int) -> None:
        self._players.pop(row, None)

    def forget_server(self, server: str) -> None:
        self._servers.pop(server, None)

    def observe(self, row: int, server: str, hit: Hit) -> None:
        weapons = self._servers.setdefault(server, {})
        weapon = hit.weapon if hit.weapon in weapons or len(weapons) < MAX_WEAPONS else "other"
        weapon = sys.intern(weapon)  # Otherwise every kept hit holds a copy.
        everybody = weapons.setdefault(weapon, _Trials())
        context, strength = f"{server}/{weapon}", hit.strength
        points = [(hit.x, hit.y, strength)]
        [rating] = self._rater.rate(context, points)
        self._rater.learn(context, points)

        _, player = self._players.get(row) or self._players.setdefault(row, (server, _Player()))
        player.recent.append(
            _Shown(weapon, hit.x, hit.y, strength, hit.distance, hit.damage, rating.grade)
        )
        del player.recent[:-RECENT_HITS]
        player.grades[rating.grade] = player.grades.get(rating.grade, 0) + 1
        if rating.learning:
            player.unrated += 1
        # Ticks start again when a player returns after the plugin was reloaded.
        elif abs(hit.tick - player.last_trial_tick) >= TICKS_BETWEEN_TRIALS:
            player.last_trial_tick = hit.tick
            for trials in (everybody, player.trials.setdefault(weapon, _Trials())):
                trials.count += 1
                trials.graded += rating.grade is not Grade.ORDINARY

    def summary(self, row: int) -> dict[str, Any]:
        """docs/hits.md defines the fields."""
        if row not in self._players:
            return {**_NO_HITS, "grades": dict(_NO_HITS["grades"])}
        server, player = self._players[row]
        return _summarise(player, self._servers.get(server, {}))

    def recent(self, row: int) -> list[dict[str, Any]]:
        """Oldest first."""
        shown = self._players[row][1].recent if row in self._players else []
        return [{**hit._asdict(), "grade": hit.grade.value} for hit in shown]

    def export_row(self, row: int) -> dict[str, Any] | None:
        return _PLAYER_CHECKPOINT.dump(self._players[row][1]) if row in self._players else None

    def import_row(self, row: int, server: str, data: object) -> None:
        self._players[row] = server, _PLAYER_CHECKPOINT.load(data)

    def export_server(self, server: str) -> dict[str, Any] | None:
        return _SERVER_CHECKPOINT.dump(self._servers[server]) if server in self._servers else None

    def import_server(self, server: str, data: object) -> None:
        self._servers[server] = _SERVER_CHECKPOINT.load(data)


def _summarise(player: _Player, weapons: _ByWeapon) -> dict[str, Any]:
    compared = graded = 0
    expected = generous = 0.0
    for weapon, own in player.trials.items():
        everybody = weapons.get(weapon, own)
        others, others_graded = everybody.count - own.count, everybody.graded - own.graded
        if others >= MIN_OTHERS_TRIALS and others_graded >= 0 and own.count:
            compared += own.count
            graded += own.graded
            expected += own.count * others_graded / others
            # The others' share is an estimate too, so the player gets a standard error's doubt.
            generous += own.count * (others_graded + 1 + math.sqrt(others_graded + 1)) / others
    chance = _chance_of_at_least(graded, generous)
    return {
        "hits": sum(player.grades.values()),
        "grades": {grade.value: player.grades.get(grade, 0) for grade in Grade},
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


_NO_HITS = _summarise(_Player(), {})
