"""Judges the trigger against chance.

The network knows people who click once for a shot, and hold the trigger for a while. Somebody who
taps often happens to press just as the crosshair arrives, and those are the presses that hit.
"""

import math
from typing import NamedTuple

import numpy as np

from q2sentry.detectors.aim.spans import Columns, Spans, at, earlier, later
from q2sentry.events import ATTACK, ON_EARLIER_TARGET, ON_TARGET
from q2sentry.geometry import HALF_HEIGHT, HALF_WIDTH, Floats, Mask

# In half widths of the victim: how far from the middle a program may draw its line.
_NARROWEST_REACH, _WIDEST_REACH = 0.5, 2
_MIDDLE_REACH = 0.9
_LATEST_MS = 70  # A press any later than this was not caused by the crosshair's arrival.
# How often the trigger goes down in the very command of a meeting. A person who times the click
# does so more often the longer that command is.
_PROGRAM_SHARE = 0.95
_TIMED_SHARE, _TIMED_SHARE_PER_MS = 0.25, 0.01


class Clicks(NamedTuple):
    """Around one shot. At a meeting, the crosshair comes onto the victim with the trigger up."""

    ms: float  # The time that the commands cover.
    command_ms: float
    own: float  # Presses beside the shot's for which the crosshair gave no cause.
    caused: float  # 1 if it gave cause for the shot's.
    withheld: float  # 1 if the crosshair was well on the victim, and the trigger stayed up.
    let_go: float  # 1 if, besides, it came up while the crosshair stayed on the victim.
    meetings: float
    answered: float  # Those with a press in the same command.

    def share_by_hand(self, per_second: float) -> float:
        """Of meetings: the most that a person answers, by timing or by chance."""
        timed = _TIMED_SHARE + _TIMED_SHARE_PER_MS * self.command_ms
        # The trigger may be down half of the time, and then all presses fall into the other half.
        return timed + (1 - timed) * 2 * per_second * self.command_ms / 1000

    def points(self, per_second: float) -> float:
        """How much likelier the answers are from a program than at this rate of clicking."""
        by_hand = self.share_by_hand(per_second)
        if not self.meetings or by_hand >= _PROGRAM_SHARE:
            return math.nan
        missed = (self.meetings - self.answered) * math.log((1 - _PROGRAM_SHARE) / (1 - by_hand))
        return self.answered * math.log(_PROGRAM_SHARE / by_hand) + missed


def clicks(spans: Spans, press: Columns) -> Floats:
    """The fields of `Clicks`, with a row for each hit. `press` is the one that led to the shot."""
    held = spans.flagged(ATTACK)
    free = spans.stepped & ~earlier(held)
    cause = _closing_in(spans, held)
    counts = []
    for bit in (ON_TARGET, ON_EARLIER_TARGET):
        contact = spans.flagged(bit)
        meetings = free & contact & ~earlier(contact)
        cause |= meetings
        # Only hits are seen, and a contact of one command can only hit if it is answered.
        meetings &= ~held | later(contact)
        counts.append([meetings.sum(axis=1), (meetings & held).sum(axis=1)])
    # A program may watch the victim's newest place or the one before.
    newest, before = np.array(counts)
    shares = [(answers + 0.01 * (met > 0)) / (met + 1) for met, answers in (newest, before)]
    last_cause_ms = np.maximum.accumulate(np.where(cause, spans.ms, -np.inf), axis=1)
    cause |= earlier(cause) | (spans.ms - last_cause_ms <= _LATEST_MS)
    off_middle = np.maximum(*(abs(spans.in_widths(e)) for e in (spans.error, spans.drawn_error)))
    withheld = (free & ~held & (off_middle <= _MIDDLE_REACH) & spans.flagged(ON_TARGET)).any(axis=1)
    contact = spans.flagged(ON_TARGET | ON_EARLIER_TARGET)
    let_go = (spans.stepped & earlier(held & contact) & ~held & contact).any(axis=1)
    own = free & held & ~cause & (spans.columns != press[:, None])
    return np.column_stack(
        [
            (spans.msec * spans.stepped).sum(axis=1),
            spans.usual_msec,
            own.sum(axis=1),
            at(cause, press),
            withheld,
            withheld & let_go,
            *np.where(shares[1] > shares[0], before, newest),
        ]
    )


def _closing_in(spans: Spans, held: Mask) -> Mask:
    """Where a box or a circle of some size would be met for the first time since the release."""
    # Each release starts a lower range of values, so one running minimum serves for all.
    restart = 10 * _WIDEST_REACH * np.cumsum(~held & earlier(held), axis=1)
    closing = np.zeros_like(held)
    for error in (spans.error, spans.drawn_error):
        widths = spans.in_widths(error)
        box = np.maximum(abs(widths.real), abs(widths.imag) * HALF_WIDTH / HALF_HEIGHT)
        for reach in (box, abs(widths)):
            values = np.minimum(reach, _WIDEST_REACH) - restart
            nearest = earlier(np.minimum.accumulate(values, axis=1))
            closing |= (values < nearest) & (nearest + restart > _NARROWEST_REACH)
    return closing & ~earlier(held)
