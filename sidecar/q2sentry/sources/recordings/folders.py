"""Expands folders into the files that are worth reading."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from q2sentry.sources.recordings.errors import NotARecordingError, RecordingError
from q2sentry.sources.recordings.fights import is_fight
from q2sentry.sources.recordings.file_names import names_of_parts
from q2sentry.sources.recordings.formats import identify
from q2sentry.sources.recordings.unpacking import unpack


@dataclass(frozen=True)
class FoundFiles:
    files: list[Path]
    passed_over: list[Path]  # Files inside folders that are plainly no recording.


def find_recordings(paths: Iterable[Path]) -> FoundFiles:
    """Each file once, folders in sorted order. A track stands for its commands and hits
    too, and a fight folder for its tables.

    A path that was named, or that looks broken, is kept: reading it then says what is wrong.
    """
    paths = list(paths)
    files, passed_over = [], []
    named = {os.path.realpath(path) for path in paths}
    seen = set()
    for path in paths:
        for each in _walk(path, set()):
            file, *beside = with_parts(each)
            real = os.path.realpath(file)
            if real in seen:
                continue
            seen.add(real)
            if beside or real in named or is_fight(file) or may_be_recording(file):
                files.append(file)
            else:
                passed_over.append(file)
    return FoundFiles(files, passed_over)


def with_parts(path: Path) -> list[Path]:
    """A track, and the commands and hits beside it, given any. Any other path stays alone."""
    # Unlike Path.is_file, os.path.isfile never raises.
    found = {
        part: next(filter(os.path.isfile, map(path.with_name, names)), None)
        for part, names in names_of_parts(path.name).items()
    }
    files = [file for file in found.values() if file]
    return files if path in files else [path]


def _walk(path: Path, entered: set[str]) -> Iterator[Path]:
    try:
        entries = sorted(path.iterdir())
    except OSError:  # A file, or a folder that cannot be listed.
        yield path
        return
    if is_fight(path):
        yield path
    elif (real := os.path.realpath(path)) not in entered:
        entered.add(real)
        for entry in entries:
            if not entry.match(".*.part"):  # Drafts that a killed writer left.
                yield from _walk(entry, entered)


def may_be_recording(path: Path) -> bool:
    try:
        # The twins that macOS leaves on other disks, and pipes or sockets.
        if path.name.startswith("._") or (path.exists() and not (path.is_file() or path.is_dir())):
            return False
        for member in unpack(path):
            if isinstance(member.content, RecordingError):
                return True
            try:
                identify(member.content, "!".join([path.name, *member.inside]))
            except NotARecordingError:
                continue
            return True
    except (RecordingError, OSError):
        return True
    return False
