"""Reads the three tables of a fight folder."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.csv_files import as_text, find_header, read_table
from q2sentry.base.errors import Q2SentryError
from q2sentry.events import HitKind, State
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.unpacking import Content, unpack

Table = dict[str, NDArray[Any]]  # By column, in the order of `t`.
_Row = tuple[int, list[str]]  # Its line, and a cell for each known column unless it is blank.

MAX_ROWS = {"view": 1_000_000, "others": 1_000_000, "hits": 50_000}  # Real ones reach 136,000.
MAX_OTHERS = 256
LONGEST_ROW = 1 << 16

_LARGEST = 1e8  # Three years in seconds, which still leaves ticks and milliseconds exact.
_ROWS_AT_ONCE = 1000


class _Column(NamedTuple):
    read: Callable[[str], object]  # Raises ValueError or KeyError.
    expected: str
    optional: bool = False


def _number(cell: str) -> float:
    if not abs(value := float(cell.replace(",", "."))) < _LARGEST:
        raise ValueError
    return value


def _one_of(values: Mapping[str, int]) -> Callable[[str], int]:
    return lambda cell: values[cell.strip().lower().replace(",", ".").removesuffix(".0")]


_NUMBER = _Column(_number, "a number")
_NAME = _Column(lambda cell: cell.strip()[:63], "a name")
_PLACE = dict.fromkeys("txyz", _NUMBER)
_COLUMNS = {
    "view": {
        **_PLACE,
        "yaw": _NUMBER,
        "pitch": _NUMBER,
        "attack": _Column(_one_of({"": 0, "0": 0, "1": 1}), "0, 1 or empty", optional=True),
        "state": _Column(_one_of({str(each.value): each for each in State}), "0, 1 or 2"),
    },
    "others": {
        **_PLACE,
        "who": _NUMBER,
        "enemy": _Column(_one_of({"": 1, "0": 0, "1": 1}), "0, 1 or empty", optional=True),
    },
    "hits": {
        "t": _NUMBER,
        "victim": _NUMBER,
        "weapon": _NAME,
        "kind": _Column(
            _one_of({each.name.lower(): each for each in HitKind}), "instant, projectile or splash"
        ),
        "damage": _Column(lambda cell: _number(cell.strip() or "0"), "a number", optional=True),
    },
}


class Fight(NamedTuple):
    view: Table
    others: Table
    hits: Table


def is_fight(path: Path) -> bool:
    """Two of the tables will do, so that the lack of the third is reported."""
    return sum(_file_of(path, name) is not None for name in _COLUMNS) >= 2


def rows_are_commands(folder: Path) -> bool:
    """Only an index beside the folder tells a client's commands from a server's samples."""
    folder = folder.resolve()
    try:
        rows = read_table(folder.parent / "index.csv", ("fight", "source_kind"))
    except Q2SentryError:
        return False
    return any((row["fight"], row["source_kind"]) == (folder.name, "client") for _, row in rows)


def read_tables(folder: Path, warnings: list[str]) -> Fight:
    return Fight(*(_read_table(folder, name, warnings) for name in Fight._fields))


def _file_of(folder: Path, name: str) -> Path | None:
    files = (folder / f"{name}.csv.gz", folder / f"{name}.csv")
    return next(filter(os.path.isfile, files), None)


def _read_table(folder: Path, name: str, warnings: list[str]) -> Table:
    if (file := _file_of(folder, name)) is None:
        raise RecordingError(f"is a fight folder without {name}.csv.gz")
    try:
        for member in unpack(file):
            if isinstance(member.content, RecordingError):
                raise member.content
            table = _parse(member.content, name)
            if member.content.cut_short:
                warnings.append(f"{file.name} is cut short; read {len(table['t']):,} rows of it")
            order = np.argsort(table["t"], kind="stable")
            return {column: values[order] for column, values in table.items()}
        raise RecordingError("is an empty archive")
    except (RecordingError, csv.Error) as error:
        raise RecordingError(f"{file.name}: {error}") from error


def _parse(content: Content, name: str) -> Table:
    columns = _COLUMNS[name]
    rows = _rows(content, columns)
    parts, count = [_convert([], columns)], 0
    others: set[float] = set()
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        if (count := count + len(chunk)) > MAX_ROWS[name]:
            raise LimitError(f"holds more than the limit of {MAX_ROWS[name]:,} rows")
        parts.append(_convert([(line, cells) for line, cells in chunk if cells], columns))
        others.update(parts[-1].get("who", ()))
        if len(others) > MAX_OTHERS:
            raise LimitError(f"holds more than the limit of {MAX_OTHERS} other players")
    return {column: np.concatenate([part[column] for part in parts]) for column in columns}


def _rows(content: Content, columns: Mapping[str, _Column]) -> Iterator[_Row]:
    text = as_text(io.BufferedReader(content))
    number = length = 0

    def lines() -> Iterator[str]:
        """A row can span lines, so its length counts until it has been split."""
        nonlocal number, length
        while line := text.readline(LONGEST_ROW + 1):
            number, length = number + 1, length + len(line)
            if length > LONGEST_ROW:
                raise LimitError(
                    f"line {number}: a row may have {LONGEST_ROW:,} characters at most"
                )
            if line.endswith("\n") or not content.cut_short:
                yield line

    required = [name for name, column in columns.items() if not column.optional]
    header = find_header(lines(), required)
    if header is None or header.lacking:
        raise RecordingError(f"has no header with the columns {', '.join(required)}")
    places = [header.names.index(name) if name in header.names else sys.maxsize for name in columns]
    length = 0
    for row in header.split(lines()):
        length = 0
        blank = not "".join(row).strip()
        yield number, [] if blank else [row[at] if at < len(row) else "" for at in places]


def _convert(rows: list[_Row], columns: Mapping[str, _Column]) -> Table:
    table = {}
    for at, (name, column) in enumerate(columns.items()):
        values = []
        for line, cells in rows:
            try:
                values.append(column.read(cells[at]))
            except (ValueError, KeyError):
                raise RecordingError(
                    f"line {line}: {name} is {cells[at][:30]!r}, but must be {column.expected}"
                ) from None
        table[name] = np.array(values, str if column is _NAME else float)
    return table
