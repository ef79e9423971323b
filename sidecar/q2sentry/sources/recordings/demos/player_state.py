"""Decodes changes to player states: what a player sees from, in the two formats' spellings."""

import struct
from collections.abc import Iterator
from functools import lru_cache

from q2sentry.sources.recordings.demos.fields import (
    Dialect,
    Field,
    Fixed,
    Plan,
    Values,
    compile_plan,
    follow,
    skip,
    word,
)

# Units as in entities. Velocity and flags stay 0 in multi-view demos, which lack them.
X, Y, Z, PITCH, YAW, MOVE_TYPE, MOVE_FLAGS, SPEED_X, SPEED_Y = range(9)
GUN, HEALTH, ARMOUR = range(9, 12)
BLANK = (0,) * 12

_STATS = ((1 << 1, HEALTH), (1 << 5, ARMOUR))
_unpack_stat = struct.Struct("<h").unpack_from

_MORE_BITS, _REMOVED = 1 << 15, 1 << 16


def read_client_state(data: bytes, at: int, values: Values, dialect: Dialect) -> int:
    bits, at = _flag_bits(data, at, dialect)
    return follow(_client_plan(bits, dialect), data, at, values)


def read_mvd_state(data: bytes, at: int, values: Values, dialect: Dialect) -> tuple[bool, int]:
    """Also says whether the player is still in the stream."""
    bits, at = _flag_bits(data, at, dialect)
    removed = bits & (_REMOVED if dialect.fog else _MORE_BITS)
    return not removed, follow(_mvd_plan(bits, dialect), data, at, values)


def _flag_bits(data: bytes, at: int, dialect: Dialect) -> tuple[int, int]:
    bits = word(data, at)
    if dialect.fog and bits & _MORE_BITS:
        return bits | data[at + 2] << 16, at + 3
    return bits, at + 2


@lru_cache(maxsize=4096)
def _client_plan(bits: int, dialect: Dialect) -> Plan:
    wide = dialect.large_maps
    fields: dict[int, list[Field]] = {
        0: [Fixed("B", MOVE_TYPE)],
        1: dialect.coordinates(X, Y, Z),
        2: dialect.coordinates(SPEED_X, SPEED_Y, None),
        3: [skip(1 + wide)],  # The movement timer.
        4: [Fixed("H" if wide else "B", MOVE_FLAGS)],
        5: [skip(2)],  # Gravity.
        6: [skip(6)],  # Angle offsets.
        7: [skip(3)],  # Eye height.
        8: [Fixed("H", PITCH), Fixed("H", YAW), skip(2)],
        9: [skip(3)],  # Recoil.
        12: [Fixed("H" if dialect.extended else "B", GUN)],
        13: [skip(7)],  # The gun's frame and pose.
        10: [_skip_wide_blend if wide else skip(4)],
        16: [_skip_fog],
        11: [skip(1)],  # Field of view.
        14: [skip(1)],  # Render flags.
    }
    return compile_plan([*_chosen(fields, bits), _wide_stats if wide else _stats])


@lru_cache(maxsize=4096)
def _mvd_plan(bits: int, dialect: Dialect) -> Plan:
    wide = dialect.large_maps
    fields: dict[int, list[Field]] = {
        0: [Fixed("B", MOVE_TYPE)],
        1: dialect.coordinates(X, Y),
        2: dialect.coordinates(Z),
        3: [skip(3)],  # Eye height.
        4: [Fixed("H", PITCH), Fixed("H", YAW)],
        5: [skip(2)],  # Roll.
        6: [skip(3)],  # Recoil.
        9: [Fixed("H" if dialect.extended else "B", GUN)],
        10: [skip(1)],  # The gun's frame, offset and angles.
        11: [skip(3)],
        12: [skip(3)],
        7: [_skip_wide_blend if wide else skip(4)],
        17: [_skip_fog],
        8: [skip(1)],  # Field of view.
        13: [skip(1)],  # Render flags.
        14: [_wide_stats if wide else _stats],
    }
    return compile_plan(_chosen(fields, bits))


def _chosen(fields_by_bit: dict[int, list[Field]], bits: int) -> Iterator[Field]:
    for bit, fields in fields_by_bit.items():
        if bits >> bit & 1:
            yield from fields


def _stats(data: bytes, at: int, values: Values) -> int:
    return _changed_stats(data, at + 4, int.from_bytes(data[at : at + 4], "little"), values)


def _wide_stats(data: bytes, at: int, values: Values) -> int:
    """Seven flags to a byte, and the eighth bit says that another follows."""
    bits = 0
    for shift in range(0, 70, 7):
        bits |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            break
    return _changed_stats(data, at, bits, values)


def _changed_stats(data: bytes, at: int, bits: int, values: Values) -> int:
    for bit, index in _STATS:
        if bits & bit:
            (values[index],) = _unpack_stat(data, at + 2 * (bits & (bit - 1)).bit_count())
    return at + 2 * bits.bit_count()


def _skip_wide_blend(data: bytes, at: int, _: Values) -> int:
    return at + 1 + data[at].bit_count()


def _skip_fog(data: bytes, at: int, _: Values) -> int:
    bits = data[at]
    at += 1 + sum(size for bit, size in enumerate((3, 4, 2, 2, 3, 3)) if bits >> bit & 1)
    for _height in range((bits >> 6).bit_count()):
        at += 2 + (data[at] & 1)
    return at
