"""Finds a triggerbot that waits, by how alike its delays are. Presses that miss count too.

A person's delay, from the crosshair meeting an enemy to the press, scatters by 20 ms or more.
Only a press after a pause is judged, so somebody who clicks fast has no more chances than others.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from q2sentry.detectors.aim.stretches import NEAR, ON_EACH_PLACE, Stretch
from q2sentry.events import ATTACK, DISTURBED
from q2sentry.geometry import Floats

# Quicker presses are left to the check on hits: people who see the meeting coming aim for those.
DELAYS_MS = np.arange(40, 301, 10)
_WITHIN_MS = 16
_PAUSE_MS, _BEFORE_MS, _AFTER_MS = 300, 340, 60
_MOST_MEETINGS = 2
_LONGEST_MS = 35  # Longer commands make anybody's delays alike.
# The share of delays that fall in one window: a program's, and those of a hand steadier than any.
_PROGRAM_SHARE, _STEADIEST_MS = 0.85, 22


class Press(NamedTuple):
    """Its lists and rows go with `ON_EACH_PLACE`, and are empty or 0 where it says nothing."""

    tick: int
    delays_ms: list[list[int]]  # Since each meeting that may have caused it.
    points: Floats  # A column for each of `DELAYS_MS`.


def presses(stretch: Stretch) -> Iterator[Press]:
    flags, msec = stretch.steps["flags"].copy(), stretch.steps["msec"]
    rises = flags[1:] & ~flags[:-1]
    downs = np.flatnonzero(rises & ATTACK) + 1
    # From further off it is a key bind or a new enemy, and a bind may well fire after a fixed time.
    met = np.flatnonzero(np.logical_and(rises & sum(ON_EACH_PLACE), flags[:-1] & NEAR))
    if not (len(downs) and len(met)):
        return
    ms = msec.cumsum(dtype=np.int64)
    each_met = list(zip(ms[met + 1].tolist(), rises[met].tolist(), strict=True))
    meetings = [[at for at, bits in each_met if bits & place] for place in ON_EACH_PLACE]
    last_ms = int(ms[0])
    for down, now in zip(downs.tolist(), ms[downs].tolist(), strict=True):
        paused, last_ms = now - last_ms > _PAUSE_MS, now
        if not paused or not any(delays := [_delays(own, now) for own in meetings]):
            continue
        before = slice(int(np.searchsorted(ms, now - _BEFORE_MS)), down + 1)
        lengths = msec[before].astype(float)
        command_ms = lengths @ lengths / max(lengths.sum(), 1)  # Commands of no time weigh nothing.
        if command_ms > _LONGEST_MS or (flags[before] & DISTURBED).any():
            continue
        # Delays are whole commands, so a window takes in those of a wider one.
        width_ms = command_ms * math.ceil(2 * _WITHIN_MS / max(command_ms, 1))
        by_hand = min(math.erf(width_ms / 2 / _STEADIEST_MS / math.sqrt(2)), _PROGRAM_SHARE)
        hit, miss = _PROGRAM_SHARE / by_hand, (1 - _PROGRAM_SHARE) / (1 - by_hand)
        odds = np.ones((len(delays), len(DELAYS_MS)))
        for place, own in enumerate(delays):
            if own:
                matches = (abs(np.subtract.outer(DELAYS_MS, own)) <= _WITHIN_MS).any(axis=1)
                odds[place] = np.where(matches, hit, miss)
        yield Press(stretch.first_tick + int(stretch.steps["tick"][down]), delays, np.log(odds))


def _delays(meetings: list[int], press_ms: int) -> list[int]:
    """Empty where the meetings are so many that one of them would match by chance."""
    delays = [press_ms - each for each in meetings if -_AFTER_MS <= press_ms - each <= _BEFORE_MS]
    return delays if len(delays) <= _MOST_MEETINGS else []
