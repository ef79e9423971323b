"""Recognises a demo, and feeds its length-prefixed blocks to the right decoder."""

import struct
from collections.abc import Iterator
from enum import Enum, auto

from q2sentry.events import Track
from q2sentry.sources.recordings.demos import dm2, mvd2
from q2sentry.sources.recordings.demos.players import level_tracks
from q2sentry.sources.recordings.errors import LimitError, RecordingError, UnsupportedError
from q2sentry.sources.recordings.limits import Budget
from q2sentry.sources.recordings.unpacking import Content

_MAX_BLOCK_BYTES = 1 << 18  # Engines stay within 64 KiB.
_EARLY_SERVER_DATA = 7  # The message's number in protocol 25.


class DemoFormat(Enum):
    DM2 = auto()
    MVD2 = auto()


def demo_format(head: bytes) -> DemoFormat | None:
    """None where this is no demo. Raises for a demo of a protocol that is not read."""
    if head.startswith(mvd2.MAGIC):
        return DemoFormat.MVD2
    if len(head) < 9:
        return None
    size, message, protocol = struct.unpack_from("<iBi", head)
    if not (13 <= size <= _MAX_BLOCK_BYTES and 0 < protocol < 1 << 16):
        return None
    if message == dm2.SERVER_DATA or (message == _EARLY_SERVER_DATA and protocol < 34):
        dm2.dialect_of(protocol)
        return DemoFormat.DM2
    return None


def read_demo(
    content: Content, kind: DemoFormat, budget: Budget, warnings: list[str]
) -> list[Track]:
    decoder = dm2.Dm2Decoder(budget) if kind is DemoFormat.DM2 else mvd2.Mvd2Decoder(budget)
    blocks = _Blocks(content, kind)
    try:
        for block in blocks:
            _decode(decoder, block, blocks.offset)
    except UnsupportedError as error:
        if not decoder.levels:
            raise
        warnings.append(f"read only up to a later level, where {error}")
        blocks.ending = _Ending.MARKED

    levels = [level for level in decoder.levels if level.frames]
    if not levels:
        raise RecordingError("ends before its first frame")
    # `serverrecord` writes no end marker.
    needs_marker = kind is DemoFormat.MVD2 or not levels[-1].sees_everybody
    if blocks.ending is _Ending.CUT or (blocks.ending is _Ending.UNMARKED and needs_marker):
        warnings.append(f"is cut short; read {sum(len(level.frames) for level in levels):,} frames")
    warnings += [template.format(count) for template, count in decoder.warnings.items()]
    tracks: list[Track] = []
    frames_before = 0
    for number, level in enumerate(levels, 1):
        tracks += level_tracks(level, number if len(levels) > 1 else 0, frames_before)
        frames_before += len(level.frames) * (kind is DemoFormat.DM2)
    return tracks


def _decode(decoder: dm2.Dm2Decoder | mvd2.Mvd2Decoder, block: bytes, offset: int) -> None:
    try:
        if decoder.decode(block) > len(block):
            raise IndexError
    except (IndexError, struct.error):
        raise _damaged(offset, "a message does not fit its block") from None
    except (LimitError, UnsupportedError):
        raise
    except RecordingError as error:
        raise _damaged(offset, str(error)) from None


def _damaged(offset: int, cause: str) -> RecordingError:
    return RecordingError(f"is damaged in the block at byte {offset:,}: {cause}")


class _Ending(Enum):
    MARKED = auto()
    UNMARKED = auto()
    CUT = auto()


class _Blocks:
    def __init__(self, content: Content, kind: DemoFormat) -> None:
        self._content = content
        self._multi_view = kind is DemoFormat.MVD2
        self.offset = len(mvd2.MAGIC) if self._multi_view else 0
        self.ending = _Ending.CUT

    def __iter__(self) -> Iterator[bytes]:
        stream = self._content
        read = stream.read
        read(self.offset)
        width, marker = (2, b"\0\0") if self._multi_view else (4, b"\xff\xff\xff\xff")
        while (prefix := read(width)) != marker:
            if not prefix and not self._content.cut_short:
                self.ending = _Ending.UNMARKED
            size = int.from_bytes(prefix, "little")
            if len(prefix) < width:
                return
            if size > _MAX_BLOCK_BYTES:
                raise _damaged(self.offset, f"it claims a length of {size:,} bytes")
            # One empty block is harmless. A run of zeros is what a crash leaves on a disk.
            block = read(size)
            if len(block) < size or (not size and not any(stream.peek(width)[:width])):
                return
            yield block
            self.offset += width + size
        self.ending = _Ending.MARKED
        read(1)  # A gzip or zip checksum is only checked at the very end.
