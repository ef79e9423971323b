"""Compiles a list of message fields into steps that store the wanted ones and skip the rest.

A message's layout depends on its flag bits, and a demo uses few combinations. So each is compiled
once, and most then take a single `unpack_from`.
"""

import struct
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple

Values = list[int]
# Takes the message, an offset in it and the values to update. Returns the next offset.
Step = Callable[[bytes, int, Values], int]
Plan = tuple[Step, ...]


class Fixed(NamedTuple):
    code: str  # As the struct module spells it.
    target: int | None = None  # Where the value goes. None for padding.
    scale: int = 1


Field = Fixed | Step


class Dialect(NamedTuple):
    """Which of q2pro's extensions a level uses."""

    extended: bool = False  # Larger limits, and wider entity fields.
    large_maps: bool = False  # 23-bit coordinates, and wider player fields.
    fog: bool = False  # A third byte of player flags.

    @property
    def max_clients_string(self) -> int:
        return 60 if self.extended else 30

    @property
    def checksum_string(self) -> int:
        return self.max_clients_string + 1

    @property
    def model_strings(self) -> range:
        """By model index. Model 1 is the map."""
        first = self.max_clients_string + 2
        return range(first, first + (8192 if self.extended else 256))

    @property
    def first_player_string(self) -> int:
        return 12862 if self.extended else 1312

    @property
    def string_count(self) -> int:
        return self.first_player_string + 768

    def coordinates(self, *indexes: int | None) -> list[Field]:
        if self.large_maps:
            return [partial(_wide_coordinate, index) for index in indexes]
        return [skip(2) if index is None else Fixed("h", index) for index in indexes]

    def position(self) -> list[Field]:
        return self.coordinates(None, None, None)


def skip(size: int) -> Fixed:
    return Fixed(f"{size}x")


def compile_plan(fields: Iterable[Field]) -> Plan:
    steps: list[Step] = []
    for _, run in groupby(fields, key=type):
        alike = list(run)
        if fixed := [field for field in alike if isinstance(field, Fixed)]:
            steps.append(_fixed_step(fixed))
        steps += [field for field in alike if not isinstance(field, Fixed)]
    return tuple(steps)


def follow(plan: Plan, data: bytes, at: int, values: Values) -> int:
    for step in plan:
        at = step(data, at, values)
    return at


def word(data: bytes, at: int) -> int:
    return data[at] | data[at + 1] << 8


def after_string(data: bytes, at: int) -> int:
    end = data.find(0, at)
    if end < 0:
        raise IndexError
    return end + 1


def _fixed_step(fields: list[Fixed]) -> Step:
    layout = struct.Struct("<" + "".join(field.code for field in fields))
    unpack, size = layout.unpack_from, layout.size
    targets = [(field.target, field.scale) for field in fields if field.target is not None]
    if not targets:
        return lambda data, at, values: at + size
    first, end = targets[0][0], targets[-1][0] + 1

    def store_side_by_side(data: bytes, at: int, values: Values) -> int:
        values[first:end] = unpack(data, at)
        return at + size

    def store(data: bytes, at: int, values: Values) -> int:
        for (index, scale), value in zip(targets, unpack(data, at), strict=False):
            values[index] = value * scale
        return at + size

    return store_side_by_side if targets == [(index, 1) for index in range(first, end)] else store


def _wide_coordinate(index: int | None, data: bytes, at: int, values: Values) -> int:
    """The low bit chooses between three bytes of value and two bytes of change."""
    absolute = data[at] & 1
    end = at + 2 + absolute
    if index is not None:
        number = int.from_bytes(data[at:end], "little", signed=True) >> 1
        values[index] = number if absolute else values[index] + number
    return end
