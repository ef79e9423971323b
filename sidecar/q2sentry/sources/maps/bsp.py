"""Reads the walls of a Quake 2 map. Doors, lifts and glass are left out, so they hide nobody."""

import struct

import numpy as np
from Cryptodome.Hash import MD4
from numpy.typing import NDArray

from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.walls import OPEN, SOLID, Walls

MAX_BYTES = 64 << 20
MAX_DEPTH = 1024

_VERSION = 38
_HEADER = struct.Struct("<4si38I")  # Then an offset and a size for each lump.
_PLANES, _NODES, _LEAVES, _MODELS = 1, 4, 8, 13
# The sizes of a node and a leaf. QBSP is the same format with room for larger maps.
_SIZES = {b"IBSP": (28, 28), b"QBSP": (44, 52)}
_PLANE_SIZE, _MODEL_SIZE = 20, 48
_ROOT_OF_MODEL = 9
_SOLID_CONTENTS = 1


def checksum(data: bytes) -> int:
    """As a server tells it to its clients. OpenSSL, and so hashlib, no longer offers MD4."""
    return int(np.bitwise_xor.reduce(np.frombuffer(MD4.new(data).digest(), "<i4")))


def read_walls(data: bytes) -> Walls:
    if len(data) < _HEADER.size or data[:4] not in _SIZES:
        raise MapError("is not a Quake 2 map")
    magic, version, *directory = _HEADER.unpack_from(data)
    if version != _VERSION:
        raise MapError(f"is a map of version {version}, and Quake 2's is {_VERSION}")

    def lump(index: int, size: int, what: str) -> NDArray[np.int32]:
        """A row of 32-bit words for each entry."""
        offset, length = directory[2 * index : 2 * index + 2]
        if offset + length > len(data):
            raise MapError(f"is cut short in its {what}")
        if not length or length % size:
            raise MapError(f"is damaged: it has no whole number of {what}")
        return np.frombuffer(data, "<i4", length // 4, offset).reshape(-1, size // 4)

    planes = lump(_PLANES, _PLANE_SIZE, "planes").view("<f4")[:, :4]
    nodes = lump(_NODES, _SIZES[magic][0], "nodes")[:, :3].astype(np.intp)
    solid = lump(_LEAVES, _SIZES[magic][1], "leaves")[:, 0] & _SOLID_CONTENTS != 0
    root = lump(_MODELS, _MODEL_SIZE, "models")[0, _ROOT_OF_MODEL]
    plane, children = nodes[:, 0], nodes[:, 1:]
    _require(np.isfinite(planes).all(), "a plane is not a number")
    _require(((plane >= 0) & (plane < len(planes))).all(), "a node has no plane")
    _require(((children >= -len(solid)) & (children < len(nodes))).all(), "a node has no child")
    _require(root == 0, "its world does not start at the first node")
    leaves = children < 0
    children[leaves] = np.where(solid[~children[leaves]], SOLID, OPEN)
    _require_tree(children)
    exact = planes[plane].astype(np.float64)
    return Walls(exact[:, :3].copy(), exact[:, 3].copy(), children)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise MapError(f"is damaged: {complaint}")


def _require_tree(children: NDArray[np.intp]) -> None:
    """A loop would never let a line through, and a shared node would multiply its pieces."""
    parents = np.bincount(children[children >= 0], minlength=1)
    _require(parents[0] == 0 and parents.max() <= 1, "its nodes are no tree")
    level = np.zeros(1, np.intp)
    for _ in range(MAX_DEPTH):
        below = children[level]
        if not len(level := below[below >= 0]):
            return
    raise MapError(f"has a tree deeper than the limit of {MAX_DEPTH:,} nodes")
