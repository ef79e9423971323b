"""Judges movement: samples become histograms, histograms a score, and scores a verdict.

Loading a model and judging need numpy alone. The estimators that fit a model need scikit-learn, so
they are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

from q2sentry.movement.checkpoint import WINDOW_SAMPLES
from q2sentry.movement.judge import MovementJudge, judge_tracks
from q2sentry.movement.model import Model
from q2sentry.movement.model_file import load_model
from q2sentry.movement.verdict import Verdict

if TYPE_CHECKING:
    from q2sentry.movement.isomap import LandmarkIsomap
    from q2sentry.movement.ssvm import SSVM

__all__ = [
    "SSVM",
    "WINDOW_SAMPLES",
    "LandmarkIsomap",
    "Model",
    "MovementJudge",
    "Verdict",
    "judge_tracks",
    "load_model",
]

_ESTIMATORS = {"LandmarkIsomap": "isomap", "SSVM": "ssvm"}


def __getattr__(name: str) -> object:
    if name in _ESTIMATORS:
        return getattr(importlib.import_module(f"{__name__}.{_ESTIMATORS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
