"""Finding a map, reading it and tracing through it."""

import csv
import struct
from functools import partial

import numpy as np
import pytest

from fuzz.fuzz_maps import MAPS, MESHES, PAKS
from fuzz.fuzz_recordings import zipped
from q2lab import Arena
from q2sentry.base.errors import Q2SentryError
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.maps.archives import MAX_ENTRIES
from q2sentry.sources.maps.bsp import MAX_BYTES, MAX_DEPTH, checksum, read_walls
from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.mesh import read_mesh
from q2sentry.sources.maps.walls import OPEN, Walls
from support.needs import SHARED, missing
from support.walls import ROOM, SCREEN, pak

PLANES, NODES, LEAVES = 1, 4, 8
VERTICES, TEXTURES, FACES, EDGES, FACE_EDGES, MODELS = 2, 5, 6, 11, 12, 13
LINES = np.random.default_rng(1).uniform((-1000, -1000, 1), (1000, 1000, 511), (2, 5000, 3))


def lump(index):
    offset, size = struct.unpack_from("<2I", ROOM, 8 + 8 * index)
    return np.frombuffer(ROOM, "<i4", size // 4, offset).copy()


def with_lump(index, words, data=ROOM):
    changed = bytearray(data + words.astype("<i4").tobytes())
    struct.pack_into("<2I", changed, 8 + 8 * index, len(data), 4 * words.size)
    return bytes(changed)


def with_word(index, at, value):
    words = lump(index)
    words[at] = value
    return with_lump(index, words)


def chain(length):
    nodes = np.zeros((length, 7), int)
    nodes[:, 1], nodes[:, 2] = [*range(1, length), -2], -2
    return with_lump(NODES, nodes)


def test_a_line_is_blocked_exactly_where_it_meets_the_wall():
    starts, ends = LINES
    shares = (np.array(SCREEN)[:, None] - starts) / (ends - starts)
    enters, leaves = shares.min(axis=0).max(axis=1), shares.max(axis=0).min(axis=1)
    expected = enters.clip(min=0) < leaves.clip(max=1)
    assert 0.3 < expected.mean() < 0.6
    assert (read_walls(ROOM).block(starts, ends) == expected).all()
    assert not read_walls(Arena().bsp()).block(starts, ends).any()


@pytest.mark.parametrize("contents", [2, 32, 0x10000], ids=["glass", "water", "clip"])
def test_only_what_is_solid_hides(contents):
    leaves = lump(LEAVES).reshape(-1, 7)
    leaves[:, 0] *= contents
    assert not read_walls(with_lump(LEAVES, leaves)).block(*LINES).any()


def test_the_format_for_large_maps_gives_the_same_walls():
    data = b"QBSP" + ROOM[4:]
    for index, extra_words in ((NODES, 4), (LEAVES, 6)):
        data = with_lump(
            index, np.pad(lump(index).reshape(-1, 7), [(0, 0), (0, extra_words)]), data
        )
    assert (read_walls(data).block(*LINES) == read_walls(ROOM).block(*LINES)).all()


def test_the_mesh_has_each_face_turned_to_the_open_side():
    mesh = read_mesh(ROOM)
    assert mesh.sizes.tolist() == [4] * 12
    a, b, c, d = np.moveaxis(mesh.vertices[mesh.corners].reshape(12, 4, 3) / 8, 1, 0)
    points, out = 0.9 * a + 0.1 * c, np.sign(np.cross(d - a, b - a))
    on_the_floor = points[:, 2] + out[:, 2] < 0
    assert on_the_floor.sum() == 1  # The wall's own underside.
    assert (read_walls(ROOM).block(points + out, points + out) == on_the_floor).all()


@pytest.mark.parametrize(
    ("flags", "drawn", "sky"),
    [(0x1, 12, 0), (0x8, 0, 0), (0x10, 0, 0), (0x20, 0, 0), (0x80, 0, 0), (0x84, 12, 12)],
    ids=["light", "water", "glass", "other glass", "nodraw", "sky"],
)
def test_what_can_be_seen_through_is_not_drawn(flags, drawn, sky):
    mesh = read_mesh(with_word(TEXTURES, 8, flags))
    assert (len(mesh.sizes), mesh.sky.sum()) == (drawn, sky) and mesh.packed()


def test_the_format_for_large_maps_gives_the_same_mesh():
    faces, halves = lump(FACES).reshape(-1, 5), lump(FACES).view("<u2").reshape(-1, 10)
    wide = np.column_stack([halves[:, :2], faces[:, 1], halves[:, 4:6], faces[:, 3:]])
    data = with_lump(EDGES, lump(EDGES).view("<u2"), with_lump(FACES, wide, b"QBSP" + ROOM[4:]))
    assert read_mesh(data).packed() == read_mesh(ROOM).packed()


def many_corners():
    faces = np.tile([0, 0, 60_000, 0, 0], (17, 1))
    return with_lump(FACES, faces, with_word(MODELS, 11, len(faces)))


BAD_MESHES = {
    "its world has faces that it lacks": with_word(MODELS, 11, 13),
    "a face has no texture": with_word(FACES, 2, 0x10004),
    "a face has no edges": with_word(FACES, 1, -1),
    "an edge that it lacks": with_word(FACE_EDGES, 0, -(1 << 31)),
    "an edge has no vertex": with_word(EDGES, 1, 999),
    "outside any world": with_word(VERTICES, 0, 0x7FC00000),
    "limit of 1,000,000 corners": many_corners(),
}


@pytest.mark.parametrize("complaint", BAD_MESHES)
def test_bad_faces_are_refused_and_cost_only_the_replays_walls(tmp_path, complaint):
    with pytest.raises(MapError, match=complaint):
        read_mesh(data := BAD_MESHES[complaint])
    (tmp_path / "room.bsp").write_bytes(data)
    assert MapSearch(tmp_path).scenery("room", None) is None
    assert MapSearch(tmp_path).walls("room", checksum(data)).block(*LINES).any()


def test_a_tree_that_cuts_every_line_to_dust_is_given_up_on():
    """A million slices, of which only the very last is solid."""
    nodes = np.arange(1, 1 << 20)
    level = np.log2(nodes).astype(int)
    children = np.column_stack([2 * nodes, 2 * nodes - 1])
    children[level == 19] = OPEN
    children[-1] = -2
    cuts = (nodes + 0.5) / 2**level - 1
    walls = Walls(np.tile([1.0, 0, 0], (len(nodes), 1)), cuts, children)
    assert walls.block(np.zeros((1, 3)), np.ones((1, 3))).tolist() == [False]


BAD_MAPS = {
    "is not a Quake 2 map": b"<html>" * 100,
    "of version 46": b"IBSP\x2e" + ROOM[5:],
    "cut short in its": ROOM[: len(ROOM) // 2],
    "no whole number of nodes": with_lump(NODES, lump(NODES)[1:]),
    "a plane is not a number": with_word(PLANES, 0, 0x7FC00000),
    "a node has no plane": with_word(NODES, 0, -1),
    "a node has no child": with_word(NODES, 1, -1000),
    "nodes are no tree": with_word(NODES, 8, 0),
    "deeper than the limit of 1,024": chain(MAX_DEPTH + 1),
}


@pytest.mark.parametrize("complaint", BAD_MAPS)
def test_a_bad_map_is_refused_by_name_and_cause(tmp_path, complaint):
    (tmp_path / "room.bsp").write_bytes(BAD_MAPS[complaint])
    with pytest.raises(MapError, match=f"room.bsp .*{complaint}"):
        MapSearch(tmp_path).walls("room", checksum(BAD_MAPS[complaint]))


def test_the_limits_are_where_they_are_said_to_be(tmp_path):
    assert len(read_walls(chain(MAX_DEPTH)).children) == MAX_DEPTH
    with (tmp_path / "room.bsp").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(MapError, match="larger than the limit of 64 MiB"):
        MapSearch(tmp_path).walls("room", 0)
    (tmp_path / "a.pak").write_bytes(pak({f"{n}/hall.bsp": b"" for n in range(17)}))
    with pytest.raises(MapError, match="past the limit of 16 maps of one name"):
        MapSearch(tmp_path).walls("hall", 0)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("room.bsp", ROOM),
        ("baseq2/maps/ROOM.BSP", ROOM),
        ("baseq2/PAK1.PAK", pak({"maps/other.bsp": b"", "MAPS\\Room.bsp": ROOM})),
        *((f"x{ending}", zipped({"maps/Room.bsp": ROOM})) for ending in (".PKZ", ".pk2", ".pk3")),
    ],
    ids=["loose", "below", "packed", "pkz", "pk2", "pk3"],
)
def test_the_right_version_is_found_wherever_it_lies(tmp_path, name, data):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(data)
    (tmp_path / "a.pak").write_bytes(pak({"maps/room.bsp": Arena().bsp()}))
    (tmp_path / "loop").symlink_to(tmp_path)
    for given in (tmp_path, tmp_path / name):
        maps = MapSearch(given)
        assert maps.walls("room", checksum(ROOM)).block(*LINES).any()
        assert not maps.warnings


@pytest.mark.parametrize(
    "name",
    [
        "quake2/ctf/demos/2026/room.bsp",
        "quake2/ctf/maps/room.bsp",
        "quake2/ctf/maps.zip",
        "quake2/BASEQ2/pak9.pkz",
        "home/action/maps/room.bsp",
        "home/baseq2/pak9.pkz",
    ],
)
def test_a_map_is_found_near_its_demo_or_in_a_games_folder(tmp_path, name):
    demo = tmp_path / "quake2/ctf/demos/2026/a.dm2"
    maps = partial(MapSearch, None, [tmp_path / "absent", tmp_path / "home"])
    with pytest.raises(MapError, match=r"no room\.bsp is near the demo .* --maps"):
        maps().walls("room", checksum(ROOM), demo)
    for folder in (demo.parent, (tmp_path / name).parent):
        folder.mkdir(parents=True, exist_ok=True)
    (demo.parent / "broken.zip").write_bytes(b"PK")
    (demo.parent / "old.pak").write_bytes(pak({"maps/room.bsp": Arena().bsp()}))
    (tmp_path / name).write_bytes(ROOM if ".bsp" in name else zipped({"maps/room.bsp": ROOM}))
    assert maps().walls("room", checksum(ROOM), demo).block(*LINES).any()


def test_no_other_map_stands_in(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "room.bsp").write_bytes(ROOM)
    with pytest.raises(MapError, match=f"another version: its checksum is {checksum(ROOM)}, not 7"):
        MapSearch(tmp_path).walls("room", 7)
    with pytest.raises(MapError, match="no checksum"):
        MapSearch(tmp_path).walls("room", None)
    with pytest.raises(MapError, match=r"has no \.\./room\.bsp"):
        MapSearch(tmp_path / "maps").walls("../room", checksum(ROOM))
    with pytest.raises(Q2SentryError, match=r"cannot read the maps in .*nowhere: No such file"):
        MapSearch(tmp_path / "nowhere")


BAD_ARCHIVES = {
    "is not a .pak or zip archive": b"<html>" * 9,
    "is damaged or cut short": b"PK\x03\x04" * 9,
    "cut short in its list of files": pak({"a": b"b"})[:-1],
    "no whole number of entries": struct.pack("<4sII", b"PACK", 12, 63),
    "more than the limit of 65,536 files": struct.pack("<4sII", b"PACK", 12, 64 * MAX_ENTRIES + 64),
}


@pytest.mark.parametrize("complaint", BAD_ARCHIVES)
def test_a_bad_archive_is_named_and_spoils_no_other(tmp_path, complaint):
    (tmp_path / "pak0.pak").write_bytes(BAD_ARCHIVES[complaint])
    (tmp_path / "pak1.pak").write_bytes(pak({"maps/room.bsp": ROOM}))
    maps = MapSearch(tmp_path)
    [warning] = maps.warnings
    assert "pak0.pak" in warning and complaint in warning
    assert maps.walls("room", checksum(ROOM)).block(*LINES).any()


@pytest.mark.parametrize("target", [MAPS, MESHES, PAKS], ids=["maps", "meshes", "paks"])
def test_mutated_files_are_traced_or_refused(tmp_path, target):
    outcomes = target.outcomes(300, tmp_path)
    assert min(outcomes["traced"], outcomes["refused"]) > 50


def test_real_maps_have_the_checksums_that_their_servers_gave():
    index = SHARED / "maps" / "sources.csv"
    if not index.exists():
        missing(index)
    for row in csv.DictReader(index.read_text().splitlines()):
        walls = MapSearch(index.parent).walls(row["file"][:-4], int(row["checksum"]))
        assert walls.block(*LINES).any()
