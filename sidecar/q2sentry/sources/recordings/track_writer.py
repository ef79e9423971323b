"""Writes track files, in the corpus's format."""

import gzip
from pathlib import Path

import numpy as np

from q2sentry.base.errors import attempting
from q2sentry.base.files import replacing
from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, Samples, Ticks, Track, sight_of

TRACK_HEADER = "t,x,y,z,yaw,pitch,state,teleport\n"
TIMED_TRACK_HEADER = "t,x,y,z,yaw,pitch,state,teleport,commands,claimed_ms,line_of_sight\n"
_ROWS_AT_ONCE = 10_000


def track_rows(ticks: Ticks, samples: Samples, timed: bool = False) -> str:
    """One line for each sample, with the fewest digits that read back as the same float32."""
    columns = [(ticks / TICKS_PER_SECOND).astype(str)]
    for field in ("x", "y", "z", "yaw", "pitch"):
        columns.append(np.where(np.isfinite(samples[field]), samples[field].astype(str), ""))
    columns += [samples["state"].astype(str), (samples["flags"] & TELEPORTED).astype(str)]
    if timed:
        columns += [samples["commands"].astype(str), samples["claimed_ms"].astype(str)]
        columns.append(sight_of(samples).astype(str))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return "".join(",".join(row) + "\n" for row in rows)


def write_track(path: Path, track: Track) -> None:
    """Gzipped where the name ends in `.gz`. The file appears whole or not at all."""
    extras = track.samples["commands"], track.samples["claimed_ms"], sight_of(track.samples)
    timed = any(column.any() for column in extras)
    with attempting(f"write {path}"), replacing(path) as file:
        # No name and no time in the gzip header: the same track gives the same bytes.
        packed = gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix == ".gz" else None
        stream = packed or file
        stream.write((TIMED_TRACK_HEADER if timed else TRACK_HEADER).encode())
        for start in range(0, len(track.ticks), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            stream.write(track_rows(track.ticks[part], track.samples[part], timed).encode())
        if packed:
            packed.close()
