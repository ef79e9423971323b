"""Rates hits with a one-class SVM per context. docs/detectors.md describes the method."""

from q2sentry.ratings.boundary import Grade, Rating
from q2sentry.ratings.rater import Fit, Rater

__all__ = ["Fit", "Grade", "Rater", "Rating"]
