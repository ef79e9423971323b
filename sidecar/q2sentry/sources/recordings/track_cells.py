"""Reads numbers as people and spreadsheets spell them, and refuses to guess."""

import math
import re
from collections.abc import Iterable

_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_BLANKS |= {"#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"}  # A failed formula.
_WORDS = {
    "state": {"playing": 0.0, "dead": 1.0, "not in play": 2.0},
    "teleport": {"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0},
}
_NOISE = str.maketrans("−", "-", "'’\u00a0\u202f\u2009")
# Such as 1,234 or 1.234: a decimal fraction in one country and a thousand in the next.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. ]\d{3})+(,\d*)?"),
}
_NUMERIC = re.compile(r"\W*\d[\W\d]*([eE][+-]?\d+)?")
_OTHER = {".": ",", ",": "."}


def looks_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def is_comment(cell: str) -> bool:
    return cell.lstrip().startswith("#") and cell.strip().lower() not in _BLANKS


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that can be read in only one way."""
    for cell in cells:
        cell = cell.translate(_NOISE).strip()
        mark = max(".,", key=cell.rfind)
        if cell.count(mark) == 1 and cell[-1].isdigit() and not _EITHER.fullmatch(cell):
            return mark
    return None


def read_cell(cell: str, column: str, mark: str | None) -> float:
    """NaN for a blank. The ValueError's text continues a sentence about the cell."""
    cell = cell.translate(_NOISE).strip().lower()
    if cell in _BLANKS:
        return math.nan
    if cell in _WORDS.get(column, ()):
        return _WORDS[column][cell]
    if mark is None and "," in cell and _EITHER.fullmatch(cell):
        raise ValueError("may hold a decimal comma or a thousands comma; save with decimal points")
    mark = mark or "."
    if _GROUPED[mark].fullmatch(cell):
        cell = cell.replace(_OTHER[mark], "").replace(" ", "")
    elif _OTHER[mark] in cell and not any(map(str.isalpha, cell)):
        raise ValueError(f"does not fit the decimal mark {mark!r} that the file uses elsewhere")
    try:
        return float(cell.replace(mark, ".").replace("_", "?"))
    except ValueError:
        raise ValueError("is not a number") from None
