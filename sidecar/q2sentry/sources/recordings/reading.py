"""From a path to recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import merge
from pathlib import Path

import numpy as np

from q2sentry.base.text import printable
from q2sentry.events import SAMPLE, Track, no_ticks
from q2sentry.sources.recordings.command_files import CommandsHeader, read_commands
from q2sentry.sources.recordings.demos import DemoFormat, read_demo
from q2sentry.sources.recordings.errors import LimitError, NotARecordingError, RecordingError
from q2sentry.sources.recordings.fights import is_fight, read_fight
from q2sentry.sources.recordings.file_names import (
    less_extensions,
    names_of_parts,
    part_named,
    visit_of,
)
from q2sentry.sources.recordings.folders import with_parts
from q2sentry.sources.recordings.formats import HitLines, MatchBlocks, identify
from q2sentry.sources.recordings.hit_reader import read_hits
from q2sentry.sources.recordings.matches import read_match
from q2sentry.sources.recordings.track_reader import read_track
from q2sentry.sources.recordings.unpacking import Member, unpack

_PART_ORDER = (None, "track", "commands", "hits")


@dataclass(frozen=True)
class Recording:
    name: str  # The path as given, and `!member` for each archive that it is in.
    stem: str  # The innermost file's name, less its extensions.
    tracks: list[Track]
    warnings: list[str]  # Each starts with the name.


def read_recording(path: Path) -> Recording:
    """All of a file's tracks. An archive's bad members are warnings while any member is good."""
    results = list(read_each(path))
    good = [result for result in results if isinstance(result, Recording)]
    bad = [result for result in results if isinstance(result, RecordingError)]
    if not good:
        raise bad[0]
    return Recording(
        str(path),
        less_extensions(path.name),
        [track for recording in good for track in recording.tracks],
        [line for recording in good for line in recording.warnings] + list(map(str, bad)),
    )


def read_each(path: Path) -> Iterator[Recording | RecordingError]:
    """One result for a plain file, and one for each recording in an archive. Never none.

    A track, its commands and its hits are one recording. If one is bad, the others still count.
    """
    if is_fight(path):
        yield _read_fight(path)
        return
    files = with_parts(path)
    waiting: dict[str, list[Recording]] = {}  # By the name of the track that they go with.
    for file in files:
        for result, parts in _read_file(file, len(files)):
            if isinstance(result, RecordingError):
                yield result
            elif parts == 1:
                yield _joined([result])
            else:
                track_name = names_of_parts(result.name)["track"][0].removesuffix(".gz")
                group = waiting.setdefault(track_name, [])
                if part_named(result.name) in (part_named(each.name) for each in group):
                    yield _joined([result])  # A zip may repeat a name.
                    continue
                group.append(result)
                if len(group) == parts:
                    yield _joined(waiting.pop(track_name))
    yield from map(_joined, waiting.values())


def _read_fight(folder: Path) -> Recording | RecordingError:
    warnings: list[str] = []
    try:
        track = read_fight(folder, warnings)
    except RecordingError as error:
        return _named(str(folder), error)
    named = [printable(f"{folder}: {line}") for line in warnings]
    return Recording(str(folder), track.name, [track], named)


def _read_file(path: Path, parts: int) -> Iterator[tuple[Recording | RecordingError, int]]:
    """Each result, and how many files its player has."""
    found = False
    try:
        for member in unpack(path):
            name = "!".join([str(path), *member.inside])
            try:
                result: Recording | RecordingError = _read_member(member, path, name)
            except LimitError:
                raise
            except RecordingError as error:
                if member.inside and isinstance(error, NotARecordingError):
                    continue
                result = _named(name, error)
            found = True
            if member.inside:
                choices = names_of_parts(member.inside[-1]).values()
                parts = max(1, sum(any(n in member.beside for n in names) for names in choices))
            yield result, parts
        if not found:
            raise NotARecordingError("is an archive with no demo or track in it")
    except RecordingError as error:
        yield _named(str(path), error), 1


def _read_member(member: Member, path: Path, name: str) -> Recording:
    if isinstance(member.content, RecordingError):
        raise member.content
    own_name = member.inside[-1] if member.inside else path.name
    stem = less_extensions(own_name)
    kind = identify(member.content, name)
    warnings: list[str] = []
    if isinstance(kind, DemoFormat):
        tracks = read_demo(member.content, kind, member.budget, warnings)
    elif isinstance(kind, MatchBlocks):
        tracks = read_match(member.content, member.budget, warnings)
    elif isinstance(kind, CommandsHeader):
        ticks, commands = read_commands(member.content, kind, member.budget, warnings)
        unplaced = Track(printable(stem), 0, no_ticks(), np.empty(0, SAMPLE))
        tracks = [replace(unplaced, commands=commands, command_ticks=ticks)]
    elif isinstance(kind, HitLines):
        tracks = read_hits(member.content, printable(stem), member.budget, warnings)
    else:
        member.budget.spend_track()
        tracks = [read_track(member.content, kind, printable(stem), member.budget, warnings)]
    if len(tracks) == 1 and not tracks[0].match:
        tracks = [replace(tracks[0], visit=visit_of(own_name))]
    return Recording(name, stem, tracks, [printable(f"{name}: {line}") for line in warnings])


def _joined(parts: list[Recording]) -> Recording | RecordingError:
    first, *others = sorted(parts, key=lambda each: _PART_ORDER.index(part_named(each.name)))
    tracks = [track for part in (first, *others) for track in part.tracks]
    if others and len(first.tracks) == 1:
        hits = merge(*(track.hits for track in tracks), key=lambda each: each.after_tick)
        sent = max(tracks, key=lambda track: len(track.commands))
        tracks = [_with_commands(replace(tracks[0], hits=list(hits)), sent)]
    if not tracks and part_named(first.name) == "hits":
        return _named(first.name, RecordingError("holds no whole hit"))
    warnings = [line for part in (first, *others) for line in part.warnings]
    return replace(first, tracks=tracks, warnings=warnings)


def _with_commands(track: Track, sent: Track) -> Track:
    """A track that does not count its commands itself gets the counts from them."""
    samples, ticks = track.samples, sent.command_ticks
    if len(ticks) and not samples["commands"].any():
        first, end = (np.searchsorted(ticks, track.ticks, side) for side in ("left", "right"))
        claimed_ms = np.concatenate([[0], np.cumsum(sent.commands["msec"], dtype=np.int64)])
        samples = samples.copy()
        samples["commands"] = (end - first).clip(max=0xFFFF)
        samples["claimed_ms"] = (claimed_ms[end] - claimed_ms[first]).clip(max=0xFFFF)
    return replace(track, samples=samples, commands=sent.commands, command_ticks=ticks)


def _named(name: str, error: RecordingError) -> RecordingError:
    return type(error)(printable(f"{name}: {error}"))
