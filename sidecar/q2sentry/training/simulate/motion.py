"""Takes a track's path and view apart, and puts changed ones back."""

import cmath
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from q2sentry.detectors.movement.geometry import Floats
from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, State, Track

# A path or velocity in the ground plane, as x + iy.
Plane = NDArray[np.complexfloating[Any, Any]]

# Quake 2's movement on the ground, in units and seconds.
RUN_SPEED, _STOP_SPEED, _FRICTION, _ACCELERATION = 300, 100, 6, 10
_FRAMES_PER_TICK = 3
_LONGEST_STEP = 200


def run(wanted: Plane, urgency: float) -> Plane:
    """The mean velocity in each tick that the engine's friction and acceleration allow."""
    frame = 1 / (TICKS_PER_SECOND * _FRAMES_PER_TICK)
    friction, velocity, sums = _FRICTION * frame, 0j, []
    for target in wanted.tolist():
        wish = target + urgency * (target - velocity)
        wish_speed, direction = min(abs(wish), RUN_SPEED), cmath.rect(1, cmath.phase(wish))
        push, travelled = _ACCELERATION * frame * wish_speed, 0j
        for _ in range(_FRAMES_PER_TICK):
            if (speed := abs(velocity)) >= _STOP_SPEED:
                velocity *= 1 - friction
            elif speed:
                velocity *= max(0, 1 - _STOP_SPEED * friction / speed)
            if (lacking := wish_speed - (velocity / direction).real) > 0:
                velocity += direction * (lacking if lacking < push else push)
            travelled += velocity
        sums.append(travelled)
    velocities: Plane = np.array(sums, complex) / _FRAMES_PER_TICK
    return velocities


def accelerated(velocity: complex, wish: complex, seconds: float) -> complex:
    """The velocity after one input command on the ground."""
    if speed := abs(velocity):
        velocity *= max(0, 1 - max(speed, _STOP_SPEED) * _FRICTION * seconds / speed)
    direction = cmath.rect(1, cmath.phase(wish))
    lacking = max(0, abs(wish) - (velocity / direction).real)
    return velocity + direction * min(lacking, _ACCELERATION * seconds * abs(wish))


def path_of(track: Track) -> Plane:
    x, y = (np.nan_to_num(track.samples[axis], posinf=0, neginf=0).astype(float) for axis in "xy")
    path: Plane = x + 1j * y
    return path


def links_of(track: Track) -> NDArray[np.bool]:
    playing = track.samples["state"] == State.PLAYING
    linked: NDArray[np.bool] = playing & (track.samples["flags"] & TELEPORTED == 0)
    linked[1:] &= playing[:-1] & (np.diff(track.ticks) == 1)
    linked[1:] &= np.abs(np.diff(path_of(track))) <= _LONGEST_STEP
    linked[:1] = False
    return linked


def velocity_of(track: Track) -> Plane:
    steps: Plane = np.where(links_of(track), np.diff(path_of(track), prepend=0), 0)
    return steps * TICKS_PER_SECOND


def yaw_of(track: Track) -> Floats:
    yaw: Floats = np.nan_to_num(track.samples["yaw"].astype(float), posinf=0, neginf=0)
    return yaw


def swing_of(track: Track) -> Floats:
    swing: Floats = (np.diff(yaw_of(track), prepend=0) + 180) % 360 - 180
    return swing


def with_yaw(track: Track, yaw: Floats) -> Track:
    samples = track.samples.copy()
    samples["yaw"] = np.where(np.isfinite(samples["yaw"]), yaw % 360, np.nan)
    return replace(track, samples=samples)


def with_velocity(track: Track, velocity: Plane) -> Track:
    samples, path = track.samples.copy(), np.cumsum(velocity) / TICKS_PER_SECOND
    samples["x"], samples["y"] = path.real, path.imag
    samples["flags"][~links_of(track)] |= TELEPORTED
    return replace(track, samples=samples)


def sampled(track: Track, moments: Floats) -> Track:
    """The track at these fractional sample numbers, one a tick."""
    if len(track.ticks) < 2:
        return track
    moments = np.maximum.accumulate(np.clip(moments, 0, len(track.ticks) - 1.001))
    before = moments.astype(np.intp)
    linked = links_of(track)
    share = (moments - before) * linked[before + 1]
    samples, following = track.samples[before], track.samples[before + 1]
    with np.errstate(invalid="ignore", over="ignore"):
        for axis in "xyz":
            samples[axis] += share * (following[axis] - samples[axis])
        for angle in ("yaw", "pitch"):
            samples[angle] += share * ((following[angle] - samples[angle] + 180) % 360 - 180)
    run = np.cumsum(~linked)[before]
    samples["flags"] = np.where(np.diff(run, prepend=-1) != 0, TELEPORTED, 0)
    return replace(track, ticks=np.arange(len(samples)), samples=samples)


def with_offset(track: Track, offset: Plane | Floats, height: Floats | float = 0) -> Track:
    samples = track.samples.copy()
    samples["x"] += offset.real
    samples["y"] += offset.imag
    samples["z"] += height
    return replace(track, samples=samples)


def course_of(velocity: Plane) -> Floats:
    """In degrees, unwrapped. It holds its last value while the player stands."""
    latest = np.maximum.accumulate(np.where(np.abs(velocity) > 10, np.arange(len(velocity)), 0))
    return np.degrees(np.unwrap(np.angle(velocity[latest])))


def eased(values: NDArray[Any], share: float) -> NDArray[Any]:
    """Follows the values, closing this share of the gap in each tick."""
    return np.asarray(lfilter([share], [1, share - 1], values - values[:1]) + values[:1])


def drift(rng: Generator, count: int, ticks: float) -> Floats:
    """Smooth noise of spread 1, which forgets itself in about so many ticks."""
    kernel = np.hanning(int(ticks) + 2)[1:-1]
    noise = np.convolve(rng.normal(size=count + len(kernel)), kernel, "valid")[:count]
    return np.asarray(noise / np.sqrt((kernel**2).sum()))


def spells(rng: Generator, count: int, shortest_s: float, longest_s: float) -> NDArray[np.intp]:
    """Cuts that many ticks into spells of random length, and gives each tick its spell's number."""
    lengths = rng.uniform(shortest_s, longest_s, count + 1) * TICKS_PER_SECOND
    ends = np.cumsum(np.maximum(lengths, 1))
    return np.searchsorted(ends - rng.random() * ends[0], np.arange(count))
