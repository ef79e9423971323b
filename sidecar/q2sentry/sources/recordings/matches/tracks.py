"""Turns a match's blocks into a track for each connection."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.text import printable
from q2sentry.events import Match, ReportedHit, Ticks, Track, Visit, joined
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.limits import MAX_BLOCKS, Budget
from q2sentry.sources.recordings.matches.blocks import TABLES, Block, Stored, split
from q2sentry.sources.recordings.unpacking import Content

_MOST_DAMAGED = 100
_Part = tuple[Ticks, NDArray[np.void]]


def read_match(content: Content, budget: Budget, warnings: list[str]) -> list[Track]:
    """Match files that were joined end to end give their levels in turn."""
    blocks = _blocks(content, budget, warnings)
    levels = [list(own) for _, own in groupby(blocks, lambda block: block.match)]
    if not levels:
        raise RecordingError(warnings[0] if warnings else "holds no play")
    numbers = range(1, len(levels) + 1) if len(levels) > 1 else [0]
    return [track for n, own in zip(numbers, levels, strict=True) for track in tracks_of(own, n)]


def tracks_of(blocks: Sequence[Block], level: int = 0) -> list[Track]:
    """In the order of arrival. The blocks must be of one game, and in order."""
    members = {member.connection: member for block in blocks for member in block.members}
    parts: dict[tuple[str, int], list[_Part]] = defaultdict(list)
    hits: dict[int, list[ReportedHit]] = defaultdict(list)
    for block in blocks:
        order = np.argsort(block.rows["connection"], kind="stable")
        connections, starts = np.unique(block.rows["connection"][order], return_index=True)
        for connection, own in zip(connections.tolist(), np.split(order, starts[1:]), strict=False):
            parts[block.table, connection].append((block.ticks[own], block.rows.take(own)))
        for reported in block.hits:
            hits[reported.hit.attacker].append(reported)

    tracks, owners, match = [], defaultdict[int, int](int), blocks[-1].match
    for connection, member in sorted(members.items()):
        ticks, samples = _in_order(parts["samples", connection], "samples", strictly=True)
        command_ticks, commands = _in_order(parts["commands", connection], "commands")
        if not len(ticks) and not hits[connection]:
            continue
        owners[member.slot] += 1
        track = Track(
            printable(member.name),
            member.slot,
            ticks,
            samples,
            level=level,
            owner=owners[member.slot],
            hits=sorted(hits[connection], key=lambda each: each.after_tick),
            commands=commands,
            command_ticks=command_ticks,
            visit=Visit(member.visitor, member.visit),
            match=match,
            connection=connection,
            server_bot=member.server_bot,
            map_name=printable(match.map_name),
            map_checksum=match.map_checksum,
        )
        tracks.append(track)
    return tracks


def _in_order(parts: Sequence[_Part], table: str, *, strictly: bool = False) -> _Part:
    """Leaves out any row whose tick has already passed. A plugin sends none."""
    ticks = np.concatenate([np.empty(0, np.int64), *(ticks for ticks, _ in parts)])
    rows = joined([rows for _, rows in parts], TABLES[table])
    kept = ticks >= np.maximum.accumulate(np.append(-1, ticks))[:-1] + strictly
    return (ticks, rows) if kept.all() else (ticks[kept], rows[kept])


def _blocks(content: Content, budget: Budget, warnings: list[str]) -> Iterator[Block]:
    number, damaged = 0, []
    members: set[tuple[Match, int]] = set()
    try:
        for number, data in enumerate(split(content), 1):
            if number > MAX_BLOCKS:
                raise LimitError(f"holds more than the limit of {MAX_BLOCKS:,} blocks")
            try:
                heading = (stored := Stored.parse(data)).heading
                budget.spend_unpacked(stored.heading_size)
                if heading.table not in TABLES:  # Of a later release.
                    continue
                spend = (
                    budget.spend_samples if heading.table == "samples" else budget.spend_commands
                )
                spend(heading.rows)
                budget.spend_hits(len(heading.hits))
                for _ in {(heading.match, each.connection) for each in heading.members} - members:
                    budget.spend_track()
                members |= {(heading.match, each.connection) for each in heading.members}
                yield stored.decode()
            except LimitError:
                raise
            except RecordingError as error:
                damaged.append(f"block {number} ({error})")
                if len(damaged) > _MOST_DAMAGED:
                    raise RecordingError(f"is damaged throughout, from {damaged[0]}") from None
    except EOFError:
        warnings.append(f"is cut short; read {number} whole block(s)")
    if damaged:
        warnings.append(f"left out {len(damaged)} damaged block(s), the first being {damaged[0]}")
