"""Compresses what checkpoints write again and again, to spare the disk."""

import struct
import zlib

import numpy as np

from q2sentry.base.errors import Q2SentryError

_MAGIC = b"Q2SZ"
_HEADER = struct.Struct("<4sHI")  # Magic, columns, and the length of what comes before the table.


def pack(data: bytes, columns: int = 0, table_bytes: int = 0) -> bytes:
    """`data` may end in a table of int16 that change little from row to row."""
    start = len(data) - table_bytes
    table = np.frombuffer(data, "<i2", offset=start).reshape(-1, columns or 1)
    steps = table.copy()
    steps[1:] -= table[:-1]
    # The high bytes of small steps are nearly all alike, so each byte's place gets its own run.
    planes = steps.view(np.uint8).T.tobytes()
    level = 1 if table_bytes else 6  # More effort pays on text, and hardly on the table.
    return _HEADER.pack(_MAGIC, columns, start) + zlib.compress(data[:start] + planes, level)


def unpack(stored: bytes) -> bytes:
    try:
        magic, columns, start = _HEADER.unpack_from(stored)
        if magic != _MAGIC:
            raise ValueError("it has no header")
        data = zlib.decompress(stored[_HEADER.size :])
        planes = np.frombuffer(data, np.uint8, offset=start).reshape(2 * columns or 2, -1)
    except (zlib.error, struct.error, TypeError, ValueError) as error:
        raise Q2SentryError(f"their checkpoint is damaged: {error}") from None
    steps = np.ascontiguousarray(planes.T).view("<i2")
    return data[:start] + np.cumsum(steps, axis=0, dtype="<i2").tobytes()
