"""Why a map cannot be used."""

from q2sentry.base.errors import Q2SentryError


class MapError(Q2SentryError):
    """Its message continues a sentence that starts with the file's name."""
