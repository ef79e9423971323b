"""Tells from a member's first bytes, never from its name, what it holds."""

import io

from q2sentry.base.csv_files import Header, as_text
from q2sentry.sources.recordings.command_files import CommandsHeader, commands_header
from q2sentry.sources.recordings.demos import DemoFormat, demo_format
from q2sentry.sources.recordings.errors import NotARecordingError, RecordingError
from q2sentry.sources.recordings.file_names import (
    named_like_demo,
    named_like_match,
    named_like_table,
    part_named,
)
from q2sentry.sources.recordings.matches import MAGIC
from q2sentry.sources.recordings.track_reader import track_header
from q2sentry.sources.recordings.unpacking import Content

_OTHER_ARCHIVES = {
    b"7z\xbc\xaf": "7z",
    b"Rar!": "rar",
    b"\xfd7zXZ": "xz",
    b"BZh": "bzip2",
    b"\x28\xb5\x2f\xfd": "zstd",
}


class HitLines:
    """The format of hit_lines.py."""


class MatchBlocks:
    """The format of matches/."""


def identify(
    content: Content, name: str
) -> DemoFormat | Header | CommandsHeader | HitLines | MatchBlocks:
    """The name decides only whether foreign content is an error or is plainly no recording."""
    head = content.head
    if head.startswith(MAGIC):
        return MatchBlocks()
    first = as_text(io.BytesIO(head), "ignore").read().lstrip().partition("\n")[0]
    if first.startswith("{") and '"attacker"' in first and '"commands"' in first:
        return HitLines()
    if kind := demo_format(head) or commands_header(head) or track_header(head):
        return kind
    if part_named(name) == "hits":  # Reading it says what is wrong.
        return HitLines()

    if head.strip() and part_named(name) == "commands":
        raise RecordingError("has no header with the columns t, msec, buttons, pitch and yaw")
    if not head.strip():
        cause = "is cut short before its first sample" if content.cut_short else "is empty"
    elif kinds := [kind for magic, kind in _OTHER_ARCHIVES.items() if head.startswith(magic)]:
        cause = f"is packed as {kinds[0]}, and only gzip and zip are read; unpack it first"
    else:
        cause = "is neither a Quake 2 demo nor a track with the columns t, x, y and z"
    # A table with a header of its own is about something else. One without may be a track.
    broken_table = named_like_table(name) and not any(map(str.isalpha, first))
    if named_like_demo(name) or named_like_match(name) or broken_table:
        raise RecordingError(cause)
    raise NotARecordingError(cause)
