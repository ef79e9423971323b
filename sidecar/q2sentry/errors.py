"""The one kind of failure that users are meant to read."""


class Q2SentryError(Exception):
    """Its message names the cause, and the cure where there is one. The CLI prints it as is."""
