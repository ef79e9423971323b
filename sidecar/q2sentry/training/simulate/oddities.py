"""What an odd device or mod might make of a person's view and path.

Such play is no sign of a bot, and too unlike real people's to vouch for. The models learn these so
that they leave it undecided.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.movement.geometry import Floats
from q2sentry.events import TICKS_PER_SECOND, Track
from q2sentry.training.simulate import variations as vary
from q2sentry.training.simulate.motion import run, velocity_of, with_velocity, with_yaw, yaw_of


def few_directions(track: Track, count: int, *, steers: bool = False) -> Track:
    """The view points in only so many directions. If it `steers`, the course is turned with it."""
    step = 360 / count
    return _viewing(track, np.round(yaw_of(track) / step) * step, steers=steers)


def held_view(track: Track, ticks: int, *, steers: bool = False) -> Track:
    """The view is brought up to date only once in so many ticks."""
    return _viewing(track, yaw_of(track)[np.arange(len(track.ticks)) // ticks * ticks], steers)


def late_view(track: Track, ticks: int) -> Track:
    return with_yaw(track, yaw_of(track)[np.maximum(np.arange(len(track.ticks)) - ticks, 0)])


def turned_view(track: Track, degrees: float = 0, degrees_per_s: float = 0) -> Track:
    """A camera that looks to one side, or spins."""
    seconds = np.arange(len(track.ticks)) / TICKS_PER_SECOND
    return with_yaw(track, yaw_of(track) + degrees + degrees_per_s * seconds)


def few_courses(track: Track, count: int) -> Track:
    """The player can only run in so many directions of the map."""
    velocity, step = velocity_of(track), 2 * np.pi / count
    course = np.round(np.angle(velocity) / step) * step
    return with_velocity(track, np.abs(velocity) * np.exp(1j * course))


def on_a_grid(track: Track, units: float) -> Track:
    samples = track.samples.copy()
    for axis in "xy":
        samples[axis] = np.round(samples[axis] / units) * units
    return replace(track, samples=samples)


def _viewing(track: Track, yaw: Floats, steers: bool) -> Track:
    if steers:
        wanted = velocity_of(track) * np.exp(1j * np.radians(yaw - yaw_of(track)))
        track = with_velocity(track, run(wanted, 1))
    return with_yaw(track, yaw)


def in_steps(track: Track, rng: Generator) -> Track:
    """A view or a path that moves in coarse steps, as a bot's does between waypoints."""
    count = rng.choice([4, 6, 8, 8, 8, 12, 16, 24])
    match rng.integers(10):
        case 0 | 1:
            return few_directions(track, count, steers=rng.random() < 0.5)
        case 2:
            return vary.never_strafing(few_directions(track, count))
        case 3 | 4:
            return few_directions(vary.view_on_course(track, rng.choice([0, 0.5, 1])), count)
        case 5:
            return few_courses(few_directions(track, count), rng.choice([count, 8]))
        case 6:
            return few_courses(track, count)
        case 7:
            return on_a_grid(track, rng.uniform(6, 32))
        case _:
            held = held_view(track, int(rng.integers(2, 11)), steers=rng.random() < 0.3)
            return vary.never_strafing(held) if rng.random() < 0.3 else held


def astray(track: Track, rng: Generator) -> Track:
    """A view that has little to do with where a person would look."""
    match rng.integers(5):
        case 0:
            return late_view(track, int(rng.integers(4, 20)))
        case 1:
            return turned_view(track, degrees=rng.uniform(60, 300))
        case 2:
            return turned_view(track, degrees_per_s=rng.choice([-1, 1]) * rng.uniform(200, 1500))
        case 3:
            return vary.spinning(track, rng, rng.uniform(2.5, 5))
        case _:
            return vary.shaky(track, rng, rng.uniform(10, 30))
