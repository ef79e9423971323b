"""Finds whom a shot's wounds were on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from q2sentry.events import HitKind
from q2sentry.geometry import HALF_WIDTH
from q2sentry.sources.recordings.demos.combat.causes import Firing
from q2sentry.sources.recordings.demos.combat.fighter import Fighter
from q2sentry.sources.recordings.demos.combat.rays import Box
from q2sentry.sources.recordings.demos.effects import Mark, Point, Sign

# How many units a wound may lie off a box, by whether its owner lost health: yes, no, unknown.
_REACH = {True: 40.0, False: 1.0, None: 16.0}
_BLAST_RADIUS = 120
_SHARES = np.linspace(0, 1, 4)[:, None]


class Wound(NamedTuple):
    """All that one shot did to one player."""

    firing: Firing
    victim: Fighter
    kind: HitKind
    point: Point
    box: Box  # Where the victim was at that instant.


class Victims:
    """Everybody's box at several instants since the frame before, as shots fall between frames."""

    def __init__(self, frame: int, fighters: Iterable[Fighter]) -> None:
        self._frame = frame
        self._fighters = [
            fighter
            for fighter in fighters
            if not fighter.at(frame).absent or fighter.at(frame - 1).playing
        ]
        paths, heights = [], []
        for fighter in self._fighters:
            earlier, before, now = (fighter.at(frame - back) for back in (2, 1, 0))
            start = before if before.playing and (now.steady or not now.playing) else now
            # A hit knocks its victim off course, so the course before it counts too.
            came_from = earlier if start is before and before.steady else start
            paths.append((came_from.box.centre, start.box.centre, now.box.centre))
            heights.append(max(start.box.half_height, now.box.half_height))
        came, began, ended = np.reshape(paths, (-1, 3, 1, 3)).swapaxes(0, 1)
        ways = [began + _SHARES * (ended - began), began + _SHARES * (began - came)]
        self._centres = np.concatenate(ways, axis=1)  # By fighter, instant and axis.
        self._halves = np.reshape([(HALF_WIDTH, HALF_WIDTH, each) for each in heights], (-1, 1, 3))
        losses = [fighter.loss_at(frame) for fighter in self._fighters]
        self._hurt = [None if loss is None else loss > 0 for loss in losses]
        self._reach = np.array([_REACH[hurt] for hurt in self._hurt])

    def of(self, firing: Firing, marks: Sequence[Mark]) -> Iterator[Wound]:
        """Corpses and the attacker take their share of the wounds, and are then left out."""
        if not self._fighters:
            return
        found = self._in_blast(marks) if firing.weapon.explodes else self._struck(firing, marks)
        for index, kind, point in found:
            victim = self._fighters[index]
            alive = victim.at(self._frame - 1).playing or victim.at(self._frame).playing
            if alive and victim is not firing.fighter:
                centre = self._centres[index, self._gaps(point)[index].argmin()].tolist()
                box = Box(tuple(centre), float(self._halves[index, 0, 2]))
                yield Wound(firing, victim, kind, point, box)

    def _gaps(self, point: Point) -> np.ndarray:
        """From the point to the surface of each box, at each instant."""
        beyond = np.abs(self._centres - point) - self._halves
        return np.asarray(np.abs(beyond.max(axis=2)))

    def _struck(
        self, firing: Firing, marks: Sequence[Mark]
    ) -> Iterator[tuple[int, HitKind, Point]]:
        kind = HitKind.PROJECTILE if firing.weapon.speed else HitKind.INSTANT
        own = [fighter is firing.fighter for fighter in self._fighters]
        points = defaultdict(list)
        for point in dict.fromkeys(mark.point for mark in marks):
            misfit = np.where(own, np.inf, self._gaps(point).min(axis=1) / self._reach)
            if misfit.min() <= 1:
                points[int(misfit.argmin())].append(point)
        for index, each in points.items():
            yield index, kind, tuple(np.mean(each, axis=0).tolist())

    def _in_blast(self, marks: Sequence[Mark]) -> Iterator[tuple[int, HitKind, Point]]:
        """All its blood is drawn at the explosion, once for each victim."""
        blood = [mark for mark in marks if mark.sign is Sign.BLOOD]
        point = marks[0].point
        distances = np.linalg.norm(self._centres - point, axis=2).min(axis=1)
        near = [
            int(index)
            for index in distances.argsort()
            if distances[index] <= _BLAST_RADIUS + HALF_WIDTH and self._hurt[index] is not False
        ]
        direct = any(mark.on_surface for mark in blood)
        for rank, index in enumerate(near[: len(blood)]):
            yield index, HitKind.PROJECTILE if direct and not rank else HitKind.SPLASH, point
