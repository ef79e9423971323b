"""A match file is a row of blocks, each whole by itself, so a crash spoils only the last."""

import contextlib
import json
import os
import struct
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from q2sentry.base.errors import explain
from q2sentry.events import INPUT, SAMPLE, Match, ReportedHit, Ticks
from q2sentry.sources.recordings.errors import LimitError, RecordingError, UnsupportedError
from q2sentry.sources.recordings.hit_lines import hit_record, parse_hit_record
from q2sentry.sources.recordings.limits import MAX_BLOCK_BYTES, MAX_BLOCK_ROWS, MIB
from q2sentry.sources.recordings.matches import columns

MAGIC = b"Q2SM"
TABLES = {"samples": SAMPLE, "commands": INPUT}
_VERSION = 1
# Magic, version, the bytes that follow, those of the heading among them, and their CRC.
_FRAME = struct.Struct("<4sHIII")
_MOST_COLUMNS = 64
_LARGEST_HEADING = 16 * MIB
_U32 = Annotated[int, Field(ge=0, lt=1 << 32)]


class Member(NamedTuple):
    """A connection in the match. It has no address."""

    connection: _U32
    slot: _U32
    name: Annotated[str, Field(max_length=64)]
    visitor: Annotated[str, Field(pattern="^[0-9a-f]{10}$")]  # The player's id.
    visit: _U32  # Counts that visitor's connections.
    server_bot: bool


class Heading(BaseModel):
    """All of a block but its rows."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    match: Match
    table: str
    rows: Annotated[int, Field(ge=0)]
    first_tick: _U32
    last_tick: _U32
    layouts: Annotated[list[columns.Layout], Field(max_length=_MOST_COLUMNS, fail_fast=True)]
    members: Annotated[list[Member], Field(fail_fast=True)] = []
    hits: Annotated[list[dict[str, Any]], Field(fail_fast=True)] = []


class _Cast(BaseModel):
    model_config = ConfigDict(defer_build=True)

    members: Annotated[list[Member], Field(fail_fast=True)] = []


@dataclass(frozen=True)
class Block:
    """Some seconds of one table. A block of samples also says who played, and has the hits."""

    match: Match
    table: str
    ticks: Ticks
    rows: NDArray[np.void]
    members: Sequence[Member] = ()
    hits: Sequence[ReportedHit] = ()

    def encode(self) -> "Stored":
        order = np.argsort(self.rows["connection"], kind="stable")
        rows = self.rows.take(order)
        packed = [columns.pack("tick", self.ticks[order].astype("<u4"))]
        packed += [columns.pack(name, rows[name]) for name in rows.dtype.names or ()]
        ticks = np.append(self.ticks, [each.after_tick for each in self.hits])
        heading = Heading(
            match=self.match,
            table=self.table,
            rows=len(rows),
            first_tick=int(ticks.min()),
            last_tick=int(ticks.max()),
            layouts=[layout for layout, _ in packed],
            members=list(self.members),
            hits=[hit_record(each) for each in self.hits],
        )
        head = zlib.compress(heading.model_dump_json(exclude_defaults=True).encode())
        # Looking further back than the last byte finds little in such noise, and takes far longer.
        packer = zlib.compressobj(strategy=zlib.Z_RLE)
        body = head + packer.compress(b"".join(data for _, data in packed)) + packer.flush()
        return Stored(heading, _framed(body, len(head), len(rows)))


class Stored(NamedTuple):
    """A block as it is in a file."""

    heading: Heading
    data: bytes
    heading_size: int = 0  # Unpacked, where it was read.

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Reads only the heading."""
        if len(data) < _FRAME.size:
            raise RecordingError("it is cut short")
        _, _, _, head_size, checksum = _FRAME.unpack_from(data)
        body = memoryview(data)[_FRAME.size :]
        if zlib.crc32(body) != checksum:
            raise RecordingError("its checksum is wrong")
        head = _inflated(body[:head_size], _LARGEST_HEADING)
        try:
            heading = Heading.model_validate_json(head)
        except ValidationError as error:
            raise RecordingError(explain(error)[0]) from None
        if heading.rows > min(len(body), MAX_BLOCK_ROWS):
            raise LimitError(
                f"has a block past the limit of {MAX_BLOCK_ROWS:,} rows, or of one for each byte"
            )
        return cls(heading, data, len(head))

    def renamed(self, visitors: Collection[str], name: str) -> "Stored":
        """With that name for those visitors, and all else as it was."""
        if all(member.visitor not in visitors for member in self.heading.members):
            return self
        head_size, body = _FRAME.unpack_from(self.data)[3], memoryview(self.data)[_FRAME.size :]
        fields = json.loads(_inflated(body[:head_size], _LARGEST_HEADING))
        fields["members"] = [
            member._replace(name=name) if member.visitor in visitors else member
            for member in self.heading.members
        ]
        head = zlib.compress(json.dumps(fields, separators=(",", ":")).encode())
        return Stored.parse(_framed(head + body[head_size:], len(head), self.heading.rows))

    def decode(self) -> Block:
        """Columns of a later release are passed over, and those that an earlier one lacks are 0."""
        heading, head_size = self.heading, _FRAME.unpack_from(self.data)[3]
        table = np.zeros(heading.rows, TABLES[heading.table])
        ticks = np.zeros(heading.rows, np.int64)
        sizes = [layout.size(heading.rows) for layout in heading.layouts]
        if sum(sizes) > 2 * table.nbytes + ticks.nbytes:
            raise RecordingError("its columns are too wide")
        body = memoryview(self.data)[_FRAME.size + head_size :]
        packed, end = memoryview(_inflated(body, sum(sizes))), 0
        targets = {"tick": ticks, **{name: table[name] for name in table.dtype.names or ()}}
        try:
            for layout, size in zip(heading.layouts, sizes, strict=True):
                start, end = end, end + size
                if (target := targets.get(layout.name)) is not None:
                    values = columns.unpack(layout, packed[start:end], heading.rows)
                    np.copyto(target, values, "safe")
            hits = [parse_hit_record(record) for record in heading.hits]
        except (ValueError, TypeError) as error:
            raise RecordingError(str(error)) from None
        return Block(heading.match, heading.table, ticks, table, heading.members, hits)


def split(stream: IO[bytes]) -> Iterator[bytes]:
    """Each block's bytes. Raises EOFError where something other than a whole block follows."""
    while frame := stream.read(_FRAME.size):
        if len(frame) < _FRAME.size or not frame.startswith(MAGIC):
            raise EOFError
        _, version, size, _, _ = _FRAME.unpack(frame)
        if version > _VERSION:
            raise UnsupportedError(
                f"is a match file of format {version}, and this q2sentry reads {_VERSION}; upgrade"
            )
        if size > MAX_BLOCK_BYTES or len(body := stream.read(size)) < size:
            raise EOFError
        yield frame + body


def members_in(stream: IO[bytes]) -> Iterator[Member]:
    """Quick, since it reads only headings. Those of blocks that are cut short count too."""
    while len(frame := stream.read(_FRAME.size)) == _FRAME.size and frame.startswith(MAGIC):
        _, _, size, head_size, _ = _FRAME.unpack(frame)
        if not head_size <= size <= MAX_BLOCK_BYTES:
            return
        with contextlib.suppress(RecordingError, ValidationError):
            head = _inflated(memoryview(stream.read(head_size)), _LARGEST_HEADING)
            yield from _Cast.model_validate_json(head).members
        stream.seek(size - head_size, os.SEEK_CUR)


def _framed(body: bytes, head_size: int, rows: int) -> bytes:
    # A reader refuses more rows than bytes, which players who stand still would otherwise give.
    body = body.ljust(rows, b"\0")
    return _FRAME.pack(MAGIC, _VERSION, len(body), head_size, zlib.crc32(body)) + body


def _inflated(packed: memoryview, most: int) -> bytes:
    try:
        inflated = zlib.decompressobj().decompress(packed, most + 1)
    except zlib.error as error:
        raise RecordingError(f"its compressed data is damaged ({error})") from None
    if len(inflated) > most:
        raise RecordingError("it unpacks to more than it may")
    return inflated
