"""Turns tracks into the events of one game."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import Event, Frame, InputFrame, Leave, Presence, Ticks, Track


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

    samples = _Merged([(track.ticks, track.samples) for track in tracks])
    commands = _Merged([(track.command_ticks, track.commands) for track in tracks])
    eventful = np.union1d(samples.ticks, np.array([*before, *after], np.int64))
    eventful = np.union1d(eventful, commands.ticks)
    for tick, sent, sampled in zip(
        eventful.tolist(), commands.by_tick(eventful), samples.by_tick(eventful), strict=True
    ):
        frames: list[Event] = [InputFrame(tick, sent)] if sent else []
        yield tick, [*before.get(tick, ()), *frames, Frame(tick, sampled), *after.get(tick, ())]


class _Merged:
    """One table of all the tracks, in the order of ticks. Track i has connection i + 1."""

    def __init__(self, tables: Sequence[tuple[Ticks, NDArray[np.void]]]) -> None:
        ticks, table = map(np.concatenate, zip(*tables, strict=True))
        table["connection"] = np.repeat(np.arange(len(tables)) + 1, [len(t) for t, _ in tables])
        order = np.argsort(ticks, kind="stable")
        self.ticks, self._table = ticks[order], table.take(order)

    def by_tick(self, ticks: Ticks) -> Iterator[bytes]:
        packed = self._table.view(np.uint8).data
        ends = (np.searchsorted(self.ticks, ticks, "right") * self._table.itemsize).tolist()
        return (bytes(packed[start:end]) for start, end in zip([0, *ends], ends, strict=False))


def span(track: Track) -> tuple[int, int]:
    """The first and the last tick of its samples, commands, shots and hits."""
    ends = [*track.ticks[:1], *track.ticks[-1:], *(each.after_tick for each in track.hits)]
    ends += [*track.command_ticks[:1], *track.command_ticks[-1:], *(s.tick for s in track.shots)]
    return int(min(ends, default=0)), int(max(ends, default=0))
