"""Turns a real track into what other controls, another connection or another recorder would give.

None of these changes who is playing, so none may change a person into a bot.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import grey_opening

from q2sentry.detectors.movement.geometry import Floats
from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, Track
from q2sentry.training.simulate.motion import (
    RUN_SPEED,
    Plane,
    course_of,
    drift,
    eased,
    links_of,
    run,
    sampled,
    spells,
    swing_of,
    velocity_of,
    with_offset,
    with_velocity,
    with_yaw,
    yaw_of,
)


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
    return sampled(track, moments + rng.uniform(-0.01, 0.01, len(moments)) * jitter_ms)


def framed(track: Track, rng: Generator, fps: float) -> Track:
    """Each tick shows the latest frame of a server or client that runs at this rate."""
    frame, phase = TICKS_PER_SECOND / fps, rng.random()
    moments = np.arange(1, len(track.ticks) - 1)
    return sampled(track, (np.floor(moments / frame - phase) + phase) * frame)


def slowed(track: Track, share: float = 1, top_speed: float = np.inf) -> Track:
    """The same turns with shorter steps, as in walking or crouching."""
    velocity = velocity_of(track) * share
    return with_velocity(
        track, velocity * np.minimum(1, top_speed / np.maximum(np.abs(velocity), 1))
    )


def keyboard(track: Track, rate: float, dead_zone: float = 0.5, *, taps: bool = False) -> Track:
    """The view chases the original at `rate` degrees a second, or rests.

    It rests within `dead_zone` ticks' turning of the original. With `taps`, a key can be let go
    within a tick.
    """
    step, current, shown = rate / TICKS_PER_SECOND, 0.0, []
    for wanted, linked in zip(yaw_of(track).tolist(), links_of(track).tolist(), strict=True):
        behind = (wanted - current + 180) % 360 - 180
        if not linked:
            current = wanted
        elif abs(behind) > step * dead_zone:
            current += min(max(behind, -step), step) if taps else step if behind > 0 else -step
        shown.append(current)
    return with_yaw(track, np.array(shown))


def keyboard_unaimed(track: Track, rate: float, dead_zone: float) -> Track:
    """The view turns at the fixed rate whenever the original turned, wherever that leaves it."""
    swing = swing_of(track)
    turns = np.sign(swing) * (np.abs(swing) > dead_zone)
    return with_yaw(track, np.cumsum(turns) * rate / TICKS_PER_SECOND)


def turn_limited(track: Track, rate: float) -> Track:
    """A gamepad's stick: any turn up to `rate` degrees a second, and no faster."""
    limit = rate / TICKS_PER_SECOND
    return with_yaw(track, np.cumsum(np.clip(swing_of(track), -limit, limit)))


def shaky(track: Track, rng: Generator, degrees: float) -> Track:
    """An unsteady hand on a sensitive mouse."""
    return with_yaw(track, yaw_of(track) + rng.normal(0, degrees, len(track.ticks)))


def spinning(track: Track, rng: Generator, gain: float = 1, flip_every_s: float = np.inf) -> Track:
    """Turns `gain` times as far, and uses a half-turn bind. The course turns with the view."""
    yaw = np.unwrap(yaw_of(track), period=360)
    flips = rng.random(len(yaw)) < 1 / (flip_every_s * TICKS_PER_SECOND)
    extra = (gain - 1) * yaw + 180 * np.cumsum(flips)
    wanted = velocity_of(track) * np.exp(1j * np.radians(extra))
    return with_yaw(with_velocity(track, run(wanted, 1)), yaw + extra)


def coarse(track: Track, degrees: float = 360 / 256) -> Track:
    samples = track.samples.copy()
    for angle in ("yaw", "pitch"):
        samples[angle] = np.round(samples[angle] / degrees) * degrees
    return replace(track, samples=samples)


def blurred(track: Track, rng: Generator, units: float, height: float = 0) -> Track:
    """A source that adds noise to every position."""
    x, y, z = rng.normal(size=(3, len(track.ticks)))
    return with_offset(track, (x + 1j * y) * units, z * height)


def without(track: Track, field: str, value: float) -> Track:
    samples = track.samples.copy()
    samples[field] = value
    return replace(track, samples=samples)


def steered(track: Track, urgency: float = 0) -> Track:
    """A client on a flat floor that tries for the track's velocity, harder with `urgency`."""
    return with_velocity(track, run(velocity_of(track), urgency))


def never_strafing(track: Track, top_speed: float = RUN_SPEED) -> Track:
    """A beginner's way: the same view, with only the forward and back keys."""
    facing, velocity = _facing(track), velocity_of(track)
    backwards = (velocity / facing).real < -0.8 * np.abs(velocity)
    pressed = np.where(backwards, -1, 1) * (np.abs(velocity) > 120)
    return with_velocity(track, run(facing * pressed * top_speed, 0))


def tapping(track: Track, rng: Generator, top_speed: float, hold_s: float, idle: float) -> Track:
    """Slow fingers: the keys are held or let go for spells, and forward is pressed too often."""
    count, facing, velocity = len(track.ticks), _facing(track), velocity_of(track)
    apart = rng.choice([np.pi / 4, np.pi / 2])  # Two keys at once, or only one.
    keys = np.exp(1j * apart * np.round(np.angle(velocity / facing) / apart))
    keys[rng.random(count) < rng.random()] = 1
    keys *= (np.abs(velocity) > 60) & (rng.random(count) > idle)
    return with_velocity(track, run(facing * keys[_held(rng, count, 0.2, hold_s)] * top_speed, 0))


def hesitant(track: Track, rng: Generator, rest_s: float, follow: float) -> Track:
    """A casual hand: the view rests, and catches up in one sweep now and then."""
    wanted = np.unwrap(yaw_of(track), period=360)[_held(rng, len(track.ticks), 0.3, rest_s)]
    return with_yaw(track, eased(eased(wanted, follow), 0.6))


def bumping(track: Track, rng: Generator, share: float) -> Track:
    """Slides along a wall for that share of the time."""
    count, velocity = len(track.ticks), velocity_of(track)
    spell = spells(rng, count, 0.2, 1.2)
    along = rng.choice([1, 1j], count + 1)[spell]
    slid = along * (velocity / along).real
    return with_velocity(track, np.where(rng.random(count + 1)[spell] < share, slid, velocity))


def view_on_course(track: Track, ahead: float = 0, follow: float = 1) -> Track:
    """A chase camera, or a mod that steers the view: it looks where the player goes.

    That is along the last step, or with `ahead` towards the next. `follow` below 1 makes it trail.
    """
    velocity = velocity_of(track)
    coming = np.concatenate([velocity[1:], velocity[-1:]])
    return with_yaw(track, eased(course_of(velocity + ahead * (coming - velocity)), follow))


def riding(
    track: Track, rng: Generator, speed: float, share: float, leg_s: float, own: float = 0
) -> Track:
    """On a train for that share of the time, with `own` of the player's steps on top of it."""
    count = len(track.ticks)
    aboard = (rng.random(count + 1) < share)[spells(rng, count, 8, 40)]
    corners = rng.choice([-90, -45, 0, 45, 90, 180, *rng.uniform(-90, 90, 3)], count + 1)
    heading = np.cumsum(corners)[spells(rng, count, leg_s / 2, leg_s * 1.5)]
    velocity = velocity_of(track)
    carried = speed * np.exp(1j * np.radians(heading)) + own * velocity
    return _climbing(with_velocity(track, np.where(aboard, carried, velocity)), aboard, 0)


def on_turntable(track: Track, speed: float, degrees_per_s: float) -> Track:
    angle = np.radians(degrees_per_s) * np.arange(len(track.ticks)) / TICKS_PER_SECOND
    return without(with_velocity(track, speed * np.exp(1j * angle)), "z", 0)


def on_lifts(track: Track, rng: Generator, speed: float, own: float = 0) -> Track:
    count = len(track.ticks)
    way = rng.choice([-1, 0, 0, 1], count + 1)[spells(rng, count, 2, 6)]
    walked = with_velocity(track, velocity_of(track) * np.where(way, own, 1))
    return _climbing(walked, way != 0, way * speed)


def swimming(track: Track, rng: Generator, share: float = 0.5, follow: float = 0.3) -> Track:
    """Slower, with more inertia, and rising and sinking in place of jumps."""
    swum = with_velocity(track, eased(velocity_of(track), follow) * share)
    return _climbing(swum, True, 100 * share * drift(rng, len(track.ticks), 25))


def never_jumping(track: Track) -> Track:
    """Keeps the stairs, ramps and falls, and leaves out most of what goes up and comes down."""
    samples = track.samples.copy()
    if len(samples):
        samples["z"] = grey_opening(samples["z"], 8)
    return replace(track, samples=samples)


def _facing(track: Track) -> Plane:
    """The view's direction in the middle of each step."""
    yaw = np.unwrap(np.radians(yaw_of(track)))
    facing: Plane = np.exp(0.5j * (yaw + np.concatenate([yaw[:1], yaw[:-1]])))
    return facing


def _held(rng: Generator, count: int, shortest_s: float, usual_s: float) -> NDArray[np.intp]:
    """For each tick, the first tick of its spell."""
    spell = spells(rng, count, shortest_s, 2 * usual_s)
    return np.searchsorted(spell, spell)


def _climbing(track: Track, when: NDArray[np.bool] | bool, speed: Floats | float) -> Track:
    rise = np.diff(np.nan_to_num(track.samples["z"]), prepend=0) * links_of(track)
    samples = track.samples.copy()
    samples["z"] = np.cumsum(np.where(when, speed / TICKS_PER_SECOND, rise))
    return replace(track, samples=samples)
