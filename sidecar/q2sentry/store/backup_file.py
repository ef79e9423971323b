"""A backup as a file: a zip of a mark, the state's files under `state/`, and a list of them."""

import contextlib
import os
import shutil
import struct
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import BaseModel, Field, ValidationError

from q2sentry.base.errors import Q2SentryError

MAX_FILES = 100_000
MAX_BYTES = 64 << 30  # Unpacked.
LONGEST_NAME = 240

_MARK, _FORMAT = "q2sentry-backup", b"1\n"
_CONTENTS = "contents.json"
_LARGEST_CONTENTS = MAX_FILES * (LONGEST_NAME + 32)
_FIRST_NAME_AT = 30
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError, ValueError)

_Time = Annotated[float, Field(ge=0, lt=2**33)]


class BadBackup(Q2SentryError):
    """Its message completes a sentence that starts with the file's name."""


class Contents(BaseModel):
    """A zip that has lost the end of its directory still opens, and only this list shows it."""

    made_at: _Time
    files: dict[str, _Time]  # When each was last changed.


def is_backup(stream: BinaryIO) -> bool:
    head = stream.read(_FIRST_NAME_AT + len(_MARK))
    stream.seek(0)
    return head.startswith(b"PK") and head[_FIRST_NAME_AT:] == _MARK.encode()


def is_storable(name: str) -> bool:
    """A path that stays inside the state directory."""
    parts_are_names = not {"", ".", ".."} & set(name.split("/"))
    return parts_are_names and name.isprintable() and len(name.encode()) <= LONGEST_NAME


def write(stream: BinaryIO, files: Iterable[tuple[str, BinaryIO]], made_at: float) -> Contents:
    contents, size = Contents(made_at=made_at, files={}), 0
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MARK, _FORMAT)
        for name, source in files:
            found = os.fstat(source.fileno())
            contents.files[name] = min(max(found.st_mtime, 0), time.time())
            _refuse_if_large(len(contents.files), size := size + found.st_size)
            with archive.open(f"state/{name}", "w", force_zip64=True) as member:
                shutil.copyfileobj(source, member)
        archive.writestr(_CONTENTS, contents.model_dump_json())
    return contents


def unpack(stream: BinaryIO, folder: Path) -> Contents:
    """Into an empty folder. An OSError is the folder's fault."""
    if not is_backup(stream):
        raise BadBackup("was not made by `q2sentry backup`")
    with _reading():
        archive = zipfile.ZipFile(stream)
        contents = _contents_of(archive)
    size = sum(member.file_size for member in archive.infolist())
    _refuse_if_large(len(contents.files), size)
    if size > (free := shutil.disk_usage(folder).free):
        raise BadBackup(f"unpacks to {size / 1e6:,.0f} MB, but only {free / 1e6:,.0f} MB are free")
    for name, changed_at in contents.files.items():
        for parent in reversed(Path(name).parents):
            (folder / parent).mkdir(mode=0o700, exist_ok=True)
        (folder / name).touch(mode=0o600)
        with (folder / name).open("wb") as file:
            file.writelines(_chunks(archive, f"state/{name}"))
            file.flush()
            os.fsync(file.fileno())
        os.utime(folder / name, (changed_at, changed_at))
    return contents


def _contents_of(archive: zipfile.ZipFile) -> Contents:
    members = archive.infolist()
    _refuse_if_large(len(members) - 2, 0)
    if any(
        each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members
    ):
        raise ValueError
    with archive.open(_MARK) as mark:
        if mark.read(len(_FORMAT) + 1) != _FORMAT:
            raise BadBackup("is in a later format than this release reads; upgrade q2sentry")
    with archive.open(_CONTENTS) as listing:
        contents = Contents.model_validate_json(listing.read(_LARGEST_CONTENTS))
    names = [_MARK, *(f"state/{name}" for name in contents.files), _CONTENTS]
    if archive.namelist() != names or not all(map(is_storable, contents.files)):
        raise ValueError
    if any(str(folder) in contents.files for n in contents.files for folder in Path(n).parents):
        raise ValueError
    return contents


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with _reading(), archive.open(name) as member:
        while chunk := member.read(1 << 20):
            yield chunk


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    # zipfile takes a damaged flag for a password or a feature, and seeks wherever it is told.
    except (*_ZIP_ERRORS, ValidationError, KeyError, RuntimeError, OSError) as error:
        raise BadBackup("is damaged or cut short") from error


def _refuse_if_large(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_BYTES:
        raise BadBackup(f"is past the limit of {MAX_FILES:,} files and {MAX_BYTES >> 30} GiB")
