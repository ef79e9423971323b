"""Match files: the tables of one level, in blocks.

A file is named <UTC time>_<server>_<map>_<game>-<first tick>.q2match. Each block has four parts:

- Frame: `Q2SM` and the version (u16). Then, as u32, the bytes that follow, those of the heading
  among them, and the CRC-32 of all that follows. Numbers are little-endian.
- Heading: `blocks.Heading`, as JSON in zlib. Its hits lack the commands around their shots, which
  would take more room than all else in a fight. The engine works those out again.
- Columns: one zlib stream. Each is whole numbers of its `unit`, differenced `order` times, with the
  sign as the lowest bit, and split into one run for each byte that `planes` marks.
- Padding: zeros, up to one byte for each row.
"""

from q2sentry.sources.recordings.matches.blocks import MAGIC, Block, Heading, Member
from q2sentry.sources.recordings.matches.tracks import read_match, tracks_of

__all__ = ["MAGIC", "Block", "Heading", "Member", "read_match", "tracks_of"]
