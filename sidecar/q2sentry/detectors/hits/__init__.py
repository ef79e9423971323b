"""Rates hits with a one-class SVM per context. docs/hits.md describes the method."""

from q2sentry.detectors.hits.boundary import Grade, Rating
from q2sentry.detectors.hits.rater import Fit, Rater
from q2sentry.detectors.hits.tally import HitTally

__all__ = ["Fit", "Grade", "HitTally", "Rater", "Rating"]
