"""Why a file gave no tracks."""

from q2sentry.base.errors import Q2SentryError


class RecordingError(Q2SentryError):
    """One line with the cause. It starts with the file's name once it leaves this package."""


class NotARecordingError(RecordingError):
    """The content is neither a demo nor a track, whatever its name says."""


class LimitError(RecordingError):
    """The file as a whole asks for too much, so no more of it is read."""


class UnsupportedError(RecordingError):
    """A real demo, of a protocol that is not read."""
