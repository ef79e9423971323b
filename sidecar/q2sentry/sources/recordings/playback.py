"""Turns tracks into the events of one game."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import (
    Event,
    Frame,
    InputFrame,
    Leave,
    Presence,
    Ticks,
    Track,
    joined,
    victims_among,
)


def play(
    tracks: Sequence[Track], *, as_visitors: bool = False
) -> Iterator[tuple[int, list[Event]]]:
    """Each tick at which something happens, on the tracks' own clock. Track i has slot i.

    With `as_visitors`, the engine will know a recorded visitor again from one track to the next.
    Heartbeats are the caller's.
    """
    before: dict[int, list[Event]] = defaultdict(list)
    after: dict[int, list[Event]] = defaultdict(list)
    one_match = tracks[0].match and all(track.match == tracks[0].match for track in tracks)
    numbers = [track.connection if one_match else n for n, track in enumerate(tracks, 1)]
    victim_of = victims_among(tracks)
    for slot, (number, track) in enumerate(zip(numbers, tracks, strict=True)):
        first, last = track.span
        # Quake 2 has no room for other letters.
        address, name = b"", track.name.encode("ascii", "replace")
        if as_visitors and track.visit:
            address, name = _address_of(track.visit.visitor), track.visit.visitor.encode()
        before[first].append(Presence(number, slot, track.server_bot, address, name))
        for shot in track.shots:
            after[shot.tick].append(replace(shot, attacker=number))
        for after_tick, hit in track.hits:
            victim = hit.victim
            if not one_match and (track.match or track.frame_ticks is not None):
                victim = 0 if (place := victim_of(track, hit)) is None else numbers[place]
            after[after_tick].append(replace(hit, attacker=number, victim=victim))
        after[last].append(Leave(number))

    samples = _Merged([(track.ticks, track.samples) for track in tracks], numbers)
    commands = _Merged([(track.command_ticks, track.commands) for track in tracks], numbers)
    eventful = np.union1d(samples.ticks, np.array([*before, *after], np.int64))
    eventful = np.union1d(eventful, commands.ticks)
    for tick, sent, sampled in zip(
        eventful.tolist(), commands.by_tick(eventful), samples.by_tick(eventful), strict=True
    ):
        frames: list[Event] = [InputFrame(tick, sent)] if sent else []
        yield tick, [*before.get(tick, ()), *frames, Frame(tick, sampled), *after.get(tick, ())]


def _address_of(visitor: str) -> bytes:
    """A made-up one, in a network of their own, from the range that is kept for examples."""
    return f"3fff:{visitor[:2]}:{visitor[2:6]}:{visitor[6:]}::1".encode()


class _Merged:
    """One table of all the tracks, in the order of ticks."""

    def __init__(
        self, tables: Sequence[tuple[Ticks, NDArray[np.void]]], connections: Sequence[int]
    ) -> None:
        ticks = np.concatenate([ticks for ticks, _ in tables])
        table = joined([rows for _, rows in tables], tables[0][1].dtype)
        table["connection"] = np.repeat(connections, [len(ticks) for ticks, _ in tables])
        order = np.argsort(ticks, kind="stable")
        self.ticks, self._table = ticks[order], table.take(order)

    def by_tick(self, ticks: Ticks) -> Iterator[bytes]:
        packed = self._table.view(np.uint8).data
        ends = (np.searchsorted(self.ticks, ticks, "right") * self._table.itemsize).tolist()
        return (bytes(packed[start:end]) for start, end in zip([0, *ends], ends, strict=False))
