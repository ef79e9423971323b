"""What was learnt from people's aim: two small networks, and the range of people's traits."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from q2sentry.detectors.aim.jumps import LEAST_SNAP_DEG
from q2sentry.detectors.aim.readings import Readings
from q2sentry.detectors.aim.signs import ALL_SIGNS, LEARNT
from q2sentry.detectors.aim.traits import DIRECTIONS
from q2sentry.geometry import Floats

# One hit can be a fluke, or a glitch in the recording, so what it can prove is bounded.
_MOST_FOR_PLAYER, _MOST_AGAINST = 3, 4
# Taken from every hit, so that play which is merely ambiguous never adds up. The best people's play
# is just that at 10 samples a second, and so are the fastest flicks.
_TOLL, _COARSE_TOLL = 0.25, 0.75
_PROJECTILE_TOLL = 0.5  # Fewer of people's hits vouch for the network there.
# A hit that is far more like another cheat counts little for this one, so checks are named rightly.
_OTHER_CHEATS_SHARE = 0.05
# As `AimModel.shares`, for the signs that no model knows.
_SHARES = {"grid": 0.1, "delay": 0.7}


def _like(name: str) -> str:
    return name.removeprefix("projectile_")


@dataclass(frozen=True)
class Networks:
    """Several networks of one hidden layer. The first output is people, and each other a cheat."""

    hidden: Floats  # By network, input and unit. The last input is the bias.
    output: Floats  # By network, unit and output. The last unit is the bias.

    def evidence(self, measures: Floats) -> Floats:
        """For each hit and cheat, the log of how much likelier it is under that cheat."""
        units = np.maximum(measures @ self.hidden[:, :-1] + self.hidden[:, -1:], 0)
        logits = (units @ self.output[:, :-1] + self.output[:, -1:]).mean(axis=0, dtype=float)
        odds = np.exp((logits[:, 1:] - logits[:, :1]).clip(-30, 30))
        others = np.maximum(odds.sum(axis=1, keepdims=True) - odds, 0)
        return np.asarray(np.log(odds / (1 + _OTHER_CHEATS_SHARE * others)))


@dataclass(frozen=True)
class People:
    """A lead is how much more like a program a player's recent traits are than people's."""

    expectation: Floats  # From a hit's difficulty to people's traits.
    leads: Floats  # Examples of people's.
    support: Floats  # The one-class SVM's vectors, its weights and its kernel's width.
    weights: Floats
    gamma: float
    boundary: float

    def scaled(self, leads: Floats) -> Floats:
        """Clumsiness is no cheat, so only a lead counts."""
        return np.asarray(np.maximum(leads, 0) / self.spread)

    @cached_property
    def spread(self) -> Floats:
        """A standard deviation that the odd hands among the examples do not inflate."""
        low, high = np.quantile(self.leads, [0.25, 0.75], axis=0)
        return np.asarray((high - low) / 1.35 + 1e-3)

    @cached_property
    def usual(self) -> Floats:
        """The lowest and highest of each trait, above what is expected, but for the rarest."""
        return np.asarray(np.quantile(self.leads * DIRECTIONS, [0.005, 0.995], axis=0))

    def strangeness(self, leads: Floats) -> Floats:
        """The SVM's kernel sum, turned into a distance so that it does not fade to 0 far out."""
        points = self.scaled(leads)
        squares = (points**2).sum(axis=1)[:, None] - 2 * points @ self.support.T
        squares += (self.support**2).sum(axis=1)
        nearness = np.exp(-self.gamma * squares) @ self.weights / self.weights.sum()
        return np.asarray(np.sqrt(-np.log(nearness.clip(1e-300, 1)) / self.gamma))


@dataclass(frozen=True)
class AimModel:
    name: str
    aim: Networks
    trigger: Networks
    people: People
    limits: Mapping[str, float]  # By learnt sign.
    # By sign, the largest share of telling hits among any person's recent ones.
    shares: Mapping[str, float]
    about: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def identity(self) -> str:
        digest = hashlib.sha256(repr((sorted(self.limits.items()), self.people.boundary)).encode())
        for array in (*vars(self.aim).values(), *vars(self.trigger).values(), self.people.support):
            digest.update(array.astype("<f4").tobytes())
        return f"{self.name}-{digest.hexdigest()[:8]}"

    def limit_of(self, name: str) -> float:
        return ALL_SIGNS[name].limit or self.limits[_like(name)]

    def share_of(self, name: str) -> float:
        return self.shares.get(_like(name), _SHARES.get(name, 0))

    def projectile_points(self, readings: Readings) -> Floats:
        """Those of `lock`, for the hits by projectiles. NaN for all others."""
        points, shown = np.full(len(readings.thrown), np.nan), readings.thrown & readings.neared
        lock = self.aim.evidence(readings.aim[shown])[:, LEARNT.index("lock")]
        points[shown] = lock.clip(-_MOST_FOR_PLAYER, _MOST_AGAINST).round(2) - _PROJECTILE_TOLL
        return points

    def points(self, readings: Readings) -> Floats:
        """For each hit, those of every sign but the last. NaN where a sign has nothing to say."""
        learnt = np.hstack(
            [
                np.where(shown[:, None], networks.evidence(measures), np.nan)
                for networks, measures, shown in (
                    (self.aim, readings.aim, readings.aimed),
                    (self.trigger, readings.trigger, readings.pressed),
                )
            ]
        )
        rules = np.where(readings.usable[:, None] & (readings.points != 0), readings.points, np.nan)
        # Rounded, because sums differ in their last bits with the size of the batch.
        learnt = learnt.clip(-_MOST_FOR_PLAYER, _MOST_AGAINST).round(2)
        learnt[~readings.neared, LEARNT.index("lock")] = np.nan
        learnt[:, 0] -= _COARSE_TOLL * (readings.turn_deg >= LEAST_SNAP_DEG)
        return np.hstack([rules, learnt - np.where(readings.coarse, _COARSE_TOLL, _TOLL)[:, None]])
