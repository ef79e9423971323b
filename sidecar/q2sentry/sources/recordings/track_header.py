"""Finds a track file's encoding, separator and columns in its first bytes."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from q2sentry.sources.recordings.errors import RecordingError

REQUIRED = ("t", "x", "y", "z")
TIMING = ("commands", "claimed_ms")
COLUMNS = (*REQUIRED, "yaw", "pitch", "state", "teleport", *TIMING)
_ALIASES = {"time": "t", "seconds": "t"}
_SEPARATORS = ",;\t| "
_MAX_TITLE_LINES = 200
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]{0,20})[)\]]$")
_UNITS = {
    "t": ("s", "sec", "secs", "seconds"),
    "yaw": ("°", "deg", "degrees", "\ufffd"),
    "pitch": ("°", "deg", "degrees", "\ufffd"),
}
# Logs of other things, such as hits, also have a time and a place.
_FOREIGN = {"attacker", "victim"}


@dataclass(frozen=True)
class Header:
    encoding: str
    line: int  # Counted from 1.
    separator: str
    width: int
    columns: dict[str, int]


def find_header(head: bytes) -> Header | None:
    """None where this is no track. Raises where it nearly is one."""
    encoding = _encoding(head)
    lines = io.StringIO(head.decode(encoding, errors="replace"), newline=None)
    nearly = None
    for number, line in enumerate(islice(lines, _MAX_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            try:
                cells = next(split([line.lstrip("\ufeff#")], separator), [])
            except csv.Error:
                continue
            cells = [cell.strip().lower() for cell in cells]
            names = [_UNIT.sub("", cell) for cell in cells]
            names = [name if "t" in names else _ALIASES.get(name, name) for name in names]
            lacking = [name for name in REQUIRED if name not in names]
            if set(names) >= _FOREIGN:
                return None
            if not lacking:
                return Header(encoding, number, separator, len(names), _columns(names, cells))
            if len(lacking) == 1 and separator != " ":
                nearly = nearly or f"the header on line {number} has no column {lacking[0]}"
    if nearly:
        raise RecordingError(f"{nearly}; a track needs t, x, y and z")
    return None


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _columns(names: list[str], cells: list[str]) -> dict[str, int]:
    # Either alone says nothing, and is likelier somebody's own extra column.
    ignored = () if set(TIMING) <= set(names) else TIMING
    columns = {name: names.index(name) for name in COLUMNS if name in names and name not in ignored}
    for name, index in columns.items():
        if names.count(name) > 1:
            raise RecordingError(f"the header has {names.count(name)} columns {name}; keep one")
        unit = _UNIT.search(cells[index])
        if unit and name in _UNITS and unit[1] not in _UNITS[name]:
            wanted = "seconds" if name == "t" else "degrees"
            raise RecordingError(f"column {name} is in {unit[1]!r}; convert it to {wanted}")
    return columns


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    if head[1::2].count(0) > len(head) // 4:
        return "utf-16-le"
    if head[::2].count(0) > len(head) // 4:
        return "utf-16-be"
    # Only ASCII matters in a track, so this also serves for the 8-bit code pages.
    return "utf-8-sig"
