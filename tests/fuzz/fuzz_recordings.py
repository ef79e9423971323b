"""Targets for recordings: any file or archive, the hits in demos, and fight folders."""

import gzip
import io
import json
import re
import zipfile

import numpy as np

from fuzz.targets import Target, mutate
from q2sentry.events import COMMAND, Hit, ReportedHit
from q2sentry.sources.maps.bsp import read_walls
from q2sentry.sources.maps.following import mark_sights
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.reading import read_each
from support.demo_writer import VARIANTS, Dm2Writer, duel, shoot_out
from support.walls import ROOM

_WALLS = read_walls(ROOM)
_TABLES = ("view", "others", "hits")
_BETWEEN_TABLES = b"\f"
_CELLS = [b"", b"0", b"-0", b"1", b"2", b"90", b"-180", b"99999999", b"-99999999", b"1e-320"]
_CELLS += [b"nan", b"1e8", b"0.0004", b'"1,5"', b"splash", b"\xff", b"\0", b" "]


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def _check_track(track):
    assert len(track.ticks) == len(track.samples)
    assert len(track.commands) == len(track.command_ticks)
    assert (np.diff(track.command_ticks) >= 0).all()
    assert (np.diff(track.ticks) > 0).all()
    assert track.match or all(np.isfinite(track.samples[axis]).all() for axis in "xyz")
    assert track.name.isprintable()
    for reported in track.hits:
        json.dumps(hit_record(reported), allow_nan=False)
        hit = reported.hit
        assert max(abs(hit.x), abs(hit.y)) <= 1 and 0 <= hit.damage <= 0xFFFF
        assert hit.weapon and hit.weapon.isprintable()
        assert hit.shot < len(hit.commands) or not len(hit.commands)


def _read(path):
    """The file's recordings. Raises if a promise is broken."""
    results = list(read_each(path))
    assert results
    recordings = [each for each in results if not isinstance(each, RecordingError)]
    assert all(str(each).isprintable() for each in results if isinstance(each, RecordingError))
    for recording in recordings:
        assert all(line.isprintable() for line in recording.warnings)
        for track in recording.tracks:
            _check_track(track)
    return recordings


def _with_hits(recordings):
    if not recordings:
        return "refused"
    return "hits" if any(track.hits for each in recordings for track in each.tracks) else "no hits"


def _made_up_files():
    demos = [duel(duel(make(), 12), 6).bytes() for make in VARIANTS.values()]
    demos.append(duel(Dm2Writer(), 60, rate=40).bytes())
    demos += [shoot_out(make()).bytes() for make in VARIANTS.values()]
    rows = "".join(f"{i / 40},{i * 7.5},1,2,{i},0,0,{int(i == 9)}\n" for i in range(30))
    table = "t,x,y,z,yaw,pitch,state,teleport\n" + rows
    european = "Title\n" + table.replace(",", ";").replace(".", ",")
    hit = Hit(tick=5, attacker=1, victim=2, weapon="railgun", commands=np.ones(3, COMMAND))
    hits = 3 * (json.dumps(hit_record(ReportedHit(7, hit))) + "\n")
    texts = [text.encode() for text in (table, european, hits)]
    twins = zipped({"a.csv": table, "a.hits.jsonl": hits}, zipfile.ZIP_STORED)
    return [*demos, *texts, twins, table.replace(",", "\t").encode("utf-16")]


def _mutate_and_pack(data, chance):
    data = mutate(data, chance)
    while chance.random() < 0.15:
        if chance.random() < 0.5:
            data = gzip.compress(data, 1, mtime=0)
        else:
            data = zipped({"é.dm2": data, "b.txt": b"text"}, chance.choice((0, 8)))
        data = mutate(data, chance) if chance.random() < 0.6 else data
    return data


def check_file(data, folder):
    (folder / "input").write_bytes(data)
    find_recordings([folder])
    if not (recordings := _read(folder / "input")):
        return "refused"
    return "read with a warning" if any(each.warnings for each in recordings) else "read"


def _blocks(demo):
    """A demo's magic, the width of a block's length, and its blocks."""
    magic, width = (b"MVD2", 2) if demo.startswith(b"MVD2") else (b"", 4)
    stream, blocks = io.BytesIO(demo[len(magic) :]), []
    while 0 < (size := int.from_bytes(stream.read(width), "little")) < 1 << 16:
        blocks.append(stream.read(size))
    return magic, width, blocks


def _framed(magic, width, blocks):
    return magic + b"".join(len(b[:0xFFFF]).to_bytes(width, "little") + b[:0xFFFF] for b in blocks)


def _made_up_shoot_outs():
    writers = [make() for make in VARIANTS.values()] + [VARIANTS["mvd2-2010"]()]
    writers[-1].mod = b"action"
    return [shoot_out(writer).bytes() for writer in writers]


def _real_shoot_outs(shared):
    """A demo's opening, and then a few seconds from its middle."""
    seeds = []
    for file in sorted([*shared.glob("staged/game*"), *shared.glob("demos/*.mvd2*")]):
        data = file.read_bytes()
        magic, width, blocks = _blocks(gzip.decompress(data) if file.suffix == ".gz" else data)
        for start in range(1, len(blocks), len(blocks) // 6 + 1) if magic else [1]:
            seeds.append(_framed(magic, width, blocks[:1] + blocks[start : start + 40]))
    return seeds


def _mutate_block(demo, chance):
    """Lengths are put right, so that the change reaches the messages."""
    magic, width, blocks = _blocks(demo)
    if not blocks:
        return mutate(demo, chance)
    at, other = chance.randrange(len(blocks)), chance.choice(blocks)
    if chance.random() < 0.6:
        blocks[at] = mutate(blocks[at], chance)
    else:
        blocks[at : at + 1] = chance.choice(
            ([], [other], [blocks[at], other], [blocks[at] + other])
        )
    return _framed(magic, width, blocks)


def _check_demo(data, folder):
    (folder / "input").write_bytes(data)
    recordings = _read(folder / "input")
    for recording in recordings:
        mark_sights([track for track in recording.tracks if track.frame_ticks is not None], _WALLS)
    return _with_hits(recordings)


def _made_up_fights():
    view = "".join(f"{i / 50},0,0,22,{i},0,{int(i % 9 > 6)},0\n" for i in range(30))
    others = "".join(f"{i / 20},{who},300,{i * 9},0\n" for i in range(12) for who in (1, 2))
    tables = [
        "t,x,y,z,yaw,pitch,attack,state\n" + view,
        "t,who,x,y,z\n" + others,
        "t,victim,weapon,kind,damage\n0.14,1,rail,instant,100\n0.5,2,rocket,splash,\n",
    ]
    fight = _BETWEEN_TABLES.join(table.encode() for table in tables)
    return [fight, fight.replace(b",", b";").replace(b".", b",")]


def _real_fights(shared):
    """The second around each folder's first hit."""
    seeds = []
    for folder in sorted(shared.glob("fights/f*"))[::4]:
        tables = [gzip.decompress((folder / f"{n}.csv.gz").read_bytes()).split() for n in _TABLES]
        hit = float(tables[-1][1].partition(b",")[0])
        near = [
            [header, *(row for row in rows if abs(float(row.partition(b",")[0]) - hit) < 0.5), b""]
            for header, *rows in tables
        ]
        seeds.append(_BETWEEN_TABLES.join(b"\n".join(rows) for rows in near))
    return seeds


def _mutate_cells(data, chance):
    if chance.random() < 0.2:
        return mutate(data, chance)
    parts = re.split(rb"([,;\n\f])", data)
    for _ in range(chance.choice((1, 1, 2, 4))):
        new = chance.choice(_CELLS if chance.random() < 0.6 else parts[::2])
        parts[chance.randrange(0, len(parts), 2)] = new
    return b"".join(parts)


def _check_fight(data, folder):
    for name, table in zip(_TABLES, [*data.split(_BETWEEN_TABLES), b"", b""], strict=False):
        (folder / f"{name}.csv").write_bytes(table)
    return _with_hits(_read(folder))


FILES = Target(check_file, _made_up_files, mutate=_mutate_and_pack)
DEMO_HITS = Target(_check_demo, _made_up_shoot_outs, _real_shoot_outs, _mutate_block)
FIGHTS = Target(_check_fight, _made_up_fights, _real_fights, _mutate_cells)
