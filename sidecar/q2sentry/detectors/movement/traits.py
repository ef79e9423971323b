"""Habits that any player can see in a demo, and where one window stands against people in them."""

from typing import NamedTuple

import numpy as np

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.model import Model
from q2sentry.evidence.parts import Comparison

_SHOWN = 3


class _Trait(NamedTuple):
    histogram: str
    bin: int
    title: str
    meaning: str


_TRAITS = (
    _Trait("course_turn", 0, "Running dead straight", "The course bends by less than 1° in 0.1 s"),
    _Trait("course_turn", 3, "Running in curves", "The course bends by 6° to 12° in 0.1 s"),
    _Trait("course_turn", 6, "Cutting sharp corners", "The course bends by 45° to 90° in 0.1 s"),
    _Trait(
        "course_turn", 8, "Doubling back at once", "The course bends by more than 135° in 0.1 s"
    ),
    _Trait("speed_change", 0, "Holding one speed", "The speed changes by less than 2% in 0.1 s"),
    _Trait("speed_change", 6, "Lurching", "The speed at least halves or doubles in 0.1 s"),
    _Trait("speed", 0, "Creeping", "The player moves at under a quarter of running speed"),
    _Trait(
        "speed", 4, "Running at the standard speed", "The player moves at 260 to 340 units a second"
    ),
    _Trait("view_turn", 0, "Holding the view still", "The view turns by less than 2° in 0.1 s"),
    _Trait("view_turn", 7, "Snapping the view round", "The view turns by more than 90° in 0.1 s"),
    _Trait("view_jolt", 0, "Turning evenly", "The pace of a turn hardly changes"),
    _Trait("view_jolt", 5, "Jerking the view", "A turn leaves its smooth curve by 50° to 90°"),
    _Trait("view_jolt", 7, "Flinging the view", "A turn leaves its smooth curve by over 150°"),
    _Trait(
        "view_reversals",
        4,
        "Twitching left and right",
        "The view turns back 4 times or more in 0.8 s",
    ),
    _Trait("slip", 0, "Looking exactly where they run", "View and course are within 3°"),
    _Trait("slip", 3, "Running diagonally", "View and course are 25° to 55° apart"),
    _Trait("slip", 7, "Running backwards", "View and course are over 150° apart"),
)


def comparisons(model: Model, counts: Counts) -> list[Comparison]:
    """The traits in which this window is furthest from people, each from another histogram."""
    if not features.stride_s(counts)[0]:
        return []
    ranked = []
    for trait in _TRAITS:
        share = features.shares(counts, (trait.histogram,))[0, trait.bin]
        low, high = model.arrays["bands"][0, :, features.SPANS[trait.histogram]][:, trait.bin]
        # Square roots make a step in a rare habit count as much as it should.
        outside = max(np.sqrt(low) - np.sqrt(share), np.sqrt(share) - np.sqrt(high))
        value, *usual = (round(100 * float(each), 1) for each in (share, low, high))
        caption = f"Share of the time spent moving. {trait.meaning}."
        ranked.append(
            (
                outside,
                trait.histogram,
                Comparison(trait.title, value, usual[0], usual[1], "%", caption),
            )
        )
    best: dict[str, Comparison] = {}
    for _, histogram, comparison in sorted(ranked, key=lambda each: -each[0]):
        best.setdefault(histogram, comparison)
    return list(best.values())[:_SHOWN]
