"""Remembers the number of the last case that the database did not take, so that none is reused.

The number is the name of an empty file, for which even a full disk has room.
"""

import contextlib
from pathlib import Path

_PREFIX = "unsaved-case-"


def last(folder: Path) -> int:
    numbers = (file.name.removeprefix(_PREFIX) for file in folder.glob(f"{_PREFIX}*"))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)


def note(folder: Path, case_id: int) -> bool:
    """False if not even that can be written."""
    try:
        (folder / f"{_PREFIX}{case_id}").touch()
    except OSError:
        return False
    forget(folder, keep=case_id)
    return True


def forget(folder: Path, keep: int | None = None) -> None:
    for file in folder.glob(f"{_PREFIX}*"):
        if file.name != f"{_PREFIX}{keep}":
            with contextlib.suppress(OSError):
                file.unlink()
