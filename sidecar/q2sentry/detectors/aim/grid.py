"""Finds a pull by the amounts that it adds between the mouse's whole steps.

A plain mouse turns the view by multiples of one step, its grid. People leave that grid too, so
being off it says nothing. A stretch counts only if it shows a mouse with something laid over it:

- The changes from one turn to the next are still whole steps. A stick, a filter and a zoomed mouse
  have no such steps underneath.
- Some turns are well under one step. Acceleration only ever makes a step larger.
- No other step fits the turns, as one does after a change of sensitivity.
- The same player is on the grid while no enemy is near. With a stick beside the mouse, or a
  drifting one, they are not.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.aim.stretches import FAR, NEAR, Stretch
from q2sentry.events import DEGREES_PER_UNIT, DISTURBED
from q2sentry.geometry import Floats, Mask

# Sizes are in the engine's 16-bit units. Rounding moves each by up to 1, so a finer grid is a blur.
_LARGEST, _FINEST_STEP, _FINEST_OTHER_STEP = 255, 6, 4
_STEPS = np.exp(np.arange(np.log(_FINEST_OTHER_STEP), np.log(_LARGEST / 2), 0.004))
_SHORTEST_MS = 8  # Shorter commands are merged, which leaves their turns on the grid.
_KEPT = 0.95  # Of the counts, with each stretch.
_LEAST_TURNS, _LEAST_FIT = 150, 0.2
_LEAST_FAR, _MOST_OFF_WHILE_FAR = 50, 0.3
_TIMES_AS_OFTEN = 4  # Off the grid near enemies, against far from them.
_LEAST_NEAR, _LEAST_OFF = 12, 8
_PULLS_PER_MS = np.arange(0, 0.016, 0.0005)  # Shares of the error.
_LEAST_WHOLE, _LEAST_SIGMAS = 0.72, 3.5
_SMALL_SHARE, _LEAST_SMALL = 0.65, 4
_OTHER_STEP_FITS = 0.9
_OTHER_CAUSE, _ON_THE_GRID = -0.25, -0.05


class Pull(NamedTuple):
    points: float
    tick: int
    example: str = ""


@dataclass(slots=True)
class _Axis:
    sizes: Floats = field(default_factory=lambda: np.zeros(_LARGEST + 1, np.float32))
    step: float = 0.0  # Or 0 while there is no grid.
    gaps: Mask = field(default_factory=lambda: np.ones(_LARGEST + 1, np.bool_))  # By size.
    # Counts of turns with no enemy about and with one near, and of those that were off the grid.
    far: float = 0.0
    off_while_far: float = 0.0
    near: float = 0.0
    off_while_near: float = 0.0

    @property
    def leaves_it_for_enemies(self) -> bool:
        return self.off_while_near * self.far > _TIMES_AS_OFTEN * self.off_while_far * self.near

    @property
    def has_grid(self) -> bool:
        steady = self.off_while_far <= _MOST_OFF_WHILE_FAR * self.far
        return self.step > 0 and self.far >= _LEAST_FAR and steady

    def follow(self, sizes: NDArray[np.int32], turned: Mask, near: Mask, far: Mask) -> Mask:
        """Learns from the turns that no pull can be in, and says which are off the grid."""
        self.sizes *= _KEPT
        self.sizes += np.bincount(sizes[turned & ~near], minlength=len(self.sizes))
        off = turned & self.gaps.take(sizes, mode="clip")
        if off.any() and (total := self.sizes.sum()) >= _LEAST_TURNS:
            fits = _templates()[0] @ self.sizes
            best = int(fits.argmax())
            self.step = float(_STEPS[best]) if fits[best] >= _LEAST_FIT * total else 0.0
            self.gaps = _gaps(self.sizes, self.step)
            off = turned & self.gaps.take(sizes, mode="clip")
        if self.step and (seen := np.count_nonzero(turned & far)):
            self.far = _KEPT * self.far + int(seen)
            self.off_while_far = _KEPT * self.off_while_far + int(np.count_nonzero(off & far))
        if self.step and (seen := np.count_nonzero(turned & near)):
            self.near = _KEPT * self.near + int(seen)
            self.off_while_near = _KEPT * self.off_while_near + int(np.count_nonzero(off & near))
        return off


@dataclass(slots=True)
class Mouse:
    """It is learnt again within seconds, so it need not be saved."""

    axes: tuple[_Axis, _Axis] = field(default_factory=lambda: (_Axis(), _Axis()))

    @property
    def has_grid(self) -> bool:
        return any(axis.has_grid for axis in self.axes)

    def judge(self, stretch: Stretch) -> Pull | None:
        """None where the stretch says nothing."""
        ms = np.cumsum(stretch.steps["msec"], dtype=np.int32)
        beats = ms // _SHORTEST_MS
        kept = np.flatnonzero(beats[1:] != beats[:-1]) + 1
        views, steps = stretch.steps["view"][kept], stretch.steps.take(kept[1:])
        free = steps["flags"] & DISTURBED == 0
        near, far = free & (steps["flags"] & NEAR > 0), steps["flags"] & FAR > 0
        verdicts = []
        for number, axis in enumerate(self.axes):
            turns = (views[1:, number] - views[:-1, number]).astype(np.int32)
            sizes = abs(turns)
            turned = free & (sizes > 1) & (sizes <= _LARGEST)
            off = axis.follow(sizes, turned, near, far) & near
            if not axis.has_grid or np.count_nonzero(turned & near) < _LEAST_NEAR:
                continue
            if (count := np.count_nonzero(off)) < _LEAST_OFF:
                verdicts.append(Pull(_ON_THE_GRID, stretch.first_tick))
                continue
            pulled = (
                axis.leaves_it_for_enemies
                and np.count_nonzero(sizes[off] <= _SMALL_SHARE * axis.step) >= _LEAST_SMALL
                and not _has_other_step(sizes[off])
                and any(
                    _steps_show(turns, errors, np.diff(ms[kept]), off, axis.step)
                    for errors in steps["errors"][:, number].T
                )
            )
            tick = stretch.first_tick + int(steps["tick"][off][count // 2])
            step_deg = axis.step * DEGREES_PER_UNIT
            example = (
                f"{count} turns near an enemy fell between the mouse's steps of {step_deg:.2f}°"
            )
            verdicts.append(Pull(1 if pulled else _OTHER_CAUSE, tick, example))
        if not verdicts:
            return None
        return max(verdicts)._replace(points=sum(each.points for each in verdicts))


def _has_other_step(sizes: NDArray[np.int32]) -> bool:
    fitting = _templates()[1] @ np.bincount(sizes, minlength=_LARGEST + 1).astype(np.float32)
    return bool(fitting.max() >= _OTHER_STEP_FITS * len(sizes))


def _steps_show(
    turns: NDArray[np.int32],
    errors: NDArray[np.int16],
    msec: NDArray[np.int32],
    off: Mask,
    step: float,
) -> bool:
    """Whether the turns change by whole steps, once a pull of some strength is taken out of them.

    A pull changes little from one command to the next, so it need be known only roughly.
    """
    at = np.flatnonzero(off[2:] | off[1:-1]) + 2
    # A program may go by the error of this command, or by that of the one before.
    pulls = np.array(
        [errors[at - back] * msec[at] - errors[at - back - 1] * msec[at - 1] for back in (0, 1)]
    )
    changes = abs(turns[at] - turns[at - 1] - _PULLS_PER_MS[:, None, None] * pulls) / step
    moved = changes > 0.25
    whole = (moved & (abs(changes - np.rint(changes)) < 0.25)).sum(axis=-1)
    count = moved.sum(axis=-1)
    # By chance, at most half of the changes are whole.
    beyond_chance = 2 * whole - count > _LEAST_SIGMAS * np.sqrt(count)
    return bool((beyond_chance & (whole >= _LEAST_WHOLE * count)).any())


def _gaps(counts: Floats, step: float) -> Mask:
    """The sizes that are off the grid. Some clients round coarsely, so a usual size never is."""
    sizes = np.arange(len(counts))
    if not step:
        return sizes >= 0
    width = 2 * round(step) + 1
    around = np.convolve(counts, np.full(width, 1 / width), "same")
    between = abs(sizes - step * np.rint(sizes / step)) > 1.2 + 0.004 * sizes
    return np.asarray(between & (counts <= around))


@cache
def _templates() -> tuple[Floats, Floats]:
    """By step and size: how much better than chance the size fits, and whether it fits at all."""
    sizes = np.arange(_LARGEST + 1)
    better, fits = np.zeros((2, len(_STEPS), len(sizes)), np.float32)
    for row, step in enumerate(_STEPS.tolist()):  # All at once would take 10 MB.
        apart = abs(sizes - step * np.maximum(np.rint(sizes / step), 1))
        fits[row] = apart < 1 + 0.002 * sizes
        if step >= _FINEST_STEP:
            reach = min(max(0.22 * step, 1.5), 4)
            better[row] = np.maximum(1 - (apart / reach) ** 2, 0) - 4 / 3 * reach / step
    return better, fits
