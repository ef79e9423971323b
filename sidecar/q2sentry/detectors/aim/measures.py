"""What the networks are told about a hit. Changing any of it needs a new model format."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from q2sentry.detectors.aim.spans import (
    Columns,
    Spans,
    at,
    change,
    earlier,
    highest,
    mean,
    rms,
    shares,
)
from q2sentry.events import ATTACK, ON_EARLIER_TARGET, ON_TARGET
from q2sentry.geometry import HALF_HEIGHT, HALF_WIDTH, Angles, Floats

# Anything finer than these is the recording's grain, or the mouse's, and not the player's aim.
FINEST_DEG = 0.05
FINEST_WIDTHS = 0.04
FINEST_DEG_MS = 0.003
_PERIODS_MS = ((-350, -150), (-150, -50), (-50, 50), (50, 250))


def aim_measures(spans: Spans) -> Floats:
    """A program may aim at the victim's newest place or at the one on the screen, so both count."""
    periods = [shares(spans.during(*period)) for period in _PERIODS_MS]
    columns: list[Any] = [
        np.log(spans.usual_msec),
        np.log(spans.half_width),
        *(period.any(axis=1) for period in periods[::3]),
        *_smoothness(spans),
        *_widest_turn(spans),
    ]
    for error in (spans.error, spans.drawn_error):
        columns += [*_closeness(spans, error, periods), *_arrival(spans, error)]
        columns += _following(spans, error)
    return np.array(columns).T


def _smoothness(spans: Spans) -> Iterator[Floats]:
    known = shares(spans.stepped & earlier(spans.stepped))
    for axis in (spans.jolt.real, spans.jolt.imag):
        logs = np.log(abs(axis) + FINEST_DEG)
        yield mean(logs, known)
        yield highest(logs[:, spans.to_shot])
        yield highest(logs[:, spans.shot + 1 :])


def _widest_turn(spans: Spans) -> Iterator[Floats]:
    """A hand's flick is shaped like a bell, and misses by a few percent."""
    turn = spans.turn * spans.stepped
    peak = (abs(turn) * spans.to_shot).argmax(axis=1).clip(2)
    widest = at(turn, peak)
    size = abs(widest) + 0.3
    yield np.log(size)
    beside = {
        step: (at(turn, np.minimum(peak + step, spans.columns[-1])) * widest.conj()).real / size**2
        for step in (-2, -1, 1, 2)
    }
    yield from (np.arcsinh(20 * share.clip(-1, 1)) for share in beside.values())
    for side in (-1, 1):  # Whether it starts and stops dead, from whatever pace.
        near, far = abs(beside[side]), abs(beside[2 * side])
        yield np.log((far + 0.01) / (near + 0.01)).clip(-5, 2) * np.minimum(near, 1)
    gaps = abs(spans.error.real)
    for step in (0, 1, 3):
        yield np.log(at(gaps, np.minimum(peak + step, spans.shot)) / size + 0.01)
    yield np.log1p(abs(at(spans.ms, peak)) / 30)


def _closeness(spans: Spans, error: Angles, periods: Sequence[Floats]) -> Iterator[Floats]:
    widths = spans.in_widths(error)
    nearest = nearest_column(spans, error)
    for axis in (abs(widths.real), abs(widths.imag)):
        logs = np.log(axis + FINEST_WIDTHS)
        yield logs[:, spans.shot]
        yield from (at(logs, nearest + step) for step in (-1, 0, 1))
        yield from (mean(logs, period) for period in periods)


def _arrival(spans: Spans, error: Angles) -> Iterator[Floats]:
    """How suddenly the view came to the victim, and left again."""
    gap = _gap(error)
    closeness = np.log(gap + 2 * FINEST_DEG)
    jolt, before = spans.jolt, spans.stepped & spans.to_shot
    for commands in (1, 3):
        gain = (earlier(closeness, commands) - closeness) * before
        yield highest(gain)
    towards = (jolt * earlier(error).conj()).real / (abs(earlier(error)) + FINEST_DEG)
    start = np.where(before, towards, -1e3).argmax(axis=1)
    yield np.log(at(towards, start).clip(0) + FINEST_DEG)
    yield from (at(closeness, (start + step).clip(0)) for step in (-1, 0, 2))
    stop = (abs(jolt) / (earlier(gap) + 0.3 * spans.half_width[:, None])).argmax(axis=1)
    yield np.log(abs(at(jolt, stop)) + FINEST_DEG)
    yield at(earlier(closeness), stop)
    nearest = nearest_column(spans, error)
    yield from (np.log(abs(at(jolt, nearest + step)) + FINEST_DEG) for step in (0, 1, 2))
    out, back = at(spans.turn, nearest), at(spans.turn, nearest + 1)
    yield (out * back.conj()).real / (abs(out) * abs(back) + 4 * FINEST_DEG**2)


def _following(spans: Spans, error: Angles) -> Iterator[Floats]:
    """A hand answers what it saw a fifth of a second ago. A program answers at once."""
    slip, pace = change(error) * spans.per_ms, spans.turn * spans.per_ms
    middle = spans.during(-160, 160) & spans.stepped
    near, twice = shares(middle), shares(middle & earlier(spans.stepped))
    close_by = shares(spans.during(-50, 50) & spans.stepped)
    for part in (np.real, np.imag):
        slips, paces, gaps = part(slip).copy(), part(pace).copy(), earlier(part(error))
        drifts = slips + paces  # Of the direction to the victim.
        slip_logs, *logs = (np.log(abs(each) + FINEST_DEG_MS) for each in (slips, drifts, paces))
        yield from (mean(slip_logs, near), mean(slip_logs, close_by))
        yield from (mean(each, near) for each in logs)
        yield np.log(rms(gaps - mean(gaps, near)[:, None], near) + FINEST_DEG)
        yield from _agreements(change(paces), (change(drifts), earlier(slips)), twice)
        yield from _agreements(gaps / 100, (slips, paces, drifts), near)


def trigger_measures(spans: Spans) -> Floats:
    """Where the crosshair was when the trigger went down, and when it came up again."""
    held = spans.flagged(ATTACK)
    presses, releases = (
        spans.stepped & edge for edge in (held & ~earlier(held), ~held & earlier(held))
    )
    press, release = last_press(spans), (releases & (spans.columns > spans.shot)).argmax(axis=1)
    values = [np.log(spans.usual_msec), presses.sum(axis=1).clip(max=3)]
    contacts = [spans.flagged(bit) for bit in (ON_TARGET, ON_EARLIER_TARGET)]
    waiting = (spans.columns < press[:, None]) & spans.during(-150, 0)
    for error in (spans.error, spans.drawn_error):
        widths = spans.in_widths(error)
        box = np.maximum(abs(widths.real), abs(widths.imag) * HALF_WIDTH / HALF_HEIGHT)
        for reach in (box, abs(widths)):
            logs = np.log(reach + 0.2)
            values += [at(logs, (press - step).clip(0)) for step in (0, 1, 2)]
            values += [at(logs, (release - step).clip(0)) * (release > 0) for step in (0, 1)]
            # A program fires the first time that the crosshair is this close.
            values.append((np.where(waiting, logs, 3).min(axis=1) - at(logs, press)).clip(-1, 1))
    valid = shares(spans.valid)
    for contact in contacts:
        values += [at(contact, (press - step).clip(0)) for step in (0, 1, 2, 3)]
        values += [at(contact, (release - step).clip(0)) & (release > 0) for step in (0, 1)]
        values += [mean(held & ~contact, valid), mean(contact & ~held, valid)]
    return np.array([*values, release > 0]).T


def last_press(spans: Spans) -> Columns:
    """The column of the press that led to the shot, or 0. Samples may show it one row late."""
    held = spans.flagged(ATTACK)
    presses = spans.stepped & held & ~earlier(held) & spans.to_shot
    return highest(presses * spans.columns)


def _gap(error: Angles) -> Floats:
    """Programs differ in how high they aim, so height counts for less."""
    return np.asarray(np.sqrt(error.real**2 + error.imag**2 / 4))


def nearest_column(spans: Spans, error: Angles) -> Columns:
    """The shot's column, or its neighbour: in sampled play a shot falls between two rows."""
    return np.asarray(spans.shot - 1 + _gap(error[:, spans.shot - 1 : spans.shot + 2]).argmin(1))


def _agreements(first: Floats, others: Sequence[Floats], weights: Floats) -> Iterator[Floats]:
    weighted = first * weights
    size = np.sqrt(mean(first, weighted)) + FINEST_DEG_MS
    for other in others:
        yield mean(other, weighted) / (size * (rms(other, weights) + FINEST_DEG_MS))
