"""Writes a file so that it appears whole or not at all."""

import contextlib
import functools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(
    path: Path,
    mode: int | None = None,
    owner: tuple[int, int] | None = None,
    *,
    keep_old: bool = False,
) -> Iterator[BinaryIO]:
    """Yields a draft, which takes the path's place if the block ends without an error.

    A `mode` holds whatever the umask is, and the draft is never more open than that.
    `owner` is a user and a group. With `keep_old`, a file that is already there wins.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    create = functools.partial(os.open, mode=0o666 if mode is None else mode)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=create) as file:
            if owner:
                os.fchown(file.fileno(), *owner)
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_old:
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
        else:
            draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
