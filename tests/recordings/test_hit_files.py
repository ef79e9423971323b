"""Recorded hits, alone and beside their track."""

import gzip
import json

import pytest

from fuzz.fuzz_recordings import zipped
from q2sentry.events import Hit, ReportedHit, Visit
from q2sentry.sources.recordings import limits
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.file_names import visit_of
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.reading import read_each, read_recording

STEM = "20260301-120000_Ann-v2-7v3_0123456789"
TRACK = gzip.compress(b"t,x,y,z\n0,1,2,3\n")


def line(tick, attacker=1, **more):
    hit = Hit(tick=tick, attacker=attacker, victim=9, weapon="railgun")
    return json.dumps(hit_record(ReportedHit(tick + 2, hit)) | more).encode() + b"\n"


def ticks(track):
    return [(after, hit.tick) for after, hit in track.hits]


@pytest.fixture
def twins(tmp_path):
    track, hits = tmp_path / f"{STEM}.csv.gz", tmp_path / f"{STEM}.hits.jsonl.gz"
    track.write_bytes(TRACK)
    hits.write_bytes(gzip.compress(line(5)) + gzip.compress(line(8)))
    return track, hits


def test_twins_are_one_recording_however_they_are_named(tmp_path, twins):
    track, hits = twins
    for named in ([tmp_path], [track], [hits], [hits, track]):
        found = find_recordings(named)
        assert (found.files, found.passed_over) == ([track], [])
    for path in twins:
        (recording,) = read_each(path)
        (player,) = recording.tracks
        assert (recording.name, len(player.ticks)) == (str(track), 1)
        assert (ticks(player), player.visit) == ([(7, 5), (10, 8)], Visit("0123456789", 3))


@pytest.mark.parametrize("order", (list, reversed))
def test_twins_are_one_recording_in_a_zip(tmp_path, order):
    members = [("a/b.csv.gz", TRACK), ("b.csv", TRACK), ("a/b.hits.jsonl", line(5))]
    (tmp_path / "all.zip").write_bytes(zipped(dict(order(members))))

    assert [ticks(each) for each in read_recording(tmp_path / "all.zip").tracks] == [[], [(7, 5)]]


def test_hits_alone_give_a_track_for_each_attacker(tmp_path):
    lines = line(5, name="Ann") + line(6, attacker=2) + line(7, load=4) + line(8, name="Ann")
    (tmp_path / "log.txt").write_bytes(lines)

    tracks = read_recording(tmp_path / "log.txt").tracks

    assert [(each.name, each.slot, len(each.hits), len(each.samples)) for each in tracks] == [
        ("Ann", 0, 2, 0),
        ("log", 1, 1, 0),
        ("log", 2, 1, 0),
    ]


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (line(5) + line(8)[:40], 1),
        (gzip.compress(line(5)) + gzip.compress(line(8))[:60], 1),
        (gzip.compress(line(5))[:12], 0),
    ],
    ids=("line", "member", "first member"),
)
def test_a_cut_is_a_warning(twins, content, count):
    twins[1].write_bytes(content)

    (recording,) = read_each(twins[0])

    assert len(recording.tracks[0].hits) == count
    assert recording.warnings == [f"{twins[1]}: is cut short; read up to line {count}"]


BAD = {
    "line 2 is not JSON": line(5) + b"{\n",
    "line 1 is not JSON": b"[" * 50_000 + b"\n",
    "line 1: not a hit record": b"[]\n",
    "line 1: a hit's x must be": line(5, x=3),
    "line 1: a hit's whole numbers": line(10**30),
    "line 1 is over the limit": b"1" * 70_000,
    "limit of 2 hits": 3 * line(5),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_hits_are_refused_and_their_track_is_still_read(twins, monkeypatch, cause):
    monkeypatch.setattr(limits, "MAX_HITS", 2)
    twins[1].write_bytes(BAD[cause])

    error, recording = read_each(twins[0])

    assert str(error).startswith(f"{twins[1]}: ")
    assert cause in str(error)
    assert len(recording.tracks[0].ticks) == 1


def test_an_empty_file_of_hits_is_refused(tmp_path):
    (tmp_path / "a.hits.jsonl").touch()

    with pytest.raises(RecordingError, match="holds no whole hit"):
        read_recording(tmp_path / "a.hits.jsonl")


def test_only_a_name_with_a_visit_gives_one():
    assert visit_of("20260301-120000_-1v12_0123456789.hits.jsonl") == Visit("0123456789", 12)
    assert visit_of("20260301-120000_Ann-2v3-7_0123456789.csv.gz") is None
