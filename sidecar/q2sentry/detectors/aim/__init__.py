"""Checks on the input commands. models/aim.md says what each was tested on."""

from q2sentry.detectors.aim.detector import AimDetector

__all__ = ["AimDetector"]
