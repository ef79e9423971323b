"""Lists the files in a Quake 2 .pak archive."""

import io
import struct
from typing import BinaryIO, NamedTuple

from q2sentry.sources.maps.errors import MapError

MAX_ENTRIES = 1 << 16

_HEADER = struct.Struct("<4sII")
_ENTRY = struct.Struct("<56sII")


class Entry(NamedTuple):
    name: str
    offset: int
    size: int


def read_entries(file: BinaryIO) -> list[Entry]:
    """An entry may lie outside the file. That spoils none of the others."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(b"PACK"):
        raise MapError("is not a .pak archive")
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
