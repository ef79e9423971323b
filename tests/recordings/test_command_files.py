import csv
import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from q2sentry.events import INPUT, InputFrame
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.playback import as_plugin
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.reading import read_each, read_recording

TRACK = "t,x,y,z\n" + "".join(f"{tick / 10},{tick},0,0\n" for tick in range(10, 14))
COMMANDS = """t,msec,buttons,pitch,yaw,forward,side,up,impulse,lightlevel
1.1,40,0,-60,-17579,400,0,0,0,150
1.1,60,129,-168,65535,400,-400,200,0,150
1.3,200,128,0,3,0,0,0,7,0
"""
SENT = [
    (40, 0, -60, -17579, 400, 0, 0, 0, 150),
    (60, 129, -168, -1, 400, -400, 200, 0, 150),
    (200, 128, 0, 3, 0, 0, 0, 7, 0),
]
AS_SENT = COMMANDS.partition("\n")[0].split(",")[1:]


def written(folder, commands=COMMANDS, name="p.commands.csv"):
    (folder / "p.csv").write_text(TRACK)
    (folder / name).write_bytes(commands if isinstance(commands, bytes) else commands.encode())
    return folder / "p.csv"


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("p.commands.csv", COMMANDS),
        ("p.commands.csv.gz", gzip.compress(COMMANDS.encode())),
        ("p.commands.csv", COMMANDS.replace("\n", "\r\n").encode("utf-16")),
        (
            "p.commands.csv",
            COMMANDS.upper().replace(",", ";").replace(".", ",").encode("utf-8-sig"),
        ),
        ("p.commands.csv", "Saved by a spreadsheet\n\n" + COMMANDS.replace(",", "\t") + "\n\n"),
    ],
)
def test_commands_beside_a_track_are_read_with_it_however_they_were_saved(tmp_path, name, saved):
    track_file = written(tmp_path, saved, name)
    assert find_recordings([tmp_path]).files == [track_file]
    for named in (track_file, tmp_path / name):
        [track] = read_recording(named).tracks
        assert track.commands[AS_SENT].tolist() == SENT
        assert track.commands["number"].tolist() == [0, 1, 2]
        assert track.command_ticks.tolist() == [11, 11, 13]
        assert track.samples[["commands", "claimed_ms"]].tolist() == [
            (0, 0),
            (2, 100),
            (0, 0),
            (1, 200),
        ]


def test_they_stay_together_in_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("p.commands.csv", COMMANDS)
        archive.writestr("other.csv", TRACK)
        archive.writestr("p.csv", TRACK)
    tracks = read_recording(tmp_path / "both.zip").tracks
    assert [(t.name, len(t.ticks), len(t.commands)) for t in tracks] == [
        ("other", 4, 0),
        ("p", 4, 3),
    ]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (COMMANDS.replace("1.3,200", "1.3,256"), "line 4: msec is 256, but must be a whole number"),
        (COMMANDS.replace("-17579", "12.5"), "line 2: yaw is 12.5"),
        (COMMANDS.replace("1.3,", "1.0,"), "out of order"),
        (COMMANDS.replace("pitch", "tilt"), "no column pitch"),
        ("a,b\n1,2\n", "has no header with the columns t, msec"),
    ],
)
def test_bad_commands_are_named_and_the_track_still_counts(tmp_path, saved, cause):
    error, recording = read_each(written(tmp_path, saved))
    assert isinstance(error, RecordingError)
    assert "p.commands.csv" in str(error) and cause in str(error)
    assert len(recording.tracks[0].ticks) == 4


@given(st.integers(0, len(COMMANDS)), st.integers(0, 9), st.binary(max_size=8))
def test_damage_gives_commands_or_a_clear_error(tmp_path_factory, at, removed, inserted):
    damaged = COMMANDS.encode()[:at] + inserted + COMMANDS.encode()[at + removed :]
    results = list(read_each(written(tmp_path_factory.getbasetemp(), damaged)))
    [track] = results[-1].tracks
    assert len(track.ticks) == 4
    assert len(track.commands) == len(track.command_ticks) <= 4


def test_a_real_clients_commands_cross_the_wire_whole(shared):
    file = shared / "clients" / "ys_250fps.commands.csv.gz"
    with gzip.open(file, "rt") as text:
        sent = [tuple(int(row[name]) for name in AS_SENT) for row in csv.DictReader(text)]
    [track] = read_recording(file).tracks
    bodies = (body for records in as_plugin([track]) for body in wire.bodies(records))
    frames = [r for body in bodies for r in wire.decode(body) if isinstance(r, InputFrame)]
    assert np.frombuffer(b"".join(f.packed for f in frames), INPUT)[AS_SENT].tolist() == sent
    assert len(sent) == track.samples["commands"].sum()
