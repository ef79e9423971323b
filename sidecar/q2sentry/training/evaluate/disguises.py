"""The disguises that `evaluate` reports on. No model learns from them, and none is tuned on them.

Most have the same aim as one in `simulate.disguises`, and reach it by other means.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from q2sentry.events import TICKS_PER_SECOND, Track
from q2sentry.training.simulate import motion
from q2sentry.training.simulate.mixtures import Variation
from q2sentry.training.simulate.motion import spells, velocity_of, with_offset, with_yaw, yaw_of


def _tremor(track: Track, rng: Generator) -> Track:
    """Three slow waves, and uniform noise."""
    now = np.arange(len(track.ticks)) / TICKS_PER_SECOND
    waves = sum(4 * np.sin(2 * np.pi * (hertz * now + rng.random())) for hertz in (0.3, 0.7, 1.3))
    return with_yaw(track, yaw_of(track) + waves + rng.uniform(-2, 2, len(now)))


def _spring(track: Track, rng: Generator) -> Track:
    """The view hangs on a spring, so it starts slowly and overshoots."""
    turned = lfilter([0.3], [1, -1.1, 0.4], motion.swing_of(track))
    return with_yaw(track, np.cumsum(turned))


def _glances(track: Track, rng: Generator) -> Track:
    count = len(track.ticks)
    aside = rng.choice([0, 0, -70, -35, 35, 70], count + 1)[spells(rng, count, 0.5, 2)]
    return with_yaw(track, yaw_of(track) + motion.eased(motion.eased(aside * 1.0, 0.5), 0.5))


def _dodges(track: Track, rng: Generator) -> Track:
    """Left and right in turn at a fixed speed, in bursts."""
    count, velocity = len(track.ticks), velocity_of(track)
    way = (spells(rng, count, 0.3, 0.6) % 2 * 2 - 1) * (spells(rng, count, 1.5, 3) % 3 > 0)
    return motion.with_velocity(track, velocity * (1 + 0.6j * way))


def _gears(track: Track, rng: Generator) -> Track:
    count = len(track.ticks)
    pace = rng.choice([0.55, 0.75, 1, 1.15], count + 1)[spells(rng, count, 0.5, 2)]
    moments = np.cumsum(pace)
    return motion.sampled(track, moments[moments < count])


def _looks_round(track: Track, rng: Generator) -> Track:
    """Slows to a halt now and then, and looks about."""
    count = len(track.ticks)
    pace = motion.eased((spells(rng, count, 1, 2) % 4 > 0) * 1.0, 0.5)
    halting = motion.sampled(track, np.cumsum(pace))
    return with_yaw(halting, yaw_of(halting) + 40 * (1 - pace) * np.sin(np.arange(count) / 3))


def _skips(track: Track, rng: Generator) -> Track:
    """Jumps without a break, in arcs of a sine."""
    count = len(track.ticks)
    return with_offset(track, np.zeros(count), 45 * np.abs(np.sin(np.arange(count) * np.pi / 7)))


def _late_view(track: Track, rng: Generator) -> Track:
    samples = track.samples.copy()
    samples["yaw"] = np.roll(samples["yaw"], 3)
    return replace(track, samples=samples)


def _together(*disguises: Variation) -> Variation:
    def wear(track: Track, rng: Generator) -> Track:
        for disguise in disguises:
            track = disguise(track, rng)
        return track

    return wear


SINGLE: dict[str, Variation] = {
    "a trembling view": _tremor,
    "a view on a spring": _spring,
    "an eased, trembling view": _together(_spring, _tremor),
    "glances to the side": _glances,
    "a view that is late": _late_view,
    "dodging": _dodges,
    "changes of pace": _gears,
    "halting to look round": _looks_round,
    "jumping all the time": _skips,
}
STACKED: dict[str, Variation] = {
    "six disguises at once": _together(_gears, _looks_round, _dodges, _skips, _spring, _tremor)
}
