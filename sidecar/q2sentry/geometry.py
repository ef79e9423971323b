"""Where a player's box lies from another's crosshair. Live play, demos and fights all ask here.

Angles are complex: yaw + pitch·i, in degrees, and a positive pitch looks down. Every array has an
entry for each moment, and places have x, y and z on their last axis.
"""

from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import (
    AIM,
    ATTACK,
    COMMAND,
    DEGREES_PER_UNIT,
    DISTURBED,
    ON_EARLIER_TARGET,
    ON_TARGET,
    Commands,
)

Floats = NDArray[np.floating[Any]]
Angles = NDArray[np.complexfloating[Any, Any]]
Mask = NDArray[np.bool_]

HALF_WIDTH, HALF_HEIGHT = 16, 28  # Of a standing player's box.
BEFORE_MS, AFTER_MS = 300, 200  # The commands that a hit carries, around its shot.
# A very short command turns by little but the mouse's grain, which says nothing of the hand's pace.
# Where there is one, commands are merged to about the length that the recorded people sent.
_SHORTEST_MS, _MERGED_MS = 7, 13
# The client says how long a command is. One that claims more must not push the rest out of view.
LONGEST_MS = 100
_MOST_COMMANDS = 101  # That fit a datagram.
_QUIET_TICKS, _HELD_QUIET_TICKS = 4, 5
_DEGREES = 180 / np.pi
_FARTHEST = 1e6


def wrapped(angles: Angles) -> Angles:
    yaw, pitch = (each - 360 * np.floor(each / 360 + 0.5) for each in (angles.real, angles.imag))
    return as_angles(yaw, pitch)


def as_angles(yaw: Floats, pitch: Floats) -> Angles:
    """Several times as quick as multiplying by i."""
    angles = np.empty(np.shape(yaw), np.result_type(yaw, np.complex64))
    angles.real, angles.imag = yaw, pitch
    return angles


def sixteen_bits(degrees: Floats) -> NDArray[np.int16]:
    return np.asarray(np.rint(degrees / DEGREES_PER_UNIT), np.int64).astype(np.int16)


def on_a_map(places: Floats) -> Mask:
    """Whether each is a number, and small enough to reckon with in single precision."""
    x, y, z = (abs(places[..., axis]) < _FARTHEST for axis in range(3))
    return np.asarray(x & y & z)


class Sightlines:
    """From eyes to the centres of upright boxes, which are square from above."""

    def __init__(
        self,
        eyes: Floats,
        centres: Floats,
        half_width: Floats | float = HALF_WIDTH,
        half_height: Floats | float = HALF_HEIGHT,
    ) -> None:
        self._eyes = eyes
        self._offset = x, y, z = _offset(eyes, centres)
        self._level = level = np.maximum(np.sqrt(x * x + y * y), 1)
        self.distance: Floats = np.sqrt(level * level + z * z)
        self.bearing = as_angles(_DEGREES * np.arctan2(y, x), -_DEGREES * np.arctan(z / level))
        # A box is wider across its corners, and from above its top adds to its height.
        self._width = half_width * np.maximum((abs(x) + abs(y)) / level, 1)
        self._height = (half_height * level + self._width * abs(z)) / self.distance
        self._near = np.maximum(level - half_width, 1), np.maximum(self.distance - half_width, 1)

    @property
    def outline(self) -> Angles:
        """Half the width and height of the side that faces the eye."""
        across, up = self._width / self._near[0], self._height / self._near[1]
        return as_angles(_DEGREES * across, _DEGREES * up)

    @property
    def size_deg(self) -> Floats:
        """The side of a square that looks as large."""
        side = np.sqrt(self._width * self._height)
        return np.asarray(2 * np.degrees(np.arctan(side / self.distance)))

    def error(self, views: Angles) -> Angles:
        """The turn that would put the crosshair on the centre."""
        return wrapped(self.bearing - views)

    def under(self, views: Angles) -> Mask:
        """Whether the crosshair is on the box, whatever walls there are."""
        return self.within(self.error(views))

    def within(self, error: Angles) -> Mask:
        outline = self.outline
        return np.asarray((abs(error.real) <= outline.real) & (abs(error.imag) <= outline.imag))

    def aim(self, views: Angles, enemies: NDArray[np.integer[Any]]) -> NDArray[np.void]:
        """An `AIM` for each, with this as the enemy's only place. An enemy of 0 is nobody."""
        aim, error, known = np.zeros(len(views), AIM), self.error(views), enemies > 0
        aim["enemy"], aim["on_target"] = enemies, self.within(error) & known
        aim["yaw_error"], aim["pitch_error"], aim["distance"] = (
            np.where(known, each, np.nan) for each in (error.real, error.imag, self.distance)
        )
        aim["drawn_yaw_error"], aim["drawn_pitch_error"] = aim["yaw_error"], aim["pitch_error"]
        aim["on_drawn"] = aim["on_target"]
        return aim

    def place_of(self, points: Floats) -> tuple[Floats, Floats]:
        """How far right and up on the outline the eye sees them, from -1 to 1."""
        (x, y, z), (to_x, to_y, to_z) = _offset(self._eyes, points), self._offset
        right, ahead = (x * to_y - y * to_x) / self._level, (x * to_x + y * to_y) / self._level
        up = (z * self._level - ahead * to_z) / self.distance
        scale = self.distance / np.maximum((ahead * self._level + z * to_z) / self.distance, 1)
        return (right * scale / self._width).clip(-1, 1), (up * scale / self._height).clip(-1, 1)


def directions(views: Angles) -> Floats:
    yaw, pitch = np.radians(views.real), np.radians(views.imag)
    level = np.cos(pitch)
    return np.column_stack([level * np.cos(yaw), level * np.sin(yaw), -np.sin(pitch)])


def nearness(eyes: Floats, centres: Floats, ahead: Floats) -> Floats:
    """The cosine of the angle off the `directions`. It is far cheaper than `Sightlines`."""
    x, y, z = _offset(eyes, centres)
    along = x * ahead[..., 0] + y * ahead[..., 1] + z * ahead[..., 2]
    return np.asarray(along / np.sqrt(x * x + y * y + z * z + 1e-6))


def _offset(starts: Floats, ends: Floats) -> list[Floats]:
    """x, y and z. numpy is slow along an axis of three."""
    return [ends[..., axis] - starts[..., axis] for axis in range(3)]


def aimed_commands(
    msec: NDArray[np.integer[Any]],
    flags: NDArray[np.integer[Any]],
    sent: Angles,
    error: Angles,
    on_target: Mask,
    on_earlier_target: Mask,
) -> Commands:
    """The rows that a hit carries. `flags` has ATTACK and DISTURBED."""
    commands = np.zeros(len(msec), COMMAND)
    commands["msec"] = msec.clip(max=255)
    commands["flags"] = flags | ON_TARGET * on_target | ON_EARLIER_TARGET * on_earlier_target
    commands["yaw"], commands["pitch"] = sixteen_bits(sent.real), sixteen_bits(sent.imag)
    commands["yaw_error"] = sixteen_bits(error.real)
    commands["pitch_error"] = sixteen_bits(error.imag)
    return commands


def around_shot(ms: NDArray[np.int64], shot: int) -> NDArray[np.intp]:
    """Which commands a hit carries, given the time at the end of each. The shot's is among them.

    It skips some where they are very short. `merged` gives the rest their lengths and flags.
    """
    first = max(min(int(np.searchsorted(ms, ms[shot] - BEFORE_MS)), shot - 1), 0)
    last = min(max(int(np.searchsorted(ms, ms[shot] + AFTER_MS)), shot), len(ms) - 1)
    return first + thinned(ms[first : last + 1], shot - first)


def need_merging(msec: list[int]) -> bool:
    """`msec` has the lengths of all commands but the first, which may have begun earlier."""
    return len(msec) >= _MOST_COMMANDS or min(msec, default=_SHORTEST_MS) < _SHORTEST_MS


def thinned(ms: NDArray[np.int64], shot: int) -> NDArray[np.intp]:
    """All of the commands, or those at whose ends a slower client would have sent its own."""
    times = ms.tolist()
    if not need_merging(np.diff(ms).tolist()):
        return np.arange(len(times))
    kept = [shot]
    while (earlier := bisect_right(times, times[kept[0]] - _MERGED_MS) - 1) >= 0:
        kept.insert(0, earlier)
    while (later := bisect_left(times, times[kept[-1]] + _MERGED_MS)) < len(times):
        kept.append(later)
    return np.array(kept)


def merged(
    msec: NDArray[np.integer[Any]], flags: NDArray[np.integer[Any]], kept: NDArray[np.intp]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The lengths and flags of the kept commands, each with those that were skipped before it.

    As in a slower client, a click shows even if it is over by then.
    """
    if len(kept) > 1 and kept[-1] - kept[0] < len(kept):  # None were skipped.
        return msec[kept].astype(np.int64), flags[kept].astype(np.int64)
    start = max(2 * kept[0] - kept[1] + 1, 0) if len(kept) > 1 else kept[0]
    span, firsts = slice(start, kept[-1] + 1), np.append(0, kept[:-1] + 1 - start)
    own = flags[span].astype(np.int64)
    brief = own & DISTURBED | own & ~np.append(own[0], own[:-1]) & ATTACK
    lengths = np.add.reduceat(msec[span], firsts, dtype=np.int64)
    return lengths, own[kept - start] | np.bitwise_or.reduceat(brief, firsts)


class Bursts:
    """One attacker's hits. A held trigger hits at every tick, and only some need commands."""

    def __init__(self) -> None:
        self._last: tuple[object, int, int] | None = None

    def repeats(self, victim: object, tick: int, presses: int) -> bool:
        """`presses` counts those of the trigger so far."""
        if self._last is None or self._last[0] != victim:
            return False
        _, last_tick, last_presses = self._last
        return tick - last_tick < (_HELD_QUIET_TICKS if presses == last_presses else _QUIET_TICKS)

    def carried(self, victim: object, tick: int, presses: int) -> None:
        self._last = victim, tick, presses
