"""A hit's commands in a form that can be changed, and put back."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.aim.spans import at_usual_rate, errors, turns
from q2sentry.events import ATTACK, Hit
from q2sentry.geometry import HALF_HEIGHT, HALF_WIDTH, Angles, Floats, Mask, aimed_commands


@dataclass(frozen=True)
class Aiming:
    """Each array has an entry per command. Angles do not wrap."""

    hit: Hit
    ms: Floats  # From the shot.
    view: Angles
    victim: Angles  # The direction to the victim's centre, as the source measured it.
    drawn: Angles  # The same, as the attacker's screen showed it.
    attack: Mask
    outline: complex  # Half the victim's width and height.

    @classmethod
    def of(cls, hit: Hit) -> "Aiming":
        hit = at_usual_rate(hit)
        commands = hit.commands
        ms = np.cumsum(np.maximum(commands["msec"], 1.0))
        view = np.cumsum(turns(commands), dtype=complex)
        victim = view + errors(commands)
        # A hit gives the area of the outline. Its width grows as the box shows a corner.
        distance = max(hit.distance, 2 * HALF_WIDTH)
        width = (np.tan(np.radians(hit.size_deg / 2)) * distance) ** 2 / HALF_HEIGHT
        size = complex(np.clip(width, HALF_WIDTH, HALF_WIDTH * 2**0.5), HALF_HEIGHT)
        outline = size * np.degrees(1 / (distance - HALF_WIDTH))
        attack = commands["flags"] & ATTACK > 0
        return cls(hit, ms - ms[hit.shot], view, victim, victim, attack, outline)

    @property
    def shot(self) -> int:
        return max(int(np.searchsorted(self.ms, 0, "right")) - 1, 0)

    def touching(self, victim: Angles, scale: float = 1) -> Mask:
        error = (victim - self.view) / scale
        across, up = abs(error.real), abs(error.imag)
        return np.asarray((across <= self.outline.real) & (up <= self.outline.imag))

    def sampled(self, ms: Floats) -> "Aiming":
        """As commands at these times would have had it. The gun goes off in the one at 0."""
        view, victim, drawn = (
            np.interp(ms, self.ms, angles) for angles in (self.view, self.victim, self.drawn)
        )
        # A click is in the first command after it, even if it is over by then.
        clicks = np.cumsum(self.attack)[np.searchsorted(self.ms, ms, "right") - 1]
        nearest = np.rint(np.interp(ms, self.ms, np.arange(len(self.ms)))).astype(int)
        attack = self.attack[nearest] | (np.diff(clicks, prepend=clicks[0]) > 0)
        return replace(self, ms=ms, view=view, victim=victim, drawn=drawn, attack=attack)

    def as_hit(self) -> Hit:
        msec = np.diff(np.rint(self.ms)).astype(int)
        msec = np.concatenate([msec[:1], msec]).clip(1) if len(msec) else np.ones(1, int)
        leaping = not np.array_equal(self.victim, self.drawn)
        before = np.interp(self.ms - 100, self.ms, self.victim) if leaping else self.victim
        commands = aimed_commands(
            msec,
            ATTACK * self.attack,
            self.view,
            self.victim - self.view,
            self.touching(self.victim),
            self.touching(before),
        )
        return replace(self.hit, commands=commands, shot=self.shot)


Change = Callable[[Aiming, Generator], Aiming]


def in_turn(*changes: Change) -> Change:
    def all_of_them(aiming: Aiming, random: Generator) -> Aiming:
        for change in changes:
            aiming = change(aiming, random)
        return aiming

    return all_of_them
