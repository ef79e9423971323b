"""Fight folders: one player's view, the others' places and the hits. See docs/recordings.md."""

from q2sentry.sources.recordings.fights.tables import is_fight
from q2sentry.sources.recordings.fights.track import read_fight

__all__ = ["is_fight", "read_fight"]
