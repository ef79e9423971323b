"""Each player's hits and grades, and how they compare with everybody else's.

Against their own history, everything that an aimbot does is ordinary. So the contexts are shared
by all who use a weapon on a server, and a player stands out by earning too many of its grades.
"""

import math
import sys
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import NonNegativeInt

from q2sentry.detectors.hits.accuracy import ShotCounts
from q2sentry.detectors.hits.recent import RecentHits, ShownHit
from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.detectors.state import ByServer, Objects
from q2sentry.events import Hit
from q2sentry.evidence.parts import Evidence, Impacts, Part, Sentence
from q2sentry.ratings.boundary import Grade
from q2sentry.ratings.rater import Rater

MAX_WEAPONS = 24  # Per server. Any more share the context "other".
# The hits of a burst are nearly the same shot, so only its first counts as a trial.
TICKS_BETWEEN_TRIALS = 5
MIN_OTHERS_TRIALS = 100
# Strict, because it is asked of every player again and again.
CHANCE_LIMIT = 1e-4
# How a server's people shoot changes slowly, and fits are most of what a hit costs.
_RENEWAL_SHARE = 1.0


@dataclass(slots=True)
class _Trials:
    count: NonNegativeInt = 0
    graded: NonNegativeInt = 0


_ByWeapon = dict[str, _Trials]


@dataclass(slots=True)
class _Player:
    server: str = ""
    by_weapon: dict[str, NonNegativeInt] = field(default_factory=dict)
    grades: dict[Grade, NonNegativeInt] = field(default_factory=dict)
    unrated: NonNegativeInt = 0
    trials: _ByWeapon = field(default_factory=dict)
    last_trial_tick: int = -TICKS_BETWEEN_TRIALS
    recent: RecentHits = field(default_factory=RecentHits)


_UNSEEN = _Player()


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


class HitDetector(Detector):
    """It makes no claim, since good players earn grades too. Its caller runs the rater's fits."""

    name = "hits"
    blank_record: ClassVar = {"hits": _summarise(_UNSEEN, {}), "weapons": {}}
    rater: Rater

    def __init__(self, config: DetectorConfig) -> None:
        self.rater = Rater(
            config.hit_nu, config.hit_nu_by_context, config.hit_contexts, _RENEWAL_SHARE
        )
        self.shots = ShotCounts()
        self._players = Objects(_Player, lasts="visit")
        self._servers = ByServer(_ByWeapon)

    def observe(self, play: Play) -> list[int]:
        for row, shot in play.shots:
            self.shots.count_shot(row, play.seats[row], shot)
        for row, _, hit in play.hits:
            self.shots.count_hit(row, hit)
            self._count(row, play.seats[row].server_name, hit)
        return []

    def claims(self, row: int) -> list[Claim]:
        return []

    def examine(self, row: int) -> Examination:
        tally = self.summary(row)
        if not tally["hits"]:
            return Examination("not_examined", "no hit was seen")
        if not tally["compared"]:
            return Examination("undecided", "too few hits by others are known to compare them")
        if tally["beyond_chance"]:
            return Examination(
                "undecided", "lands more hard shots than the others, as the best players do"
            )
        return Examination("clear", "lands hard shots about as often as the others do, or less")

    def evidence(self, row: int) -> Evidence:
        tally = self.summary(row)
        accuracy = [Sentence(each.sentence) for each in self.shots.accuracy(row)]
        if not tally["hits"]:
            return Evidence(accuracy)
        grades = ", ".join(f"{count} {grade}" for grade, count in tally["grades"].items() if count)
        parts: list[Part] = [Sentence(f"Hits, by how hard they were: {grades}.")]
        if tally["unrated"]:
            early = f"{tally['unrated']} came too early to be graded, and count as ordinary."
            parts.append(Sentence(early))
        if tally["compared"]:
            parts.append(
                Sentence(
                    f"{tally['graded_share']:.0%} were hard shots, against "
                    f"{tally['others_share']:.0%} for everybody else with the same weapons."
                )
            )
        rows = self._players[row].recent.rows()
        recent = [dict(zip(ShownHit._fields, hit, strict=True)) for hit in rows]
        return Evidence([*accuracy, *parts, Impacts(recent)])

    def record(self, row: int) -> dict[str, Any]:
        by_weapon = self._players.get(row, _UNSEEN).by_weapon
        weapons = {weapon: {"shots": None, "hits": hits} for weapon, hits in by_weapon.items()}
        return {"hits": self.summary(row), "weapons": weapons | self.shots.weapons(row)}

    def summary(self, row: int) -> dict[str, Any]:
        """docs/api.md defines the fields."""
        player = self._players.get(row, _UNSEEN)
        return _summarise(player, self._servers.get(player.server, {}))

    def _count(self, row: int, server: str, hit: Hit) -> None:
        weapons = self._servers.setdefault(server, {})
        weapon = hit.weapon if hit.weapon in weapons or len(weapons) < MAX_WEAPONS else "other"
        weapon = sys.intern(weapon)  # Otherwise every kept hit holds a copy.
        everybody = weapons.get(weapon) or weapons.setdefault(weapon, _Trials())
        context, points = f"{server}/{weapon}", [(hit.x, hit.y, hit.strength)]
        [rating] = self.rater.rate(context, points)
        self.rater.learn(context, points)

        player = self._players.get(row) or self._players.setdefault(row, _Player(server))
        player.by_weapon[weapon] = player.by_weapon.get(weapon, 0) + 1
        player.recent.add(weapon, points[0], hit.distance, hit.damage, rating.grade)
        player.grades[rating.grade] = player.grades.get(rating.grade, 0) + 1
        if rating.learning:
            player.unrated += 1
        # Ticks start again when a player returns after the plugin was reloaded.
        elif abs(hit.tick - player.last_trial_tick) >= TICKS_BETWEEN_TRIALS:
            player.last_trial_tick = hit.tick
            for trials in (everybody, player.trials.setdefault(weapon, _Trials())):
                trials.count += 1
                trials.graded += rating.grade is not Grade.ORDINARY
