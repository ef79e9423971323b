"""Decodes changes to entities. A player's entity is the body that others see."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial

from q2sentry.sources.recordings.demos.fields import (
    Dialect,
    Field,
    Fixed,
    Plan,
    Values,
    compile_plan,
    skip,
    word,
)

# Coordinates are in eighths of a unit, and angles in 65536ths of a turn.
X, Y, Z, PITCH, YAW, MODEL, FRAME, SKIN, SOLID, EVENT = range(10)
BLANK = (0,) * 10
PLAYER_MODEL = 255

HAS_MODEL, REMOVED = 1 << 11, 1 << 6
_LONG_NUMBER, _SHORT_ANGLES, _WIDE_MODELS = 1 << 8, 1 << 13, 1 << 28
_NOWHERE: Values = []
_EVERYTHING = frozenset(range(len(BLANK)))
BESIDE_A_VIEW = frozenset({MODEL, FRAME, SOLID, EVENT})  # What a player state does not tell.


class EntityDecoder:
    def __init__(self, dialect: Dialect, wanted: frozenset[int]) -> None:
        self._extended = dialect.extended
        self._reading, self._skipping = (
            lru_cache(maxsize=4096)(partial(_plan, dialect, each)) for each in (wanted, frozenset())
        )

    def header(self, data: bytes, at: int) -> tuple[int, int, int]:
        """The entity's number (0 ends a list), its flag bits, and the offset of its fields."""
        bits = data[at]
        at += 1
        if bits & 0x80:
            bits |= data[at] << 8
            at += 1
            if bits & 0x8000:
                bits |= data[at] << 16
                at += 1
                if bits & 0x800000:
                    bits |= data[at] << 24
                    at += 1
                    if bits & 0x80000000 and self._extended:
                        bits |= data[at] << 32
                        at += 1
        if bits & _LONG_NUMBER:
            return word(data, at), bits, at + 2
        return data[at], bits, at + 1

    def read(self, data: bytes, at: int, bits: int, values: Values) -> int:
        for step in self._reading(bits):
            at = step(data, at, values)
        return at

    def skip(self, data: bytes, at: int, bits: int) -> int:
        for step in self._skipping(bits):
            at = step(data, at, _NOWHERE)
        return at


@cache
def decoder_for(dialect: Dialect, wanted: frozenset[int] = _EVERYTHING) -> EntityDecoder:
    return EntityDecoder(dialect, wanted)


def _plan(dialect: Dialect, wanted: frozenset[int], bits: int) -> Plan:
    return compile_plan(_fields(bits, dialect, wanted))


def _fields(bits: int, dialect: Dialect, wanted: frozenset[int]) -> Iterator[Field]:
    def has(bit: int) -> int:
        return bits >> bit & 1

    def number(size: int, index: int | None = None, scale: int = 1) -> Fixed:
        if index not in wanted or not size:
            return skip(size)
        return Fixed({1: "B", 2: "H", 4: "i"}[size], index, scale)

    def width(byte_bit: int, word_bit: int) -> int:
        return 4 if has(byte_bit) and has(word_bit) else has(byte_bit) + 2 * has(word_bit)

    model = 2 if dialect.extended and bits & _WIDE_MODELS else 1
    yield number(model * has(11), MODEL)
    yield skip(model * (has(20) + has(21) + has(22)))  # Attached models.
    yield number(has(4), FRAME)
    yield number(2 * has(17), FRAME)
    yield number(width(16, 25), SKIN)
    yield skip(width(14, 19) + width(12, 18))  # Effects and render flags.
    for bit, axis in ((0, X), (1, Y), (9, Z)):
        if has(bit):
            yield from dialect.coordinates(axis if axis in wanted else None)
    angle, scale = (2, 1) if dialect.extended and bits & _SHORT_ANGLES else (1, 256)
    yield number(angle * has(10), PITCH, scale)
    yield number(angle * has(2), YAW, scale)
    yield skip(angle * has(3))  # Roll.
    if has(24):  # The previous origin.
        yield from dialect.position()
    if has(26):
        yield _skip_extended_sound if dialect.extended else skip(1)
    yield number(has(5), EVENT)
    yield number((4 if dialect.extended else 2) * has(27), SOLID)
    if dialect.extended:
        yield skip(width(29, 33) + has(30) + has(32))  # More effects, alpha and scale.


def _skip_extended_sound(data: bytes, at: int, _: Values) -> int:
    return at + 2 + (data[at + 1] >> 6).bit_count()
