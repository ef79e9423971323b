"""The two public scikit-learn estimators. Training fits them; judging needs numpy alone."""

from q2sentry.movement.isomap import LandmarkIsomap
from q2sentry.movement.ssvm import SSVM

__all__ = ["SSVM", "LandmarkIsomap"]
