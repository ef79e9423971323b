"""Holds only the released `python -m q2sentry.aim`."""
