"""Writes a track in the corpus's format, and the files of its commands and hits."""

import gzip
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.errors import attempting
from q2sentry.base.files import replacing
from q2sentry.events import INPUT, TELEPORTED, TICKS_PER_SECOND, Samples, Ticks, Track, sight_of
from q2sentry.sources.recordings.hit_lines import hit_record

TRACK_HEADER = "t,x,y,z,yaw,pitch,state,teleport\n"
_ROWS_AT_ONCE = 10_000
_Columns = Mapping[str, NDArray[Any]]


def track_rows(ticks: Ticks, samples: Samples) -> str:
    return _rows(_movement(ticks, samples))


def write_track(path: Path, track: Track) -> None:
    samples = track.samples
    extras = {name: samples[name] for name in ("commands", "claimed_ms")}
    extras["line_of_sight"] = sight_of(samples)
    known = any(column.any() for column in extras.values())
    _write(path, _table({**_movement(track.ticks, samples), **(extras if known else {})}))


def write_commands(path: Path, track: Track) -> None:
    columns = {name: track.commands[name] for name in INPUT.names or () if name != "connection"}
    _write(path, _table({"t": track.command_ticks / TICKS_PER_SECOND, **columns}))


def write_hits(path: Path, track: Track) -> None:
    records = (hit_record(each) | {"name": track.name} for each in track.hits)
    _write(path, (json.dumps(record, separators=(",", ":")) + "\n" for record in records))


def _movement(ticks: Ticks, samples: Samples) -> _Columns:
    return {
        "t": ticks / TICKS_PER_SECOND,
        **{name: samples[name] for name in ("x", "y", "z", "yaw", "pitch", "state")},
        "teleport": samples["flags"] & TELEPORTED,
    }


def _table(columns: _Columns) -> Iterator[str]:
    yield ",".join(columns) + "\n"
    for start in range(0, len(columns["t"]), _ROWS_AT_ONCE):
        yield _rows({name: each[start : start + _ROWS_AT_ONCE] for name, each in columns.items()})


def _rows(columns: _Columns) -> str:
    """A float gets the fewest digits that read back as the same, and NaN gets none."""
    cells = (np.where(np.isfinite(each), each.astype(str), "") for each in columns.values())
    rows = zip(*(column.tolist() for column in cells), strict=True)
    return "".join(",".join(row) + "\n" for row in rows)


def _write(path: Path, texts: Iterable[str]) -> None:
    """Gzipped where the name ends in `.gz`. The file appears whole or not at all."""
    with attempting(f"write {path}"), replacing(path) as file:
        # No name and no time in the gzip header: the same track gives the same bytes.
        packed = gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix == ".gz" else None
        for text in texts:
            (packed or file).write(text.encode())
        if packed:
            packed.close()
