"""Turns tracks into the events of one game."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from q2sentry.events import SAMPLE, Event, Frame, Leave, Presence, Track


def play(tracks: Sequence[Track], address: bytes = b"") -> Iterator[tuple[int, list[Event]]]:
    """Each tick at which something happens, on the tracks' own clock. Track i has slot i.

    Heartbeats are the caller's.
    """
    before: dict[int, list[Event]] = defaultdict(list)
    after: dict[int, list[Event]] = defaultdict(list)
    spans = list(map(span, tracks))
    owners = defaultdict(list)
    for connection, (track, (first, _)) in enumerate(zip(tracks, spans, strict=True), 1):
        owners[track.slot].append((first, connection))
    for slot, (track, (first, last)) in enumerate(zip(tracks, spans, strict=True)):
        name = track.name.encode("ascii", "replace")  # Quake 2 has no room for other letters.
        before[first].append(Presence(slot + 1, slot, False, address, name))
        for shot in track.shots:
            after[shot.tick].append(replace(shot, attacker=slot + 1))
        for after_tick, hit in track.hits:
            victim = hit.victim
            if track.frame_ticks is not None:  # A demo names a slot, which may have had owners.
                arrived = [number for since, number in owners[victim] if since <= hit.tick]
                victim = arrived[-1] if arrived else 0
            after[after_tick].append(replace(hit, attacker=slot + 1, victim=victim))
        after[last].append(Leave(slot + 1))

    ticks = np.concatenate([track.ticks for track in tracks])
    samples = np.concatenate([track.samples for track in tracks])
    samples["connection"] = np.repeat(np.arange(len(tracks)) + 1, [len(t.ticks) for t in tracks])
    order = np.argsort(ticks, kind="stable")
    ticks, packed = ticks[order], samples[order].tobytes()
    eventful = np.union1d(ticks, np.array([*before, *after], np.int64))
    ends = (np.searchsorted(ticks, eventful, "right") * SAMPLE.itemsize).tolist()
    for tick, start, end in zip(eventful.tolist(), [0, *ends], ends, strict=False):
        frame = Frame(tick, packed[start:end])
        yield tick, [*before.get(tick, ()), frame, *after.get(tick, ())]


def span(track: Track) -> tuple[int, int]:
    """The first and the last tick of its samples, shots and hits."""
    ends = [*track.ticks[:1], *track.ticks[-1:], *(each.after_tick for each in track.hits)]
    ends += [shot.tick for shot in track.shots]
    return int(min(ends, default=0)), int(max(ends, default=0))
