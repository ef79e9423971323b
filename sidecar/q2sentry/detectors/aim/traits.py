"""A few plain things about each hit, to set a player beside people. No cheat went into them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from q2sentry.detectors.aim.measures import FINEST_DEG, nearest_column
from q2sentry.detectors.aim.spans import TICK_MS, Spans, at, highest, mean, reach, shares
from q2sentry.events import Hit
from q2sentry.geometry import Floats

# Guns that are held down and steered, in baseq2, Action and the sister games.
_STEERED = re.compile("machinegun|chaingun|lightning|mp5|m4", re.IGNORECASE)
_MOMENT_MS = 50
_LEAST_SLIP_DEG = 0.15


class Trait(NamedTuple):
    """It is kept as log(value + `finest`), so that one wild shot does not decide an average."""

    title: str
    unit: str
    finest: float
    direction: int  # +1 where more of it is more like a program.
    caption: str


TRAITS = {
    "miss": Trait(
        "How far from the victim's middle a shot is aimed",
        "%",
        4,
        -1,
        "Sideways, where 100% is the victim's edge.",
    ),
    "slip": Trait(
        "How much of the victim's movement gets past the crosshair",
        "%",
        0,
        -1,
        "A hand cannot keep pace with every step and jump, and adds wobbles of its own.",
    ),
    "jerk": Trait(
        "The sharpest jerk before a shot",
        "°",
        FINEST_DEG,
        +1,
        "How much further the view turned in a twentieth of a second than in the one before.",
    ),
    "recoil": Trait(
        "The sharpest jerk after a shot",
        "°",
        FINEST_DEG,
        +1,
        "A program that gives the view back jerks it a second time.",
    ),
    "closing": Trait(
        "How much nearer a twentieth of a second brings the crosshair",
        "times",
        0,
        +1,
        "The best one before each shot. A hand closes in step by step.",
    ),
    "abruptness": Trait(
        "The most uneven command, against the rest of the same aim",
        "times",
        0,
        +1,
        "A sensitive mouse is uneven throughout, and a program only when it takes over.",
    ),
}
# Any fast flick is high in these.
OF_SPEED = np.isin(list(TRAITS), ("jerk", "recoil", "closing"))
DIRECTIONS = np.array([trait.direction for trait in TRAITS.values()])


def traits(spans: Spans) -> Floats:
    """Each is taken over a twentieth of a second, or a mouse that moves in fits would stand out."""
    near = shares(spans.during(-160, 160) & spans.stepped)
    before = spans.stepped & spans.to_shot
    view = np.cumsum(spans.turn * spans.stepped, axis=1)
    turn = view - spans.ago(view, _MOMENT_MS)
    misses, slips, closings = [], [], []
    for error in (spans.error, spans.drawn_error):
        misses.append(100 * abs(at(error, nearest_column(spans, error)).real) / spans.half_width)
        previous = spans.ago(error, _MOMENT_MS)
        slip, drift = (abs(error - previous + own) + _LEAST_SLIP_DEG for own in (0, turn))
        slips.append(mean(np.log(100 * slip / drift), near))
        then, now = (
            np.log(abs(each) + spans.half_width[:, None] / 2) for each in (previous, error)
        )
        closings.append(highest((then - now) * before))
    known = spans.valid & (
        spans.ms - 2 * _MOMENT_MS >= (spans.ms * spans.valid).min(axis=1)[:, None]
    )
    jerks = _kept(abs(turn - spans.ago(turn, _MOMENT_MS)) * known, "jerk")
    # One jump and its return make up to four jolts. What is left is the hand's own unevenness.
    jolts = np.sort(abs(spans.jolt), axis=1)
    return np.column_stack(
        [
            _kept(np.minimum(*misses), "miss"),
            np.minimum(*slips),
            highest(jerks[:, spans.to_shot]),
            highest(jerks[:, spans.shot + 1 :]),
            np.minimum(*closings),
            _kept(jolts[:, -1], "jerk") - _kept(jolts[:, -5], "jerk"),
        ]
    )


def difficulty(spans: Spans, hits: Sequence[Hit]) -> Floats:
    """What people's traits depend on: the gun, the victim's size and speed, the turn, the rate."""
    steered = np.array([_STEERED.search(hit.weapon) is not None for hit in hits])
    crossing = np.array([hit.crossing_deg_s for hit in hits]).clip(5, 500)
    msec = np.log(spans.usual_msec.clip(8, TICK_MS))
    turn = np.log(reach(spans.turn * (spans.stepped & spans.to_shot)) + 5)
    sizes = np.log(spans.half_width), np.log(crossing), turn, turn**2, turn * msec, msec, msec**2
    terms = np.column_stack([np.ones(len(hits)), *sizes])
    return np.hstack([terms, terms * steered[:, None]])


def _kept(values: Floats, name: str) -> Floats:
    return np.asarray(np.log(values + TRAITS[name].finest))
