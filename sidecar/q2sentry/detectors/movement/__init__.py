"""Judges movement: samples become histograms, histograms a score, and scores a verdict."""

from q2sentry.detectors.movement.detector import MovementDetector
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.verdict import Verdict

__all__ = ["Model", "MovementDetector", "MovementJudge", "Verdict"]
