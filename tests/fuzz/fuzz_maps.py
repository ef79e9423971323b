"""Targets for maps and their archives. They trace lines through whatever is accepted."""

import contextlib
import io
import struct
from functools import partial

import numpy as np

from fuzz.fuzz_recordings import zipped
from fuzz.targets import Target, mutate
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.maps.archives import read_entries, read_entry
from q2sentry.sources.maps.bsp import checksum
from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.mesh import MAX_CORNERS, read_mesh
from support.walls import ROOM, pak

_LINES = np.random.default_rng(0).uniform(-1500, 1500, (2, 64, 3))
_WORDS = [0, 1, 2, 7, -1, -2, -9, 1 << 16, 0x7F7FFFFF, 0x7F800001, 0x7FFFFFFF, -(1 << 31)]
_HEADER_BYTES, _LUMPS_OF_WALLS, _LUMPS_OF_FACES = 160, (1, 4, 8, 13), (2, 5, 6, 11, 12, 13)


def _trace(path, data, wanted_checksum):
    path.write_bytes(data)
    maps = MapSearch(path)
    assert all(line.isprintable() for line in maps.warnings)
    try:
        walls = maps.walls("room", wanted_checksum)
    except MapError as error:
        assert str(error).isprintable()
        return "refused"
    assert len(walls.block(*_LINES)) == len(_LINES[0])
    return "traced"


def _change_word(data, start, size, chance):
    at = start + 4 * chance.randrange(size // 4)
    return data[:at] + struct.pack("<i", chance.choice(_WORDS)) + data[at + 4 :]


def _mutate_map(data, chance, lumps=_LUMPS_OF_WALLS):
    """Aimed at the header and the lumps that are read."""
    for _ in range(chance.choice((0, 1, 1, 4)) * (len(data) >= _HEADER_BYTES)):
        start, size = struct.unpack_from("<2I", data, 8 + 8 * chance.choice(lumps))
        if chance.random() < 0.2 or size < 4 or start + size > len(data):
            start, size = 0, _HEADER_BYTES
        data = _change_word(data, start, size, chance)
    return mutate(data, chance) if chance.random() < 0.5 else data


def _check_map(data, folder):
    return _trace(folder / "room.bsp", data, checksum(data))


def _check_mesh(data, _):
    try:
        mesh = read_mesh(data)
    except MapError as error:
        assert str(error).isprintable()
        return "refused"
    assert mesh.sizes.sum() == len(mesh.corners) <= MAX_CORNERS and (mesh.sizes >= 3).all()
    assert ((mesh.corners >= 0) & (mesh.corners < len(mesh.vertices))).all()
    assert (abs(mesh.vertices) < 1 << 30).all() and mesh.packed().isascii()
    return "traced"


def _real_maps(shared):
    return [file.read_bytes() for file in sorted(shared.glob("maps/*.bsp"))]


def _made_up_archives():
    one = {"pics/a.pcx": b"picture", "maps/room.bsp": ROOM}
    return [pak(one), zipped(one), pak({"MAPS\\Room.BSP": ROOM[:200], "c:room.bsp": b"", **one})]


def _mutate_archive(data, chance):
    """Aimed at the header and the list of files, which comes last."""
    if chance.random() < 0.3:
        return _change_word(data, chance.choice((4, max(0, len(data) - 8))), 8, chance)
    return data[:-200] + mutate(data[-200:], chance)


def _check_archive(data, folder):
    """It asks for the last file's checksum, so that a changed map is not simply another one."""
    last = b""
    with contextlib.suppress(MapError, IndexError):
        last = read_entry(io.BytesIO(data), read_entries(io.BytesIO(data))[-1])
    return _trace(folder / "pak0.pak", data, checksum(last))


MAPS = Target(_check_map, lambda: [ROOM], _real_maps, _mutate_map, longest=2 << 20)
_mutate_faces = partial(_mutate_map, lumps=_LUMPS_OF_FACES)
MESHES = Target(_check_mesh, lambda: [ROOM], _real_maps, _mutate_faces, longest=2 << 20)
PAKS = Target(_check_archive, _made_up_archives, mutate=_mutate_archive)
