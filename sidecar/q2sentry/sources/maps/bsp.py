"""Reads the walls of a Quake 2 map. Doors, lifts and glass are left out, so they hide nobody."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.walls import OPEN, SOLID, Walls

MAX_BYTES = 64 << 20
MAX_DEPTH = 1024

_VERSION = 38
_HEADER = struct.Struct("<4si38I")  # Then an offset and a size for each lump.
_PLANES, _NODES, _LEAVES, MODELS = 1, 4, 8, 13
# The sizes of a node and a leaf. QBSP is the same format with room for larger maps.
_SIZES = {b"IBSP": (28, 28), b"QBSP": (44, 52)}
_PLANE_SIZE = 20
MODEL = np.dtype([("bounds", "V36"), ("root", "<i4"), ("first_face", "<i4"), ("faces", "<i4")])
_SOLID_CONTENTS = 1


def checksum(data: bytes) -> int:
    """As a server tells it to its clients. OpenSSL, and so hashlib, no longer offers MD4."""
    from Cryptodome.Hash import MD4  # A sidecar that shows no map is spared its memory.

    return int(np.bitwise_xor.reduce(np.frombuffer(MD4.new(data).digest(), "<i4")))


class Lumps:
    """The tables that a map is made of."""

    def __init__(self, data: bytes) -> None:
        if len(data) < _HEADER.size or data[:4] not in _SIZES:
            raise MapError("is not a Quake 2 map")
        self.magic, version, *self._directory = _HEADER.unpack_from(data)
        if version != _VERSION:
            raise MapError(f"is a map of version {version}, and Quake 2's is {_VERSION}")
        self._data = data

    def read(self, index: int, entry: np.dtype[Any], what: str) -> NDArray[Any]:
        offset, length = self._directory[2 * index : 2 * index + 2]
        if offset + length > len(self._data):
            raise MapError(f"is cut short in its {what}")
        require(length and not length % entry.itemsize, f"it has no whole number of {what}")
        return np.frombuffer(self._data, entry, length // entry.itemsize, offset)


def read_walls(data: bytes) -> Walls:
    lumps = Lumps(data)
    magic = lumps.magic

    def lump(index: int, size: int, what: str) -> NDArray[np.int32]:
        """A row of 32-bit words for each entry."""
        return lumps.read(index, np.dtype(("<i4", size // 4)), what)

    planes = lump(_PLANES, _PLANE_SIZE, "planes").view("<f4")[:, :4]
    nodes = lump(_NODES, _SIZES[magic][0], "nodes")[:, :3].astype(np.intp)
    solid = lump(_LEAVES, _SIZES[magic][1], "leaves")[:, 0] & _SOLID_CONTENTS != 0
    root = lumps.read(MODELS, MODEL, "models")[0]["root"]
    plane, children = nodes[:, 0], nodes[:, 1:]
    require(np.isfinite(planes).all(), "a plane is not a number")
    require(((plane >= 0) & (plane < len(planes))).all(), "a node has no plane")
    require(((children >= -len(solid)) & (children < len(nodes))).all(), "a node has no child")
    require(root == 0, "its world does not start at the first node")
    leaves = children < 0
    children[leaves] = np.where(solid[~children[leaves]], SOLID, OPEN)
    _require_tree(children)
    exact = planes[plane].astype(np.float64)
    return Walls(exact[:, :3].copy(), exact[:, 3].copy(), children)


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise MapError(f"is damaged: {complaint}")


def _require_tree(children: NDArray[np.intp]) -> None:
    """A loop would never let a line through, and a shared node would multiply its pieces."""
    parents = np.bincount(children[children >= 0], minlength=1)
    require(parents[0] == 0 and parents.max() <= 1, "its nodes are no tree")
    level = np.zeros(1, np.intp)
    for _ in range(MAX_DEPTH):
        below = children[level]
        if not len(level := below[below >= 0]):
            return
    raise MapError(f"has a tree deeper than the limit of {MAX_DEPTH:,} nodes")
