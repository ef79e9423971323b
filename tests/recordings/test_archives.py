"""Packing, limits, and what a folder is taken to hold."""

import gzip
import os

import pytest

from fuzz.fuzz_recordings import DEMO_HITS, FIGHTS, FILES, zipped
from q2sentry.sources.recordings import limits
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.reading import read_each, read_recording
from support.demo_writer import Mvd2Writer, Pose, duel

DEMO = duel().bytes()
TRACK = b"t,x,y,z\n0,1,2,3\n"


def saved(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    return folder / name


def test_an_archive_gives_each_recording_and_names_its_bad_member(tmp_path):
    members = {
        "readme.txt": b"Hello",
        "demos/a.mvd2.gz": gzip.compress(DEMO),
        "__MACOSX/demos/._a.mvd2.gz": b"\0\5\26\7",
        "bad.dm2": b"nonsense",
        "inner.pkz": zipped({"../../b.csv": TRACK}),
    }
    path = saved(tmp_path, "all.zip", zipped(members))

    first, bad, last = read_each(path)

    assert (first.name, first.stem, len(first.tracks)) == (f"{path}!demos/a.mvd2.gz", "a", 2)
    assert str(bad).startswith(f"{path}!bad.dm2: is neither")
    assert (last.name, last.stem) == (f"{path}!inner.pkz!../../b.csv", "b")
    together = read_recording(path)
    assert (len(together.tracks), together.warnings) == (3, [str(bad)])


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def nested(data, depth):
    return nested(zipped({"a": data}), depth - 1) if depth else data


def idle_crowd():
    writer = Mvd2Writer().level({}, max_clients=200)
    writer.frame({slot: Pose() for slot in range(200)})
    writer.blocks += [b"\x06\0\xff\0\0"] * 5000
    return writer.bytes()


def endless_volley():
    writer = Mvd2Writer().level({})
    for _ in range(100):
        writer.frame({0: Pose()}, after=writer.flash(0, 1) * 500)
    return gzip.compress(writer.bytes())


REFUSED = {
    "one shot or wound for two of its bytes": endless_volley,
    "no demo or track in it": lambda: zipped({"maps/a.bsp": b"IBSP"}),
    "zip archive is damaged or cut short": lambda: zipped({"a.mvd2": DEMO})[:-30],
    "compressed data is damaged": lambda: flipped(gzip.compress(DEMO), -6),
    "zip method 12": lambda: zipped({"a.mvd2": DEMO}, 12),
    "packed as 7z": lambda: b"7z\xbc\xaf\x27\x1c",
    "limit of 4 layers": lambda: nested(DEMO, 5),
    "file: unpacks to more than the limit of 300": lambda: gzip.compress(TRACK + b"\n" * 10**7),
    "a.csv: unpacks to more than the limit": lambda: zipped({"a.csv": TRACK + b"\n" * 10**7}),
    "100,000 lines with no sample": lambda: TRACK + b"1\n" * 110_000,
    "one sample for each of its bytes": idle_crowd,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_packing_and_bombs_are_refused(tmp_path, cause):
    with pytest.raises(RecordingError, match=cause):
        read_recording(saved(tmp_path, "file", REFUSED[cause]()))


@pytest.mark.parametrize(
    "limit", ["MAX_MEMBERS", "MAX_SAMPLES", "MAX_TRACKS", "MAX_UNPACKED_BYTES"]
)
def test_limits_cover_a_whole_archive(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2 * len(TRACK) if "BYTES" in limit else 2)
    path = saved(tmp_path, "many.zip", zipped(dict.fromkeys("abc", TRACK)))

    assert "more than the limit" in str(list(read_each(path))[-1])


def test_the_deepest_allowed_nesting_is_read(tmp_path):
    assert len(read_recording(saved(tmp_path, "file", nested(DEMO, 4))).tracks) == 2


def test_a_folder_gives_recordings_by_content_and_broken_ones_by_name(tmp_path):
    kept = {
        "a.txt": DEMO,
        "b/empty.dm2": b"",
        "b/no-header.csv": b"0,1,2,3\n",
        "b/no-z.csv": b"t,x,y\n0,1,2\n",
        "c.pkz": zipped({"a.txt": b"Hello", "b": TRACK}),
    }
    others = {
        "index.csv": b"file,label\n",
        "a.jsonl.gz": gzip.compress(b'{"t": 1, "x": 2, "y": 3, "z": 4}\n'),
        "hits.csv.gz": gzip.compress(b"t,attacker,victim,x,y,z\n0,1,2,3,4,5\n"),
        "maps.pkz": zipped({"a.bsp": b"IBSP"}),
        "shot.png": b"\x89PNG",
        "._a.dm2": b"\0\5\26\7",
    }
    for name, content in (kept | others).items():
        saved(tmp_path, name, content)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    saved(tmp_path, ".left-behind.part/a.csv", TRACK)
    os.mkfifo(tmp_path / "pipe")

    found = find_recordings([tmp_path, tmp_path / "b"])

    assert found.files == [tmp_path / name for name in kept]
    assert len(found.passed_over) == len(others) + 1


def test_a_named_path_is_never_passed_over(tmp_path):
    paths = [saved(tmp_path, "notes.txt", b"Hello"), tmp_path / "missing.dm2"]

    assert find_recordings(paths).files == paths
    with pytest.raises(RecordingError, match=r"missing\.dm2: cannot be read: No such file"):
        read_recording(paths[1])


def test_mutated_files_are_read_or_refused(tmp_path):
    assert set(FILES.outcomes(1000, tmp_path)) == {"read", "read with a warning", "refused"}


@pytest.mark.parametrize("target", [DEMO_HITS, FIGHTS], ids=["demos", "fights"])
def test_mutated_hits_are_read_or_refused(tmp_path, target):
    outcomes = target.outcomes(100, tmp_path)
    assert min(outcomes["hits"], outcomes["refused"]) > 10
