"""Makes new tracks out of stretches of real ones: loops, practice laps and part-time bots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from q2sentry.detectors.movement.geometry import Floats, squared_distances
from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, State, Track
from q2sentry.training.simulate.motion import (
    links_of,
    path_of,
    swing_of,
    velocity_of,
    with_offset,
    with_yaw,
    yaw_of,
)

_RETURN_TICKS = 20
_CLOSEST_RETURNS = 20
_SEARCHED_TICKS = 3000


def joined(tracks: Sequence[Track]) -> Track:
    """One after another, as when a player stays across map changes."""
    ticks, parts, end = [], [], 0
    for track in tracks:
        if len(track.ticks):
            ticks.append(track.ticks - track.ticks[0] + end)
            end = int(ticks[-1][-1]) + 1
            parts.append(track.samples.copy())
            parts[-1]["flags"][0] |= TELEPORTED
    if not parts:
        return tracks[0]
    return replace(tracks[0], ticks=np.concatenate(ticks), samples=np.concatenate(parts), hits=())


def live_part(track: Track, start_s: float, end_s: float) -> Track:
    """What lies between these seconds of live play."""
    live = np.cumsum(track.samples["state"] == State.PLAYING)
    start, end = np.searchsorted(live, np.round(np.array([start_s, end_s]) * TICKS_PER_SECOND) + 1)
    return replace(track, ticks=track.ticks[start:end], samples=track.samples[start:end], hits=())


def live_s(track: Track) -> float:
    return int((track.samples["state"] == State.PLAYING).sum()) / TICKS_PER_SECOND


def looped(track: Track, lap_s: float, total_s: float) -> Track:
    """The middle of the track, again and again."""
    start = max(0, (live_s(track) - lap_s) / 2)
    return joined([live_part(track, start, start + lap_s)] * int(-(-total_s // lap_s)))


def part_time(person: Track, bot: Track, before_s: float, bot_s: float) -> Track:
    """A bot that is switched on for a while, and off again."""
    after = live_part(person, before_s, before_s + 30)
    return joined([live_part(person, 0, before_s), live_part(bot, 0, bot_s), after])


def practising(
    track: Track, rng: Generator, total_s: float, lap_s: float = 8, share: float = 1
) -> Track:
    """One lap from the track, again and again, as on a jump server.

    Each lap is off by `share` of what this player was off by when they came closest to repeating
    two seconds of their own play. Every lap takes equally long, which no person manages.
    """
    size, differences = int(lap_s * TICKS_PER_SECOND), _closest_returns(track)
    unbroken = _unbroken(track, size)
    if not len(unbroken) or not len(differences):
        return track
    start = rng.choice(unbroken)
    lap = replace(track, ticks=np.arange(size), samples=track.samples[start : start + size])
    laps = joined([lap] * int(total_s // lap_s))
    # The differences overlap by half, and fade into each other.
    half, count = _RETURN_TICKS // 2, len(laps.ticks)
    drawn = rng.choice(differences, count // half + 2) * np.hanning(_RETURN_TICKS)[:, None]
    drawn *= rng.choice([-share, share], (len(drawn), 1, 1))
    x, y, yaw = (drawn[1:, :half] + drawn[:-1, half:]).reshape(-1, 3)[:count].T
    return with_yaw(with_offset(laps, x + 1j * y), yaw_of(laps) + yaw)


def _unbroken(track: Track, size: int) -> NDArray[np.intp]:
    """Where so many ticks of unbroken movement start."""
    breaks = np.cumsum(~links_of(track))
    slow = np.cumsum(np.abs(velocity_of(track)) < 100)
    return np.flatnonzero(
        (breaks[size:] == breaks[:-size]) & (slow[size:] - slow[:-size] < size / 5)
    )


def _closest_returns(track: Track) -> Floats:
    """The differences in x, y and yaw, by tick, between the stretches that are most alike."""
    starts = _unbroken(track, _RETURN_TICKS)
    turned = np.cumsum(np.abs(swing_of(track)))  # A view that rests shows nothing of the hand.
    starts = starts[turned[starts + _RETURN_TICKS] - turned[starts] > 20][:_SEARCHED_TICKS]
    places = starts[:, None] + np.arange(_RETURN_TICKS)
    path, view = path_of(track)[places], np.exp(1j * np.radians(yaw_of(track)))[places]
    points = np.hstack([path, view * np.degrees(1)]).view(float)  # A degree counts as a unit.
    apart = squared_distances(points, points)
    apart[starts[:, None] < starts + 2 * _RETURN_TICKS] = np.inf
    later = np.argsort(apart.min(axis=1, initial=np.inf))[:_CLOSEST_RETURNS]
    later = later[np.isfinite(apart[later]).any(axis=1)]
    if not len(later):
        return np.zeros((0, _RETURN_TICKS, 3))
    earlier = apart[later].argmin(axis=1)
    moved, aside = path[later] - path[earlier], np.angle(view[later] / view[earlier], deg=True)
    return np.stack([moved.real, moved.imag, aside], axis=-1)
