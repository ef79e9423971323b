import gzip
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from q2sentry.base.errors import Q2SentryError
from q2sentry.events import BASIC_SAMPLE, SAMPLE, Track, with_columns
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.sources.recordings.track_writer import TRACK_HEADER, track_rows, write_track

PLAIN = TRACK_HEADER + "0.0,1567.875,-3.5,24,90,0,0,0\n0.1,1570.25,-4,24,91.5,2,1,1\n"
SEMICOLONS = PLAIN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="player.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(tmp_path / name)

    return read


def each_row(change, text=PLAIN, separator=","):
    return "\n".join(separator.join(change(row.split(separator))) for row in text.splitlines())


SPELLINGS = {
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "comma and tab": PLAIN.replace(",", ",\t"),
    "comma in a name": SEMICOLONS.replace("teleport", "teleport;note, if any"),
    "aligned": PLAIN.replace(",", "   "),
    "spaced": PLAIN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": each_row(lambda r: [f'"{c}"' for c in r], EUROPEAN, ";").replace(
        ";", ","
    ),
    "thousands points": EUROPEAN.replace("15", "1.5"),
    "thousands commas": SEMICOLONS.replace("15", "1,5"),
    "exponents": EUROPEAN.replace("1570,25", "1,57025E+03"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    **{name: PLAIN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be")},
    "windows": PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "capitals": PLAIN.upper(),
    "units": PLAIN.replace("t,x", "Time (s),X [units]"),
    "other order": each_row(reversed),
    "extra column": each_row(lambda row: ['"café,\nau lait"' if row[0] != "t" else "note", *row]),
    "title": "sep=;\nMatch of 3 May, 2024\n\n" + SEMICOLONS,
    "blank rows": PLAIN.replace("\n", "\n\n,,,,,,,\n"),
    "words": PLAIN.replace("0,0\n", "playing,FALSE\n").replace("1,1\n", "dead,TRUE\n"),
    "gzip under another name": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_track_reads_the_same_however_it_was_saved(read, spelling):
    recording = read(SPELLINGS[spelling])

    (track,) = recording.tracks
    assert track.ticks.tolist() == [0, 1]
    assert track.samples[["x", "y", "z", "yaw", "pitch", "state", "flags"]].tolist() == [
        (1567.875, -3.5, 24, 90, 0, 0, 0),
        (1570.25, -4, 24, 91.5, 2, 1, 1),
    ]
    assert recording.warnings == []


@pytest.mark.parametrize("text", ["t,x,y,z\n0,1,2,3\n", TRACK_HEADER + "0,1,2,3,,,,\n"])
def test_only_time_and_place_are_needed(read, text):
    (sample,) = read(text).tracks[0].samples

    assert np.isnan([sample["yaw"], sample["pitch"]]).all()
    assert (sample["z"], sample["state"], sample["flags"]) == (3, 0, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("Dear diary", "neither a Quake 2 demo nor a track"),
        (TRACK_HEADER, "no samples"),
        ("t,x,y\n0,1,2\n", "no column z"),
        ("t,x,X,y,z\n0,1,1,2,3\n", "2 columns x"),
        ("t (ms),x,y,z\n0,1,2,3\n", "column t is in 'ms'"),
        ("t,x,y,z\n0,0,1,5,2,3\n", "line 2 has 6 cells.*decimal commas"),
        ("t;x;y;z\n0;1,234;2;3\n", "line 2: x '1,234' may hold a decimal comma or a thousands"),
        ("t;x;y;z\n0,1;1.5;2;3\n", "line 2: x '1.5' does not fit the decimal mark"),
        ("t,x,y,z\n0,1,2,3\n0.1,one,2,3\n", "line 3: x 'one' is not a number"),
        ("t,x,y,z\n0,1e99,2,3\n", "line 2: x is 1e.99, but must be a finite number"),
        ("t,x,y,z,commands,claimed_ms\n0,1,2,3,6,-1\n", "claimed_ms is -1, but must be a whole"),
        ("t,x,y,z,state\n0,1,2,3,7\n", "state is 7, but must be 0, 1 or 2"),
        ("t,x,y,z\n0,1,2,3\n0.1,1,2,3\n0,5,2,3\n", "lines 2 and 4 give different places"),
        ("t,x,y,z\n" + "1" * 600_000, "line 2 never ends"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(RecordingError, match=f"player.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("0.1,2,0,0\n0,1,0,0\n", "sorted by t"),
        ("0,1,0,0\n0,1,0,0\n0.1,2,0,0\n", "1 repeated"),
        ("0,1,0,0\n0.1,2,0,0\n0.2,,0,0\n", "1 row(s) without t, x, y or z, the first on line 4"),
        ("0,1,0,0\n# 1,2\n0.1,2,0,0\n#VALUE!,3,0,0\n", "without t, x, y or z, the first on line 5"),
        ("0,1,0,0\nt,x,y,z\n0.1,2,0,0\n", "without numbers, the first on line 3"),
        ("0,1,0,0\n0.1,2,0,0\n0.2,3", "cut short"),
    ],
)
def test_what_is_mended_is_mentioned(read, rows, warning):
    recording = read("t,x,y,z\n" + rows)

    assert recording.tracks[0].samples["x"].tolist() == [1, 2]
    assert [warning in line for line in recording.warnings] == [True]


@pytest.mark.parametrize(
    ("file", "player"), [("ann.CSV.gz", "ann"), ("ann.v1.2.csv", "ann.v1.2"), ("a\nb.dat", "a?b")]
)
def test_the_player_is_named_after_the_file(read, file, player):
    assert read(PLAIN, file).tracks[0].name == player


def walk(count):
    samples = np.zeros(count, SAMPLE)
    samples["x"] = np.random.default_rng(0).normal(size=count)
    return Track("walker", 0, np.arange(count), samples)


def test_appended_gzip_members_cut_anywhere_give_every_whole_row(read):
    track = walk(30)
    first = gzip.compress((TRACK_HEADER + track_rows(track.ticks[:9], track.samples[:9])).encode())
    last = gzip.compress(track_rows(track.ticks[9:], track.samples[9:]).encode())

    for size in range(len(last) + 1):
        recording = read(first + last[:size])

        rows = 9 + zlib.decompressobj(31).decompress(last[:size]).count(b"\n")
        assert recording.tracks[0].samples.tobytes() == track.samples[:rows].tobytes()
        assert len(recording.warnings) == (0 < size < len(last))


def test_quoted_cells_may_span_lines_all_through_a_long_track(read):
    note = "more\n" * 50
    rows = [f'{tick / 10},1,2,3,"{note}"\n' for tick in range(3000)]
    text = "t,x,y,z,note\n" + "".join(rows)

    assert read(text).tracks[0].ticks.tolist() == list(range(3000))
    with pytest.raises(RecordingError, match="line 153002: y 'no'"):
        read(text + "3000,1,no,0\n")


def test_a_long_track_keeps_its_rows_and_line_numbers(read, tmp_path):
    track = walk(30_000)
    write_track(tmp_path / "long.csv", track)
    text = (tmp_path / "long.csv").read_text()

    assert read(text).tracks[0].samples.tobytes() == track.samples.tobytes()
    with pytest.raises(RecordingError, match="line 30002: y 'no'"):
        read(text + "3000,1,no,0,0,0,0,0\n")


FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)
ANGLES = FLOATS | st.just(np.nan)
ROWS = st.tuples(FLOATS, FLOATS, FLOATS, ANGLES, ANGLES, st.integers(0, 2), st.integers(0, 1))


@given(
    st.lists(st.tuples(st.integers(1, 1000), ROWS), min_size=1, max_size=10),
    st.integers(0, 2**32),
    st.just((0, 0)) | st.tuples(st.integers(0, 65535), st.integers(0, 65535)),
)
def test_writing_loses_nothing(tmp_path_factory, rows, start, timing):
    samples = with_columns(
        np.array([(0, *row, *timing, 0) for _, row in rows], BASIC_SAMPLE), SAMPLE
    )
    ticks = start + np.cumsum([step for step, _ in rows])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv.gz"

    write_track(path, Track("", 0, ticks, samples))

    (track,) = read_recording(path).tracks
    assert track.ticks.tolist() == ticks.tolist()
    assert track.samples.tobytes() == samples.tobytes()
    assert track.caveat is None or not any(timing)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "walker.csv.gz"
    write_track(path, walk(5))
    before = path.read_bytes()

    with pytest.raises(ValueError, match="zip"):
        write_track(path, replace(walk(9), samples=walk(8).samples))
    with pytest.raises(Q2SentryError, match="cannot write"):
        write_track(path / "below.csv", walk(5))

    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
