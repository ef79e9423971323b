"""Reads a track file, however a person or a spreadsheet saved it.

It takes the usual delimiters, decimal commas, UTF-16, any case or order of the header, extra
columns, title rows and unsorted rows. It refuses what is ambiguous, such as an unexplained `1,234`,
two places at one `t`, or `t (ms)`.
"""

import io

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.csv_files import Header, as_text, find_header
from q2sentry.events import (
    SAMPLE,
    SIGHT_SHIFT,
    TELEPORTED,
    TICKS_PER_SECOND,
    Samples,
    Sight,
    State,
    Track,
)
from q2sentry.sources.recordings import number_rows
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.grid import Seconds, rate_caveat, to_grid
from q2sentry.sources.recordings.limits import MAX_USELESS_LINES, Budget
from q2sentry.sources.recordings.number_rows import MAX_SECONDS, MAX_VALUE, NumberRows, Table
from q2sentry.sources.recordings.unpacking import Content

REQUIRED = ("t", "x", "y", "z")
TIMING = ("commands", "claimed_ms")
COLUMNS = (*REQUIRED, "yaw", "pitch", "state", "teleport", "line_of_sight", *TIMING)
_DEGREES = ("degrees", "deg", "°", "\ufffd")  # The last is a ° in an 8-bit code page.
_UNITS = {"t": ("seconds", "s", "sec", "secs"), "yaw": _DEGREES, "pitch": _DEGREES}


def track_header(head: bytes) -> Header | None:
    """None where this is no track. Raises where it nearly is one."""
    header = find_header(as_text(io.BytesIO(head)), REQUIRED, {"time": "t", "seconds": "t"})
    # Logs of other things, such as hits, also have a time and a place.
    if header is None or {"attacker", "victim"} <= set(header.names):
        return None
    if header.lacking:
        raise RecordingError(
            f"the header on line {header.line} has no column {header.lacking[0]}; "
            "a track needs t, x, y and z"
        )
    for name, index in _columns(header).items():
        if (count := header.names.count(name)) > 1:
            raise RecordingError(f"the header has {count} columns {name}; keep one")
        if name in _UNITS and (unit := header.units[index]) not in (None, *_UNITS[name]):
            raise RecordingError(f"column {name} is in {unit!r}; convert it to {_UNITS[name][0]}")
    return header


def _columns(header: Header) -> dict[str, int]:
    # Either timing column alone says nothing, and is likelier somebody's own.
    known = COLUMNS if set(TIMING) <= set(header.names) else COLUMNS[: -len(TIMING)]
    return {name: header.names.index(name) for name in known if name in header.names}


def read_track(
    content: Content, header: Header, name: str, budget: Budget, warnings: list[str]
) -> Track:
    rows = NumberRows(content, header, _columns(header), COLUMNS, warnings)
    parts, useless = [], 0
    for table in rows:
        budget.spend_samples(len(table))
        complete = int(np.isfinite(table[:, : len(REQUIRED)]).all(axis=1).sum())
        useless += len(table) - 2 * complete
        if useless + rows.text_lines > MAX_USELESS_LINES:
            raise LimitError(
                f"has more than the limit of {MAX_USELESS_LINES:,} lines with no sample"
            )
        parts.append((table[:, 0].copy(), _samples(table), table[:, -1].astype(np.int64)))
    if not any(len(part[0]) for part in parts):
        raise RecordingError("has a track's header but no samples")
    seconds, samples, line_numbers = map(np.concatenate, zip(*parts, strict=True))
    del parts

    placed = np.isfinite(samples["x"]) & np.isfinite(samples["y"]) & np.isfinite(samples["z"])
    usable = placed & np.isfinite(seconds)
    if not usable.any():
        raise RecordingError("has no row with all of t, x, y and z")
    if not usable.all():
        warnings.append(
            f"left out {np.count_nonzero(~usable)} row(s) without t, x, y or z, "
            f"the first on line {line_numbers[~usable][0]}"
        )
    seconds, samples = _in_order(seconds[usable], samples[usable], line_numbers[usable], warnings)
    ticks, samples = to_grid(seconds, samples)
    # Only a sidecar writes timing, and it samples every tick: its gaps are lost datagrams.
    recorded = "commands" in rows.columns and np.array_equal(ticks / TICKS_PER_SECOND, seconds)
    return Track(name, 0, ticks, samples, caveat=None if recorded else rate_caveat(seconds))


def _samples(table: Table) -> Samples:
    def require(name: str, valid: NDArray[np.bool_], expected: str) -> None:
        number_rows.require(table, COLUMNS.index(name), name, valid, expected)

    column = dict(zip(COLUMNS, table.T, strict=False))
    samples = np.zeros(len(table), SAMPLE)
    require("t", np.abs(column["t"]) < MAX_SECONDS, "a time in seconds")
    for name in ("x", "y", "z", "yaw", "pitch"):
        require(name, np.abs(column[name]) <= MAX_VALUE, "a finite number")
        samples[name] = column[name]
    require("state", np.isin(column["state"], list(State)), "0, 1 or 2")
    require("teleport", np.isin(column["teleport"], (0, 1)), "0 or 1")
    require("line_of_sight", np.isin(column["line_of_sight"], list(Sight)), "0, 1, 2 or 3")
    for name in TIMING:
        whole = column[name] == column[name].round().clip(0, 0xFFFF)
        require(name, whole, "a whole number from 0 to 65535")
        samples[name] = np.nan_to_num(column[name])
    samples["state"] = np.nan_to_num(column["state"])
    samples["flags"] = np.where(column["teleport"] == 1, TELEPORTED, 0)
    samples["flags"] |= np.nan_to_num(column["line_of_sight"]).astype(np.uint8) << SIGHT_SHIFT
    return samples


def _in_order(
    seconds: Seconds, samples: Samples, line_numbers: NDArray[np.int64], warnings: list[str]
) -> tuple[Seconds, Samples]:
    if (np.diff(seconds) > 0).all():
        return seconds, samples
    order = np.argsort(seconds, kind="stable")
    seconds, samples, line_numbers = seconds[order], samples[order], line_numbers[order]
    repeated = np.diff(seconds) == 0
    moved = np.any([np.diff(samples[axis].astype(np.float64)) != 0 for axis in "xyz"], axis=0)
    if (clashes := np.flatnonzero(repeated & moved)).size:
        first, second = line_numbers[clashes[0] : clashes[0] + 2]
        raise RecordingError(
            f"lines {first} and {second} give different places for t = {seconds[clashes[0]]:g}; "
            "a track holds one player, and t must neither start again nor be rounded"
        )
    if (np.diff(order) < 0).any():
        warnings.append("its rows are out of order, and were sorted by t")
    if repeated.any():
        warnings.append(f"left out {np.count_nonzero(repeated)} repeated row(s)")
    keep = np.concatenate([[True], ~repeated])
    return seconds[keep], samples[keep]
