"""Turns demos and track files into tracks on the 10 Hz grid. See docs/recordings.md."""

from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.folders import FoundFiles, find_recordings
from q2sentry.sources.recordings.reading import Recording, read_each, read_recording
from q2sentry.sources.recordings.track_writer import (
    TIMED_TRACK_HEADER,
    TRACK_HEADER,
    track_rows,
    write_track,
)

__all__ = [
    "TIMED_TRACK_HEADER",
    "TRACK_HEADER",
    "FoundFiles",
    "Recording",
    "RecordingError",
    "find_recordings",
    "read_each",
    "read_recording",
    "track_rows",
    "write_track",
]
