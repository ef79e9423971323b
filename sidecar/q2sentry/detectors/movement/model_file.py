"""A movement model as the bytes of a file, and back."""

from dataclasses import astuple
from typing import Annotated

import numpy as np
from pydantic import Field

from q2sentry.detectors.model_format import Arrays, Layout, Metadata, ModelFormat, Number, require
from q2sentry.detectors.movement import features, habits
from q2sentry.detectors.movement.model import RADIUS, Model, Rules
from q2sentry.detectors.movement.opinion import WEIGHT_STEPS, Opinion, OpinionRules

_ARRAYS: Layout = {
    "mean": ("<f8", ("features",)),
    "direction": ("<f8", ("features",)),
    "points": ("<i2", ("points", "projected")),
    "geodesics": ("<f4", ("points", "landmarks")),
    "mean_squares": ("<f8", ("landmarks",)),
    "axes": ("<f8", ("landmarks", "dimensions")),
    "centres": ("<f8", ("centres", "dimensions")),
    "weights": ("<f8", ("centres",)),
    "bands": ("<f4", (2, 2, features.WIDTH)),
}
# The windows that the model was fitted to, so that more can be added without the recordings.
_EXAMPLES: Layout = {
    "example_counts": ("<u2", ("features", "examples")),
    "example_is_bot": ("|b1", ("examples",)),
    "example_is_varied": ("|b1", ("examples",)),
    "example_group": ("<i4", ("examples",)),
}
_NETS: Layout = {
    "net_first": ("<i2", (habits.WIDTH, "units")),
    "net_scales": ("<f8", ("units",)),
    "net_offsets": ("<f8", ("units",)),
    "net_second": ("<f8", (3, "units")),
    "net_biases": ("<f8", (3,)),
}
_LONGEST = {"points": 20_000, "centres": 5_000, "landmarks": 2_000, "units": 1_000}


class _Settings(Metadata):
    histograms: tuple[str, ...]
    roots: bool
    scale: Annotated[Number, Field(gt=0)]
    neighbours: Annotated[int, Field(gt=0, le=100)]
    humans: int
    gamma: Annotated[Number, Field(gt=0)]
    bias: Number
    rules: Rules
    # The first release wrote neither of these, and passes over them.
    short_margin: Annotated[Number, Field(ge=0)] | None = None
    opinion: OpinionRules | None = None


_FORMAT = ModelFormat(1, _Settings, {**_ARRAYS, **_EXAMPLES}, _LONGEST, _NETS)


def parse_model(data: bytes) -> Model:
    return parse_with_examples(data)[0]


def parse_with_examples(data: bytes) -> tuple[Model, Arrays]:
    settings, arrays = _FORMAT.parse(data)
    own, examples, nets = (
        {name: arrays[name] for name in layout if name in arrays}
        for layout in (_ARRAYS, _EXAMPLES, _NETS)
    )
    require(bool(nets) == bool(settings.opinion), "half of its second opinion is missing")
    fields = dict(settings)
    fields["opinion"] = settings.opinion and Opinion(settings.opinion, nets)
    model = Model(**fields, arrays=own)
    _check(model)
    return model, examples


def encode_model(model: Model, examples: Arrays) -> bytes:
    settings = {name: getattr(model, name) for name in _Settings.model_fields}
    arrays = model.arrays | examples
    if model.opinion:
        settings["opinion"], arrays = model.opinion.rules, arrays | model.opinion.arrays
    return _FORMAT.encode(_Settings.model_construct(**settings), arrays)


def _check(model: Model) -> None:
    arrays, rules = model.arrays, model.rules
    for name in model.histograms:
        require(name in features.SPANS and model.histograms.count(name) == 1, f"histogram {name}")
    bins = sum(features.SPANS[name].stop - features.SPANS[name].start for name in model.histograms)
    (points, projected), (landmarks, dimensions) = arrays["points"].shape, arrays["axes"].shape
    require(len(arrays["mean"]) == bins == projected - 1, "its histograms have the wrong shape")
    require((arrays["bands"] >= 0).all(), "bands holds negative shares")
    require(2 <= dimensions <= landmarks, "wrong number of dimensions")
    require(np.linalg.norm(arrays["points"], axis=1).max() <= RADIUS, "its points are too far out")
    require(0 < model.humans < points, "it needs both people and bots")
    require(model.neighbours <= points, "wrong number of neighbours")
    require(max(map(abs, astuple(rules))) < 1e12, "its rules are absurd")
    require(rules.human_at <= rules.release_at <= rules.flag_at, "its thresholds are out of order")
    require(0 < rules.confirmations <= 100, "wrong number of confirmations")
    require(rules.least_s > 0 and rules.half_trust_s >= 0, "its times are negative")
    if opinion := model.opinion:
        require(opinion.rules.flag_at > 0, "its second opinion flags everybody")
        weights = opinion.arrays["net_first"]
        require(-WEIGHT_STEPS <= weights.min() <= weights.max() <= WEIGHT_STEPS, "absurd weights")
