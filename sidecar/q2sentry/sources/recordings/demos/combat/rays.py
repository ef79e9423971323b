"""How near a shot passed to a point, for one shot at a time. Angles are in degrees."""

import math
from operator import mul
from typing import NamedTuple

from q2sentry.sources.recordings.demos.effects import Point


class View(NamedTuple):
    yaw: float
    pitch: float  # Positive looks down.

    def turn_to(self, other: "View") -> "View":
        return View(_wrapped(other.yaw - self.yaw), _wrapped(other.pitch - self.pitch))

    def angle_to(self, other: "View") -> float:
        return math.hypot(*self.turn_to(other))


class Box(NamedTuple):
    centre: Point
    half_height: float


def towards(eye: Point, point: Point) -> View:
    x, y, z = _offset(eye, point)
    return View(math.degrees(math.atan2(y, x)), -math.degrees(math.atan2(z, math.hypot(x, y))))


def angle_off_sweep(view: View, first: View, last: View) -> float:
    """How far `view` is from anywhere that the crosshair passed between two frames."""
    sweep, turn = first.turn_to(last), first.turn_to(view)
    squeeze = math.cos(math.radians(view.pitch))  # Yaw counts for less near the poles.
    return _off_segment((turn.yaw * squeeze, turn.pitch, 0), (sweep.yaw * squeeze, sweep.pitch, 0))


def distance_off_line(point: Point, start: Point, end: Point) -> float:
    return _off_segment(_offset(start, point), _offset(start, end))


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def _offset(start: Point, end: Point) -> Point:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


def _off_segment(point: Point, end: Point) -> float:
    """The segment starts at the origin."""
    along = sum(map(mul, point, end)) / (math.hypot(*end) ** 2 or 1)
    return math.dist(point, [min(1, max(0, along)) * each for each in end])
