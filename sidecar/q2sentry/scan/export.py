"""`scan --export`. Workers write the files, and the parent names them, so that none clash."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple, Self

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.text import printable
from q2sentry.events import Track
from q2sentry.scan.playthrough import standing_alone
from q2sentry.sources.recordings.file_names import name_for_visit, part_named, slug
from q2sentry.sources.recordings.folders import with_parts
from q2sentry.sources.recordings.reading import Recording
from q2sentry.sources.recordings.track_writer import write_commands, write_hits, write_track

_MAX_STEM_BYTES = 200


class Draft(NamedTuple):
    file: Path
    stem: str
    ending: str
    visitor: str = ""  # Those of one visitor share a folder,
    folder: str = ""  # which the first of them names.


def write_drafts(recording: Recording, folder: Path) -> list[Draft]:
    """A track with a caveat is left out: its file could not carry that, and would be judged."""
    stem = printable(recording.stem).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    drafts: list[Draft] = []
    for _, level in groupby(recording.tracks, lambda track: track.level):
        for track in standing_alone(list(level)):
            if not track.caveat and len(track.ticks):
                drafts += _drafts_of(track, stem, folder)
    return drafts


def _drafts_of(track: Track, stem: str, folder: Path) -> Iterator[Draft]:
    level = f"-L{track.level}" if track.level else ""
    ending = f"{level}__{track.slot}" + (f"-{track.owner}" if track.owner > 1 else "")
    whose: tuple[str, ...] = ()
    if visit := track.visit:
        name = slug(track.name) if track.match else "player"
        stem, ending = name_for_visit(track) if track.match else stem, ""
        whose = visit.visitor, "server-bots/" * track.server_bot + f"{name}_{visit.visitor}"
    writers = {".csv.gz": write_track}
    if len(track.commands):
        writers[".commands.csv.gz"] = write_commands
    if track.hits and track.frame_ticks is None:  # A demo's hits name slots of that demo.
        writers[".hits.jsonl.gz"] = write_hits
    for kind, write in writers.items():
        file = folder / f"{secrets.token_hex(8)}{kind}"
        write(file, track)
        yield Draft(file, stem, ending + kind, *whose)


class Export:
    """Replaces what an earlier export left, but no file that this scan reads or writes."""

    def __init__(self, folder: Path, inputs: Iterable[Path]) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._drafts = tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=folder)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise Q2SentryError(f"cannot export to {folder}: {cause}") from error
        self.folder = folder
        self.draft_folder = Path(self._drafts.name)
        self.written = 0
        self._folders: dict[str, str] = {}  # By visitor.
        self._taken = {_identity(file) for each in inputs for file in with_parts(each)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._drafts.cleanup()

    def keep(self, drafts: Sequence[Draft]) -> None:
        """Takes one recording's drafts. A later recording of the same name gets `~2`, `~3`."""
        folders = [self.folder / self._folders.setdefault(d.visitor, d.folder) for d in drafts]
        for copy in count(1):
            mark = f"~{copy}" if copy > 1 else ""
            paths = [f / f"{d.stem}{mark}{d.ending}" for f, d in zip(folders, drafts, strict=True)]
            if self._taken.isdisjoint(map(_identity, paths)):
                break
        self._taken.update(map(_identity, paths))
        for draft, path in zip(drafts, paths, strict=True):
            with attempting(f"write {path}"):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.file.replace(path)
            self.written += part_named(path.name) == "track"


def _identity(file: Path) -> tuple[Path, str]:
    """Some disks do not tell upper case from lower."""
    return file.parent.resolve(), file.name.casefold()
