"""Reads the columns of numbers in a table, however it was saved."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.csv_files import Header, as_text
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.track_cells import (
    decimal_mark,
    is_comment,
    looks_numeric,
    read_cell,
)
from q2sentry.sources.recordings.unpacking import Content

# A row for each line: the wanted columns, NaN where blank or missing, then the line's number.
Table = NDArray[np.float64]

MAX_SECONDS = 1e11  # Leaves room for Unix time.
MAX_VALUE = 3.4028235e38  # The largest float32, as it is written.
_CHUNK_CHARACTERS = 1 << 18
_MAX_LINES_OF_A_ROW = 1000


def require(table: Table, column: int, name: str, valid: NDArray[np.bool_], expected: str) -> None:
    """A blank cell passes."""
    if (wrong := ~valid & ~np.isnan(table[:, column])).any():
        line, value = table[wrong, -1][0], table[wrong, column][0]
        raise RecordingError(f"line {line:.0f}: {name} is {value:g}, but must be {expected}")


class NumberRows:
    def __init__(
        self,
        content: Content,
        header: Header,
        columns: Mapping[str, int],
        wanted: Sequence[str],
        warnings: list[str],
    ) -> None:
        """`columns` gives the place in the header of each wanted column that is to be read."""
        self.columns = columns
        self._wanted = wanted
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
        table = np.full((len(values), len(self._wanted) + 1), np.nan)
        table[:, [*map(self._wanted.index, self.columns), -1]] = np.column_stack([values, numbers])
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
