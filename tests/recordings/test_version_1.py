"""Tracks that version 1 wrote must open for good. Never regenerate the file."""

from q2sentry.sources.recordings.reading import read_recording
from support.needs import ROOT


def test_a_version_1_track_opens():
    recording = read_recording(ROOT / "tests/data/v1/track.csv.gz")

    (track,) = recording.tracks
    assert (track.name, track.caveat, recording.warnings) == ("track", None, [])
    assert track.ticks.tolist() == list(range(50))
    second = track.samples[["x", "y", "z", "yaw", "pitch", "state", "flags"]][1]
    assert second.item() == (1563.875, 1049.375, 352.0, 172.0, 0.0, 0, 0)
