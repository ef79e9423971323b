"""Reads the effects that tell of shots, and steps over the others, which state no length."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from q2sentry.sources.recordings.demos.fields import (
    Dialect,
    Fixed,
    Plan,
    compile_plan,
    follow,
    skip,
    word,
)

MUZZLE_FLASH, TEMPORARY_ENTITY = 1, 3  # The messages' numbers.
NO_FLASH = -1  # The code of a shot that is only heard.

Point = tuple[float, float, float]


class Flash(NamedTuple):
    slot: int
    code: int


class Sign(Enum):
    BLOOD = auto()
    SPARKS = auto()  # Off armour, which may stop all of a pellet.
    EXPLOSION = auto()
    TRAIL = auto()


class Mark(NamedTuple):
    sign: Sign
    point: Point
    end: Point  # Of a trail.
    # False for a wound from an explosion or a fall, and for a corpse being cleared away.
    on_surface: bool


Effect = Flash | Mark

_SIGNS = {
    **dict.fromkeys((1, 42), Sign.BLOOD),
    **dict.fromkeys((9, 12, 13, 14), Sign.SPARKS),
    **dict.fromkeys((7, 8, 17, 18), Sign.EXPLOSION),
    3: Sign.TRAIL,
}
_SILENCED = 128

# Each shape is a row of fields: p is a position, and a digit is that many other bytes.
_KINDS_BY_SHAPE = {
    "p": (5, 6, 7, 8, 17, 18, 20, 21, 22, 28, 35, 45, 47, 48, 49, 51, 52, 53, 54, 62, 63),
    "p1": (0, 1, 2, 4, 9, 12, 13, 14, 26, 30, 42, 43, 44, 46, 55, 56, 58),
    "1p2": (10, 15, 25, 29),
    "pp": (3, 11, 23, 27, 31, 34, 41, 57),
    "2pp": (16, 19, 38, 39, 59, 61),
    "2ppp": (24,),
    "4pp": (33,),
    "p2": (36,),
    "pp1": (37,),
    "3p4": (40,),
    "2p": (50,),
    "3": (60,),
    "2": (128,),
}
_SHAPES = {kind: shape for shape, kinds in _KINDS_BY_SHAPE.items() for kind in kinds}
_STEAM = 40
_POSITIONED, _ON_ENTITY, _LONG_INDEX = 4, 8, 32
_BYTE_OPTIONS = 1 | 2 | 16  # Volume, attenuation and delay.


def read_flash(data: bytes, at: int, effects: list[Effect]) -> int:
    effects.append(Flash(word(data, at) - 1, data[at + 2] & ~_SILENCED))
    return at + 3


def read_temporary_entity(
    data: bytes, at: int, dialect: Dialect, effects: list[Effect]
) -> int | None:
    """None for a kind that only some mod's own client knows."""
    kind = data[at]
    if sign := _SIGNS.get(kind):
        values = [0] * 6
        at = follow(_mark_plan(_SHAPES[kind], dialect), data, at + 1, values)
        point = end = values[0] / 8, values[1] / 8, values[2] / 8
        if sign is Sign.TRAIL:
            end = values[3] / 8, values[4] / 8, values[5] / 8
        effects.append(Mark(sign, point, end, on_surface=bool(values[3])))
        return at
    if kind not in _SHAPES:
        return None
    lasting = kind == _STEAM and data[at + 1 : at + 3] != b"\xff\xff"
    return follow(_plan(_SHAPES[kind], dialect), data, at + 1, []) + 4 * lasting


def read_sound(
    data: bytes,
    at: int,
    dialect: Dialect,
    silencer: int | None,
    effects: list[Effect],
    *,
    multi_view: bool = False,
) -> int:
    """`silencer` is the sound that stands in for a flash."""
    flags, long = data[at], dialect.extended and bool(data[at] & _LONG_INDEX)
    sound = word(data, at + 1) if long else data[at + 1]
    at += 2 + long + (flags & _BYTE_OPTIONS).bit_count()
    if multi_view or flags & _ON_ENTITY:
        if sound == silencer:
            effects.append(Flash((word(data, at) >> 3) - 1, NO_FLASH))
        at += 2
    if flags & _POSITIONED and not multi_view:
        return follow(_plan("p", dialect), data, at, [])
    return at


@cache
def _mark_plan(shape: str, dialect: Dialect) -> Plan:
    """A position, and then another or the index of a surface's direction."""
    second = dialect.coordinates(3, 4, 5) if shape == "pp" else [Fixed("B", 3)] * (shape == "p1")
    return compile_plan([*dialect.coordinates(0, 1, 2), *second])


@cache
def _plan(shape: str, dialect: Dialect) -> Plan:
    parts = (dialect.position() if part == "p" else [skip(int(part))] for part in shape)
    return compile_plan(field for part in parts for field in part)
