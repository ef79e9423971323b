"""Adds stretches of a player's commands to their suspicions, as `scoring` adds their hits."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from q2sentry.detectors.aim.grid import Mouse
from q2sentry.detectors.aim.shooter import Shooter, Suspicion
from q2sentry.detectors.aim.signs import OTHER_SIGNS
from q2sentry.detectors.aim.stretches import ON_EACH_PLACE, Gathering, Stretch
from q2sentry.detectors.aim.waits import DELAYS_MS, presses
from q2sentry.geometry import Floats


@dataclass(slots=True)
class Follower:
    """What is kept of a player's stream while they play. Only their suspicions are saved."""

    gathering: Gathering = field(default_factory=Gathering)
    mouse: Mouse = field(default_factory=Mouse)
    totals: Floats = field(default_factory=lambda: np.zeros((len(ON_EACH_PLACE), len(DELAYS_MS))))

    def score(self, shooter: Shooter, stretch: Stretch) -> Iterator[tuple[str, Suspicion]]:
        """Yields the sign and its suspicion, for each telling moment."""
        if pull := self.mouse.judge(stretch):
            suspicion = shooter.suspicion("grid")
            if suspicion.add(OTHER_SIGNS["grid"], pull.points, pull.tick):
                suspicion.note(pull.example)
                yield "grid", suspicion
        for press in presses(stretch):
            self.totals = np.maximum(self.totals + press.points, 0)
            place, delay = best = divmod(int(self.totals.argmax()), len(DELAYS_MS))
            if not (delays_ms := press.delays_ms[place]):
                continue
            suspicion = shooter.suspicion("delay")
            telling = bool(press.points[best] > 0 and self.totals[best] > press.points[best])
            if suspicion.reach(float(self.totals[best]), telling, press.tick):
                delay_ms = min(delays_ms, key=lambda each: abs(each - DELAYS_MS[delay]))
                suspicion.note(f"fired {delay_ms} ms after the crosshair met an enemy")
                yield "delay", suspicion
