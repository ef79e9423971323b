"""Peels gzip and zip layers off a file, as streams, within its budget."""

import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.limits import MAX_NESTING, Budget, size_problem

HEAD_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# What the standard library's unpackers raise on bad input.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError)


class Content(io.RawIOBase):
    """Unpacked bytes whose head is known in advance. Packing that stops short just ends them."""

    def __init__(self, read: Callable[[int], bytes], count: Callable[[int], None]) -> None:
        self._read = read
        self._count = count
        self._cut_short = False
        self.packed_in: Content | None = None
        self.head = b""
        while len(self.head) < HEAD_BYTES and (more := self._more(HEAD_BYTES - len(self.head))):
            self.head += more
        self._unread = memoryview(self.head)

    @property
    def cut_short(self) -> bool:
        return self._cut_short or (self.packed_in is not None and self.packed_in.cut_short)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(self._more(HEAD_BYTES))
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def _more(self, size: int) -> bytes:
        if self._cut_short:
            return b""
        try:
            data = self._read(size)
        except _DAMAGE as error:
            # A gzip member that breaks off inside its two magic bytes is reported as foreign.
            if isinstance(error, EOFError) or str(error).startswith("Not a gzipped file"):
                self._cut_short = True
                return b""
            raise _unreadable(error) from error
        self._count(len(data))
        return data


@dataclass(frozen=True)
class Member:
    """One innermost file. Its content can be read until the next member is asked for."""

    budget: Budget
    inside: tuple[str, ...] = ()  # Its names in the archives around it, outermost first.
    beside: Container[str] = ()  # The names in the innermost archive.
    content: Content | RecordingError = field(default_factory=RecordingError)


def unpack(path: Path) -> Iterator[Member]:
    """Raises only where the file itself cannot be opened, or is over a limit."""
    try:
        if path.exists() and not path.is_file():
            raise RecordingError("is a folder" if path.is_dir() else "is not a regular file")
        file = path.open("rb")
    except OSError as error:
        raise _unreadable(error) from error
    with file:
        member = Member(Budget(path.stat().st_size))
        yield from _peel(member, lambda: Content(file.read, member.budget.note_read), 0, file)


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
            yield from _peel(member, lambda: _gunzip(content, member.budget), depth + 1)
        else:
            yield from _unzip(member, content, depth + 1, file)
    except LimitError:
        raise
    except RecordingError as error:
        yield replace(member, content=error)


def _gunzip(packed: Content, budget: Budget) -> Content:
    # read1 hands over everything that it has before it meets a cut; read would lose a buffer.
    content = Content(gzip.GzipFile(fileobj=io.BufferedReader(packed)).read1, budget.spend_unpacked)
    content.packed_in = packed
    return content


def _unzip(parent: Member, packed: Content, depth: int, file: IO[bytes] | None) -> Iterator[Member]:
    with ExitStack() as stack:
        try:
            if file is None:  # A zip's index is at its end, so one inside another needs a copy.
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(packed, file)
            archive = stack.enter_context(zipfile.ZipFile(file))
        except (*_DAMAGE, NotImplementedError) as error:
            raise RecordingError(f"the zip archive is damaged or cut short ({error})") from error
        parent.budget.spend_members(len(archive.infolist()))
        names = set(archive.namelist())

        for entry in archive.infolist():
            # macOS adds a twin of metadata for each file, under the same extension.
            if entry.filename.endswith("/") or entry.filename.startswith("__MACOSX/"):
                continue

            def open_entry(entry: zipfile.ZipInfo = entry) -> Content:
                stream = _open_entry(archive, entry)
                parent.budget.note_read(entry.compress_size)
                return Content(stream.read, parent.budget.spend_unpacked)

            member = replace(parent, inside=(*parent.inside, entry.filename), beside=names)
            yield from _peel(member, open_entry, depth)


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if problem := size_problem(entry.file_size, entry.compress_size):
        raise RecordingError(problem)
    if entry.flag_bits & 1:
        raise RecordingError("is locked with a password; unpack it first")
    # zipfile unpacks the other methods a whole block at once, which no limit could stop in time.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise RecordingError(f"uses zip method {entry.compress_type}, not deflate; unpack it first")
    try:
        return archive.open(entry)
    except (*_DAMAGE, NotImplementedError, OverflowError) as error:
        raise _unreadable(error) from error


def _unreadable(error: Exception) -> RecordingError:
    if isinstance(error, OSError) and error.strerror:
        return RecordingError(f"cannot be read: {error.strerror}")
    return RecordingError(f"its compressed data is damaged ({error})")
