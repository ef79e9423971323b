"""A player's latest hits, for the chart. They are packed, as objects would take 9 kB a player."""

import struct
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, GetCoreSchemaHandler, PlainSerializer

from q2sentry.ratings.boundary import Grade, Point

RECENT_HITS = 40

_GRADES = tuple(grade.value for grade in Grade)
_PACKED = struct.Struct("<bbHIHB")  # The first three are in hundredths.


class ShownHit(NamedTuple):
    weapon: str
    x: Annotated[float, Field(ge=-1, le=1)]
    y: Annotated[float, Field(ge=-1, le=1)]
    strength: Annotated[float, Field(ge=0, le=600)]
    distance: Annotated[float, Field(ge=0, le=1e6)]
    damage: int
    grade: Grade


class RecentHits:
    __slots__ = ("_packed", "_weapons")

    def __init__(self, hits: Iterable[ShownHit] = ()) -> None:
        self._weapons: list[str] = []
        self._packed = bytearray()
        for weapon, x, y, strength, distance, damage, grade in hits:
            self.add(weapon, (x, y, strength), distance, damage, grade)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: GetCoreSchemaHandler) -> Any:
        """It is saved as its rows."""
        saved = Annotated[list[ShownHit], AfterValidator(cls), PlainSerializer(cls.rows)]
        return handler.generate_schema(saved)

    def add(self, weapon: str, point: Point, distance: float, damage: int, grade: Grade) -> None:
        x, y, strength = point
        self._weapons.append(weapon)
        self._packed += _PACKED.pack(
            *(round(100 * x), round(100 * y), round(100 * strength), round(distance)),
            *(max(0, min(damage, 0xFFFF)), _GRADES.index(grade)),
        )
        del self._weapons[:-RECENT_HITS], self._packed[: -RECENT_HITS * _PACKED.size]

    def rows(self) -> list[list[Any]]:
        """Oldest first, as JSON data with the fields of `ShownHit`."""
        return [
            [weapon, x / 100, y / 100, strength / 100, distance, damage, _GRADES[grade]]
            for weapon, (x, y, strength, distance, damage, grade) in zip(
                self._weapons, _PACKED.iter_unpack(self._packed), strict=True
            )
        ]
