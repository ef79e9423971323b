"""Judges movement: samples become histograms, histograms a score, and scores a verdict."""

from q2sentry.detectors.movement.checkpoint import WINDOW_SAMPLES
from q2sentry.detectors.movement.judge import MovementJudge, judge_tracks
from q2sentry.detectors.movement.model import Model
from q2sentry.detectors.movement.verdict import Verdict

__all__ = ["WINDOW_SAMPLES", "Model", "MovementJudge", "Verdict", "judge_tracks"]
