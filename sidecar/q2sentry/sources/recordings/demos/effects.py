"""Steps over sounds and temporary entities, which do not state their length."""

from functools import cache

from q2sentry.sources.recordings.demos.fields import Dialect, Plan, compile_plan, follow, skip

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


def skip_temporary_entity(data: bytes, at: int, dialect: Dialect) -> int | None:
    """None for a kind that only some mod's own client knows."""
    kind = data[at]
    if kind not in _SHAPES:
        return None
    lasting = kind == _STEAM and data[at + 1 : at + 3] != b"\xff\xff"
    return follow(_plan(_SHAPES[kind], dialect), data, at + 1, []) + 4 * lasting


def skip_sound(data: bytes, at: int, dialect: Dialect, *, multi_view: bool = False) -> int:
    flags = data[at]
    at += 2 + (flags & _BYTE_OPTIONS).bit_count() + bool(dialect.extended and flags & _LONG_INDEX)
    if multi_view or flags & _ON_ENTITY:
        at += 2
    if flags & _POSITIONED and not multi_view:
        return follow(_plan("p", dialect), data, at, [])
    return at


@cache
def _plan(shape: str, dialect: Dialect) -> Plan:
    parts = (dialect.position() if part == "p" else [skip(int(part))] for part in shape)
    return compile_plan(field for part in parts for field in part)
