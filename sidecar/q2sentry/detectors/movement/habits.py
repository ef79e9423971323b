"""The second opinion's histograms: finer ones of the path, of height, and of view against path.

Like those in `features`, they count only strides, ignore pitch and see yaw in steps of 1.4°. They
are part of the model format: change its version with them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement.blocks import LINKED, NO_YAW, PER_DEGREE, PER_UNIT, Packed
from q2sentry.detectors.movement.features import binned, tallied
from q2sentry.detectors.movement.geometry import Floats

Habits = NDArray[np.uint8]

# Each quantity's bin edges. Lengths are units a tick, and angles are degrees.
EDGES: dict[str, tuple[float, ...]] = {
    "speed": (8, 14, 20, 25, 28.5, 31, 33.5, 38, 46),
    "pace": (15, 27, 34),
    "gain": (-10, -4, -1.2, -0.3, 0.3, 1.2, 4, 10),
    "next_gain": (-6, -1.2, 1.2, 6),
    "push": (0.4, 1.5, 4, 8, 14, 24),
    "next_push": (0.4, 1.5, 4, 8, 14, 24),
    "jerk": (0.5, 1.5, 3, 6, 12, 24),
    "push_turn": (15, 45, 100, 150),
    "veer": (0.7, 2, 5, 10, 20, 45, 100),
    "next_veer": (-30, -8, -1.5, 1.5, 8, 30),
    "later_veer": (-20, -5, -1, 1, 5, 20),
    "turn": (1, 3.5, 8, 16, 32, 70),
    "next_turn": (-20, -6, -1, 1, 6, 14, 32),
    "later_turn": (-14, -3.5, 3.5, 14),
    "jolt": (2, 5, 12, 30, 70),
    "veer_with_turn": (-15, -4, -1, 1, 4, 10, 25),
    "next_veer_with_turn": (-10, -2, 2, 10, 25),
    "last_veer_with_turn": (-10, -2, 2, 10, 25),
    "slip": (3, 10, 22, 38, 52, 80, 100, 150),
    "slip_with_turn": (-60, -25, -6, 6, 25, 60),
    "keys": (8, 22, 37, 53, 75, 105, 160),
    "rise": (-25, -10, -1, 1, 10, 20),
    "fall": (-12, -9.2, -6.8, -1, 1, 12),
    "aloft": (0.5,),
    "straightness": (0.5, 0.8, 0.93, 0.98, 0.997),
    "sweep": (4, 15, 40, 90),
    "bend": (2, 8, 25, 60, 120),
    "steady": (0.5, 1.5, 3.5, 5.5),
    "still_view": (0.5, 1.5, 3.5, 5.5),
}
PAIRS = (
    ("speed", "gain"),
    ("gain", "next_gain"),
    ("push", "next_push"),
    ("push", "push_turn"),
    ("jerk", "pace"),
    ("veer", "next_veer"),
    ("veer", "later_veer"),
    ("veer", "next_gain"),
    ("veer", "pace"),
    ("turn", "next_turn"),
    ("turn", "later_turn"),
    ("jolt", "push"),
    ("turn", "veer_with_turn"),
    ("turn", "next_veer_with_turn"),
    ("turn", "last_veer_with_turn"),
    ("turn", "slip_with_turn"),
    ("slip", "pace"),
    ("slip", "jerk"),
    ("keys", "push"),
    ("rise", "fall"),
    ("aloft", "push"),
    ("aloft", "speed"),
    ("straightness", "sweep"),
    ("bend", "pace"),
    ("steady", "still_view"),
)
_SIZES = [math.prod(len(EDGES[name]) + 1 for name in pair) for pair in PAIRS]
_STARTS = np.cumsum([0, *_SIZES[:-1]], dtype=np.uint16)
WIDTH = sum(_SIZES)

_SLOWEST_STEP = 3
_BLOCKS_AT_ONCE = 384
_GRIP = 0.55  # The share of a velocity that ground friction leaves after a tick.


def count_habits(blocks: Packed) -> Habits:
    counts = np.empty((len(blocks), WIDTH), np.uint8)
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        part = slice(start, start + _BLOCKS_AT_ONCE)
        counts[part] = _count(blocks[part])
    return counts


def strides(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.asarray(counts[..., : _SIZES[0]].sum(axis=-1), np.int64)


def _count(blocks: Packed) -> Habits:
    quantities, counted = measure(blocks)
    bins = {name: binned(quantities[name], edges) for name, edges in EDGES.items()}
    cells = np.stack([bins[a] * np.uint8(len(EDGES[b]) + 1) + bins[b] for a, b in PAIRS])
    # Whatever does not count lands in a spare row after the last block's.
    rows = np.where(counted, np.arange(len(blocks)), len(blocks))
    return tallied(cells + _STARTS[:, None, None] + rows * WIDTH, len(blocks), WIDTH)


def measure(blocks: Packed) -> tuple[dict[str, Floats], NDArray[np.bool]]:
    """Each quantity by stride and block, and which of those strides count."""
    x, y, z, yaw, _, marks = np.ascontiguousarray(blocks.transpose(2, 1, 0))
    yaw = (yaw + 128) & -256
    sound = (marks[1:] & LINKED != 0) & ((marks[1:] | marks[:-1]) & NO_YAW == 0)
    dx, dy, dz = ((axis[1:] - axis[:-1]) * sound * np.float32(1 / PER_UNIT) for axis in (x, y, z))
    swing, speed, course = (yaw[1:] - yaw[:-1]) * sound, _length(dx, dy), _angle(dx, dy)
    # A view that stands still for a whole block may be a recorder's filler.
    moving = (speed > _SLOWEST_STEP) & swing.any(axis=0)

    first, middle, last = slice(None, -2), slice(1, -1), slice(2, None)
    turn = _degrees(swing)
    veer = _degrees(course[1:] - course[:-1]) * (moving[1:] & moving[:-1])
    ax, ay, gain, fall = (values[1:] - values[:-1] for values in (dx, dy, speed, dz))
    push, push_angle = _length(ax, ay), _angle(ax, ay)
    slip = _degrees(course[middle] - yaw[2:-1] + (swing[middle] >> 1))
    keys = _angle(dx[last] - _GRIP * dx[middle], dy[last] - _GRIP * dy[middle]) - yaw[2:-1]
    # Angles are signed against another, so that left and right count alike.
    left, veers_left = (np.copysign(np.float32(1), a) for a in (turn[middle], veer[:-1]))
    quantities = {
        "speed": speed[first],
        "pace": speed[middle],
        "gain": gain[:-1],
        "next_gain": gain[1:],
        "push": push[:-1],
        "next_push": push[1:],
        "jerk": _length(ax[1:] - ax[:-1], ay[1:] - ay[:-1]),
        "push_turn": np.abs(_degrees(push_angle[1:] - push_angle[:-1])) * (push[1:] > 1),
        "veer": np.abs(veer[:-1]),
        "next_veer": veer[1:] * veers_left,
        "later_veer": _ahead(veer[:-1], 3) * veers_left,
        "turn": np.abs(turn[middle]),
        "next_turn": turn[last] * left,
        "later_turn": _ahead(turn[middle], 3) * left,
        "jolt": np.abs(turn[first] - 2 * turn[middle] + turn[last]),
        "veer_with_turn": veer[1:] * left,
        "next_veer_with_turn": _ahead(veer[1:], 1) * left,
        "last_veer_with_turn": veer[:-1] * left,
        "slip": np.abs(slip),
        "slip_with_turn": slip * left,
        "keys": np.abs(_degrees(keys)),
        "rise": dz[middle],
        "fall": fall[1:],
        "aloft": np.abs(fall[:-1] + 8) < 1.5,
        "straightness": _length(_around(dx), _around(dy)) / (_around(speed) + 1e-3),
        "sweep": np.abs(_around(turn)),
        "bend": np.abs(_around(np.concatenate([veer, veer[:1] * 0]))),
        "steady": _around(np.concatenate([push < 1, moving[:1] & False]).view(np.uint8)),
        "still_view": _around((np.abs(turn) < 2).view(np.uint8)),
    }
    return quantities, moving[first] & moving[middle] & moving[last]


def _length(x: Floats, y: Floats) -> Floats:
    return np.sqrt(x * x + y * y)


def _angle(x: Floats, y: Floats) -> Packed:
    """As int16, so that differences wrap around by themselves."""
    return (np.arctan2(y, x) * np.float32(32768 / np.pi)).astype(np.int32).astype(np.int16)


def _degrees(angles: Packed) -> Floats:
    return angles * np.float32(1 / PER_DEGREE)


def _ahead(values: Floats, ticks: int) -> Floats:
    return np.concatenate([values[ticks:], np.zeros_like(values[:ticks])])


def _around(values: Floats) -> Floats:
    """The sum over the seven steps around each stride's middle, as far as the block has them."""
    sums = values.copy()
    for lag in (1, 2, 3):
        sums[lag:] += values[:-lag]
        sums[:-lag] += values[lag:]
    return sums[1:-1]
