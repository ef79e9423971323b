"""Traces each wound in a frame back to a shot. A wound names nobody; only a flash does."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from q2sentry.sources.recordings.demos.combat.fighter import Fighter
from q2sentry.sources.recordings.demos.combat.rays import (
    View,
    angle_off_sweep,
    distance_off_line,
    towards,
)
from q2sentry.sources.recordings.demos.combat.weapons import RAILGUN, Armoury, Weapon
from q2sentry.sources.recordings.demos.effects import Effect, Flash, Mark, Point, Sign

_MUZZLE_SLACK = 30  # Units. A shot starts beside the eye, and between two frames.
_VIEW_SLACK_DEG, _BODY_SLACK_DEG = 3.0, 7.0
# An aimbot need not look where it shoots, so the order of effects may outweigh the view by this.
_WIDEST_MISMATCH_DEG = 30
_ON_TRAIL = 3  # Units.
_IN_EXPLOSION = 20  # Units. An explosion is drawn a little short of where it does its damage.
_LONGEST_FLIGHT_S = 4
_MOST_IN_FLIGHT, _MOST_SUSPECTS = 128, 16


@dataclass(eq=False)
class Firing:
    fighter: Fighter
    frame: int
    weapon: Weapon
    trail: Mark | None = None

    @property
    def true_aim(self) -> View | None:
        return self.trail and towards(self.trail.point, self.trail.end)

    @property
    def aiming_frame(self) -> int:
        """Death forces the view, so whoever dies in firing is taken as they last lived."""
        return self.frame - (not self.fighter.at(self.frame).playing)

    def mismatch(self, point: Point) -> float:
        """By how many degrees the point lies outside of where this shot could have gone."""
        if self.trail:
            off = distance_off_line(point, self.trail.point, self.trail.end)
            return 0 if off <= _ON_TRAIL else math.inf
        eye = self.fighter.at(self.aiming_frame).eye
        slack = _BODY_SLACK_DEG if self.fighter.by_body else _VIEW_SLACK_DEG
        slack += math.degrees(math.atan2(_MUZZLE_SLACK, math.dist(eye, point)))
        return self.angle_to(point) - slack - self.weapon.spread_deg

    def angle_to(self, point: Point) -> float:
        last = self.fighter.at(self.aiming_frame)
        first = self.fighter.at(self.fighter.steady_back(self.aiming_frame, 1))
        return angle_off_sweep(towards(last.eye, point), first.view, last.view)


class Causes:
    """Takes a level's frames in order, and remembers the projectiles in flight."""

    def __init__(self, armoury: Armoury, seconds: Sequence[float]) -> None:
        self._armoury = armoury
        self._seconds = seconds
        self._flying: deque[tuple[Firing, Point]] = deque(maxlen=_MOST_IN_FLIGHT)

    def firings(
        self, frame: int, effects: Sequence[Effect], fighters: Mapping[int, Fighter]
    ) -> dict[int, Firing]:
        """By their flash's place among the effects."""
        firings, trail = {}, None
        for place, effect in enumerate(effects):
            if isinstance(effect, Mark):
                trail = effect if effect.sign is Sign.TRAIL else trail
            elif effect.slot in fighters and (
                firing := self._firing(fighters[effect.slot], frame, effect, trail)
            ):
                firings[place] = firing
                trail = None if firing.trail else trail
        return firings

    def _firing(
        self, fighter: Fighter, frame: int, flash: Flash, trail: Mark | None
    ) -> Firing | None:
        weapon = self._armoury.weapon(flash.code, fighter.at(frame).gun)
        if not weapon or not (fighter.at(frame).playing or fighter.at(frame - 1).playing):
            return None
        firing = Firing(fighter, frame, weapon)
        eye = fighter.at(firing.aiming_frame).eye
        # A client may be sent a trail without its flash.
        if weapon is RAILGUN and trail and math.dist(trail.point, eye) < 4 * _MUZZLE_SLACK:
            firing.trail = trail
        if weapon.speed:
            self._flying.append((firing, eye))
        return firing

    def wounds(
        self, frame: int, effects: Sequence[Effect], firings: Mapping[int, Firing]
    ) -> Iterator[tuple[Firing, Mark]]:
        marks = [(place, each) for place, each in enumerate(effects) if isinstance(each, Mark)]
        explosions = [
            (mark.point, self._landed(frame, mark.point, explodes=True))
            for mark in [each for _, each in marks if each.sign is Sign.EXPLOSION][:_MOST_SUSPECTS]
        ]
        instant = [
            (place, firing)
            for place, firing in firings.items()
            if firing.weapon.traced and not firing.weapon.speed
        ]
        last: tuple[Point, Firing | None] | None = None
        for place, mark in marks:
            if mark.sign not in (Sign.BLOOD, Sign.SPARKS):
                continue
            blasts = [each for each in explosions if math.dist(each[0], mark.point) < _IN_EXPLOSION]
            if blasts:
                cause = min(blasts, key=lambda each: math.dist(each[0], mark.point))[1]
            elif not mark.on_surface:
                continue
            elif last and last[0] == mark.point:  # Sparks off armour, and then blood.
                cause = last[1]
            else:
                cause = self._cause(frame, mark.point, place, instant)
            last = mark.point, cause
            if cause:
                yield cause, mark

    def _cause(
        self, frame: int, point: Point, place: int, instant: list[tuple[int, Firing]]
    ) -> Firing | None:
        """A gun's wounds come just before its flash, unless a full packet reordered them."""
        if self._armoury.is_action:  # Its flashes lag, so their order says nothing.
            fits = [each for _, each in instant[:_MOST_SUSPECTS] if each.mismatch(point) <= 0]
            return min(fits, key=lambda each: each.angle_to(point), default=None)
        later = [firing for at, firing in instant if at > place]
        mismatch = later[0].mismatch(point) if later else math.inf
        if mismatch <= 0:
            return later[0]
        if bolt := self._landed(frame, point, explodes=False):
            return bolt
        for firing in (later + [firing for at, firing in instant if at < place])[:_MOST_SUSPECTS]:
            if firing.mismatch(point) <= 0:
                return firing
        return later[0] if mismatch <= _WIDEST_MISMATCH_DEG else None

    def _landed(self, frame: int, point: Point, *, explodes: bool) -> Firing | None:
        """Takes out of the air the projectile that would be at this point by now."""
        now, fits = self._seconds[frame], []
        while self._flying and now - self._seconds[self._flying[0][0].frame] > _LONGEST_FLIGHT_S:
            self._flying.popleft()
        for flight in self._flying:
            firing, start = flight
            speed = firing.weapon.speed
            flown = speed * (now - self._seconds[firing.frame])
            late = abs(math.dist(start, point) - flown) / (0.1 * speed + 2 * _MUZZLE_SLACK)
            if firing.weapon.explodes == explodes and late <= 1:
                fits.append((late, flight))
        for _, flight in sorted(fits, key=lambda fit: fit[0])[:_MOST_SUSPECTS]:
            if flight[0].mismatch(point) <= 0:
                self._flying.remove(flight)
                return flight[0]
        return None
