"""Reads the faces of a map's walls for a replay to draw. Doors, lifts, water and glass hide nobody,
so they are left out.
"""

import base64
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.sources.maps.bsp import MODEL, MODELS, Lumps, require
from q2sentry.sources.maps.errors import MapError

MAX_CORNERS = 1_000_000  # Of all faces together. The game's own maps have about 40,000.
MAX_COORDINATE = 1 << 20
STEPS_A_UNIT = 8

_VERTICES, _TEXINFO, _FACES, _EDGES, _FACE_EDGES = 2, 5, 6, 11, 12
_SKY, _NODRAW = 0x4, 0x80
_SEE_THROUGH = 0x8 | 0x10 | 0x20  # Water, and two kinds of glass.
_TEXTURE = np.dtype([("axes", "V32"), ("flags", "<u4"), ("rest", "V40")])


def _face(index: str) -> np.dtype[np.void]:
    names = ("plane", "side", "first", "size", "texture")
    fields = [(name, "<i4" if name == "first" else index) for name in names]
    return np.dtype([*fields, ("light", "V8")])


# The types of a face and of an edge.
_TYPES = {
    b"IBSP": (_face("<u2"), np.dtype(("<u2", 2))),
    b"QBSP": (_face("<u4"), np.dtype(("<u4", 2))),
}


class Mesh(NamedTuple):
    """Convex faces, wound clockwise as seen from the open side."""

    vertices: NDArray[np.int64]  # Rows of x, y and z, in steps.
    sizes: NDArray[np.int64]  # The number of corners of each face.
    sky: NDArray[np.bool]
    corners: NDArray[np.int64]  # Vertices, face after face.

    def packed(self) -> str:
        """As web/templates/replay_map.js reads it: deflated 32-bit numbers, in base 64."""
        parts = [
            np.array([len(self.vertices), len(self.sizes)]),
            np.diff(self.vertices, axis=0, prepend=0).T.ravel(),
            2 * self.sizes + self.sky,
            np.diff(self.corners, prepend=0),
        ]
        numbers = np.concatenate(parts).astype("<i4")
        return base64.b64encode(zlib.compress(numbers.tobytes())).decode()


def read_mesh(data: bytes) -> Mesh:
    lumps = Lumps(data)
    face_type, edge_type = _TYPES[lumps.magic]
    vertices = lumps.read(_VERTICES, np.dtype(("<f4", 3)), "vertices")
    textures = lumps.read(_TEXINFO, _TEXTURE, "textures")
    edges = lumps.read(_EDGES, edge_type, "edges")
    face_edges = lumps.read(_FACE_EDGES, np.dtype("<i4"), "edges of faces")
    faces, world = lumps.read(_FACES, face_type, "faces"), lumps.read(MODELS, MODEL, "models")[0]

    first, count = int(world["first_face"]), int(world["faces"])
    require(0 <= first <= first + count <= len(faces), "its world has faces that it lacks")
    faces = faces[first : first + count]
    require((faces["texture"] < len(textures)).all(), "a face has no texture")
    flags = textures["flags"][faces["texture"]]
    sky = flags & _SKY > 0  # It often has the flag for not being drawn, too.
    drawn = (sky | (flags & (_NODRAW | _SEE_THROUGH) == 0)) & (faces["size"] >= 3)
    starts, sizes = (faces[name][drawn].astype(np.int64) for name in ("first", "size"))
    if sizes.sum() > MAX_CORNERS:
        raise MapError(f"has more than the limit of {MAX_CORNERS:,} corners")
    require(((starts >= 0) & (starts + sizes <= len(face_edges))).all(), "a face has no edges")

    places = np.arange(sizes.sum()) + (starts - np.cumsum(sizes) + sizes).repeat(sizes)
    signed = face_edges[places].astype(np.int64)  # A negative edge runs backwards.
    require((abs(signed) < len(edges)).all(), "a face has an edge that it lacks")
    used, corners = np.unique(edges[abs(signed), 1 * (signed < 0)], return_inverse=True)
    require((used < len(vertices)).all(), "an edge has no vertex")
    require((abs(vertices[used]) <= MAX_COORDINATE).all(), "a vertex lies outside any world")
    steps = np.rint(vertices[used] * STEPS_A_UNIT).astype(np.int64)
    return Mesh(steps, sizes, sky[drawn], corners)
