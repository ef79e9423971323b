"""Adds hits to their shooters' suspicions. The detector and training both go through here."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from q2sentry.detectors.aim.clicks import Clicks
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.readings import Readings
from q2sentry.detectors.aim.shooter import RECENT_HITS, Shooter, Suspicion
from q2sentry.detectors.aim.signs import OTHER_SIGNS, SIGNS
from q2sentry.detectors.aim.traits import DIRECTIONS, OF_SPEED
from q2sentry.events import Hit, HitKind
from q2sentry.geometry import Floats

# Hits closer than this share their commands: a slug through two players, or a burst.
_APART_TICKS = 4
# Anybody can be steady on a victim who stands still, so that is not compared with fights.
_LEAST_CHASED = 0.8
# From these rates on, a player is tapping, and is judged against chance alone.
_TAPPING_PER_S, _TAPPING_STRAYS_PER_S = 0.5, 4
_TAPPING_LET_GO = 0.15  # A share of hits.
_LEAST_ANSWERED, _ANSWERS_MARGIN = 0.6, 0.1  # Shares of meetings.
_UNCAUSED_POINTS = -2
_SAME_DELAY_MS, _CHANGED_DELAY_SHARE = 5, 2 / 3
_TRIGGER = list(SIGNS).index("trigger")
_OF_HITS = SIGNS | {"projectile_lock": OTHER_SIGNS["projectile_lock"]}


def is_new(shooter: Shooter, hit: Hit) -> bool:
    """Whether the hit shows commands that no earlier one did. Call it once for each hit."""
    last = shooter.last_tick
    if not len(hit.commands) or (last is not None and abs(hit.tick - last) < _APART_TICKS):
        return False
    shooter.last_tick = hit.tick
    return True


def follow_traits(shooters: Sequence[Shooter], readings: Readings, expectation: Floats) -> Floats:
    """Returns the shooter's lead after each hit, or NaN where it cannot be compared yet."""
    usual = readings.difficulty @ expectation
    # The known people seldom flick wide, so they cannot show how fast a hand may do it.
    excused = readings.flicked[:, None] & OF_SPEED
    traits = np.where(excused, np.minimum(readings.traits, usual), readings.traits).tolist()
    expected, chased = usual.tolist(), readings.chased.tolist()
    ready, averages = [], []
    for number in np.flatnonzero(readings.aimed).tolist():
        shooter = shooters[number]
        shooter.add_aimed(traits[number], expected[number], chased[number])
        if shooter.aimed >= RECENT_HITS and shooter.chased >= _LEAST_CHASED:
            ready.append(number)
            averages.append((shooter.traits, shooter.expected))
    leads = np.full(readings.traits.shape, np.nan)
    if ready:
        leads[ready] = np.subtract(*np.array(averages).swapaxes(0, 1)) * DIRECTIONS
    return leads


def score(
    model: AimModel, shooters: Sequence[Shooter], hits: Sequence[Hit], readings: Readings
) -> Iterator[tuple[int, str, Suspicion]]:
    """Yields the hit's number, the sign and its suspicion, for each telling hit."""
    leads = follow_traits(shooters, readings, model.people.expectation)
    outside = np.sign(model.people.strangeness(leads).round(3) - model.people.boundary)
    rows = np.column_stack(
        [model.points(readings), outside, model.projectile_points(readings)]
    ).tolist()
    pressed, coarse = readings.pressed.tolist(), (readings.aimed & readings.coarse).tolist()
    delays, cut_short = readings.delay_ms.tolist(), readings.cut_short.tolist()
    clicks = readings.clicks.tolist()
    for number, (shooter, hit, row) in enumerate(zip(shooters, hits, rows, strict=True)):
        shooter.hits += 1
        shooter.coarse += coarse[number]
        shooter.cut_short += cut_short[number]
        strays = shooter.add_strays(hit)
        if pressed[number]:
            own = Clicks(*clicks[number])
            row[_TRIGGER] = _trigger_points(row[_TRIGGER], shooter, own, delays[number], *strays)
            if hit.kind is HitKind.INSTANT:
                shooter.add_instant_press(own)
        for (name, sign), points in zip(_OF_HITS.items(), row, strict=True):
            if math.isnan(points):
                continue
            suspicion = shooter.suspicion(name)
            if suspicion.add(sign, points, hit.tick):
                weapon = hit.weapon.replace("_", " ")
                suspicion.note(f"{weapon}: {_example(sign.example, readings, number)}")
                yield number, name, suspicion


def _trigger_points(
    points: float,
    shooter: Shooter,
    clicks: Clicks,
    delay_ms: float,
    strays: int,
    strays_per_s: float,
) -> float:
    """Adds a press to the shooter, and sets the network's points against the other presses."""
    same_delay = abs(delay_ms - shooter.delay_ms) <= _SAME_DELAY_MS
    shooter.add_press(delay_ms)
    clicks_per_s = shooter.add_clicks(clicks)
    if clicks_per_s >= _TAPPING_PER_S or strays_per_s >= _TAPPING_STRAYS_PER_S:
        return clicks.points(max(clicks_per_s, strays_per_s))
    if shooter.let_go >= _TAPPING_LET_GO:
        # The network takes any short click for a program's, so the timing must bear it out.
        usual = max(clicks.share_by_hand(clicks_per_s) + _ANSWERS_MARGIN, _LEAST_ANSWERED)
        if shooter.answered_share < usual or not clicks.answered:
            return clicks.points(clicks_per_s)
    if not clicks.caused:
        points = min(points, _UNCAUSED_POINTS)
    if points > 0 and not same_delay:  # Timed clicks scatter.
        points *= _CHANGED_DELAY_SHARE
    if strays:  # Each press that missed was one more chance to look like a program.
        points -= max(math.log1p(strays), 1)
    return points


def _example(template: str, readings: Readings, number: int) -> str:
    fields = ("turn_deg", "turn_ms", "miss_deg", "delay_ms")
    return template.format(**{name: max(getattr(readings, name)[number], 0) for name in fields})
