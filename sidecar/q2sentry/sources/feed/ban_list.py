"""The list of bans as a plugin holds it, in the layout of docs/wire.md."""

import hashlib
import struct
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

ID_SIZE = 16
NEVER = 2**64 - 1
LARGEST = 2 << 20  # A plugin has room for no more.

_LONGEST_TEXT = 255
_HEADER = struct.Struct("<IQ")
_ENTRY = struct.Struct("<BB16sQI")


class Kind(IntEnum):
    BAN = 0
    ALLOWED = 1
    PASS = 2


class Entry(NamedTuple):
    kind: Kind
    prefix: int
    address: int  # As IPv6.
    ends_at: int = 0
    text: bytes = b""  # What a banned player is told, or the name on a pass.


def id_of(packed: bytes) -> bytes:
    return packed[:ID_SIZE]


def pack(entries: Iterable[Entry]) -> bytes:
    """It starts with its id, which is also its checksum."""
    entries = sorted(entries)
    offsets = dict.fromkeys([*(entry.text for entry in entries), b""], 0)
    offset = ID_SIZE + _HEADER.size + len(entries) * _ENTRY.size
    for text in offsets:
        offsets[text], offset = offset, offset + len(text) + 1
    body = b"".join(
        [
            _HEADER.pack(len(entries), max((entry.ends_at for entry in entries), default=0)),
            *(
                _ENTRY.pack(kind, prefix, address.to_bytes(16), ends_at, offsets[text])
                for kind, prefix, address, ends_at, text in entries
            ),
            *(text + b"\0" for text in offsets),
        ]
    )
    return _checksum(body) + body


def is_packed(content: bytes) -> bool:
    return len(content) <= LARGEST and id_of(content) == _checksum(content[ID_SIZE:])


def unpack(packed: bytes) -> list[Entry]:
    """Raises ValueError where it is not laid out as `pack` does it."""
    try:
        count, _ = _HEADER.unpack_from(packed, ID_SIZE)
        start = ID_SIZE + _HEADER.size
        rows = (_ENTRY.unpack_from(packed, start + n * _ENTRY.size) for n in range(count))
        return [
            Entry(Kind(kind), prefix, int.from_bytes(address), ends_at, _text_at(packed, offset))
            for kind, prefix, address, ends_at, offset in rows
        ]
    except struct.error:
        raise ValueError("it is cut short") from None


def _text_at(packed: bytes, offset: int) -> bytes:
    return packed[offset : offset + _LONGEST_TEXT].partition(b"\0")[0]


def _checksum(body: bytes) -> bytes:
    return hashlib.blake2s(body, key=bytes(32), digest_size=ID_SIZE).digest()
