"""Writes a map that a server and a client accept: one room, whose walls are solid but not drawn."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Entity = Mapping[str, object]
Corner = tuple[int, int, int]

STANDING_HEIGHT = 24  # A player's origin above the floor, which is at z = 0.

_ENTITIES, _PLANES, _NODES, _TEXINFO, _LEAFS, _LEAF_BRUSHES = 0, 1, 4, 5, 8, 10
_MODELS, _BRUSHES, _BRUSH_SIDES, _AREAS, _LUMP_COUNT = 13, 14, 15, 17, 19
_VERTICES, _FACES, _LEAF_FACES, _EDGES, _FACE_EDGES = 2, 6, 9, 11, 12
_SOLID = 1
_WALL_THICKNESS = 64
_ROOM_LEAF = 1  # Leaf 0 must be solid. The six walls' leaves follow the room's.
_SCREEN_LEAF = 8  # The six open leaves around it follow.


def spawn_point(x: float, y: float, yaw: float = 0) -> Entity:
    origin = f"{x:.0f} {y:.0f} {STANDING_HEIGHT}"
    return {"classname": "info_player_deathmatch", "origin": origin, "angle": round(yaw)}


def _one_triangle() -> dict[int, bytes]:
    """A client refuses a map without a face. No node holds this one, so it is never drawn."""
    return {
        _VERTICES: struct.pack("<9f", 0, 0, 0, 16, 0, 0, 0, 16, 0),
        _EDGES: struct.pack("<8H", 0, 0, 0, 1, 1, 2, 2, 0),  # Edge 0 is unused.
        _FACE_EDGES: struct.pack("<3i", 1, 2, 3),
        _FACES: struct.pack("<2hi2h4Bi", 0, 0, 0, 3, 0, 255, 255, 255, 255, -1),  # With no light.
        _LEAF_FACES: struct.pack("<H", 0),
    }


@dataclass(frozen=True)
class Arena:
    half_width: int = 1024  # At most 4,000: the protocol's coordinates end at 4,096.
    height: int = 512
    # Items, teleporters and so on. Without a spawn point among them, the room gets a ring of 32.
    entities: Sequence[Entity] = ()
    screen: tuple[Corner, Corner] | None = (
        None  # The low and high corners of a wall to hide behind.
    )

    def bsp(self) -> bytes:
        lumps = (
            self._geometry()
            | _one_triangle()
            | {
                _ENTITIES: self._entity_text().encode("ascii") + b"\0",
                _TEXINFO: struct.pack("<8f2i32si", 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, b"wall", -1),
                _AREAS: bytes(16),  # Area 0 is unused, and the room is area 1.
            }
        )
        directory, body = b"", b""
        for index in range(_LUMP_COUNT):
            lump = lumps.get(index, b"")
            directory += struct.pack("<2i", 8 + 8 * _LUMP_COUNT + len(body), len(lump))
            body += lump + bytes(-len(lump) % 4)
        return b"IBSP" + struct.pack("<i", 38) + directory + body

    def _entity_text(self) -> str:
        entities: list[Entity] = [{"classname": "worldspawn", "message": "q2sentry lab"}]
        entities += self.entities
        if not any(entity["classname"] == "info_player_deathmatch" for entity in entities):
            radius = 0.7 * self.half_width
            for turn in (2 * math.pi * step / 32 for step in range(32)):
                x, y = radius * math.cos(turn), radius * math.sin(turn)
                entities.append(spawn_point(x, y, math.degrees(turn) + 180))
        return "".join(
            "{\n" + "".join(f'"{key}" "{value}"\n' for key, value in entity.items()) + "}\n"
            for entity in entities
        )

    def _geometry(self) -> dict[int, bytes]:
        """A chain of six nodes, each of which splits one wall off, and six more for a screen."""
        low = (-self.half_width, -self.half_width, 0)
        high = (self.half_width, self.half_width, self.height)
        outer_low = [edge - _WALL_THICKNESS for edge in low]
        outer_high = [edge + _WALL_THICKNESS for edge in high]
        bounds = (*outer_low, *outer_high)
        planes: list[bytes] = []

        def plane(axis: int, sign: int, position: int) -> int:
            normal = [sign * (axis == other) for other in range(3)]
            planes.append(struct.pack("<4fi", *normal, sign * position, axis))
            return len(planes) - 1

        def leaf(contents: int, first_brush: int, brushes: int) -> bytes:
            cluster, area = (-1, 0) if contents else (0, 1)
            return struct.pack(
                "<i8h4H", contents, cluster, area, *bounds, 0, 0, first_brush, brushes
            )

        def box(box_low: Sequence[int], box_high: Sequence[int]) -> bytes:
            return b"".join(
                struct.pack("<Hh", plane(axis, sign, corner[axis]), 0)
                for axis in range(3)
                for sign, corner in ((-1, box_low), (1, box_high))
            )

        nodes, sides = b"", b""
        leaves = leaf(_SOLID, 0, 0) + leaf(0, 0, 0)
        for wall in range(6):
            axis, is_high = divmod(wall, 2)
            face = high[axis] if is_high else low[axis]
            solid = ~(_ROOM_LEAF + 1 + wall)  # A negative child is a leaf.
            rest = wall + 1 if wall < 5 or self.screen else ~_ROOM_LEAF
            children = (solid, rest) if is_high else (rest, solid)
            nodes += struct.pack("<3i6h2H", plane(axis, 1, face), *children, *bounds, 0, 0)
            leaves += leaf(_SOLID, wall, 1)

            wall_low, wall_high = list(outer_low), list(outer_high)
            (wall_low if is_high else wall_high)[axis] = face
            sides += box(wall_low, wall_high)
        if self.screen:
            for side in range(6):
                axis, is_high = divmod(side, 2)
                outside = ~(_SCREEN_LEAF + 1 + side)
                rest = 7 + side if side < 5 else ~_SCREEN_LEAF
                children = (outside, rest) if is_high else (rest, outside)
                face = self.screen[is_high][axis]
                nodes += struct.pack("<3i6h2H", plane(axis, 1, face), *children, *bounds, 0, 0)
            leaves += leaf(_SOLID, 6, 1) + 6 * leaf(0, 0, 0)
            sides += box(*self.screen)
        brushes = range(7 if self.screen else 6)
        return {
            _PLANES: b"".join(planes),
            _NODES: nodes,
            _LEAFS: leaves,
            _LEAF_BRUSHES: struct.pack(f"<{len(brushes)}H", *brushes),
            _MODELS: struct.pack("<9f3i", *bounds, 0, 0, 0, 0, 0, 0),
            _BRUSHES: b"".join(struct.pack("<3i", 6 * each, 6, _SOLID) for each in brushes),
            _BRUSH_SIDES: sides,
        }
