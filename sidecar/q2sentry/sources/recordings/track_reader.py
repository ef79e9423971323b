"""Reads a track file."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.csv_files import Header, as_text, find_header
from q2sentry.events import (
    SAMPLE,
    SIGHT_SHIFT,
    TELEPORTED,
    TICKS_PER_SECOND,
    Samples,
    Sight,
    State,
    Track,
)
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.grid import Seconds, rate_caveat, to_grid
from q2sentry.sources.recordings.limits import MAX_USELESS_LINES, Budget
from q2sentry.sources.recordings.track_cells import (
    decimal_mark,
    is_comment,
    looks_numeric,
    read_cell,
)
from q2sentry.sources.recordings.unpacking import Content

REQUIRED = ("t", "x", "y", "z")
TIMING = ("commands", "claimed_ms")
COLUMNS = (*REQUIRED, "yaw", "pitch", "state", "teleport", "line_of_sight", *TIMING)
_DEGREES = ("degrees", "deg", "°", "\ufffd")  # The last is a ° in an 8-bit code page.
_UNITS = {"t": ("seconds", "s", "sec", "secs"), "yaw": _DEGREES, "pitch": _DEGREES}

# A row for each line: the columns in the order of COLUMNS, then the line's number.
Table = NDArray[np.float64]

_CHUNK_CHARACTERS = 1 << 18
_MAX_LINES_OF_A_ROW = 1000
_MAX_SECONDS = 1e11  # Leaves room for Unix time.
_MAX_VALUE = 3.4028235e38  # The largest float32, as it is written.


def track_header(head: bytes) -> Header | None:
    """None where this is no track. Raises where it nearly is one."""
    header = find_header(as_text(io.BytesIO(head)), REQUIRED, {"time": "t", "seconds": "t"})
    # Logs of other things, such as hits, also have a time and a place.
    if header is None or {"attacker", "victim"} <= set(header.names):
        return None
    if header.lacking:
        raise RecordingError(
            f"the header on line {header.line} has no column {header.lacking[0]}; "
            "a track needs t, x, y and z"
        )
    for name, index in _columns(header).items():
        if (count := header.names.count(name)) > 1:
            raise RecordingError(f"the header has {count} columns {name}; keep one")
        if name in _UNITS and (unit := header.units[index]) not in (None, *_UNITS[name]):
            raise RecordingError(f"column {name} is in {unit!r}; convert it to {_UNITS[name][0]}")
    return header


def _columns(header: Header) -> dict[str, int]:
    # Either timing column alone says nothing, and is likelier somebody's own.
    known = COLUMNS if set(TIMING) <= set(header.names) else COLUMNS[: -len(TIMING)]
    return {name: header.names.index(name) for name in known if name in header.names}


def read_track(
    content: Content, header: Header, name: str, budget: Budget, warnings: list[str]
) -> Track:
    rows = _RowReader(content, header, warnings)
    parts, useless = [], 0
    for table in rows:
        budget.spend_samples(len(table))
        complete = int(np.isfinite(table[:, : len(REQUIRED)]).all(axis=1).sum())
        useless += len(table) - 2 * complete
        if useless + rows.text_lines > MAX_USELESS_LINES:
            raise LimitError(
                f"has more than the limit of {MAX_USELESS_LINES:,} lines with no sample"
            )
        parts.append((table[:, 0].copy(), _samples(table), table[:, -1].astype(np.int64)))
    if not any(len(part[0]) for part in parts):
        raise RecordingError("has a track's header but no samples")
    seconds, samples, line_numbers = map(np.concatenate, zip(*parts, strict=True))
    del parts

    placed = np.isfinite(samples["x"]) & np.isfinite(samples["y"]) & np.isfinite(samples["z"])
    usable = placed & np.isfinite(seconds)
    if not usable.any():
        raise RecordingError("has no row with all of t, x, y and z")
    if not usable.all():
        warnings.append(
            f"left out {np.count_nonzero(~usable)} row(s) without t, x, y or z, "
            f"the first on line {line_numbers[~usable][0]}"
        )
    seconds, samples = _in_order(seconds[usable], samples[usable], line_numbers[usable], warnings)
    ticks, samples = to_grid(seconds, samples)
    # Only a sidecar writes timing, and it samples every tick: its gaps are lost datagrams.
    recorded = "commands" in rows.columns and np.array_equal(ticks / TICKS_PER_SECOND, seconds)
    return Track(name, 0, ticks, samples, caveat=None if recorded else rate_caveat(seconds))


class _RowReader:
    def __init__(self, content: Content, header: Header, warnings: list[str]) -> None:
        self.columns = _columns(header)
        self.text_lines = 0
        self._content = content
        self._text = as_text(content)
        self._header = header
        self._warnings = warnings
        self._mark: str | None = None
        self._line = header.line  # The last that was read.

    def __iter__(self) -> Iterator[Table]:
        """Many rows at a time."""
        for _ in range(self._header.line):
            self._next_line()
        last = ""
        while chunk := self._text.read(_CHUNK_CHARACTERS):
            *lines, last = (chunk + self._next_line()).split("\n")
            if len(last) >= _CHUNK_CHARACTERS:
                raise RecordingError(f"line {self._line + len(lines) + 1} never ends")
            last = last.rstrip("\x1a\0")
            if last and not self._content.cut_short and not self._is_unfinished(last):
                lines, last = [*lines, last], ""
            yield self._read(lines)
        if last or self._content.cut_short:
            self._warnings.append(f"is cut short; read up to line {self._line}")

    def _next_line(self) -> str:
        return self._text.readline(_CHUNK_CHARACTERS)

    def _is_unfinished(self, line: str) -> bool:
        short = line.count(self._header.delimiter) < max(self.columns.values())
        return short and line.lstrip().startswith(tuple('-0123456789"'))

    def _read(self, lines: list[str]) -> Table:
        numbers: range | list[int] = range(self._line + 1, self._line + 1 + len(lines))
        values = self._read_plain(lines)
        if values is None:
            try:
                rows = dict(self._rows(lines))
            except csv.Error as error:
                raise RecordingError(f"line {self._line + 1} is no valid row: {error}") from error
            numbers, values = list(rows), self._read_cell_by_cell(rows)
        else:
            self._line += len(lines)
            numbers = numbers[: len(values)]
        table = np.full((len(values), len(COLUMNS) + 1), np.nan)
        table[:, [*map(COLUMNS.index, self.columns), -1]] = np.column_stack([values, numbers])
        return table

    def _read_plain(self, lines: list[str]) -> Table | None:
        """Much quicker, where every cell is a number with a decimal point, or an empty angle."""
        delimiter, text = self._header.delimiter, "\n".join(lines)
        if not text.replace(delimiter, "").strip():
            return np.empty((0, len(self.columns)))
        if self._mark == ",":
            return None
        if delimiter != " " and (empty := 2 * delimiter) in text:
            filled = f"{delimiter}nan{delimiter}"  # Twice, because neighbours share a delimiter.
            lines = text.replace(empty, filled).replace(empty, filled).split("\n")
        try:
            values = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        whole = values.shape == (len(lines), len(self._header.names))
        return values[:, list(self.columns.values())] if whole else None

    def _read_cell_by_cell(self, rows: dict[int, list[str]]) -> Table:
        self._mark = self._mark or decimal_mark(cell for row in rows.values() for cell in row)
        values = []
        for number, row in rows.items():
            for column, cell in zip(self.columns, row, strict=True):
                try:
                    values.append(read_cell(cell, column, self._mark))
                except ValueError as error:
                    raise RecordingError(f"line {number}: {column} {cell[:30]!r} {error}") from None
        return np.reshape(values, (-1, len(self.columns)))

    def _rows(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        width, end = len(self._header.names), self._line + len(lines)
        # A quoted cell may go on past these lines.
        further = islice(iter(self._next_line, ""), _MAX_LINES_OF_A_ROW)
        reader = self._header.split(chain((line + "\n" for line in lines), further))
        while self._line < end and (row := next(reader, None)) is not None:
            number, joined = self._line + 1, "".join(row)
            self._line = number + joined.count("\n")
            if not joined.strip() or is_comment(row[0]):
                continue
            row += [""] * (width - len(row))
            cells = [row[index] for index in self.columns.values()]
            if not any(map(looks_numeric, cells)):  # A repeated header, units or a footer.
                if not self.text_lines:
                    self._warnings.append(
                        f"left out lines without numbers, the first on line {number}"
                    )
                self.text_lines += 1
            elif "".join(row[width:]).strip():
                hint = "; decimal commas need another separator" * (self._header.delimiter == ",")
                raise RecordingError(
                    f"line {number} has {len(row)} cells, but the header has {width}{hint}"
                )
            else:
                yield number, cells


def _samples(table: Table) -> Samples:
    def require(name: str, valid: NDArray[np.bool_], expected: str) -> None:
        wrong = ~valid & ~np.isnan(column[name])
        if wrong.any():
            line, value = table[wrong, -1][0], column[name][wrong][0]
            raise RecordingError(f"line {line:.0f}: {name} is {value:g}, but must be {expected}")

    column = dict(zip(COLUMNS, table.T, strict=False))
    samples = np.zeros(len(table), SAMPLE)
    require("t", np.abs(column["t"]) < _MAX_SECONDS, "a time in seconds")
    for name in ("x", "y", "z", "yaw", "pitch"):
        require(name, np.abs(column[name]) <= _MAX_VALUE, "a finite number")
        samples[name] = column[name]
    require("state", np.isin(column["state"], list(State)), "0, 1 or 2")
    require("teleport", np.isin(column["teleport"], (0, 1)), "0 or 1")
    require("line_of_sight", np.isin(column["line_of_sight"], list(Sight)), "0, 1, 2 or 3")
    for name in TIMING:
        whole = column[name] == column[name].round().clip(0, 0xFFFF)
        require(name, whole, "a whole number from 0 to 65535")
        samples[name] = np.nan_to_num(column[name])
    samples["state"] = np.nan_to_num(column["state"])
    samples["flags"] = np.where(column["teleport"] == 1, TELEPORTED, 0)
    samples["flags"] |= np.nan_to_num(column["line_of_sight"]).astype(np.uint8) << SIGHT_SHIFT
    return samples


def _in_order(
    seconds: Seconds, samples: Samples, line_numbers: NDArray[np.int64], warnings: list[str]
) -> tuple[Seconds, Samples]:
    if (np.diff(seconds) > 0).all():
        return seconds, samples
    order = np.argsort(seconds, kind="stable")
    seconds, samples, line_numbers = seconds[order], samples[order], line_numbers[order]
    repeated = np.diff(seconds) == 0
    moved = np.any([np.diff(samples[axis].astype(np.float64)) != 0 for axis in "xyz"], axis=0)
    if (clashes := np.flatnonzero(repeated & moved)).size:
        first, second = line_numbers[clashes[0] : clashes[0] + 2]
        raise RecordingError(
            f"lines {first} and {second} give different places for t = {seconds[clashes[0]]:g}; "
            "a track holds one player, and t must neither start again nor be rounded"
        )
    if (np.diff(order) < 0).any():
        warnings.append("its rows are out of order, and were sorted by t")
    if repeated.any():
        warnings.append(f"left out {np.count_nonzero(repeated)} repeated row(s)")
    keep = np.concatenate([[True], ~repeated])
    return seconds[keep], samples[keep]
