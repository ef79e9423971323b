"""Counts and grades each player's hits. It accuses nobody."""

from q2sentry.detectors.hits.detector import HitDetector

__all__ = ["HitDetector"]
