"""From a path to recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import merge
from pathlib import Path

from q2sentry.base.text import printable
from q2sentry.events import Track
from q2sentry.sources.recordings.demos import DemoFormat, read_demo
from q2sentry.sources.recordings.errors import LimitError, NotARecordingError, RecordingError
from q2sentry.sources.recordings.fights import is_fight, read_fight
from q2sentry.sources.recordings.file_names import (
    less_extensions,
    named_like_hits,
    twin_names,
    visit_of,
)
from q2sentry.sources.recordings.folders import with_twin
from q2sentry.sources.recordings.formats import HitLines, identify
from q2sentry.sources.recordings.hit_reader import read_hits
from q2sentry.sources.recordings.track_reader import read_track
from q2sentry.sources.recordings.unpacking import Member, unpack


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

    A track and the hits beside it are one recording. If either is bad, the other still counts.
    """
    if is_fight(path):
        yield _read_fight(path)
        return
    files = with_twin(path)
    waiting: dict[str, Recording] = {}  # For their twins.
    for file in files:
        for result, has_twin in _read_file(file, len(files) > 1):
            if isinstance(result, RecordingError):
                yield result
            elif not has_twin:
                yield _unless_empty(result)
            elif twins := [name for name in twin_names(result.name) if name in waiting]:
                yield _joined(waiting.pop(twins[0]), result)
            elif waiting.setdefault(result.name, result) is not result:  # A zip may repeat a name.
                yield _unless_empty(result)
    yield from map(_unless_empty, waiting.values())


def _read_fight(folder: Path) -> Recording | RecordingError:
    warnings: list[str] = []
    try:
        track = read_fight(folder, warnings)
    except RecordingError as error:
        return _named(str(folder), error)
    named = [printable(f"{folder}: {line}") for line in warnings]
    return Recording(str(folder), track.name, [track], named)


def _read_file(path: Path, has_twin: bool) -> Iterator[tuple[Recording | RecordingError, bool]]:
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
                has_twin = any(twin in member.beside for twin in twin_names(member.inside[-1]))
            yield result, has_twin
        if not found:
            raise NotARecordingError("is an archive with no demo or track in it")
    except RecordingError as error:
        yield _named(str(path), error), False


def _read_member(member: Member, path: Path, name: str) -> Recording:
    if isinstance(member.content, RecordingError):
        raise member.content
    own_name = member.inside[-1] if member.inside else path.name
    stem = less_extensions(own_name)
    kind = identify(member.content, name)
    warnings: list[str] = []
    if isinstance(kind, DemoFormat):
        tracks = read_demo(member.content, kind, member.budget, warnings)
    elif isinstance(kind, HitLines):
        tracks = read_hits(member.content, printable(stem), member.budget, warnings)
    else:
        member.budget.spend_track()
        tracks = [read_track(member.content, kind, printable(stem), member.budget, warnings)]
    if len(tracks) == 1:
        tracks = [replace(tracks[0], visit=visit_of(own_name))]
    return Recording(name, stem, tracks, [printable(f"{name}: {line}") for line in warnings])


def _joined(*twins: Recording) -> Recording | RecordingError:
    moves, shots = sorted(twins, key=lambda twin: named_like_hits(twin.name))
    tracks = moves.tracks + shots.tracks
    if len(moves.tracks) == 1:
        hits = merge(*(track.hits for track in tracks), key=lambda each: each.after_tick)
        tracks = [replace(tracks[0], hits=list(hits))]
    return _unless_empty(replace(moves, tracks=tracks, warnings=moves.warnings + shots.warnings))


def _unless_empty(recording: Recording) -> Recording | RecordingError:
    if recording.tracks or not named_like_hits(recording.name):
        return recording
    return _named(recording.name, RecordingError("holds no whole hit"))


def _named(name: str, error: RecordingError) -> RecordingError:
    return type(error)(printable(f"{name}: {error}"))
