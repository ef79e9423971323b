"""Judges movement: samples become histograms, histograms a score, and scores a verdict.

A player's window is too large to keep three times. So `MovementDetector` holds the one judge, which
makes all three checks on each new block, and the other two detectors report on theirs.
"""

from q2sentry.detectors.movement.detector import MovementDetector
from q2sentry.detectors.movement.judge import MovementJudge
from q2sentry.detectors.movement.loop import LoopDetector
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.second_opinion import SecondOpinionDetector
from q2sentry.detectors.movement.verdict import Verdict

__all__ = [
    "LoopDetector",
    "Model",
    "MovementDetector",
    "MovementJudge",
    "SecondOpinionDetector",
    "Verdict",
]
