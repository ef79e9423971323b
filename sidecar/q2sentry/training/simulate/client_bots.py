"""Sends a simulated client bot along a real bot's route.

A bot inside the mod is put where it wants to be. One that connects as a client must steer through
the engine's physics, by news that is a tick or more old. So it overshoots, turns back and gets
stuck. Each call draws another such program.
"""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from q2sentry.events import SAMPLE, TICKS_PER_SECOND, Track
from q2sentry.training.simulate import motion

_LOST_S = 3  # After this long it gives up on a waypoint.


@dataclass(frozen=True)
class _Program:
    commands: int  # In each tick.
    clock: float  # The time that it claims for each second. Many get that wrong.
    delay: int  # In ticks.
    reach: float  # How near a waypoint is near enough.
    spacing: int  # Of waypoints, in ticks of the route.
    turn_limit: float  # In radians a tick.
    sidesteps: bool  # Whether it can run one way and look another.
    fighting: float  # These three are shares of its time.
    stuck: float
    scraping: float

    @classmethod
    def draw(cls, rng: Generator) -> "_Program":
        def sometimes(chance: float, low: float, high: float, otherwise: float = 0) -> float:
            return rng.uniform(low, high) if rng.random() < chance else otherwise

        return cls(
            commands=int(rng.choice([1, 1, 3, 5])),
            clock=sometimes(0.3, 1, 2.6, 1),
            delay=int(rng.choice([0, 1, 1, 2])),
            reach=rng.uniform(20, 60),
            spacing=int(rng.integers(2, 12)),
            turn_limit=math.radians(sometimes(0.15, 40, 90, 180)),
            sidesteps=rng.random() < 0.6,
            fighting=sometimes(0.7, 0.1, 0.6),
            stuck=sometimes(0.7, 0.05, 1),
            scraping=sometimes(0.6, 0.05, 0.4),
        )


def as_client(track: Track, rng: Generator) -> Track:
    program, count = _Program.draw(rng), len(track.ticks)
    route = np.cumsum(motion.velocity_of(track)) / TICKS_PER_SECOND
    waypoints = route[:: program.spacing].tolist()
    waypoints += waypoints[::-1]

    def during(share: float, shortest_s: float, longest_s: float) -> list[int]:
        """For each tick, the number of its spell from 1 up, or 0 outside those chosen."""
        spell = motion.spells(rng, count, shortest_s, longest_s)
        return list(((rng.random(count + 1) < share)[spell] * (spell + 1)).tolist())

    def directions() -> list[complex]:
        return list(np.exp(2j * np.pi * rng.random(count + 2)).tolist())

    fights, stuck = during(program.fighting, 1, 5), during(program.stuck, 2, 15)
    walls, along, bearings = during(program.scraping, 0.2, 1.5), directions(), directions()
    enemy_steps = np.roll(np.diff(route, prepend=0), count // 2).tolist()
    # On the ground a bot loses a little of each step to slopes, corners and late packets.
    pace = program.clock * (1 + rng.normal(0, rng.choice([0, 0.02, 0.1]), count))

    path, yaws = [0j] * (program.delay + 1), [0.0]
    velocity, enemy, goal, chased = 0j, 0j, 0, 0
    for tick in range(count):
        place, believed = path[-1], path[-1 - program.delay]
        chased += 1
        # A stuck bot is under or over its waypoint, and never counts it as reached.
        if not stuck[tick] and chased > _LOST_S * TICKS_PER_SECOND:
            goal, chased = goal + 1, 0
        for _ in waypoints:
            if stuck[tick] or abs(waypoints[goal % len(waypoints)] - believed) > program.reach:
                break
            goal, chased = goal + 1, 0
        heading = looking = cmath.phase(waypoints[goal % len(waypoints)] - believed)
        if fight := fights[tick]:
            new = tick == 0 or fights[tick - 1] != fight
            enemy = place + 350 * bearings[fight] if new else enemy + enemy_steps[tick]
            looking = cmath.phase(enemy - believed)
        turn = math.remainder(looking - yaws[-1], math.tau)
        yaws.append(yaws[-1] + min(max(turn, -program.turn_limit), program.turn_limit))
        wish = cmath.rect(motion.RUN_SPEED, heading if program.sidesteps else yaws[-1])
        seconds = pace[tick] / (TICKS_PER_SECOND * program.commands)
        for _ in range(program.commands):
            velocity = motion.accelerated(velocity, wish, seconds)
            if wall := walls[tick]:
                velocity = along[wall] * (velocity / along[wall]).real
            place += velocity * seconds
        path.append(place)

    samples, walked = np.zeros(count, SAMPLE), np.array(path[program.delay + 1 :], complex)
    samples["x"], samples["y"] = walked.real, walked.imag
    samples["yaw"] = np.degrees(yaws[1:]) % 360
    return replace(track, ticks=np.arange(count), samples=samples)
