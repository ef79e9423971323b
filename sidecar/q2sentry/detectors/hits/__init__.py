"""Rates hits with a one-class SVM per context. docs/detectors.md describes the method."""

from q2sentry.detectors.hits.boundary import Grade, Rating
from q2sentry.detectors.hits.detector import HitDetector
from q2sentry.detectors.hits.rater import Fit, Rater

__all__ = ["Fit", "Grade", "HitDetector", "Rater", "Rating"]
