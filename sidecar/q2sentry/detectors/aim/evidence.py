"""Puts a shooter's suspicions into words, and beside people."""

from collections.abc import Iterator

import numpy as np

from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.readings import COARSE_MS
from q2sentry.detectors.aim.shooter import RECENT_HITS, Shooter, Suspicion
from q2sentry.detectors.aim.signs import ALL_SIGNS, SIGNS
from q2sentry.detectors.aim.traits import DIRECTIONS, TRAITS
from q2sentry.detectors.protocol import Claim
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.evidence.parts import Comparison, Facts, Moments, Part, Sentence

# The range of `usual_delay_ms` over all known people, from their tenth press on.
PEOPLE_DELAY_MS = (32, 120)
_TRAITS_SHOWN = 2
_HITS_TO_COMPARE = 4


def parts(model: AimModel, shooter: Shooter) -> Iterator[Part]:
    strongest: dict[str, tuple[str, Suspicion]] = {}  # By check.
    for name, suspicion in sorted(shooter.suspicions.items(), key=lambda each: -each[1].count):
        if suspicion.claimed_at:
            strongest.setdefault(ALL_SIGNS[name].check, (name, suspicion))
    for name, suspicion in strongest.values():
        sign = ALL_SIGNS[name]
        yield Sentence(f"So far, {suspicion.summary(sign)}. {sign.meaning}")
    for check, claim in shooter.claims.items():
        if check not in strongest:  # The first release made it, and kept no more than this.
            yield Sentence(f"T{claim.reason[1:]}.")

    for name, suspicion in list(strongest.values())[:1]:
        # The trigger says nothing about the hand, which may well be a person's. And traits
        # are known only of instant hits.
        hand = any(each in SIGNS and each != "trigger" for each, _ in strongest.values())
        if name != "outlier":
            yield _share(model, name, suspicion)
        if hand:
            yield from _traits(model, shooter, _TRAITS_SHOWN + (name == "outlier"))
        elif name == "trigger" and shooter.usual_delay_ms is not None:
            yield _delay(shooter.usual_delay_ms)
    if not shooter.claims and shooter.aimed >= RECENT_HITS:
        yield from _traits(model, shooter, _TRAITS_SHOWN)

    shown: list[Claim | Suspicion] = [*shooter.claims.values()]
    shown += [suspicion for _, suspicion in reversed(strongest.values())]
    moments = {
        tick: example
        for each in shown
        for tick, example in zip(each.moments[::-1], each.examples[::-1], strict=False)
    }
    if moments:
        yield Moments([(tick / TICKS_PER_SECOND, moments[tick]) for tick in sorted(moments)])
    if shooter.hits:
        yield Facts({"Model": model.identity})


def _share(model: AimModel, name: str, suspicion: Suspicion) -> Comparison:
    sign = ALL_SIGNS[name]
    return Comparison(
        f"{sign.unit.capitalize()} in which {sign.what}",
        round(100 * suspicion.share),
        0,
        round(100 * model.share_of(name)),
        "%",
        f"Of the last {min(suspicion.judged, RECENT_HITS)} that could show it. People's range "
        f"reaches to the luckiest {RECENT_HITS} {sign.unit} in a row of anybody known.",
    )


def _delay(usual_ms: float) -> Comparison:
    return Comparison(
        "Time between the crosshair meeting the victim and the press",
        round(usual_ms),
        *PEOPLE_DELAY_MS,
        "ms",
        f"The average of recent hits. A press before the meeting counts as {COARSE_MS} ms.",
    )


def _traits(model: AimModel, shooter: Shooter, count: int) -> Iterator[Comparison]:
    """Those in which the shooter is furthest ahead of people."""
    if shooter.aimed < _HITS_TO_COMPARE:
        return
    traits, expected = np.array([shooter.traits, shooter.expected])
    ranges = expected + model.people.usual
    ahead = ((traits - ranges) * DIRECTIONS).min(axis=0) / model.people.spread
    for number in np.argsort(-ahead)[:count].tolist():
        trait = list(TRAITS.values())[number]
        logs = np.array([traits[number], *ranges[:, number]]).clip(max=20)
        value, low, high = (np.exp(logs) - trait.finest).clip(0).round(1).tolist()
        caption = f"{trait.caption} People's range is for shots as hard as these, with such a gun."
        yield Comparison(trait.title, value, low, high, trait.unit, caption)
