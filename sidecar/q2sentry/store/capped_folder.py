"""Appends to gzip files two folders deep, and erases the oldest to stay under a cap."""

import contextlib
import gzip
import os
import re
from pathlib import Path


class CappedFolder:
    """Only files whose names match `own` are counted or erased."""

    def __init__(self, folder: Path, max_bytes: int, own: re.Pattern[str]) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._own = own
        self._sizes: dict[Path, int] = {}  # Least recently written first.
        self._total = 0

    def append(self, file: Path, text: str, header: str) -> None:
        member = gzip.compress(text.encode(), 6, mtime=0)
        first = gzip.compress(header.encode(), mtime=0) if header else b""
        self._make_room(len(first) + len(member))
        for folder in reversed(file.parents[:3]):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        size = file.stat().st_size if file.exists() else 0
        try:
            with file.open("ab") as stream:
                stream.write(member if size else first + member)
        except OSError:
            # Half a gzip member would hide everything appended after it.
            with contextlib.suppress(OSError):
                os.truncate(file, size) if size else file.unlink()
            raise
        self._account(file, file.stat().st_size)

    def _make_room(self, needed: int) -> None:
        if needed > self._max_bytes:
            raise OSError(0, "the size cap is too small for even one write")
        if not self._sizes:
            self._survey()
        if self._total + needed > self._max_bytes:
            # The admin may have moved files away to train on them.
            for moved in [file for file in self._sizes if not file.exists()]:
                self._account(moved, 0)
            # A little more than needed, so that this is not done for every write.
            while self._sizes and self._total + needed > 0.95 * self._max_bytes:
                oldest = next(iter(self._sizes))
                oldest.unlink(missing_ok=True)
                self._account(oldest, 0)
                with contextlib.suppress(OSError):
                    oldest.parent.rmdir()

    def _survey(self) -> None:
        own = (file for file in self._folder.glob("*/*/*.gz") if self._own.fullmatch(file.name))
        for status, file in sorted(((f.stat(), f) for f in own), key=lambda e: e[0].st_mtime):
            self._account(file, status.st_size)

    def _account(self, file: Path, size: int) -> None:
        self._total += size - self._sizes.pop(file, 0)
        if size:
            self._sizes[file] = size
