"""Advisory checks on input commands. docs/aim.md says what each was tested on."""

from q2sentry.detectors.aim.finding import CHECKS, Finding
from q2sentry.detectors.aim.watch import AimWatch

__all__ = ["CHECKS", "AimWatch", "Finding"]
