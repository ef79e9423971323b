"""Writes a map that servers, clients and our replay accept: one room with solid blocks in it."""

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence

Entity = Mapping[str, object]
Corner = tuple[int, int, int]
Box = tuple[Corner, Corner]  # The low and the high corner.

STANDING_HEIGHT = 24  # A player's origin above the floor, which is at z = 0.

_ENTITIES, _PLANES, _VERTICES, _NODES, _TEXINFO, _FACES, _LEAVES = 0, 1, 2, 4, 5, 6, 8
_LEAF_FACES, _LEAF_BRUSHES, _EDGES, _FACE_EDGES, _MODELS = 9, 10, 11, 12, 13
_BRUSHES, _BRUSH_SIDES, _AREAS, _LUMP_COUNT = 14, 15, 17, 19
_SOLID = 1
_WALL_THICKNESS = 64
_TEXELS_A_UNIT = 1 / 64  # A client refuses a face of more than 256 texels.


def spawn_point(x: float, y: float, yaw: float = 0) -> Entity:
    origin = f"{x:.0f} {y:.0f} {STANDING_HEIGHT}"
    return {"classname": "info_player_deathmatch", "origin": origin, "angle": round(yaw)}


def room_bsp(
    half_width: int, height: int, blocks: Sequence[Box] = (), entities: Sequence[Entity] = ()
) -> bytes:
    """A real client draws none of its faces, since no node holds them."""
    room: Box = (-half_width, -half_width, 0), (half_width, half_width, height)
    (x, y, z), (far_x, far_y, far_z), thick = *room, _WALL_THICKNESS
    outer: Box = (x - thick, y - thick, z - thick), (far_x + thick, far_y + thick, far_z + thick)
    walls = [_halves(outer, axis, room[side][axis])[side] for axis in range(3) for side in (0, 1)]
    solids = [*walls, *blocks]

    writer = _Writer(outer)
    writer.tree(outer, dict(enumerate(solids)))
    for solid in solids:
        writer.brush(solid)
    writer.faces(room, inside=True)
    for block in blocks:
        writer.faces(block, inside=False)
    return writer.bsp([{"classname": "worldspawn", "message": "q2sentry"}, *entities])


def _halves(box: Box, axis: int, position: int) -> tuple[Box, Box]:
    def moved(corner: Corner) -> Corner:
        x, y, z = (position if each == axis else corner[each] for each in range(3))
        return x, y, z

    return (box[0], moved(box[1])), (moved(box[0]), box[1])


def _overlap(one: Box, other: Box) -> bool:
    return all(one[0][axis] < other[1][axis] and other[0][axis] < one[1][axis] for axis in range(3))


class _Writer:
    def __init__(self, outer: Box) -> None:
        self._bounds = (*outer[0], *outer[1])
        self._lumps: dict[int, list[bytes]] = defaultdict(list)
        self._leaf([])  # Leaf 0 must be solid, and edge 0 is unused.
        self._add(_EDGES, "<2H", 0, 0)

    def tree(self, space: Box, solids: dict[int, Box]) -> int:
        """Splits the space at the solids' sides. Returns a node, or a leaf as a negative number."""
        solids = {number: solid for number, solid in solids.items() if _overlap(solid, space)}
        splits = [
            (axis, corner[axis])
            for solid in solids.values()
            for axis in range(3)
            for corner in solid
            if space[0][axis] < corner[axis] < space[1][axis]
        ]
        if not splits:
            return ~self._leaf(list(solids), is_open=not solids)
        (axis, position), node = splits[0], self._add(_NODES, "")
        behind, in_front = (self.tree(half, solids) for half in _halves(space, axis, position))
        about = (self._plane(axis, 1, position), in_front, behind, *self._bounds, 0, 0)
        self._lumps[_NODES][node] = struct.pack("<3i6h2H", *about)
        return node

    def brush(self, box: Box) -> None:
        self._add(_BRUSHES, "<3i", len(self._lumps[_BRUSH_SIDES]), 6, _SOLID)
        for axis in range(3):
            for sign, corner in zip((-1, 1), box, strict=True):
                self._add(_BRUSH_SIDES, "<Hh", self._plane(axis, sign, corner[axis]), 0)

    def faces(self, box: Box, *, inside: bool) -> None:
        """Wound clockwise, as seen from inside or from outside."""
        vertices = [(x[0], y[1], z[2]) for z in box for y in box for x in box]
        first = min(self._add(_VERTICES, "<3f", *vertex) for vertex in vertices)
        for axis in range(3):
            own, one, other = (1 << (axis + turn) % 3 for turn in range(3))
            for side in (0, 1):
                ring = [first + side * own + step for step in (0, other, one + other, one)]
                ring = ring if side != inside else ring[::-1]
                plane, edges = self._plane(axis, 1, box[side][axis]), self._lumps[_FACE_EDGES]
                unlit = (255, 255, 255, 255, -1)
                self._add(_FACES, "<2hi2h4Bi", plane, side == inside, len(edges), 4, 0, *unlit)
                for start, end in zip(ring, [*ring[1:], ring[0]], strict=True):
                    self._add(_FACE_EDGES, "<i", self._add(_EDGES, "<2H", start, end))

    def bsp(self, entities: Sequence[Entity]) -> bytes:
        text = "".join(
            "{\n" + "".join(f'"{key}" "{value}"\n' for key, value in entity.items()) + "}\n"
            for entity in entities
        )
        self._lumps[_ENTITIES] = [text.encode("ascii"), b"\0"]
        axes = (_TEXELS_A_UNIT, 0, 0, 0, 0, _TEXELS_A_UNIT, 0, 0)
        self._add(_TEXINFO, "<8f2i32si", *axes, 0, 0, b"wall", -1)
        self._add(_LEAF_FACES, "<H", 0)
        self._add(_AREAS, "16x")  # Area 0 is unused, and the room is area 1.
        self._add(_MODELS, "<9f3i", *self._bounds, 0, 0, 0, 0, 0, len(self._lumps[_FACES]))
        directory, body = b"", b""
        for index in range(_LUMP_COUNT):
            lump = b"".join(self._lumps[index])
            directory += struct.pack("<2i", 8 + 8 * _LUMP_COUNT + len(body), len(lump))
            body += lump + bytes(-len(lump) % 4)
        return b"IBSP" + struct.pack("<i", 38) + directory + body

    def _plane(self, axis: int, sign: int, position: int) -> int:
        normal = [sign * (axis == other) for other in range(3)]
        return self._add(_PLANES, "<4fi", *normal, sign * position, axis)

    def _leaf(self, brushes: Sequence[int], *, is_open: bool = False) -> int:
        contents, first = (0, 0, 1) if is_open else (_SOLID, -1, 0), len(self._lumps[_LEAF_BRUSHES])
        for brush in brushes:
            self._add(_LEAF_BRUSHES, "<H", brush)
        return self._add(_LEAVES, "<i8h4H", *contents, *self._bounds, 0, 0, first, len(brushes))

    def _add(self, lump: int, layout: str, *values: object) -> int:
        """Returns the entry's number."""
        self._lumps[lump].append(struct.pack(layout, *values))
        return len(self._lumps[lump]) - 1
