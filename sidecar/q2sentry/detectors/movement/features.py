"""Counts a block's steps into histograms. A window's counts are the sum of its blocks'.

Apart from the paper's step sizes, they count only *strides*: three unbroken steps of movement with
a known view. So idling, loss and teleports shorten the evidence without bending it. They ignore
height and pitch, and see yaw in steps of 1.4°, so finer or fuller angles tell a model nothing.

These definitions are part of the model and checkpoint formats: change their versions with them.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement.blocks import (
    BLOCK_SAMPLES,
    LINKED,
    NO_YAW,
    PER_DEGREE,
    PER_UNIT,
    Packed,
)
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.events import TICKS_PER_SECOND

Counts = NDArray[np.uint16]

# Histograms over strides. Each has one or two axes: a quantity from `_strides`, and its bin edges.
AXES: dict[str, tuple[tuple[str, tuple[float, ...]], ...]] = {
    "speed": (("speed", (80, 140, 200, 260, 340, 420)),),
    "speed_change": (("speed_change", (2, 5, 10, 20, 40, 70)),),
    "view_turn": (("view_turn", (2, 5, 10, 18, 30, 50, 90)),),
    "view_jolt": (("view_jolt", (5, 9, 15, 28, 50, 90, 150)),),
    "view_reversals": (("view_reversals", (1, 2, 3, 4)),),
    "slip": (("slip", (3, 10, 25, 55, 80, 110, 150)),),
    "course_turn": (("course_turn", (1, 3, 6, 12, 25, 45, 90, 135)),),
    "zigzag": (("course_turn", (2, 10, 30, 80)), ("next_course_turn", (-60, -20, -3, 3, 20, 60))),
    "view_follows": (("slip_before", (8, 30, 70)), ("view_chase", (-25, -8, -2, 2, 8, 25))),
    "course_follows": (
        ("view_turn", (3.5, 12, 30)),
        ("course_lead", (-100, -50, -20, -6, -1.5, 1.5, 6, 20, 60)),
    ),
    "braking": (("view_turn", (2, 10, 30)), ("speed_gain", (-50, -10, 10, 50))),
}
STEP_BINS = 201  # One unit wide; the last takes all longer steps.

_SIZES = {name: math.prod(len(edges) + 1 for _, edges in axes) for name, axes in AXES.items()}
_SIZES |= {"step_size": STEP_BINS, "moving": 1}  # "moving" counts strides, view or no view.
SPANS = {
    name: slice(end - size, end)
    for (name, size), end in zip(_SIZES.items(), itertools.accumulate(_SIZES.values()), strict=True)
}
WIDTH = sum(_SIZES.values())

_SLOWEST_STEP = 3  # Units; below this, the engine's rounding decides the course.
_REVERSAL_STEPS = 8
_BLOCKS_AT_ONCE = 512  # Keeps the temporary arrays in the processor's cache.


@dataclass(frozen=True)
class _Strides:
    quantities: dict[str, NDArray[Any]]
    moving: NDArray[np.bool]
    viewed: NDArray[np.bool]


def count_blocks(blocks: Packed) -> Counts:
    counts = np.empty((len(blocks), WIDTH), np.uint16)
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        part = slice(start, start + _BLOCKS_AT_ONCE)
        counts[part] = _count(blocks[part])
    return counts


def _count(blocks: Packed) -> NDArray[np.uint8]:
    # Time runs down the first axis, so that "the step before" is a contiguous slice.
    x, y, z, yaw, _, marks = np.ascontiguousarray(blocks.transpose(2, 1, 0))
    dx, dy, dz = ((axis[1:] - axis[:-1]) * np.float32(1 / PER_UNIT) for axis in (x, y, z))
    linked = marks[1:] & LINKED != 0
    strides = _strides(dx, dy, yaw, linked, marks & NO_YAW == 0)

    # Whatever does not count lands in a spare row after the last block's.
    own_row, spare_row = np.arange(len(blocks)) * WIDTH, len(blocks) * WIDTH
    bins = np.zeros((len(AXES), *strides.viewed.shape), np.uint8)
    for cell, (name, axes) in zip(bins, AXES.items(), strict=True):
        for quantity, edges in axes:
            cell *= len(edges) + 1
            cell += binned(strides.quantities[quantity], edges)
        cell += SPANS[name].start
    places = np.empty((len(AXES) * len(strides.viewed) + BLOCK_SAMPLES - 1, len(blocks)), np.intp)
    stride_places, step_places = places[: -len(linked)].reshape(bins.shape), places[-len(linked) :]
    np.add(bins, np.where(strides.viewed, own_row, spare_row), out=stride_places)
    sizes = np.minimum(np.sqrt(dx * dx + dy * dy + dz * dz), STEP_BINS - 1).astype(np.uint8)
    np.add(sizes, np.where(linked, own_row, spare_row) + SPANS["step_size"].start, out=step_places)
    counts = tallied(places, len(blocks), WIDTH)
    counts[:, SPANS["moving"].start] = strides.moving.sum(axis=0)
    return counts


def tallied(places: NDArray[np.intp], blocks: int, width: int) -> NDArray[np.uint8]:
    """A row for each block, less the spare one. `np.bincount` would fill eight times the bytes."""
    counts = np.zeros((blocks + 1, width), np.uint8)
    np.add.at(counts.ravel(), places.ravel(), np.uint8(1))
    return counts[:-1]


def binned(values: NDArray[Any], edges: tuple[float, ...]) -> NDArray[np.uint8]:
    """For a table of values and a few edges, several times as fast as `np.digitize`."""
    above = values >= _stacked(edges)
    return np.asarray(above.view(np.uint8).sum(axis=0, dtype=np.uint8))


@functools.cache
def _stacked(edges: tuple[float, ...]) -> Floats:
    return np.array(edges, np.float32)[:, None, None]


def _strides(
    dx: Floats, dy: Floats, yaw: Packed, linked: NDArray[np.bool], known: NDArray[np.bool]
) -> _Strides:
    """Angles stay int16 until the end, so their differences wrap around by themselves."""
    step = np.sqrt(dx * dx + dy * dy)
    course = (np.arctan2(dy, dx) * np.float32(32768 / np.pi)).astype(np.int32).astype(np.int16)
    yaw = (yaw + 128) & -256
    seen = linked & known[1:] & known[:-1]
    swing = (yaw[1:] - yaw[:-1]) * seen
    # A view that stands still for a whole block may be a recorder's filler.
    seen &= swing.any(axis=0)
    moving = linked & (step > _SLOWEST_STEP)

    first, middle, last = slice(None, -2), slice(1, -1), slice(2, None)
    turn, veer = _degrees(swing), _degrees(course[1:] - course[:-1])
    slip_before = _degrees(course[middle] - yaw[1:-2])
    slip_after = course[middle] - yaw[2:-1]
    quantities = {
        "speed": step[middle] * TICKS_PER_SECOND,
        "speed_change": np.abs(_percent(step[middle], step[last])),
        "speed_gain": _percent(step[first], step[last]),
        "view_turn": np.abs(turn[middle]),
        "view_jolt": np.abs(turn[first] - 2 * turn[middle] + turn[last]),
        "view_reversals": _reversals(turn),
        "slip": np.abs(_degrees(slip_after + (swing[middle] >> 1))),
        "slip_before": np.abs(slip_before),
        "course_turn": np.abs(veer[:-1]),
        # Signed against another angle, so that left and right count alike.
        "next_course_turn": _towards(veer[1:], veer[:-1]),
        "view_chase": _towards(turn[last], slip_before),
        "course_lead": _towards(_degrees(slip_after), turn[middle]),
    }
    moving = moving[first] & moving[middle] & moving[last]
    return _Strides(quantities, moving, moving & seen[first] & seen[middle] & seen[last])


def _degrees(angles: Packed) -> Floats:
    return angles * np.float32(1 / PER_DEGREE)


def _percent(before: Floats, after: Floats) -> Floats:
    return 200 * (after - before) / (after + before + 1e-3)


def _towards(angle: Floats, reference: Floats) -> Floats:
    return angle * np.copysign(np.float32(1), reference)


def _reversals(turn: Floats) -> NDArray[np.uint8]:
    """How often the view turned back, in the steps up to each stride's end."""
    left, right = turn > 2, turn < -2
    flips = ((left[1:] & right[:-1]) | (right[1:] & left[:-1])).view(np.uint8)
    recent = flips.copy()
    for lag in range(1, _REVERSAL_STEPS):
        recent[lag:] += flips[:-lag]
    return recent[1:]


def stride_s(counts: Counts) -> Floats:
    """Seconds of movement with a known view."""
    return seconds_in(counts, "speed")


def moving_s(counts: Counts) -> Floats:
    return seconds_in(counts, "moving")


def seconds_in(counts: Counts, name: str) -> Floats:
    seconds: Floats = counts[:, SPANS[name]].sum(axis=1) / TICKS_PER_SECOND
    return seconds


def shares(counts: Counts, names: tuple[str, ...]) -> Floats:
    """These histograms side by side, each summing to 1, or to 0 when empty."""
    sizes = [_SIZES[name] for name in names]
    chosen = np.hstack([counts[:, SPANS[name]] for name in names], dtype=np.float64)
    totals = np.add.reduceat(chosen, np.cumsum([0, *sizes[:-1]]), axis=1)
    chosen /= np.repeat(np.maximum(totals, 1), sizes, axis=1)
    return chosen
