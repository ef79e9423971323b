"""Lines of sight, measured as the plugin measures them. Angles are in degrees."""

import math
from operator import mul
from typing import NamedTuple

from q2sentry.sources.recordings.demos.effects import Point

HALF_WIDTH = 16.0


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


class Sightline:
    """From an eye to a box's centre, with the box's outline across it."""

    def __init__(self, eye: Point, box: Box) -> None:
        self._eye = eye
        self._offset = x, y, z = _offset(eye, box.centre)
        self._level = max(1, math.hypot(x, y))
        self.length = max(1, math.hypot(x, y, z))
        self.view = towards(eye, box.centre)
        # A box is wider across its corners, and from above its top adds to its height.
        self._half_width = HALF_WIDTH * max(1, (abs(x) + abs(y)) / self._level)
        self._half_height = (
            box.half_height * self._level + self._half_width * abs(z)
        ) / self.length

    @property
    def size(self) -> float:
        side = math.sqrt(self._half_width * self._half_height)
        return 2 * math.degrees(math.atan(side / self.length))

    def is_under(self, view: View) -> bool:
        yaw, pitch = map(math.radians, view.turn_to(self.view))
        return (
            abs(yaw) * max(1, self._level - HALF_WIDTH) <= self._half_width
            and abs(pitch) * max(1, self.length - HALF_WIDTH) <= self._half_height
        )

    def place_of(self, point: Point) -> tuple[float, float]:
        """Right and up on the outline, from -1 to 1."""
        (x, y, z), (to_x, to_y, to_z) = _offset(self._eye, point), self._offset
        right, ahead = (x * to_y - y * to_x) / self._level, (x * to_x + y * to_y) / self._level
        up = (z * self._level - ahead * to_z) / self.length
        perspective = self.length / max(1, (ahead * self._level + z * to_z) / self.length)
        return (
            min(1, max(-1, right * perspective / self._half_width)),
            min(1, max(-1, up * perspective / self._half_height)),
        )


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def _offset(start: Point, end: Point) -> Point:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


def _off_segment(point: Point, end: Point) -> float:
    """The segment starts at the origin."""
    along = sum(map(mul, point, end)) / (math.hypot(*end) ** 2 or 1)
    return math.dist(point, [min(1, max(0, along)) * each for each in end])
