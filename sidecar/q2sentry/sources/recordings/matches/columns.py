"""Packs any column without loss. Play changes little from row to row, so the changes are kept."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from q2sentry.events import DEGREES_PER_UNIT

# The game keeps places in eighths of a unit and angles in 16 bits, and hands both out as floats.
_UNITS = (0.125, DEGREES_PER_UNIT)
_ROWS_TRIED = 1024


class Layout(BaseModel):
    """How a column was packed."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    name: Annotated[str, Field(max_length=64)]
    type: Annotated[str, Field(pattern=r"^(\|[ui]1|<[ui][248]|<f4|\|S([1-9]|[1-5][0-9]))$")]
    unit: Annotated[float, Field(ge=0, le=1)] = 0  # Floats were stored as whole numbers of this.
    order: Annotated[int, Field(ge=0, le=2)] = 0  # How many times differences were taken.
    planes: Annotated[int, Field(ge=0, lt=1 << 64)] = 0  # A bit for each byte that is not always 0.

    def size(self, rows: int) -> int:
        return self.planes.bit_count() * rows


def pack(name: str, column: NDArray[Any]) -> tuple[Layout, bytes]:
    values, unit = np.ascontiguousarray(column), 0.0
    if column.dtype.kind == "f":
        values, unit = _counted(values)
    numbers = _as_numbers(values)
    order = _best_order(numbers[:_ROWS_TRIED])
    for _ in range(order):
        numbers = _differences(numbers)
    # Each byte of a number gets a run of its own, since the high ones are nearly all alike.
    planes = np.ascontiguousarray(_folded(numbers).view(np.uint8).T)
    used = planes.any(axis=1)
    mask = sum(1 << place for place in np.flatnonzero(used).tolist())
    layout = Layout(name=name, type=column.dtype.str, unit=unit, order=order, planes=mask)
    return layout, planes[used].tobytes()


def unpack(layout: Layout, packed: bytes | memoryview, rows: int) -> NDArray[Any]:
    """Raises ValueError where the layout and the bytes disagree."""
    kind = np.dtype(layout.type)
    used = [place for place in range(kind.itemsize) if layout.planes >> place & 1]
    planes = np.zeros((rows, kind.itemsize), np.uint8)
    planes[:, used] = np.frombuffer(packed, np.uint8).reshape(len(used), rows).T
    folded = planes.view(np.uint8 if kind.kind == "S" else f"<u{kind.itemsize}")
    numbers = (folded >> 1) ^ -(folded & 1)
    for _ in range(layout.order):
        numbers = np.cumsum(numbers, axis=0, dtype=numbers.dtype)
    if layout.unit and kind.kind == "f":
        return np.asarray(numbers.view("<i4")[:, 0] * layout.unit, kind)
    return np.asarray(numbers.view(kind)[:, 0])


def _counted(floats: NDArray[np.float32]) -> tuple[NDArray[Any], float]:
    """As whole numbers of a unit, if that gives back the very same values."""
    for unit in _UNITS:
        with np.errstate(invalid="ignore"):
            counts = np.rint(floats.astype(np.float64) / unit).astype(np.int32)
        if np.array_equal((counts * unit).astype(np.float32), floats):
            return counts, unit
    return floats, 0.0


def _as_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """A row of one signed number, or for a text one for each byte."""
    size = 1 if values.dtype.kind == "S" else values.itemsize
    return values.view(f"<i{size}").reshape(len(values), values.itemsize // size)


def _best_order(numbers: NDArray[Any]) -> int:
    """How many times to take differences, so that the fewest bits are left."""
    once = _differences(numbers)
    if not once[1:].any():
        return 1
    bits = np.log2(_folded(np.array([numbers, once, _differences(once)])) + np.float32(1))
    return int(bits.sum(axis=(1, 2)).argmin())


def _differences(numbers: NDArray[Any]) -> NDArray[Any]:
    changes = numbers.copy()
    changes[1:] -= numbers[:-1]
    return changes


def _folded(numbers: NDArray[Any]) -> NDArray[Any]:
    """With the sign as the lowest bit, so that small numbers have zeros on top."""
    folded = (numbers << 1) ^ (numbers >> (8 * numbers.itemsize - 1))
    return np.asarray(folded.view(f"<u{numbers.itemsize}"))
