"""Simulated aim assists, laid over people's hits. The networks learn from the `any_` ones."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from q2sentry.geometry import HALF_WIDTH, Angles, Mask
from q2sentry.training.simulate.aim_conditions import moved
from q2sentry.training.simulate.aiming import Aiming


def snap(
    aiming: Aiming,
    random: Generator,
    *,
    commands: int = 1,
    early_ms: float = 0,
    held_ms: float = 100,
    follows: bool = True,
    return_ms: float = 200,
    goal: Angles | None = None,
) -> Aiming:
    """Jumps to the victim, stays until after the shot, and gives the view back to the hand."""
    numbers = np.arange(len(aiming.ms))
    arrival = max(int(np.searchsorted(aiming.ms, -early_ms, "right")) - 1, min(aiming.shot, 2))
    end = int(np.searchsorted(aiming.ms, held_ms, "right")) - 1
    needed = (aiming.drawn if goal is None else goal) - aiming.view
    offset = needed[np.minimum(numbers, end if follows else arrival)]
    share = ((numbers - arrival) / commands + 1).clip(0, 1)
    share *= (1 - (aiming.ms - aiming.ms[end]) / return_ms).clip(0, 1)
    return replace(aiming, view=aiming.view + share * offset)


def silent(
    aiming: Aiming, random: Generator, *, every_ms: float = 1000, goal: Angles | None = None
) -> Aiming:
    """Aims only in the commands that fire."""
    shots = np.arange(-(300 // every_ms), 200 // every_ms + 1) * every_ms
    firing = np.isin(np.arange(len(aiming.ms)), np.searchsorted(aiming.ms, shots, "right") - 1)
    view = np.where(firing, aiming.drawn if goal is None else goal, aiming.view)
    return replace(aiming, view=view)


def pull(
    aiming: Aiming,
    random: Generator,
    *,
    ms: float,
    hand: float = 1,
    start_ms: float = -1000,
    end_ms: float = 1000,
    goal: Angles | None = None,
) -> Aiming:
    """Removes 63% of the error in every `ms`, while that share of the hand's turning goes on."""
    goal = aiming.drawn if goal is None else goal
    pulling = (aiming.ms > start_ms) & (aiming.ms <= end_ms)
    steps = np.diff(aiming.ms, prepend=aiming.ms[0])
    kept = np.where(pulling, np.exp(-steps / ms), 1)
    turned = np.diff(aiming.view, prepend=aiming.view[0]) * np.where(pulling, hand, 1)
    slips = np.diff(goal, prepend=goal[0]) - turned
    error = goal[0] - aiming.view[0]
    if pulling[0] and len(steps) > 3:  # It has been at work since before the first command.
        error = ms * slips[:4].sum() / steps[:4].sum() * min(1, 100 / ms)
        error += (goal[0] - aiming.view[0]) * np.exp(-300 / ms)
    left = []
    for slip, share in zip(slips.tolist(), kept.tolist(), strict=True):
        error = (error + slip) * share
        left.append(error)
    return replace(aiming, view=goal - np.array(left))


def glide(
    aiming: Aiming,
    random: Generator,
    *,
    ms: float,
    strength: float = 1,
    early_ms: float = 0,
    held_ms: float = 0,
    goal: Angles | None = None,
) -> Aiming:
    """Eases onto the victim in the time before the shot, and off again after it."""
    share = np.minimum(1 + (aiming.ms + early_ms) / ms, 1 - (aiming.ms - held_ms) / (2 * ms))
    share = share.clip(0, 1)
    share = share * share * (3 - 2 * share) if random.integers(2) else share
    needed = (aiming.drawn if goal is None else goal) - aiming.view
    return replace(aiming, view=aiming.view + strength * share * needed)


def trigger(
    aiming: Aiming,
    random: Generator,
    *,
    delay_ms: float = 0,
    held_ms: float | None = None,
    touching: Mask | None = None,
) -> Aiming:
    """Fires when the crosshair meets the victim: for `held_ms`, or else until it leaves again."""
    touching = aiming.touching(aiming.drawn) if touching is None else touching
    meetings = np.flatnonzero(touching[1:] & ~touching[:-1]) + 1
    attack = touching[(np.searchsorted(aiming.ms, aiming.ms - delay_ms, "right") - 1).clip(0)]
    meetings = meetings[aiming.ms[meetings] + delay_ms <= aiming.ms[-1]]
    if not len(meetings):
        return replace(aiming, attack=attack)
    met_ms = aiming.ms[meetings[abs(aiming.ms[meetings]).argmin()]]
    ms = aiming.ms - aiming.ms[np.searchsorted(aiming.ms, met_ms + delay_ms)]
    if held_ms is not None:
        attack = (ms >= 0) & (ms <= held_ms)
    # A gun that is still reloading goes off later, as it did for the person.
    reloading = met_ms + delay_ms < 0 and attack[aiming.shot] and random.random() < 0.3
    return replace(aiming, ms=aiming.ms if reloading else ms, attack=attack)


def any_snap(aiming: Aiming, random: Generator) -> Aiming:
    aiming = _careless(aiming, random)
    early_ms = random.choice([0, random.uniform(0, 60), random.uniform(0, 220)])
    return snap(
        aiming,
        random,
        commands=random.choice([1, 1, 2, 3, 4]),
        early_ms=early_ms,
        held_ms=random.choice([0, random.uniform(0, 150), 1000]),
        follows=early_ms > 60 or random.random() < 0.7,
        return_ms=random.choice([1, random.uniform(50, 400), 1e6]),
        goal=_any_goal(aiming, random),
    )


def any_silent(aiming: Aiming, random: Generator) -> Aiming:
    aiming = _careless(aiming, random)
    if random.random() < 0.2 and aiming.shot + 1 < len(aiming.ms):  # Sampled a row late.
        late = replace(aiming, ms=aiming.ms - aiming.ms[aiming.shot + 1])
        return replace(aiming, view=silent(late, random, goal=_any_goal(aiming, random)).view)
    every_ms = random.choice([1000, 1000, 100, 50])
    return silent(aiming, random, every_ms=every_ms, goal=_any_goal(aiming, random))


def any_lock(aiming: Aiming, random: Generator) -> Aiming:
    goal = _any_goal(aiming, random)
    if random.random() < 0.2:
        return glide(
            aiming,
            random,
            ms=random.uniform(60, 300),
            strength=random.choice([1, random.uniform(0.7, 1)]),
            early_ms=random.choice([0, random.uniform(0, 400)]),
            held_ms=random.choice([0, random.uniform(0, 300)]),
            goal=goal,
        )
    ms = np.exp(random.uniform(np.log(15), np.log(150)))
    return pull(
        aiming,
        random,
        ms=ms,
        hand=random.choice([1, 1, random.random(), 0]),
        start_ms=random.choice([-1000, random.uniform(-300, -min(1.5 * ms, 200))]),
        end_ms=random.choice([1000, 1000, random.uniform(0, 150)]),
        goal=goal,
    )


def any_trigger(aiming: Aiming, random: Generator) -> Aiming:
    victim = aiming.victim if random.random() < 0.7 else aiming.drawn
    scale = random.choice([1, random.uniform(0.6, 1.1)])
    touching = aiming.touching(victim, scale)
    if random.random() < 0.25:
        radius = np.degrees(random.uniform(14, 26) / max(aiming.hit.distance, 2 * HALF_WIDTH))
        touching = abs(victim - aiming.view) <= radius
    return trigger(
        aiming,
        random,
        delay_ms=int(random.random() < 0.1),  # Any delay is at least one command.
        held_ms=(None, None, 0, random.uniform(0, 300))[random.integers(4)],
        touching=touching,
    )


def _careless(aiming: Aiming, random: Generator) -> Aiming:
    """Whoever has an aimbot need not aim, so the hand is somewhere else."""
    away = complex(random.normal(), random.normal(0, 0.25)) * np.exp(random.uniform(1, 4))
    return replace(aiming, view=aiming.view + away * (random.random() < 0.3))


def _any_goal(aiming: Aiming, random: Generator) -> Angles:
    """Programs aim at the body or the head, with or without scatter, and some lead or trail."""
    goal = aiming.victim if random.integers(2) else aiming.drawn
    unit = np.degrees(1 / max(aiming.hit.distance, 2 * HALF_WIDTH))
    if random.random() < 0.45:
        goal = goal - 1j * unit * random.uniform(-8, 20)
    if random.random() < 0.3:
        goal = goal + unit * complex(*random.normal(0, random.uniform(0, 6), 2))
    if random.random() < 0.1:
        goal = goal + random.normal(0, random.uniform(0, 0.3), (len(goal), 2)) @ [1, 1j]
    if random.random() < 0.25:
        goal = goal + moved(aiming, aiming.ms + random.normal(0, 70), random)
    return np.asarray(goal)
