"""Turns tracks into the records that a plugin would have sent, tick by tick."""

from collections.abc import Iterator, Sequence

import numpy as np

from q2sentry.errors import Q2SentryError
from q2sentry.events import Leave, Presence, Track
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.sender import frames

_PRESENCE_EVERY = 20
_REPEATS = 3
_LONGEST_GAP = 600  # Ticks. A longer hole in a recording is not sat through.


def play(tracks: Sequence[Track]) -> Iterator[list[wire.Record]]:
    """All tracks start together, track i in slot i. Heartbeats are the caller's."""
    if len(tracks) > wire.MAX_SLOTS:
        raise Q2SentryError(f"{len(tracks)} players are too many: a server holds {wire.MAX_SLOTS}")
    timelines = [
        np.cumsum(np.diff(track.ticks, prepend=track.ticks[:1]).clip(max=_LONGEST_GAP))
        for track in tracks
    ]
    ends = [int(timeline[-1]) + 1 if len(timeline) else 1 for timeline in timelines]
    ticks = np.concatenate(timelines)
    samples = np.concatenate([track.samples for track in tracks])
    samples["connection"] = np.repeat(np.arange(len(tracks)) + 1, [len(t) for t in timelines])
    order = np.argsort(ticks, kind="stable")
    bounds = np.searchsorted(ticks[order], np.arange(max(ends) + _REPEATS + 1))
    # Quake 2 has no room for other letters.
    names = [track.name.encode("ascii", "replace") for track in tracks]

    for tick in range(max(ends) + _REPEATS):
        records: list[wire.Record] = []
        for slot, end in enumerate(ends):
            if tick < end and (tick < _REPEATS or (tick + slot) % _PRESENCE_EVERY == 0):
                records.append(Presence(slot + 1, slot, False, b"", names[slot]))
            elif end <= tick < end + _REPEATS:
                records.append(Leave(slot + 1))
        yield records + frames(tick, samples[order[bounds[tick] : bounds[tick + 1]]])
