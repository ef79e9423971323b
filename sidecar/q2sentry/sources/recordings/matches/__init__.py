"""Match files: the tables of one level, in blocks. docs/recordings.md has the format."""

from q2sentry.sources.recordings.matches.blocks import MAGIC, Block, Heading, Member
from q2sentry.sources.recordings.matches.tracks import read_match, tracks_of

__all__ = ["MAGIC", "Block", "Heading", "Member", "read_match", "tracks_of"]
