"""Why an admin's request was not carried out. The web layer turns each into a status code."""

from collections.abc import Iterable

from q2sentry.base.errors import Q2SentryError


class Invalid(Q2SentryError):
    pass


class NotFound(Q2SentryError):
    pass


class Conflict(Q2SentryError):
    pass


class Unconfirmed(Q2SentryError):
    """The plugin never said whether it kicked."""


# The pages and the command line look for these words, and put the question to the admin.
CONFIRM_IT = " If you mean that, confirm it (--yes on the command line)."
LIFT_OR_KEEP = " Say whether to lift it (--lift-ban or --keep-ban on the command line)."


def ask_first(warnings: Iterable[str | None]) -> None:
    """Refuses with all the warnings at once, so that a confirmation covers none unseen."""
    if text := " ".join(filter(None, warnings)):
        raise Conflict(text + CONFIRM_IT)
