"""Sets one window beside the people and bots that the model knows, for a person to judge."""

from typing import Any

import numpy as np

from q2sentry.movement import features
from q2sentry.movement.features import Counts, Histogram
from q2sentry.movement.geometry import Floats, triangulate
from q2sentry.movement.model import Model
from q2sentry.samples import Samples

_PLANE_POINTS = 200


def describe(model: Model, counts: Counts, samples: Samples) -> dict[str, Any]:
    shown = [h for h in features.HISTOGRAMS if h.name != "step_size"]
    return {
        "path": _path(samples),
        "histograms": [_histogram(model, counts, histogram) for histogram in shown],
        "plane": _plane(model, counts),
        "sentences": [f"The window holds {model.usable_s(counts)[0]:.0f} s of movement."],
    }


def _rounded(values: Floats, digits: int) -> Any:
    return np.round(values.astype(np.float64), digits).tolist()


def _path(samples: Samples) -> list[Any]:
    points = np.column_stack([samples["x"], samples["y"]])
    runs = np.split(points, np.flatnonzero(samples["flags"]))
    return [_rounded(run, 1) for run in runs if len(run)]


def _histogram(model: Model, counts: Counts, histogram: Histogram) -> dict[str, Any]:
    human, bot = _rounded(model.arrays["bands"][:, :, features.SPANS[histogram.name]], 4)
    edges = histogram.edges
    return {
        "title": histogram.title,
        "unit": histogram.unit,
        "labels": [f"{low:g}–{high:g}" for low, high in zip((0, *edges), edges, strict=False)]
        + [f"{edges[-1]:g}+"],
        "player": _rounded(features.shares(counts, (histogram.name,))[0], 4),
        "human": {"low": human[0], "high": human[1]},
        "bot": {"low": bot[0], "high": bot[1]},
    }


def _plane(model: Model, counts: Counts) -> dict[str, Any]:
    arrays = model.arrays

    def known(geodesics: Floats) -> Any:
        some = geodesics[:: -(-len(geodesics) // _PLANE_POINTS)]
        return _rounded(triangulate(some, arrays["mean_squares"], arrays["axes"][:, :2]), 1)

    player = model.assess(counts).plane[0]
    return {
        "player": None if np.isnan(player[0]) else _rounded(player, 1),
        "human": known(arrays["geodesics"][: model.humans]),
        "bot": known(arrays["geodesics"][model.humans :]),
    }
