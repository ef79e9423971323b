"""Reads the file of input commands that lies beside a track."""

import io
from typing import NamedTuple

import numpy as np

from q2sentry.base.csv_files import Header, as_text, find_header
from q2sentry.events import INPUT, TICKS_PER_SECOND, Inputs, Ticks
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.grid import Seconds
from q2sentry.sources.recordings.limits import MAX_USELESS_LINES, Budget
from q2sentry.sources.recordings.number_rows import (
    MAX_SECONDS,
    MAX_VALUE,
    NumberRows,
    Table,
    require,
)
from q2sentry.sources.recordings.unpacking import Content

REQUIRED = ("t", "msec", "buttons", "pitch", "yaw")
COLUMNS = ("t", *(name for name in INPUT.names or () if name != "connection"))


class CommandsHeader(NamedTuple):
    header: Header


def commands_header(head: bytes) -> CommandsHeader | None:
    """None where these are no commands. Raises where they nearly are."""
    header = find_header(as_text(io.BytesIO(head)), REQUIRED, {"time": "t", "seconds": "t"})
    if header is None or not {"msec", "buttons"} <= set(header.names):
        return None
    if header.lacking:
        raise RecordingError(
            f"the header on line {header.line} has no column {header.lacking[0]}; "
            f"commands need {', '.join(REQUIRED)}"
        )
    for name in COLUMNS:
        if (count := header.names.count(name)) > 1:
            raise RecordingError(f"the header has {count} columns {name}; keep one")
    return CommandsHeader(header)


def read_commands(
    content: Content, kind: CommandsHeader, budget: Budget, warnings: list[str]
) -> tuple[Ticks, Inputs]:
    names = kind.header.names
    columns = {name: names.index(name) for name in COLUMNS if name in names}
    rows, needed = NumberRows(content, kind.header, columns, COLUMNS, warnings), len(REQUIRED)
    seconds: list[Seconds] = [np.empty(0)]
    parts, blank_lines = [np.empty(0, INPUT)], []
    for table in rows:
        budget.spend_commands(len(table))
        filled = np.isfinite(table[:, [*map(COLUMNS.index, REQUIRED)]]).sum(axis=1)
        blank_lines += table[filled < needed, -1].tolist()
        if len(blank_lines) + rows.text_lines > MAX_USELESS_LINES:
            raise LimitError(
                f"has more than the limit of {MAX_USELESS_LINES:,} lines with no command"
            )
        parts.append(_commands(table)[filled == needed])
        seconds.append(table[filled == needed, 0])
    if blank_lines:
        warnings.append(
            f"left out {len(blank_lines)} row(s) without {', '.join(REQUIRED)}, "
            f"the first on line {blank_lines[0]:.0f}"
        )
    ticks = np.rint(np.concatenate(seconds) * TICKS_PER_SECOND).astype(np.int64)
    if (np.diff(ticks) < 0).any():
        # Only the order of the rows tells which of a tick's commands came first.
        raise RecordingError("its rows are out of order; commands must stand as they arrived")
    commands = np.concatenate(parts)
    if "number" not in columns:
        commands["number"] = np.arange(len(commands))
    return ticks, commands


def _commands(table: Table) -> Inputs:
    commands = np.zeros(len(table), INPUT)
    require(table, 0, "t", np.abs(table[:, 0]) < MAX_SECONDS, "a time in seconds")
    for place, name in enumerate(COLUMNS[1:], 1):
        values = table[:, place]
        if INPUT[name].kind == "f":
            require(table, place, name, np.abs(values) <= MAX_VALUE, "a finite number")
            commands[name] = np.nan_to_num(values)
            continue
        bounds = np.iinfo(INPUT[name])
        # An angle means the same with a sign and without.
        low, high = bounds.min, 0xFFFF if name.startswith(("pitch", "yaw")) else bounds.max
        whole = values == values.round().clip(low, high)
        require(table, place, name, whole, f"a whole number from {low} to {high}")
        commands[name] = np.nan_to_num(values).astype(np.int64)
    return commands
