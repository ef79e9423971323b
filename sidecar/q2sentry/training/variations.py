"""Turns a real track into what other controls, another connection or another recorder would give.

None of these changes who is playing, so none may change a person into a bot.
"""

import cmath
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from q2sentry.detectors.movement.geometry import Floats
from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, State, Track

# A path or velocity in the ground plane, as x + iy.
Plane = NDArray[np.complexfloating[Any, Any]]

# Quake 2's movement on the ground, in units and seconds.
_RUN_SPEED, _STOP_SPEED, _FRICTION, _ACCELERATION = 300, 100, 6, 10
_FRAMES_PER_TICK = 3
_LONGEST_STEP = 200


def lossy(track: Track, rng: Generator, share: float) -> Track:
    kept = rng.random(len(track.ticks)) >= share
    return replace(track, ticks=track.ticks[kept], samples=track.samples[kept])


def stalled(track: Track, rng: Generator, longest_s: float, every_s: float) -> Track:
    """The player freezes now and then, and the missed movement arrives within a few ticks."""
    shown = np.arange(len(track.ticks))
    for start in range(0, len(shown), int(every_s * TICKS_PER_SECOND)):
        frozen = int(rng.integers(1, int(longest_s * TICKS_PER_SECOND) + 1))
        catch_up = np.linspace(0, 1, rng.integers(1, 6), endpoint=False)
        behind = np.concatenate([np.zeros(frozen), catch_up * (frozen + len(catch_up))])
        part = shown[start : start + len(behind)]
        part[:] = np.minimum(part, start + behind[: len(part)].astype(int))
    return replace(track, samples=track.samples[shown])


def teleported(track: Track, rng: Generator, every_s: float) -> Track:
    samples = track.samples.copy()
    visit = np.arange(len(samples)) // int(every_s * TICKS_PER_SECOND)
    for axis in "xy":
        samples[axis] += rng.uniform(-1000, 1000, len(samples))[visit]
    samples["flags"][np.flatnonzero(np.diff(visit)) + 1] |= TELEPORTED
    return replace(track, samples=samples)


def idling(track: Track, rng: Generator, idle_s: float, every_s: float) -> Track:
    stays = np.ones(len(track.ticks), np.intp)
    period = int(every_s * TICKS_PER_SECOND)
    stays[rng.integers(period) :: period] += int(idle_s * TICKS_PER_SECOND)
    samples = np.repeat(track.samples, stays)
    skipped = np.repeat(track.ticks - np.arange(len(stays)), stays)
    return replace(track, ticks=skipped + np.arange(len(samples)), samples=samples)


def retimed(track: Track, rng: Generator, pace: float = 1, jitter_ms: float = 0) -> Track:
    """Sampled off the beat: by a clock that runs `pace` times as fast, and unevenly."""
    moments = np.arange(rng.random(), len(track.ticks) - 1, pace)
    return _sampled(track, moments + rng.uniform(-0.01, 0.01, len(moments)) * jitter_ms)


def framed(track: Track, rng: Generator, fps: float) -> Track:
    """Each tick shows the latest frame of a server or client that runs at this rate."""
    frame, phase = TICKS_PER_SECOND / fps, rng.random()
    moments = np.arange(1, len(track.ticks) - 1)
    return _sampled(track, (np.floor(moments / frame - phase) + phase) * frame)


def slowed(track: Track, share: float = 1, top_speed: float = np.inf) -> Track:
    """The same turns with shorter steps, as in walking or crouching."""
    velocity = _velocity(track) * share
    return _walked(track, velocity * np.minimum(1, top_speed / np.maximum(np.abs(velocity), 1)))


def keyboard(track: Track, rate: float, dead_zone: float = 0.5, *, taps: bool = False) -> Track:
    """The view chases the original at `rate` degrees a second, or rests.

    It rests within `dead_zone` ticks' turning of the original. With `taps`, a key can be let go
    within a tick.
    """
    step, current, shown = rate / TICKS_PER_SECOND, 0.0, []
    for wanted, linked in zip(_yaw(track).tolist(), _linked(track).tolist(), strict=True):
        behind = (wanted - current + 180) % 360 - 180
        if not linked:
            current = wanted
        elif abs(behind) > step * dead_zone:
            current += min(max(behind, -step), step) if taps else step if behind > 0 else -step
        shown.append(current)
    return _facing(track, np.array(shown))


def keyboard_unaimed(track: Track, rate: float, dead_zone: float) -> Track:
    """The view turns at the fixed rate whenever the original turned, wherever that leaves it."""
    swing = _swing(track)
    turns = np.sign(swing) * (np.abs(swing) > dead_zone)
    return _facing(track, np.cumsum(turns) * rate / TICKS_PER_SECOND)


def turn_limited(track: Track, rate: float) -> Track:
    """A gamepad's stick: any turn up to `rate` degrees a second, and no faster."""
    limit = rate / TICKS_PER_SECOND
    return _facing(track, np.cumsum(np.clip(_swing(track), -limit, limit)))


def shaky(track: Track, rng: Generator, degrees: float) -> Track:
    """An unsteady hand on a sensitive mouse."""
    return _facing(track, _yaw(track) + rng.normal(0, degrees, len(track.ticks)))


def spinning(track: Track, rng: Generator, gain: float = 1, flip_every_s: float = np.inf) -> Track:
    """Turns `gain` times as far, and uses a half-turn bind. The course turns with the view."""
    yaw = np.unwrap(_yaw(track), period=360)
    flips = rng.random(len(yaw)) < 1 / (flip_every_s * TICKS_PER_SECOND)
    extra = (gain - 1) * yaw + 180 * np.cumsum(flips)
    wanted = _velocity(track) * np.exp(1j * np.radians(extra))
    return _facing(_walked(track, _run(wanted, 1)), yaw + extra)


def coarse(track: Track, degrees: float = 360 / 256) -> Track:
    samples = track.samples.copy()
    for angle in ("yaw", "pitch"):
        samples[angle] = np.round(samples[angle] / degrees) * degrees
    return replace(track, samples=samples)


def without(track: Track, angle: str, value: float) -> Track:
    samples = track.samples.copy()
    samples[angle] = value
    return replace(track, samples=samples)


def steered(track: Track, urgency: float = 0) -> Track:
    """A client on a flat floor that tries for the track's velocity, harder with `urgency`."""
    return _walked(track, _run(_velocity(track), urgency))


def never_strafing(track: Track, top_speed: float = _RUN_SPEED) -> Track:
    """A beginner's way: the same view, with only the forward and back keys."""
    yaw = np.unwrap(np.radians(_yaw(track)))
    facing = np.exp(0.5j * (yaw + np.concatenate([yaw[:1], yaw[:-1]])))
    velocity = _velocity(track)
    backwards = (velocity / facing).real < -0.8 * np.abs(velocity)
    pressed = np.where(backwards, -1, 1) * (np.abs(velocity) > 120)
    return _walked(track, _run(facing * pressed * top_speed, 0))


def _run(wanted: Plane, urgency: float) -> Plane:
    """The mean velocity in each tick that the engine's friction and acceleration allow."""
    frame = 1 / (TICKS_PER_SECOND * _FRAMES_PER_TICK)
    velocity, sums = 0j, []
    for target in wanted.tolist():
        wish = target + urgency * (target - velocity)
        wish_speed, direction = min(abs(wish), _RUN_SPEED), cmath.rect(1, cmath.phase(wish))
        push, travelled = _ACCELERATION * frame * wish_speed, 0j
        for _ in range(_FRAMES_PER_TICK):
            if speed := abs(velocity):
                velocity *= max(0, 1 - max(speed, _STOP_SPEED) * _FRICTION * frame / speed)
            if (lacking := wish_speed - (velocity / direction).real) > 0:
                velocity += direction * min(lacking, push)
            travelled += velocity
        sums.append(travelled)
    velocities: Plane = np.array(sums, complex) / _FRAMES_PER_TICK
    return velocities


def _path(track: Track) -> Plane:
    x, y = (np.nan_to_num(track.samples[axis], posinf=0, neginf=0).astype(float) for axis in "xy")
    path: Plane = x + 1j * y
    return path


def _linked(track: Track) -> NDArray[np.bool]:
    playing = track.samples["state"] == State.PLAYING
    linked: NDArray[np.bool] = playing & (track.samples["flags"] & TELEPORTED == 0)
    linked[1:] &= playing[:-1] & (np.diff(track.ticks) == 1)
    linked[1:] &= np.abs(np.diff(_path(track))) <= _LONGEST_STEP
    linked[:1] = False
    return linked


def _velocity(track: Track) -> Plane:
    steps: Plane = np.where(_linked(track), np.diff(_path(track), prepend=0), 0)
    return steps * TICKS_PER_SECOND


def _yaw(track: Track) -> Floats:
    yaw: Floats = np.nan_to_num(track.samples["yaw"].astype(float), posinf=0, neginf=0)
    return yaw


def _swing(track: Track) -> Floats:
    swing: Floats = (np.diff(_yaw(track), prepend=0) + 180) % 360 - 180
    return swing


def _facing(track: Track, yaw: Floats) -> Track:
    samples = track.samples.copy()
    samples["yaw"] = np.where(np.isfinite(samples["yaw"]), yaw % 360, np.nan)
    return replace(track, samples=samples)


def _walked(track: Track, velocity: Plane) -> Track:
    samples, path = track.samples.copy(), np.cumsum(velocity) / TICKS_PER_SECOND
    samples["x"], samples["y"] = path.real, path.imag
    samples["flags"][~_linked(track)] |= TELEPORTED
    return replace(track, samples=samples)


def _sampled(track: Track, moments: Floats) -> Track:
    """The track at these fractional sample numbers, one a tick."""
    if len(track.ticks) < 2:
        return track
    moments = np.maximum.accumulate(np.clip(moments, 0, len(track.ticks) - 1.001))
    before = moments.astype(np.intp)
    linked = _linked(track)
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
