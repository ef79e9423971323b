"""The commands around many shots, as arrays with a row for each hit and a column for each command.

Angles are complex: yaw + pitch·i, in degrees.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import COMMAND, DEGREES_PER_UNIT, TICKS_PER_SECOND, Commands, Hit
from q2sentry.geometry import (
    HALF_WIDTH,
    LONGEST_MS,
    Angles,
    Floats,
    Mask,
    merged,
    need_merging,
    thinned,
)

Columns = NDArray[np.intp]
Values = TypeVar("Values", bound=NDArray[Any])

TICK_MS = 1000 / TICKS_PER_SECOND
_BEFORE_MS, _AFTER_MS = 350, 250
_MOST_BEFORE, _MOST_AFTER = 60, 40  # Commands. A plugin that cuts its own spans stops there too.
_LEAST_BEFORE_MS = 200
_MARGIN = 3  # Columns that are never valid, so that every command has neighbours.


class Spans:
    """Every shot is in the column `shot`. Beyond a hit's commands, its row repeats the last."""

    def __init__(self, hits: Sequence[Hit]) -> None:
        counts, shots = np.array([(len(hit.commands), hit.shot) for hit in hits]).T[:, :, None]
        self.shot = min(int(shots.max()), _MOST_BEFORE) + _MARGIN
        offsets = np.arange(-self.shot, min(int((counts - shots).max()), _MOST_AFTER) + _MARGIN)
        first = np.maximum(shots - _MOST_BEFORE, 0)
        last = np.minimum(counts, shots + _MOST_AFTER) - 1
        numbers = np.clip(shots + offsets, first, last)
        packed = np.frombuffer(b"".join([hit.commands.tobytes() for hit in hits]), COMMAND)
        commands = packed.take(numbers + np.cumsum(counts)[:, None] - counts)

        self._earlier: dict[float, tuple[Columns, Floats]] = {}
        self.columns = np.arange(len(offsets))
        self.msec: Floats = commands["msec"].clip(1, LONGEST_MS).astype(np.float32)
        self.per_ms: Floats = 1 / self.msec  # numpy is slow to divide complex numbers.
        self.ms: Floats = np.cumsum(self.msec, axis=1)  # From the shot.
        self.ms -= self.ms[:, [self.shot]]
        self.valid: Mask = (numbers == shots + offsets) & self._within(-_BEFORE_MS, _AFTER_MS)
        self.stepped: Mask = self.valid & earlier(self.valid)  # The turn into it is known.
        self.flags: NDArray[np.uint8] = commands["flags"].copy()
        self.turn: Angles = turns(commands)
        # How much further each command turned than the pace of the one before would have.
        self.jolt: Angles = self.turn - earlier(self.turn * self.per_ms) * self.msec
        self.jolt *= self.stepped & earlier(self.stepped)
        self.error: Angles = errors(commands)
        self.drawn_error = self._drawn_error()
        distances = np.array([hit.distance for hit in hits], np.float32)
        self.half_width: Floats = np.degrees(HALF_WIDTH / distances.clip(2 * HALF_WIDTH, 4000))
        self.usual_msec: Floats = np.mean(self.msec, axis=1, where=self.valid)
        # In sampled play a shot falls between two rows, so the one after it counts as well.
        self.to_shot: Mask = self.columns <= self.shot + 1

    def in_widths(self, error: Angles) -> Angles:
        """In the victim's half widths."""
        return error * (1 / self.half_width[:, None])

    def flagged(self, bits: int) -> Mask:
        return self.flags & bits > 0

    def during(self, after_ms: float, until_ms: float) -> Mask:
        return self.valid & self._within(after_ms, until_ms)

    def ago(self, values: Angles, ms: float) -> Angles:
        """The values as they were that much earlier, on a straight line between commands."""
        if ms not in self._earlier:
            rows = np.arange(len(self.ms))[:, None]
            times = self.ms + 1e5 * rows  # All rows on one rising line.
            places = np.interp(times - ms, times.ravel(), np.arange(times.size))
            places = np.maximum(places, rows * len(self.columns))
            whole = places.astype(np.intp)
            self._earlier[ms] = whole, (places - whole).astype(np.float32)
        before, share = self._earlier[ms]
        start = values.take(before)
        return np.asarray(start + share * (values.take(before + 1, mode="clip") - start))

    def _within(self, after_ms: float, until_ms: float) -> Mask:
        return (self.ms > after_ms) & (self.ms <= until_ms)

    def _drawn_error(self) -> Angles:
        """The error to where the attacker's screen showed the victim.

        The plugin measures to the newest frame, so its victim leaps ten times a second. A client
        draws each leap spread over the next 100 ms. The attacker's own movement is smooth, and
        that tells the two apart. A source with a smooth victim has no leaps, and is left alone.
        """
        pace = (self.turn + change(self.error)) * self.per_ms
        around = earlier(pace), later(pace)
        usual = _median(*(each.view(np.float32) for each in (pace, *around))).view(np.complex64)
        known = earlier(self.stepped) & later(self.stepped) & (self.msec < TICK_MS / 2)
        leaps = (pace - usual) * self.msec * known
        # What is still to be drawn is the sum of the last 100 ms of leaps, the older the less.
        total, moment = np.cumsum(leaps, axis=1), np.cumsum(leaps * self.ms, axis=1)
        total, moment = total - self.ago(total, TICK_MS), moment - self.ago(moment, TICK_MS)
        return np.asarray(self.error - total + (self.ms * total - moment) * (1 / TICK_MS))


def is_cut_short(hit: Hit) -> bool:
    """Whether its source ran out of room for commands before they showed the aim."""
    return hit.shot >= _MOST_BEFORE and hit.commands["msec"][: hit.shot].sum() < _LEAST_BEFORE_MS


def at_usual_rate(hit: Hit) -> Hit:
    """Merges very short commands, since the measures compare each command with the next."""
    msec = hit.commands["msec"]
    if not need_merging(msec[1:].tolist()):
        return hit
    kept = thinned(np.cumsum(msec, dtype=np.int64), hit.shot)
    commands = hit.commands[kept]
    lengths, commands["flags"] = merged(msec, hit.commands["flags"], kept)
    commands["msec"] = lengths.clip(max=255)
    return replace(hit, commands=commands, shot=int(np.searchsorted(kept, hit.shot)))


def turns(commands: Commands) -> Angles:
    """Differences of 16-bit angles wrap around by themselves."""
    return _degrees(change(commands["yaw"]), change(commands["pitch"]))


def errors(commands: Commands) -> Angles:
    return _degrees(commands["yaw_error"], commands["pitch_error"])


def earlier(values: Values, by: int = 1) -> Values:
    shifted = np.empty(values.shape, values.dtype)
    shifted.ravel()[by:] = values.ravel()[:-by]  # One copy is quicker than one for each row.
    shifted[..., :by] = values[..., :1]
    return cast(Values, shifted)


def later(values: Values) -> Values:
    return cast(Values, np.concatenate([values[..., 1:], values[..., -1:]], axis=-1))


def change(values: Values) -> Values:
    return cast(Values, values - earlier(values))


def at(values: Values, columns: Columns) -> Values:
    """One value from each row."""
    return cast(Values, values[np.arange(len(values)), columns])


def highest(values: Values) -> Values:
    """Of each row. For rows as short as these, twice as quick as `max`."""
    return at(values, values.argmax(axis=1))


def shares(where: Mask) -> Floats:
    """The weights of a mean over those commands."""
    weights = where.astype(np.float32)
    weights /= np.maximum(np.vecdot(weights, weights), 1)[:, None]
    return weights


def mean(values: Floats | Mask, weights: Floats) -> Floats:
    return np.asarray(np.vecdot(values, weights))


def rms(values: Floats, weights: Floats) -> Floats:
    return np.sqrt(mean(values * values, weights))


def reach(steps: Angles) -> Floats:
    """The furthest that the steps lead from their start."""
    return highest(abs(np.cumsum(steps, axis=1)))


def _degrees(yaw: NDArray[np.int16], pitch: NDArray[np.int16]) -> Angles:
    return np.asarray((yaw + np.complex64(1j) * pitch) * DEGREES_PER_UNIT)


def _median(first: Floats, second: Floats, third: Floats) -> Floats:
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
