"""Why an admin's request was not carried out. The web layer turns each into a status code."""

from q2sentry.base.errors import Q2SentryError


class Invalid(Q2SentryError):
    pass


class NotFound(Q2SentryError):
    pass


class Conflict(Q2SentryError):
    pass


class Unconfirmed(Q2SentryError):
    """The plugin never said whether it kicked."""
