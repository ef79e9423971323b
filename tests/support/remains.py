"""Searches every byte of a folder, however it is packed."""

import contextlib
import ipaddress
import re
import shutil
import sqlite3
import tempfile
import zlib
from pathlib import Path

_PACKED = re.compile(rb"(?=\x78[\x01\x5e\x9c\xda]|\x1f\x8b\x08)")


def holders(folder, *texts):
    """The files that hold any of these names or addresses, in their content or their path."""
    needles = [text.lower().encode() for text in texts]
    packed = []
    for text in texts:
        with contextlib.suppress(ValueError):
            address = ipaddress.ip_address(text)
            packed.append(b"\xff\xff" * (address.version == 4) + address.packed)
    return {
        str(file.relative_to(folder))
        for file in folder.rglob("*")
        for data in _contents(file, folder)
        if any(each in data.lower() for each in needles) or any(each in data for each in packed)
    }


def _contents(file, folder):
    yield str(file.relative_to(folder)).encode()
    if file.is_file():
        yield from _unpacked(file.read_bytes())
    if file.suffix == ".sqlite":  # A long value is spread over pages.
        for value in _values(file):
            yield from _unpacked(value)


def _unpacked(data):
    yield data
    for start in _PACKED.finditer(data):
        stream, inflated = zlib.decompressobj(zlib.MAX_WBITS | 32), b""
        with contextlib.suppress(zlib.error):  # What a broken stream gave until then counts too.
            for at in range(start.start(), len(data), 256):
                inflated += stream.decompress(data[at : at + 256])
                if stream.eof:
                    break
        yield inflated


def _values(file):
    with tempfile.TemporaryDirectory() as folder:
        for each in file.parent.glob(f"{file.name}*"):
            shutil.copy(each, folder)
        with contextlib.closing(sqlite3.connect(Path(folder, file.name))) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            rows = [r for (t,) in tables.fetchall() for r in database.execute(f"SELECT * FROM {t}")]
    return [value for row in rows for value in row if isinstance(value, bytes)]
