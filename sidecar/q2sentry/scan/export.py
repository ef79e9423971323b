"""`scan --export`. Workers write the files, and the parent names them, so that none clash."""

import secrets
import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.text import printable
from q2sentry.sources.recordings.reading import Recording
from q2sentry.sources.recordings.track_writer import write_track

_MAX_STEM_BYTES = 200


class Draft(NamedTuple):
    file: Path
    stem: str
    ending: str


def write_drafts(recording: Recording, folder: Path) -> list[Draft]:
    """Leaves out whoever must not be judged, since a track file cannot say so."""
    stem = printable(recording.stem).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    drafts = []
    for track in recording.tracks:
        if not track.caveat:
            level = f"-L{track.level}" if track.level else ""
            owner = f"-{track.owner}" if track.owner > 1 else ""
            file = folder / f"{secrets.token_hex(8)}.csv.gz"
            write_track(file, track)
            drafts.append(Draft(file, stem, f"{level}__{track.slot}{owner}.csv.gz"))
    return drafts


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
        self._taken = {
            file.name.casefold()
            for file in inputs
            if file.parent.is_dir() and file.parent.samefile(folder)
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._drafts.cleanup()

    def keep(self, drafts: Sequence[Draft]) -> None:
        """Takes one recording's drafts. A later recording of the same name gets `~2`, `~3`."""
        for copy in count(1):
            mark = f"~{copy}" if copy > 1 else ""
            names = [f"{draft.stem}{mark}{draft.ending}" for draft in drafts]
            if self._taken.isdisjoint(map(str.casefold, names)):
                break
        self._taken.update(map(str.casefold, names))
        for draft, name in zip(drafts, names, strict=True):
            with attempting(f"write {self.folder / name}"):
                draft.file.replace(self.folder / name)
            self.written += 1
