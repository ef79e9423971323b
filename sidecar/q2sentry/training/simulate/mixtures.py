"""Which variations the models learn from, and how strong they are."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from q2sentry.events import Track
from q2sentry.training.simulate import oddities
from q2sentry.training.simulate import variations as vary
from q2sentry.training.simulate.disguises import DISGUISES

Variation = Callable[[Track, Generator], Track]


def _key_rate(rng: Generator) -> float:
    """Quake 2 turns at 140°/s, or 210°/s with the run key; players also set their own."""
    return float(rng.choice([140, 140, 210, rng.uniform(90, 300)]))


def _keys(track: Track, rng: Generator) -> Track:
    return vary.keyboard(track, _key_rate(rng), rng.uniform(0.4, 1), taps=rng.random() < 0.4)


def _beginner(track: Track, rng: Generator) -> Track:
    return vary.never_strafing(track, rng.choice([200, 300, 300]))


def _casual(track: Track, rng: Generator) -> Track:
    if rng.random() < 0.7:
        track = vary.hesitant(track, rng, rng.uniform(0.3, 1.2), rng.uniform(0.25, 0.6))
    else:
        track = vary.retimed(track, rng, rng.uniform(0.4, 0.8))
    track = vary.never_jumping(_beginner(track, rng))
    return vary.bumping(track, rng, rng.uniform(0, 0.25))


def _casual_on_course(track: Track, rng: Generator) -> Track:
    return _view_on_course(_casual(track, rng), rng)


def _steered(track: Track, rng: Generator) -> Track:
    return vary.steered(track, rng.uniform(0, 1.5))


def _off_beat(track: Track, rng: Generator, jitter_ms: float) -> Track:
    return vary.retimed(track, rng, rng.uniform(0.95, 1.05), rng.uniform(0, jitter_ms))


def _view_on_course(track: Track, rng: Generator) -> Track:
    return vary.view_on_course(track, rng.choice([0, 0.5, 1]), rng.choice([1, 1, 0.7, 0.4]))


def _riding(track: Track, rng: Generator, speed: float, own: float) -> Track:
    return vary.riding(track, rng, speed, rng.uniform(0.4, 1.3), rng.uniform(2, 15), own)


def _slow(track: Track, rng: Generator) -> Track:
    return vary.retimed(track, rng, rng.uniform(0.35, 0.8))


def _shaky(track: Track, rng: Generator) -> Track:
    return vary.shaky(track, rng, rng.uniform(0.5, 2))


def _other_mouse(track: Track, rng: Generator) -> Track:
    return vary.spinning(track, rng, rng.uniform(0.7, 2), rng.choice([np.inf, rng.uniform(3, 20)]))


def _disguised(track: Track, rng: Generator) -> Track:
    return _any(DISGUISES, track, rng)


def _novice(track: Track, rng: Generator) -> Track:
    """Each habit is drawn by itself. Most people in the corpus are skilled, and have none."""
    if rng.random() < 0.5:
        track = vary.retimed(track, rng, rng.uniform(0.4, 0.9))
    if rng.random() < 0.5:
        track = vary.hesitant(track, rng, rng.uniform(0.3, 1.2), rng.uniform(0.25, 0.8))
    if rng.random() < 0.2:
        track = _keys(track, rng)
    top_speed = rng.choice([150, 200, 200, 300, 300])
    if rng.random() < 0.7:
        track = vary.tapping(track, rng, top_speed, rng.uniform(0.2, 0.8), rng.uniform(0, 0.35))
    else:
        track = vary.never_strafing(track, top_speed)
    if rng.random() < 0.7:
        track = vary.bumping(track, rng, rng.uniform(0, 0.35))
    if rng.random() < 0.2:
        track = vary.swimming(track, rng, rng.uniform(0.5, 1), rng.uniform(0.15, 1))
    elif rng.random() < 0.7:
        track = vary.never_jumping(track)
    if rng.random() < 0.65:
        track = _any((*[_other_mouse] * 3, _steered, _shaky, _disguised), track, rng)
    return track


# What a poor connection or another recorder does to anybody.
CONDITIONS: tuple[Variation, ...] = (
    lambda track, rng: vary.lossy(track, rng, rng.uniform(0.05, 0.3)),
    lambda track, rng: vary.stalled(track, rng, rng.uniform(0.2, 1), rng.uniform(2, 6)),
    lambda track, rng: _off_beat(track, rng, 40),
    lambda track, rng: vary.framed(track, rng, rng.uniform(12, 30)),
    lambda track, rng: vary.coarse(track, rng.uniform(1.4, 3)),
    lambda track, rng: vary.slowed(track, share=rng.uniform(0.3, 0.7)),
    lambda track, rng: vary.slowed(track, top_speed=rng.uniform(100, 320)),
)
# Other ways for a person to play. The corpus has one beginner, and few who use the keyboard.
STYLES: tuple[Variation, ...] = (
    _keys,
    _keys,
    _beginner,
    _steered,
    lambda track, rng: vary.steered(track, rng.uniform(1.5, 2.5)),
    lambda track, rng: _beginner(_keys(track, rng), rng),
    lambda track, rng: _keys(_beginner(track, rng), rng),
    lambda track, rng: vary.keyboard(track, _key_rate(rng), rng.uniform(0, 0.4)),
    lambda track, rng: vary.keyboard_unaimed(track, _key_rate(rng), rng.uniform(0, 7)),
    lambda track, rng: vary.turn_limited(track, _key_rate(rng)),
    _slow,
    lambda track, rng: _beginner(vary.retimed(track, rng, rng.uniform(0.5, 0.8)), rng),
    _shaky,
    lambda track, rng: vary.spinning(track, rng, 1, rng.uniform(3, 15)),
    lambda track, rng: vary.spinning(_beginner(track, rng), rng, 1, rng.uniform(3, 15)),
    lambda track, rng: vary.spinning(track, rng, rng.uniform(1, 2), rng.uniform(4, 20)),
    lambda track, rng: _beginner(vary.spinning(track, rng, rng.random(), rng.uniform(3, 12)), rng),
)
# What a map or a mod does to a person.
ODD_PLAY: tuple[Variation, ...] = (
    lambda track, rng: vary.view_on_course(track),
    _view_on_course,
    _view_on_course,
    lambda track, rng: vary.view_on_course(track, rng.random(), rng.uniform(0.2, 1)),
    lambda track, rng: _riding(track, rng, rng.uniform(60, 350), rng.choice([0, rng.random()])),
    lambda track, rng: _riding(track, rng, rng.choice([100, 200, 300]), 0),
    lambda track, rng: vary.on_lifts(track, rng, rng.uniform(50, 250), rng.choice([0, 0.5, 1])),
    lambda track, rng: vary.swimming(track, rng, rng.uniform(0.4, 0.8), rng.uniform(0.15, 1)),
    lambda track, rng: vary.on_turntable(track, rng.uniform(50, 300), rng.uniform(5, 60)),
)
# Bots get the conditions of a network client too, or those would come to mean "person".
BOT_VARIATIONS: tuple[Variation, ...] = (
    _steered,
    lambda track, rng: _off_beat(_steered(track, rng), rng, 15),
    lambda track, rng: _off_beat(track, rng, 20),
    CONDITIONS[0],
)


def _with_condition(style: Variation) -> Variation:
    return lambda track, rng: _any(CONDITIONS, style(track, rng), rng)


def _unskilled_on_course(track: Track, rng: Generator) -> Track:
    unskilled = _any((_slow, _casual, _beginner, _novice, *CONDITIONS[:4]), track, rng)
    return _view_on_course(unskilled, rng)


# Held-out people score highest under these, so they are listed again to get more examples.
_NEAREST_TO_BOTS: tuple[Variation, ...] = (
    *[lambda track, rng: vary.view_on_course(track, ahead=1), _unskilled_on_course] * 2,
    *[_novice] * 3,
    _view_on_course,
    _slow,
    _casual,
)
HUMAN_VARIATIONS = (
    *CONDITIONS,
    *STYLES,
    *ODD_PLAY,
    *map(_with_condition, STYLES + ODD_PLAY[1:5]),
    *_NEAREST_TO_BOTS,
)


def _maybe_unskilled(track: Track, rng: Generator) -> Track:
    unskilled = (_slow, _casual, _beginner, _novice, _keys, _steered)
    return _any(unskilled, track, rng) if rng.random() < 0.35 else track


def person_in_steps(track: Track, rng: Generator) -> Track:
    """The only odd input that comes near enough to bots for the 700 s window to need it."""
    return oddities.in_steps(_maybe_unskilled(track, rng), rng)


def odd_person(track: Track, rng: Generator) -> Track:
    kinds = (oddities.in_steps, oddities.in_steps, oddities.astray)
    return _any(kinds, _maybe_unskilled(track, rng), rng)


def mixed_for_person(track: Track, rng: Generator) -> Track:
    """People wear the disguises too, or the marks that those leave would come to mean "bot"."""
    casual = (_slow, _casual, _casual_on_course)
    kinds = (CONDITIONS, DISGUISES, STYLES, ODD_PLAY, casual, (_novice,))
    track = _any(kinds[rng.choice(len(kinds), p=(0.07, 0.08, 0.22, 0.21, 0.12, 0.3))], track, rng)
    if rng.random() < 0.15:
        track = _any((*ODD_PLAY, _keys, _keys), track, rng)
    if rng.random() < 0.25:
        track = _any(CONDITIONS, track, rng)
    return _recorded(vary.never_jumping(track) if rng.random() < 0.2 else track, rng, blurred=0.12)


def mixed_for_bot(track: Track, rng: Generator) -> Track:
    worn = rng.choice(4, p=(0.15, 0.55, 0.25, 0.05))
    for _ in range(worn):
        track = _disguised(track, rng)
    if not worn or rng.random() < 0.1:
        track = _any(BOT_VARIATIONS, track, rng)
    return _recorded(track, rng, blurred=0.05)


def _recorded(track: Track, rng: Generator, blurred: float) -> Track:
    """As a source that may blur positions or lack height would record it."""
    if rng.random() < blurred:
        track = vary.blurred(track, rng, rng.uniform(0.2, 2.5), rng.choice([0, rng.uniform(0, 2)]))
    return vary.without(track, "z", 0) if rng.random() < 0.2 else track


def _any(variations: Sequence[Variation], track: Track, rng: Generator) -> Track:
    return variations[int(rng.integers(len(variations)))](track, rng)
