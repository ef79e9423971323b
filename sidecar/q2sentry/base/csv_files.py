"""Tables as people save them: any Unicode encoding, any delimiter, a title, any header case."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from q2sentry.base.errors import Q2SentryError, attempting

_MAX_TITLE_LINES = 200
_DELIMITERS = ";|,\t "  # The first wins where a header has several.
_NAME_AND_UNIT = re.compile(r"(.*?)(?:[(\[]([^()\[\]]{0,20})[)\]])?", re.DOTALL)


class NoHeaderError(Q2SentryError):
    pass


def as_text(stream: io.BufferedReader | io.BytesIO, errors: str = "replace") -> TextIO:
    # Exact for UTF-8, -16 and -32. Detectors that guess at code pages misread some valid UTF-8.
    stream = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors)


@dataclass(frozen=True)
class Header:
    line: int  # Counted from 1.
    delimiter: str
    names: list[str]  # In lower case.
    units: list[str | None]  # From `name (unit)`.
    lacking: list[str]

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return _split(lines, self.delimiter)


def find_header(
    lines: Iterable[str], required: Collection[str], aliases: Mapping[str, str] | None = None
) -> Header | None:
    """Takes lines up to the header. Failing that, gives the first that lacks only one column."""
    known = {name: name for name in required} | dict(aliases or {})
    word = re.compile(rf"\b(?:{'|'.join(map(re.escape, known))})\b")
    sniffer, nearly = csv.Sniffer(), None
    sniffer.preferred = list(_DELIMITERS)
    for number, raw in zip(range(1, _MAX_TITLE_LINES + 1), lines, strict=False):
        line = raw.lstrip("\ufeff#").lower()
        if len(found := list(word.finditer(line))) < max(1, len(required) - 1):
            continue
        # Other columns' names may hold anything, and decimal commas make the rows no better guide.
        sample = line[found[0].start() : found[-1].end()] if len(found) > 1 else line
        try:
            delimiter = sniffer.sniff(re.sub("[\"'\n]", "", sample) + " ", _DELIMITERS).delimiter
            cells = next(_split([line], delimiter))
        except csv.Error:
            continue
        parts = [part for cell in cells if (part := _NAME_AND_UNIT.fullmatch(cell.strip()))]
        names = [part[1].strip() for part in parts]
        names = [name if known.get(name) in names else known.get(name, name) for name in names]
        lacking = [name for name in required if name not in names]
        header = Header(number, delimiter, names, [part[2] for part in parts], lacking)
        if not lacking:
            return header
        if len(lacking) == 1 and delimiter != " ":
            nearly = nearly or header
    return nearly


def read_table(
    source: Path, required: Collection[str], content: bytes | None = None
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells by lower-case name. Blank rows are left out.

    Give `content` where the bytes are at hand already. `source` then only names them in errors.
    """
    with attempting(f"read {source}"):
        text = as_text(io.BytesIO(source.read_bytes() if content is None else content))
    header = find_header(text, required)
    if header is None or header.lacking:
        raise NoHeaderError(f"{source} has no header with the columns {', '.join(required)}")
    rows, number, lines = [], header.line + 1, list(text)
    try:
        for row in header.split(lines):
            cells = [cell.strip() for cell in row] + [""] * len(header.names)
            if any(cells):
                rows.append((number, dict(zip(header.names, cells, strict=False))))
            first = number - header.line - 1
            length = 1 + sum(cell.count("\n") for cell in row)
            if length > 1 and not _quotes_close(lines[first : first + length], header.delimiter):
                raise csv.Error("a quotation mark opens here and is not closed")
            number += length
    except csv.Error as error:
        raise Q2SentryError(f"{source}, line {number}: {error}") from None
    return rows


def _quotes_close(lines: Iterable[str], delimiter: str) -> bool:
    """A stray quotation mark would make one cell of all the rows after it."""
    try:
        list(_split(lines, delimiter, strict=True))
    except csv.Error:
        return False
    return True


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
