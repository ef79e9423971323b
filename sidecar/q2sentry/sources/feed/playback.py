"""Turns tracks into the records that a plugin would have sent, tick by tick."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from q2sentry.base.errors import Q2SentryError
from q2sentry.events import INPUT, SAMPLE, Frame, InputFrame, Leave, Presence, ReportedHit, Track
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.sender import frames, input_frames
from q2sentry.sources.recordings.playback import play

_PRESENCE_EVERY = 20
_REPEATS = 3
_LONGEST_GAP = 600  # Ticks. A longer hole in a recording is not sat through.


def as_plugin(tracks: Sequence[Track]) -> Iterator[list[wire.Record]]:
    """All tracks start together, track i in slot i. Heartbeats are the caller's."""
    if len(tracks) > wire.MAX_SLOTS:
        raise Q2SentryError(f"{len(tracks)} players are too many: a server holds {wire.MAX_SLOTS}")
    # The players of a match keep their times beside each other, or no aim would meet its victim.
    together = groupby(tracks, lambda track: track.match or id(track))
    coming = play([track for _, group in together for track in _from_the_start(list(group))])
    next_tick, next_events = next(coming)
    present: dict[int, Presence] = {}
    leaves: deque[list[wire.Record]] = deque(maxlen=_REPEATS)
    tick = 0
    while next_events or any(leaves):
        events = []
        if tick == next_tick:
            events, (next_tick, next_events) = next_events, next(coming, (-1, []))
        # Datagrams get lost, so whatever is said once is said again.
        records: list[wire.Record] = [leave for earlier in leaves for leave in earlier]
        records += [
            presence
            for presence in present.values()
            if tick < _REPEATS or (tick + presence.slot) % _PRESENCE_EVERY == 0
        ]
        leaves.append([])
        for event in events:
            match event:
                case Frame():
                    records += frames(tick, np.frombuffer(event.packed, SAMPLE))
                case InputFrame():
                    records += input_frames(tick, np.frombuffer(event.packed, INPUT))
                case Leave():
                    del present[event.connection]
                    leaves[-1].append(event)
                case Presence():
                    present[event.connection] = event
                    records.append(event)
                case _:
                    records.append(event)
        yield records
        tick += 1


def _from_the_start(tracks: Sequence[Track]) -> Iterator[Track]:
    eventful = [ticks for track in tracks for ticks in (track.ticks, track.command_ticks)]
    hit_ticks = np.array([each.after_tick for track in tracks for each in track.hits], np.int64)
    old = np.unique(np.concatenate([*eventful, hit_ticks]))
    new = np.cumsum(np.diff(old, prepend=old[:1]).clip(max=_LONGEST_GAP))
    for track in tracks:
        hits = []
        for after_tick, hit in track.hits:
            moved = int(new[np.searchsorted(old, after_tick)])
            hit = replace(hit, tick=max(0, hit.tick + moved - after_tick))
            hits.append(ReportedHit(moved, hit))
        yield replace(
            track,
            ticks=new[np.searchsorted(old, track.ticks)],
            command_ticks=new[np.searchsorted(old, track.command_ticks)],
            hits=hits,
            shots=(),  # The wire has no record for one.
        )
