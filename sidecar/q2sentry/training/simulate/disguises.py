"""What a bot's author might add in an evening. The second opinion learns from these.

Nothing here is measured: `evaluate` reports on those in `evaluate.disguises`.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.movement.geometry import Floats
from q2sentry.events import SAMPLE, TICKS_PER_SECOND, Track
from q2sentry.training.simulate import motion
from q2sentry.training.simulate.motion import (
    drift,
    eased,
    spells,
    velocity_of,
    with_offset,
    with_yaw,
    yaw_of,
)

_JUMP_SPEED, _GRAVITY = 270, 800


def noisy_view(track: Track, rng: Generator) -> Track:
    count, kind = len(track.ticks), rng.integers(3)
    noise: Floats
    if kind == 0:
        noise = rng.normal(0, rng.uniform(0.5, 6), count)
    elif kind == 1:
        noise = drift(rng, count, rng.uniform(3, 20)) * rng.uniform(2, 16)
    else:
        share = rng.uniform(0.05, 0.5)
        noise = eased(rng.normal(size=count + 50), share)[50:] / share * rng.uniform(1, 5)
    return with_yaw(track, yaw_of(track) + noise)


def eased_view(track: Track, rng: Generator) -> Track:
    yaw = np.unwrap(yaw_of(track), period=360)
    if rng.random() < 0.3 and len(yaw):
        width = int(rng.integers(2, 8))
        return with_yaw(
            track,
            np.convolve(np.pad(yaw, width, "edge"), np.ones(width) / width, "same")[width:-width],
        )
    share = rng.uniform(0.15, 0.7)
    if rng.random() < 0.5:
        return with_yaw(track, eased(yaw, share))
    shown = yaw[:1].tolist()
    for wanted in yaw[1:].tolist():  # The short way round.
        shown.append(shown[-1] + share * ((wanted - shown[-1] + 180) % 360 - 180))
    return with_yaw(track, np.array(shown))


def eased_noisy_view(track: Track, rng: Generator) -> Track:
    return noisy_view(eased_view(track, rng), rng)


def sidestepping(track: Track, rng: Generator) -> Track:
    count, velocity = len(track.ticks), velocity_of(track)
    ahead = (
        yaw_of(track)
        if rng.random() < 0.3
        else motion.course_of(eased(velocity, rng.choice([1, 1, 0.4])))
    )
    side = 1j * np.exp(1j * np.radians(ahead)) * (np.abs(velocity) > 30)
    kind = rng.integers(3)
    if kind == 0:
        sway = np.sin(2 * np.pi * np.arange(count) / rng.uniform(6, 30))
    elif kind == 1:
        sway = 0.7 * drift(rng, count, rng.uniform(4, 20))
    else:
        keys = rng.integers(-1, 2, count + 1)[spells(rng, count, 0.2, rng.uniform(0.5, 1.5))]
        sway = eased(keys.astype(float), rng.uniform(0.4, 1))
    if rng.random() < 0.5:
        return with_offset(track, side * sway * rng.uniform(5, 36))
    return with_offset(track, np.cumsum(side * sway) * rng.uniform(4, 20))


def uneven_pace(track: Track, rng: Generator) -> Track:
    count = len(track.ticks)
    pace = rng.uniform(0.8, 1.05) + rng.uniform(0.05, 0.3) * drift(
        rng, count, rng.choice([1, 4, 10, 20, 40])
    )
    pace = np.maximum(pace, 0.1)
    if rng.random() < 0.3:
        return motion.with_velocity(track, velocity_of(track) * pace)
    moments = np.cumsum(pace)
    return motion.sampled(track, moments[moments < count])


def pausing(track: Track, rng: Generator) -> Track:
    count = len(track.ticks)
    stops = rng.random(count) < 1 / (TICKS_PER_SECOND * rng.uniform(2, 10))
    samples = np.repeat(track.samples, 1 + stops * rng.integers(2, 16, count))
    return replace(track, ticks=np.arange(len(samples)), samples=samples)


def hopping(track: Track, rng: Generator) -> Track:
    count, flight = len(track.ticks), 2 * _JUMP_SPEED / _GRAVITY
    now = np.arange(count) / TICKS_PER_SECOND
    starts = np.cumsum(flight + rng.exponential(rng.uniform(0.05, 3), count + 1)) - 5
    aloft = np.clip(now - starts[np.searchsorted(starts, now) - 1], 0, flight)
    return with_offset(track, np.zeros(count), _JUMP_SPEED * aloft - _GRAVITY / 2 * aloft**2)


def blurred_path(track: Track, rng: Generator) -> Track:
    if rng.random() < 0.5:
        return motion.with_velocity(track, eased(velocity_of(track), rng.uniform(0.4, 0.8)))
    x, y = (drift(rng, len(track.ticks), ticks) for ticks in [rng.choice([1, 4, 8])] * 2)
    return with_offset(track, (x + 1j * y) * rng.uniform(0.5, 4))


def bunny_hopping(track: Track, rng: Generator) -> Track:
    """Faster, and in the wide curves of somebody who is mostly in the air."""
    velocity = eased(velocity_of(track), rng.uniform(0.3, 1)) * rng.uniform(1, 1.5)
    return hopping(motion.with_velocity(track, velocity), rng)


DISGUISES = (
    *(noisy_view, eased_view, eased_noisy_view, eased_noisy_view),
    *(sidestepping, sidestepping, sidestepping, uneven_pace, pausing, hopping, blurred_path),
    bunny_hopping,
)


def random_walker(rng: Generator, count: int) -> Track:
    """Smooth noise for a view and a course. It is no person, and no bot that anybody plays with."""

    def wander(longest: float) -> Floats:
        ticks = rng.uniform(3, longest)
        if rng.random() < 0.5:
            return drift(rng, count, ticks)
        return np.asarray(eased(rng.normal(size=count + 99), 2 / (ticks + 1))[99:] * np.sqrt(ticks))

    yaw = np.cumsum(wander(25) * rng.uniform(2, 18) * np.exp(wander(40) * rng.uniform(0, 0.7)))
    heading = yaw + wander(30) * rng.choice([0, rng.uniform(5, 60), rng.uniform(20, 50)])
    speed = np.abs(rng.uniform(180, 340) + wander(30) * rng.choice([0, *rng.uniform(20, 110, 3)]))
    velocity = eased(speed * np.exp(1j * np.radians(heading)), min(1, rng.uniform(0.4, 1.4)))
    if rng.random() < 0.3:  # A client that presses keys at random, under the engine's physics.
        keys = rng.choice([0, 0, 0, 45, -45, 90, -90], count + 1)[spells(rng, count, 0.3, 2)]
        wish = heading if rng.random() < 0.5 else yaw + keys
        velocity = motion.run(speed * np.exp(1j * np.radians(wish)), 0)
    blank = Track("walker", 0, np.arange(count), np.zeros(count, SAMPLE))
    walker = with_yaw(motion.with_velocity(blank, velocity), yaw)
    return hopping(walker, rng) if rng.random() < 0.25 else walker
