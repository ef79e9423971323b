"""Honest aim under other conditions: another frame rate, a worse line, an easier victim."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.aim.spans import TICK_MS
from q2sentry.geometry import Angles, Floats
from q2sentry.training.simulate.aiming import Aiming, Change, in_turn


def at_rate(aiming: Aiming, random: Generator, per_second: float) -> Aiming:
    step = 1000 / per_second
    steps = np.arange(np.ceil(aiming.ms[0] / step - 0.2), np.floor(aiming.ms[-1] / step + 0.2) + 1)
    return aiming.sampled(steps * step)


def in_a_demo(aiming: Aiming, random: Generator) -> Aiming:
    """Ten frames a second. Half of the shots, those of a fresh press, fall between two frames."""
    late = random.uniform(0, min(TICK_MS, aiming.ms[-1])) * random.integers(2)
    return at_rate(replace(aiming, ms=aiming.ms - late), random, 1000 / TICK_MS)


def with_ping(aiming: Aiming, random: Generator, ms: float) -> Aiming:
    """The victim is measured that much earlier, or later if negative, than the hand allowed for."""
    victim = aiming.victim + moved(aiming, aiming.ms - ms, random)
    return replace(aiming, victim=victim, drawn=victim)


def with_loss(aiming: Aiming, random: Generator, share: float) -> Aiming:
    """A lost command is missing, or the server runs the one before it again."""
    numbers = np.arange(len(aiming.ms))
    lost = np.convolve(random.random(len(numbers)) < share / 2, [1, 1])[:-1] > 0
    lost[[0, aiming.shot]] = False
    if random.integers(2):
        return aiming.sampled(aiming.ms[~lost])
    repeated = np.maximum.accumulate(numbers * ~lost)
    return replace(aiming, view=aiming.view[repeated], attack=aiming.attack[repeated])


def on_a_server(aiming: Aiming, random: Generator, share: float | None = None) -> Aiming:
    """As the plugin measures it: to the newest frame, which the screen has not reached yet."""
    phase = random.uniform(0, TICK_MS)
    frames = (np.floor((aiming.ms - phase) / TICK_MS) + 1) * TICK_MS + phase
    return replace(aiming, victim=aiming.drawn + moved(aiming, frames, random, share))


def victim_stands(aiming: Aiming, random: Generator) -> Aiming:
    """Nobody moves, so the hand has only its own errors to mend, and they may be far smaller."""
    error = aiming.drawn - aiming.view
    error = error.real + 1j * error.imag * random.choice([1, random.random(), 0])
    still = np.zeros_like(error)
    return replace(
        aiming, view=-error * random.choice([1, random.random()]), victim=still, drawn=still
    )


def waits(aiming: Aiming, random: Generator) -> Aiming:
    """The hand rests, and the victim walks through the crosshair, often slowly."""
    error = aiming.drawn - aiming.view
    victim = error[aiming.shot] + (error - error[aiming.shot]) * random.uniform(0.2, 1)
    victim = victim.real + 1j * victim.imag * random.integers(2)
    still = replace(aiming, view=0 * error, victim=victim, drawn=victim)
    return on_a_server(still, random, share=1) if random.integers(2) else still


def level_ground(aiming: Aiming, random: Generator) -> Aiming:
    """Nobody jumps, so the height needs no aiming. `centerview` sets it exactly."""
    high = random.choice([0, random.normal(0, 0.5)]) * aiming.outline.imag
    wobble = (aiming.view - aiming.view.mean()).imag * random.choice([0, random.uniform(0, 0.3)])
    victim = aiming.drawn.real + 0j
    return replace(
        aiming, view=aiming.view.real + 1j * (high + wobble), victim=victim, drawn=victim
    )


def flicks(
    aiming: Aiming, random: Generator, shortest_ms: float = 40, stands: float = 0.4
) -> Aiming:
    """A wide flick that speeds up and slows down, often a correction, and then a quiet hand."""
    aiming = level_ground(aiming, random) if random.integers(2) else aiming
    victim = aiming.drawn * (random.random() > stands) * random.uniform(0.2, 1)
    miss = complex(random.normal(0, 0.5), random.choice([0, random.normal(0, 0.6)]))
    tremor = np.cumsum(random.normal(0, 0.03, len(victim))) * random.integers(2)
    view = victim[aiming.shot] + miss * aiming.outline.real + tremor
    reach = complex(random.choice([-1, 1]) * random.uniform(10, 140), random.normal(0, 5))
    end = -random.uniform(0, random.choice([120, 300]))
    correction = [complex(reach.real * random.normal(0, 0.05))] * random.integers(2)
    for turn in (*correction, reach):
        length = shortest_ms * random.uniform(1, random.choice([2.5, 2.5, 7]))
        left = ((end - aiming.ms) / length).clip(0, 1)
        view, end = view + turn * (10 * left**3 - 15 * left**4 + 6 * left**5), end - length
    return replace(aiming, view=view, victim=victim, drawn=victim)


def trembles(aiming: Aiming, random: Generator, stands: float = 0.5) -> Aiming:
    """A mouse so sensitive that every twitch is degrees wide. Only the lucky shots hit."""
    aiming = (
        level_ground(victim_stands(aiming, random), random) if random.random() < stands else aiming
    )
    twitches = np.rint(random.normal(0, 1.2, len(aiming.ms))) * random.uniform(0.5, 4)
    if abs(twitches[aiming.shot]) > aiming.outline.real:
        twitches[aiming.shot] = 0
    return replace(aiming, view=aiming.view + twitches)


def trembles_fast(aiming: Aiming, random: Generator) -> Aiming:
    """The same twitches make a far jerkier view when there are more of them in a second."""
    return on_a_server(trembles(at_rate(aiming, random, 125), random, stands=0), random)


def no_better_for_it(aiming: Aiming, random: Generator) -> Aiming:
    """Follows a victim who leaps, with the person's own errors: odd aim, but no better aim."""
    leaping = on_a_server(replace(aiming, drawn=aiming.ms * random.normal(0, 0.04) + 0j), random)
    return replace(leaping, view=leaping.victim - (aiming.drawn - aiming.view))


def coarse_mouse(aiming: Aiming, random: Generator, grain_deg: float) -> Aiming:
    shift = complex(*random.uniform(0, grain_deg, 2))
    return replace(aiming, view=np.rint((aiming.view + shift) / grain_deg) * grain_deg - shift)


def slow_mouse(aiming: Aiming, random: Generator, period_ms: float) -> Aiming:
    """It reports less often than the client sends, so the view moves in fits."""
    aiming = at_rate(aiming, random, 125) if random.integers(2) else aiming
    reported = aiming.ms - (aiming.ms + random.uniform(0, period_ms)) % period_ms
    late = period_ms * random.choice([0, 0.5])
    return replace(aiming, view=np.interp(reported + late, aiming.ms, aiming.view))


def taps(aiming: Aiming, random: Generator, per_second: float, down: float) -> Aiming:
    """A finger taps blindly, and is down for that share of the time. One tap fires the shot."""
    period = 1000 / per_second
    starts = np.cumsum(random.normal(period, 0.15 * period, 2 + int(2 * per_second)))
    starts -= starts[len(starts) // 2] + random.uniform(0, 5)
    begun = np.searchsorted(starts, aiming.ms, "right")
    since = aiming.ms - np.append(-np.inf, starts)[begun]
    return replace(aiming, attack=(since < down * period) | (np.diff(begun, prepend=begun[0]) > 0))


def moved(aiming: Aiming, ms: Floats, random: Generator, share: float | None = None) -> Angles:
    """How far the victim's direction has moved by those times. Their share of it is a guess."""
    times, angles = aiming.ms, aiming.drawn
    pace = (angles[-1] - angles[0]) / max(times[-1] - times[0], 1)
    change = np.interp(ms, times, angles) + pace * (ms - ms.clip(times[0], times[-1])) - angles
    return np.asarray(change * (share or random.uniform(0.3, 1)))


def any_conditions(aiming: Aiming, random: Generator) -> Aiming:
    """The line, frame rate, victim and mouse: what comes before an assist."""
    if random.random() < 0.4:
        aiming = with_ping(aiming, random, random.uniform(-100, 100))
    if random.random() < 0.4:
        aiming = at_rate(aiming, random, random.choice([20, 30, 40, 60, 90, 125, 125]))
    if random.random() < 0.06:
        return waits(aiming, random)
    if random.random() < 0.14:
        aiming = (victim_stands, level_ground)[random.integers(2)](aiming, random)
    if (luck := random.random()) < 0.07:
        aiming = coarse_mouse(aiming, random, np.exp(random.uniform(-2, 1)))
    elif luck < 0.17:
        aiming = slow_mouse(aiming, random, random.uniform(8, 50))
    return on_a_server(aiming, random) if random.random() < 0.35 else aiming


def any_odd_hand(aiming: Aiming, random: Generator) -> Aiming:
    """Honest ways to aim that the recorded people lack."""
    if random.random() < 0.1:  # The very fastest flicks are snaps to a demo, and so are left out.
        return in_a_demo(flicks(aiming, random, shortest_ms=100), random)
    if random.integers(2):
        aiming = at_rate(aiming, random, random.choice([20, 30, 60, 60, 125]))
    hand = (flicks, trembles, no_better_for_it)[random.choice(3, p=[0.6, 0.3, 0.1])]
    aiming = hand(aiming, random)
    return on_a_server(aiming, random) if random.random() < 0.35 else aiming


def any_recording(aiming: Aiming, random: Generator) -> Aiming:
    """A demo's sampling, or loss: what comes after an assist."""
    luck = random.random()
    if luck < 0.2:
        return in_a_demo(replace(aiming, victim=aiming.drawn), random)
    return with_loss(aiming, random, random.uniform(0, 0.25)) if luck < 0.35 else aiming


CONDITIONS: dict[str, Change] = {
    "on a 10 Hz server": on_a_server,
    "100 ms more ping": partial(with_ping, ms=100),
    "50 ms less ping": partial(with_ping, ms=-50),
    "10% loss": partial(with_loss, share=0.1),
    "20 frames a second": partial(at_rate, per_second=20),
    "125 frames a second": partial(at_rate, per_second=125),
    "in a 10 Hz demo": in_a_demo,
    "a mouse with steps of 1°": partial(coarse_mouse, grain_deg=1),
    "a mouse that reports at 25 Hz": partial(slow_mouse, period_ms=40),
    "a standing victim": victim_stands,
    "level ground": level_ground,
    "a wide flick before every shot": partial(flicks, shortest_ms=50, stands=0),
    "a trembling, sensitive mouse": partial(trembles, stands=0),
    "that mouse at 125 frames a second, on a server": trembles_fast,
}
# These are only measured. The detector meets them by rule, so they need not widen any limit.
HABITS: dict[str, Change] = {
    "3 short taps a second": partial(taps, per_second=3, down=0.1),
    "5 taps a second": partial(taps, per_second=5, down=0.5),
    "8 taps a second, on a server": in_turn(on_a_server, partial(taps, per_second=8, down=0.4)),
    "12 taps a second": partial(taps, per_second=12, down=0.3),
    "500 commands a second": partial(at_rate, per_second=500),
    "1,000 commands a second, on a server": in_turn(partial(at_rate, per_second=1000), on_a_server),
}
