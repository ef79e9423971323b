"""From a path to recordings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from q2sentry.events import Track
from q2sentry.names import printable
from q2sentry.sources.recordings.demos import DemoFormat, read_demo
from q2sentry.sources.recordings.errors import LimitError, NotARecordingError, RecordingError
from q2sentry.sources.recordings.file_names import less_extensions
from q2sentry.sources.recordings.formats import identify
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
    """One result for a plain file, and one for each recording in an archive. Never none."""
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
            yield result
        if not found:
            raise NotARecordingError("is an archive with no demo or track in it")
    except RecordingError as error:
        yield _named(str(path), error)


def _read_member(member: Member, path: Path, name: str) -> Recording:
    if isinstance(member.content, RecordingError):
        raise member.content
    stem = less_extensions(member.inside[-1] if member.inside else path.name)
    kind = identify(member.content, name)
    warnings: list[str] = []
    if isinstance(kind, DemoFormat):
        tracks = read_demo(member.content, kind, member.budget, warnings)
    else:
        member.budget.spend_track()
        tracks = [read_track(member.content, kind, printable(stem), member.budget, warnings)]
    return Recording(name, stem, tracks, [printable(f"{name}: {line}") for line in warnings])


def _named(name: str, error: RecordingError) -> RecordingError:
    return type(error)(printable(f"{name}: {error}"))
