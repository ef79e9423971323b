"""Everything that can be said of a batch of hits without a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from q2sentry.detectors.aim.binds import uses_bind
from q2sentry.detectors.aim.clicks import clicks
from q2sentry.detectors.aim.jumps import LEAST_SNAP_DEG, return_points, snap_points
from q2sentry.detectors.aim.measures import aim_measures, last_press, trigger_measures
from q2sentry.detectors.aim.spans import (
    Columns,
    Spans,
    at,
    at_usual_rate,
    change,
    earlier,
    highest,
    is_cut_short,
    reach,
)
from q2sentry.detectors.aim.traits import difficulty, traits
from q2sentry.events import ATTACK, DISTURBED, ON_EARLIER_TARGET, ON_TARGET, Hit, HitKind
from q2sentry.geometry import Floats, Mask

# Commands longer than this hide when the trigger was pressed. A demo's frames are.
COARSE_MS = 60
_HITS_AT_ONCE = 768  # Fewer cost more calls, and more fall out of the processor's cache.
_LEAST_MOTION = 0.5  # In the victim's half widths.
_FLICK_DEG, _FLICK_SHARE = 25, 2 / 3  # The share that any one command may take.
_MOST_LET_PASS = 2
# From the victim's edge: a shotgun's spread, and a rocket's lead. The networks have hardly seen a
# hit that was aimed further off, and no lock would aim there.
_SPREAD_DEG, _LEAD_DEG = 10, 30


class Readings(NamedTuple):
    """Each has a row for each hit."""

    usable: Mask  # The player alone moved the view, and no bind did.
    aimed: Mask  # And it is an instant hit for which the hand had something to do.
    chased: Mask  # And the victim moved across the screen.
    thrown: Mask  # It is usable, and a projectile's direct hit on a moving victim, finely sampled.
    pressed: Mask  # It is usable, and shows when the trigger went down.
    neared: Mask  # The shot was aimed near the victim, unlike a stray pellet or a ricochet.
    coarse: Mask
    cut_short: Mask
    flicked: Mask  # The view swung wide, over several commands.
    points: Floats  # From the two rules on jumps.
    aim: Floats
    trigger: Floats
    clicks: Floats  # A `Clicks` for each hit.
    traits: Floats
    difficulty: Floats
    # For the wording: the sharpest turn towards the victim, its length, and the miss at the shot.
    turn_deg: Floats
    turn_ms: Floats
    miss_deg: Floats
    delay_ms: Floats  # From meeting the victim to the press. Negative where that came first.


def read(hits: Sequence[Hit]) -> Readings:
    """There must be at least one hit, and each must have commands."""
    order = np.argsort([len(hit.commands) for hit in hits], kind="stable")
    batches = np.array_split(order, -(-len(order) // _HITS_AT_ONCE))
    parts = [_read([hits[each] for each in batch.tolist()]) for batch in batches]
    back = np.argsort(order)
    return Readings(*(np.concatenate(columns)[back] for columns in zip(*parts, strict=True)))


def _read(hits: Sequence[Hit]) -> Readings:
    spans = Spans([at_usual_rate(hit) for hit in hits])
    cut_short = np.array([is_cut_short(hit) for hit in hits])
    kinds = np.array([hit.kind for hit in hits])
    disturbed = (spans.flagged(DISTURBED) & spans.valid & spans.to_shot).any(axis=1)
    usable = spans.valid[:, spans.shot - 2] & ~cut_short & ~disturbed & ~uses_bind(spans)
    view, victim = (
        reach(steps * spans.stepped) > _LEAST_MOTION * spans.half_width
        for steps in (spans.turn, spans.turn + change(spans.error))
    )
    aimed = usable & (kinds == HitKind.INSTANT) & (view | victim)
    coarse = spans.usual_msec > COARSE_MS
    press = last_press(spans)
    # A press that comes with a jump is the aimbot's, or a bind's.
    jumped = np.maximum(*(abs(at(spans.turn, press - back)) for back in (0, 1))) >= LEAST_SNAP_DEG
    # A crosshair that keeps crossing the victim is often just arriving, whenever a person clicks.
    contact = spans.flagged(ON_TARGET)
    let_pass = spans.stepped & contact & ~earlier(contact) & ~spans.flagged(ATTACK)
    by_chance = jumped | (let_pass.sum(axis=1) > _MOST_LET_PASS)
    turns = spans.turn * spans.stepped
    swing = reach(turns)
    towards = (spans.jolt * earlier(spans.error).conj()).real / (abs(earlier(spans.error)) + 1e-3)
    turn = np.where(spans.stepped & spans.to_shot, towards, -np.inf).argmax(axis=1)
    delays = (_delay(spans, press, bit) for bit in (ON_TARGET, ON_EARLIER_TARGET))
    miss = np.minimum(*(abs(e[:, spans.shot].real) for e in (spans.error, spans.drawn_error)))
    return Readings(
        usable=usable,
        aimed=aimed,
        chased=aimed & victim,
        thrown=usable & (kinds == HitKind.PROJECTILE) & victim & ~coarse,
        pressed=usable & (kinds != HitKind.SPLASH) & (press > 0) & ~coarse & ~by_chance,
        neared=miss - spans.half_width
        <= np.where(kinds == HitKind.INSTANT, _SPREAD_DEG, _LEAD_DEG),
        coarse=coarse,
        cut_short=cut_short,
        flicked=(swing >= _FLICK_DEG) & (highest(abs(turns)) <= _FLICK_SHARE * swing),
        points=np.column_stack([snap_points(spans), return_points(spans)]),
        aim=aim_measures(spans),
        trigger=trigger_measures(spans),
        clicks=clicks(spans, press),
        traits=traits(spans),
        difficulty=difficulty(spans, hits),
        turn_deg=abs(at(spans.turn, turn)),
        turn_ms=at(spans.msec, turn),
        miss_deg=miss,
        delay_ms=np.nan_to_num(np.fmin(*delays), nan=-COARSE_MS),
    )


def _delay(spans: Spans, press: Columns, bit: int) -> Floats:
    off = ~spans.flagged(bit) & (spans.columns <= press[:, None])
    meeting = np.minimum(highest(off * spans.columns) + 1, press)
    return np.where(at(off, press), np.nan, at(spans.ms, press) - at(spans.ms, meeting))
