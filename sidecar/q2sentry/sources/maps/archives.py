"""Lists and reads the files in the engines' archives: .pak, and zip under any of its names."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from q2sentry.sources.maps.errors import MapError

ENDINGS = (".pak", ".pkz", ".pk2", ".pk3", ".zip")
MAX_ENTRIES = 1 << 16

_HEADER = struct.Struct("<4sII")
_ENTRY = struct.Struct("<56sII")


class Entry(NamedTuple):
    name: str
    offset: int | None  # None in a zip, where the name finds it.
    size: int


def read_entries(file: BinaryIO) -> list[Entry]:
    """An entry may lie outside the file. That spoils none of the others."""
    header = file.read(_HEADER.size)
    if header.startswith(b"PK"):
        with _unzipping(file) as archive:
            entries = [Entry(each.filename, None, each.file_size) for each in archive.infolist()]
        return [entry for entry in entries if not entry.name.startswith("__MACOSX/")]
    if len(header) < _HEADER.size or not header.startswith(b"PACK"):
        raise MapError("is not a .pak or zip archive")
    _, offset, size = _HEADER.unpack(header)
    if size % _ENTRY.size:
        raise MapError("is damaged: its list of files has no whole number of entries")
    if size > MAX_ENTRIES * _ENTRY.size:
        raise MapError(f"has more than the limit of {MAX_ENTRIES:,} files")
    if offset + size > file.seek(0, io.SEEK_END):
        raise MapError("is cut short in its list of files")
    file.seek(offset)
    return [
        Entry(name.partition(b"\0")[0].decode("latin-1"), start, length)
        for name, start, length in _ENTRY.iter_unpack(file.read(size))
    ]


def read_entry(file: BinaryIO, entry: Entry) -> bytes:
    """Never more than the size that the entry states."""
    if entry.offset is None:
        with _unzipping(file) as archive:
            member = archive.getinfo(entry.name)
            # No engine reads the other methods, and zipfile unpacks those without a bound.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise MapError(f"uses zip method {member.compress_type}, not deflate")
            if member.flag_bits & 1:
                raise MapError("is locked with a password")
            data = archive.open(member).read(entry.size)
    else:
        file.seek(entry.offset)
        data = file.read(entry.size)
    if len(data) < entry.size:
        raise MapError("is cut short")
    return data


@contextmanager
def _unzipping(file: BinaryIO) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise MapError(f"is damaged or cut short ({error})") from error
