"""The recordings of releases 0.1 and 0.2: a track and its hits, named after the player."""

import calendar
import contextlib
import gzip
import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from q2sentry.base.files import replacing
from q2sentry.moderation.erasure import ERASED, Sighting

_FILE = re.compile(
    r"(?P<stamp>\d{8}-\d{6})_(?P<name>[\w-]*)-(?P<take>\d+(v\d+)?)_(?P<id>[0-9a-f]{10})"
    r"(?P<ending>(\.csv|\.hits\.jsonl)\.gz)"
)
_HITS = ".hits.jsonl.gz"
_NO_NAME = "erased"


def sightings(folder: Path, key: bytes, addresses: Iterable[str]) -> list[Sighting]:
    """A player's folder is named by a keyed hash of their address."""
    seen, files = [], list(_files(folder))
    by_hash = {
        hashlib.blake2s(each.encode(), key=key, person=b"recorder").hexdigest()[:12]: each
        for each in (addresses if files else ())
    }
    for file, named in files:
        if named["name"] == _NO_NAME:
            continue
        at = calendar.timegm(time.strptime(named["stamp"], "%Y%m%d-%H%M%S"))
        names = {named["name"], *(_names_in(file) if named["ending"] == _HITS else ())}
        address = by_hash.get(file.parent.name, "")
        home = file.parent.name if file.parent.parent.name == "players" else ""
        seen += [Sighting(named["id"], name, address, at, at, home=home) for name in sorted(names)]
    return seen


def erase(folder: Path, player_ids: Collection[str]) -> int:
    """Moves their files to a folder of their own, under no name. Returns how many."""
    theirs = [(file, named) for file, named in _files(folder) if named["id"] in player_ids]
    for file, named in theirs:
        by_address = file.parent.parent.name == "players"
        home = file.parent.with_name(f"{_NO_NAME}-{min(player_ids)}") if by_address else file.parent
        name = f"{named['stamp']}_{_NO_NAME}-{named['take']}_{named['id']}{named['ending']}"
        status, lines = file.stat(), _lines(file)
        if named["ending"] == _HITS:
            lines = map(_without_name, lines)
        # Packed afresh in any case, since gzip keeps a file's name inside it.
        with (
            replacing(home / name, 0o600, (status.st_uid, status.st_gid)) as draft,
            gzip.GzipFile("", "wb", 6, draft, mtime=0) as packed,
        ):
            packed.writelines(lines)
        os.utime(home / name, ns=(status.st_atime_ns, status.st_mtime_ns))
        if file != home / name:
            file.unlink()
            with contextlib.suppress(OSError):  # Unless others played from there too.
                file.parent.rmdir()
    return len(theirs)


def _files(folder: Path) -> Iterator[tuple[Path, re.Match[str]]]:
    for file in sorted(folder.rglob("*.gz")):
        if named := _FILE.fullmatch(file.name):
            yield file, named


def _lines(file: Path) -> Iterator[bytes]:
    """The whole ones, up to where a crash cut the file."""
    with contextlib.suppress(EOFError, zlib.error, gzip.BadGzipFile), gzip.open(file) as lines:
        yield from (line for line in lines if line.endswith(b"\n"))


def _names_in(hits: Path) -> Iterator[str]:
    """A file's name has lost the ornaments."""
    with contextlib.suppress(ValueError, LookupError, StopIteration):
        yield json.loads(next(_lines(hits)))["name"]


def _without_name(line: bytes) -> bytes:
    return re.sub(rb'"name": ?"(?:[^"\\]|\\.)*"', f'"name":"{ERASED}"'.encode(), line)
