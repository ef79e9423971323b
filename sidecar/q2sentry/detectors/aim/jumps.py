"""Two rules that need no model, for jumps that no hand can make. They hold for every weapon.

Each gives a hit points: positive against the player, negative for them, and 0 where it says
nothing. Turns are read from the angles that the client sent, so a forced view is no turn at all.
"""

import numpy as np

from q2sentry.detectors.aim.spans import Spans, at, earlier, highest
from q2sentry.events import ATTACK, ON_EARLIER_TARGET, ON_TARGET
from q2sentry.geometry import Floats

LEAST_SNAP_DEG, _WIDE_DEG = 10, 20
_EVEN_SHARE, _LONGEST_SPLIT_MS = 0.6, 70
_REST_SHARE = 0.15  # Of its widest command: the most that any command around it may turn.
_LEAD_SHARE = 0.2  # Of the jump: how far ahead of a moving victim it may land.
_CORRECTION_DEG, _CORRECTION_SHARE = 1, 0.05
_DEAD_CENTRE_DEG = 0.25
_BY_HAND = -0.2  # People almost never snap, and an aimbot's owner often turns by hand.

_LEAST_RETURN_DEG = 2.7
_EXACT_SHARE = 0.05  # Of the jump. It leaves room for the hand that moves on underneath.
_STEADY_SHARE = 0.25
_COMMANDS_AROUND = 5


def snap_points(spans: Spans) -> Floats:
    """A hand speeds up, slows down and corrects. A program goes from rest to the victim at once."""
    sizes, gaps = abs(spans.turn), abs(spans.error)
    possible = spans.stepped & earlier(spans.stepped) & spans.to_shot
    jump = np.where(possible, earlier(gaps) - gaps, -np.inf).argmax(axis=1)
    # It may be split over several commands, if they turn about equally far, the same way.
    step = at(sizes, jump)
    along = (spans.turn * at(spans.turn, jump).conj()[:, None]).real
    slow = (along <= _EVEN_SHARE * step[:, None] ** 2) | ~possible
    since = spans.columns - jump[:, None]
    before = highest((slow & (since < 0)) * spans.columns)
    last = (slow & (since > 0)).argmax(axis=1) - 1
    during = (spans.columns > before[:, None]) & (spans.columns <= last[:, None])
    after = (spans.columns > last[:, None]) & (spans.columns <= spans.shot)
    size, gap = abs((spans.turn * during).sum(axis=1)), at(gaps, last)
    # A turning key is even too, but it is slower.
    split = ((spans.msec * during).sum(axis=1) <= _LONGEST_SPLIT_MS) & (size >= _WIDE_DEG)
    quick = (last == before + 1) | (split & (at(sizes, last + 1) <= _REST_SHARE * step))
    unrest = np.maximum(at(sizes, before), highest(sizes * after))
    correction = np.minimum(gap - gaps[:, spans.shot], abs((spans.turn * after).sum(axis=1)))
    # Programs differ in how high they aim, but all aim at the middle from side to side.
    dead_centre = abs(at(spans.error, last).real) <= _DEAD_CENTRE_DEG
    snapped = (
        (size >= LEAST_SNAP_DEG)
        & quick
        & (unrest <= _REST_SHARE * step)
        & (at(spans.flagged(ON_TARGET | ON_EARLIER_TARGET), last) | (gap <= _LEAD_SHARE * size))
        & (correction <= np.maximum(_CORRECTION_DEG, _CORRECTION_SHARE * size))
    )
    points = np.where(dead_centre | (size >= _WIDE_DEG), 1, 0.5)
    from_afar = highest(earlier(gaps) * possible) >= LEAST_SNAP_DEG
    return np.asarray(np.where(snapped, points, _BY_HAND) * from_afar)


def return_points(spans: Spans) -> Floats:
    """ZBot rewrites only the commands that fire. A hand cannot find its way back so exactly."""
    sizes, gaps = abs(spans.turn) * spans.stepped, abs(spans.error)
    view = np.cumsum(spans.turn, axis=1)
    jumps = sizes >= _LEAST_RETURN_DEG
    out = highest((jumps * spans.columns)[:, : spans.shot + 1])
    back = (jumps & (spans.columns > spans.shot)).argmax(axis=1)
    size, home = at(sizes, out), at(earlier(view), out)
    since, until = spans.columns - out[:, None], back[:, None] - spans.columns
    # At very high sensitivity a trembling mouse returns exactly too, but it goes all ways.
    around = (
        (since >= -_COMMANDS_AROUND) & (until > -_COMMANDS_AROUND) & ((since < 0) | (until <= 0))
    )
    another = spans.flagged(ATTACK) & spans.flagged(ON_TARGET | ON_EARLIER_TARGET)
    roaming = highest(abs(view - home[:, None]) * (around & spans.valid & ~another))
    returned = (
        (abs(at(view, back) - home) <= _EXACT_SHARE * size)
        & (highest(sizes * ((since > 0) & (until > 0))) <= _STEADY_SHARE * size)
        & (roaming <= 2 * _STEADY_SHARE * size)
        & ~at(earlier(spans.flagged(ON_TARGET | ON_EARLIER_TARGET)), out)
        & (at(gaps, out) <= at(earlier(gaps), out) / 2)
    )
    return np.asarray(np.where(returned, 1, -0.5) * ((out > 0) & (back > 0)))
