"""Peels gzip and zip layers off a file, as streams, within its budget."""

import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.limits import MAX_NESTING, Budget, size_problem

_HEAD_BYTES = 1 << 16
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
# What the standard library's unpackers raise on bad input.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


class _Counted(io.RawIOBase):
    """Counts the bytes that pass. Packing that stops short just ends them."""

    def __init__(self, stream: Any, count: Callable[[int], None]) -> None:
        self._stream, self._count, self.cut_short = stream, count, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        with _reading("its compressed data is damaged"):
            try:
                # read1 hands over all that it has before it meets a cut; read would lose a buffer.
                while not self.cut_short and (size := self._stream.readinto1(buffer[filled:])):
                    if (filled := filled + size) == len(buffer):
                        break
            except (EOFError, gzip.BadGzipFile) as error:
                # A gzip member that breaks off inside its two magic bytes is reported as foreign.
                if not isinstance(error, EOFError) and "Not a gzipped" not in str(error):
                    raise
                self.cut_short = True
        self._count(filled)
        return filled


class Content(io.BufferedReader):
    """Unpacked bytes, whose head is known in advance."""

    def __init__(
        self, stream: Any, count: Callable[[int], None], packed_in: "Content | None" = None
    ) -> None:
        self._counted, self._packed_in = _Counted(stream, count), packed_in
        super().__init__(self._counted, _HEAD_BYTES)
        self.head = self.peek()

    @property
    def cut_short(self) -> bool:
        return self._counted.cut_short or bool(self._packed_in and self._packed_in.cut_short)


@dataclass(frozen=True)
class Member:
    """One innermost file. Its content can be read until the next member is asked for."""

    budget: Budget
    inside: tuple[str, ...] = ()  # Its names in the archives around it, outermost first.
    beside: Container[str] = ()  # The names in the innermost archive.
    content: Content | RecordingError = field(default_factory=RecordingError)


def unpack(path: Path) -> Iterator[Member]:
    """Raises only where the file itself cannot be opened, or is over a limit."""
    with _reading("cannot be read"):
        if path.exists() and not path.is_file():
            raise RecordingError("is a folder" if path.is_dir() else "is not a regular file")
        budget, file = Budget(path.stat().st_size), path.open("rb")
    with file:
        yield from _peel(Member(budget), lambda: Content(file, budget.note_read), 0, file)


def _peel(
    member: Member, open_content: Callable[[], Content], depth: int, file: IO[bytes] | None = None
) -> Iterator[Member]:
    try:
        content = open_content()
        if not content.head.startswith((_GZIP, *_ZIP)):
            yield replace(member, content=content)
        elif depth == MAX_NESTING:
            raise LimitError(f"is packed more than the limit of {MAX_NESTING} layers deep")
        elif content.head.startswith(_GZIP):
            inner, count = gzip.GzipFile(fileobj=content), member.budget.spend_unpacked
            yield from _peel(member, partial(Content, inner, count, content), depth + 1)
        else:
            yield from _unzip(member, content, depth + 1, file)
    except LimitError:
        raise
    except RecordingError as error:
        yield replace(member, content=error)


def _unzip(parent: Member, packed: Content, depth: int, file: IO[bytes] | None) -> Iterator[Member]:
    with ExitStack() as stack:
        with _reading("the zip archive is damaged or cut short"):
            if file is None:  # A zip's index is at its end, so one inside another needs a copy.
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(packed, file)
            archive = stack.enter_context(zipfile.ZipFile(file))
        parent.budget.spend_members(len(archive.infolist()))
        names = set(archive.namelist())
        for entry in archive.infolist():
            # macOS adds a twin of metadata for each file, under the same extension.
            if not entry.filename.endswith("/") and not entry.filename.startswith("__MACOSX/"):
                member = replace(parent, inside=(*parent.inside, entry.filename), beside=names)
                yield from _peel(member, partial(_open_entry, archive, entry, parent.budget), depth)


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, budget: Budget) -> Content:
    if problem := size_problem(entry.file_size, entry.compress_size):
        raise RecordingError(problem)
    if entry.flag_bits & 1:
        raise RecordingError("is locked with a password; unpack it first")
    # zipfile unpacks the other methods a whole block at once, which no limit could stop in time.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise RecordingError(f"uses zip method {entry.compress_type}, not deflate; unpack it first")
    budget.note_read(entry.compress_size)
    with _reading("its compressed data is damaged"):
        return Content(archive.open(entry), budget.spend_unpacked)


@contextmanager
def _reading(damaged: str) -> Iterator[None]:
    try:
        yield
    except (OSError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None)
        cause = f"cannot be read: {reason}" if reason else f"{damaged} ({error})"
        raise RecordingError(cause) from error
