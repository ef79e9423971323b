"""Reads the rows of a track file."""

import csv
import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import SAMPLE, TELEPORTED, TICKS_PER_SECOND, Samples, State, Track
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.grid import Seconds, rate_caveat, to_grid
from q2sentry.sources.recordings.limits import MAX_USELESS_LINES, Budget
from q2sentry.sources.recordings.track_cells import decimal_mark, looks_numeric, read_cell
from q2sentry.sources.recordings.track_header import COLUMNS, REQUIRED, TIMING, Header, split
from q2sentry.sources.recordings.unpacking import Content

# A row for each line: the columns in the order of COLUMNS, then the line's number.
Table = NDArray[np.float64]

_CHUNK_CHARACTERS = 1 << 18
_MAX_SECONDS = 1e11  # Leaves room for Unix time.
_MAX_VALUE = 3.4028235e38  # The largest float32, as it is written.


def read_track(
    content: Content, header: Header, name: str, budget: Budget, warnings: list[str]
) -> Track:
    rows = _RowReader(header, warnings)
    parts, useless = [], 0
    for first_line, lines in _chunks(content, header, warnings):
        table = rows.read(lines, first_line)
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
    recorded = "commands" in header.columns and np.array_equal(ticks / TICKS_PER_SECOND, seconds)
    return Track(name, 0, ticks, samples, caveat=None if recorded else rate_caveat(seconds))


def _chunks(
    content: Content, header: Header, warnings: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """The lines below the header, many at a time, with the number of the first."""
    text = io.TextIOWrapper(io.BufferedReader(content), header.encoding, errors="replace")
    for _ in range(header.line):
        text.readline(_CHUNK_CHARACTERS)
    number, rest = header.line + 1, ""
    while chunk := text.read(_CHUNK_CHARACTERS):
        *lines, rest = (rest + chunk).split("\n")
        # A quoted cell may span lines. Keep such a row for the next chunk.
        if "".join(lines).count('"') % 2:
            opening = max(index for index, line in enumerate(lines) if line.count('"') % 2)
            lines, rest = lines[:opening], "\n".join([*lines[opening:], rest])
        if len(rest) > _CHUNK_CHARACTERS:
            raise RecordingError(f"line {number + len(lines)} never ends, or leaves a quote open")
        yield number, lines
        number += len(lines)

    *lines, last = rest.rstrip("\x1a\0").split("\n")
    unfinished = last.strip() and last.count(header.separator) < max(header.columns.values())
    if content.cut_short or (unfinished and not lines and last.strip()[0] in '-0123456789"'):
        warnings.append(f"is cut short; read up to line {number + len(lines) - 1}")
        last = ""
    yield number, [*lines, last]


class _RowReader:
    def __init__(self, header: Header, warnings: list[str]) -> None:
        self._header = header
        self._warnings = warnings
        self._mark: str | None = None
        self.text_lines = 0
        self._wanted = [COLUMNS.index(name) for name in header.columns]

    def read(self, lines: list[str], first_line: int) -> Table:
        if not "".join(lines).replace(self._header.separator, "").strip():
            return self._table(np.empty((0, len(self._wanted))), [])
        plain = self._read_plain(lines) if self._mark != "," else None
        if plain is not None:
            return self._table(plain, range(first_line, first_line + len(lines)))
        try:
            return self._read_cell_by_cell(lines, first_line)
        except csv.Error as error:
            raise RecordingError(f"is no valid table below line {first_line}: {error}") from error

    def _read_plain(self, lines: list[str]) -> Table | None:
        """Much quicker, where every cell is a number with a decimal point, or an empty angle."""
        separator = self._header.separator
        if separator != " ":
            empty, filled = 2 * separator, f"{separator}nan{separator}"
            # Twice, because neighbours share a separator.
            lines = "\n".join(lines).replace(empty, filled).replace(empty, filled).split("\n")
        try:
            values = np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
        except ValueError:
            return None
        if values.shape != (len(lines), self._header.width):
            return None
        return values[:, list(self._header.columns.values())]

    def _read_cell_by_cell(self, lines: list[str], first_line: int) -> Table:
        rows = dict(self._rows(lines, first_line))
        self._mark = self._mark or decimal_mark(cell for row in rows.values() for cell in row)
        values = []
        for number, row in rows.items():
            for column, cell in zip(self._header.columns, row, strict=True):
                try:
                    values.append(read_cell(cell, column, self._mark))
                except ValueError as error:
                    raise RecordingError(f"line {number}: {column} {cell[:30]!r} {error}") from None
        return self._table(np.reshape(values, (-1, len(self._wanted))), list(rows))

    def _rows(self, lines: list[str], first_line: int) -> Iterator[tuple[int, list[str]]]:
        header = self._header
        number = first_line - 1
        for row in split((line + "\n" for line in lines), header.separator):
            start = number + 1
            number = start + sum(cell.count("\n") for cell in row)
            if not "".join(row).strip() or row[0].lstrip().startswith("#"):
                continue
            row += [""] * (header.width - len(row))
            cells = [row[index] for index in header.columns.values()]
            if self._is_text(cells, start):
                continue
            if "".join(row[header.width :]).strip():
                hint = "; decimal commas need another separator" * (header.separator == ",")
                raise RecordingError(
                    f"line {start} has {len(row)} cells, but the header has {header.width}{hint}"
                )
            yield start, cells

    def _is_text(self, cells: list[str], number: int) -> bool:
        """A repeated header, a line of units or a footer: no wanted cell is a number."""
        if any(map(looks_numeric, cells)):
            return False
        if not self.text_lines:
            self._warnings.append(f"left out lines without numbers, the first on line {number}")
        self.text_lines += 1
        return True

    def _table(self, values: Table, line_numbers: range | list[int]) -> Table:
        table = np.full((len(values), len(COLUMNS) + 1), np.nan)
        table[:, self._wanted] = values
        table[:, -1] = line_numbers
        return table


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
    for name in TIMING:
        whole = column[name] == column[name].round().clip(0, 0xFFFF)
        require(name, whole, "a whole number from 0 to 65535")
        samples[name] = np.nan_to_num(column[name])
    samples["state"] = np.nan_to_num(column["state"])
    samples["flags"] = np.where(column["teleport"] == 1, TELEPORTED, 0)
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
