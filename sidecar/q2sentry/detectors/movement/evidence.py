"""Sets one window beside the people and bots that the model knows, for a person to judge."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, CHANNELS, Packed, unpack
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.geometry import Floats, triangulate
from q2sentry.detectors.movement.model import Assessment, Model
from q2sentry.detectors.movement.traits import comparisons
from q2sentry.detectors.movement.verdict import Verdict
from q2sentry.evidence.parts import (
    Facts,
    Histogram,
    Part,
    Path,
    Points,
    Scatter,
    Sentence,
    Series,
)

HUMAN, BOT = 0, 1
_PLANE_POINTS = 200

# Each chart's title and unit.
_CHARTS = {
    "speed": ("Speed", "units/s"),
    "speed_change": ("Change of speed in 0.1 s", "%"),
    "course_turn": ("Change of course in 0.1 s", "°"),
    "view_turn": ("Turn of the view in 0.1 s", "°"),
    "view_jolt": ("Jolt of the view", "°"),
    "view_reversals": ("Reversals of the view in 0.8 s", "times"),
    "slip": ("Angle between view and course", "°"),
}


def describe(model: Model, packed: Packed, verdict: Verdict, scores: Points) -> Iterator[Part]:
    whole = packed[: len(packed) - len(packed) % BLOCK_SAMPLES]
    each = features.count_blocks(whole.reshape(-1, BLOCK_SAMPLES, CHANNELS))
    counts = each.sum(axis=0, keepdims=True, dtype=np.uint16)
    assessment, rules = model.assess(counts), model.rules
    if len(packed):
        yield Sentence(_summary(model, counts, assessment))
    if not np.isnan(assessment.score[0]):
        yield from comparisons(model, counts)
    score = "none yet" if verdict.score is None else f"{verdict.score:+.2f}"
    yield Facts(
        {"Score": score, "Samples lost": f"{verdict.feed_loss:.0%}", "Model": model.identity}
    )
    if not len(packed):
        return
    yield path_of(packed)
    if scores:
        caption = (
            f"Higher is more bot-like. A flag starts above the dashed line, at "
            f"{rules.flag_at:+.2f}, and ends when the score falls below {rules.release_at:+.2f}."
        )
        yield Series("Score over time", scores, rules.flag_at, caption)
    yield _plane(model, assessment)
    yield from (_histogram(model, counts, name) for name in _CHARTS)


def _rounded(values: Floats, digits: int) -> Any:
    return np.round(values.astype(np.float64), digits).tolist()


def path_of(packed: Packed) -> Path:
    _, samples = unpack(packed)
    points = np.column_stack([samples["x"], samples["y"]])
    runs = np.split(points, np.flatnonzero(samples["flags"]))
    return Path([_rounded(run, 1) for run in runs if len(run)])


def _labels(name: str) -> list[str]:
    ((_, edges),) = features.AXES[name]
    lows = (0, *edges[:-1])
    ranges = [f"{low:g}–{high:g}" for low, high in zip(lows, edges, strict=True)]
    whole = [f"{low:g}" for low in lows]
    return [*(whole if name == "view_reversals" else ranges), f"{edges[-1]:g}+"]


def _histogram(model: Model, counts: Counts, name: str) -> Histogram:
    bands = _rounded(model.arrays["bands"][:, :, features.SPANS[name]], 4)
    return Histogram(
        *_CHARTS[name],
        _labels(name),
        player=_rounded(features.shares(counts, (name,))[0], 4),
        human=dict(zip(("low", "high"), bands[HUMAN], strict=True)),
        bot=dict(zip(("low", "high"), bands[BOT], strict=True)),
    )


def _plane(model: Model, assessment: Assessment) -> Scatter:
    arrays = model.arrays

    def known(geodesics: Floats) -> Any:
        some = geodesics[:: -(-len(geodesics) // _PLANE_POINTS)]
        plane = triangulate(some, arrays["mean_squares"], arrays["axes"][:, :2])
        return _rounded(plane / model.scale, 3)

    player = assessment.plane[0] / model.scale
    return Scatter(
        player=None if np.isnan(player[0]) else _rounded(player, 3),
        human=known(arrays["geodesics"][: model.humans]),
        bot=known(arrays["geodesics"][model.humans :]),
    )


def _summary(model: Model, counts: Counts, assessment: Assessment) -> str:
    usable = model.rules.usable_s(counts)[0]
    kind = "movement" if model.rules.guarded else "play"
    if np.isnan(assessment.score[0]):
        least_s = model.rules.least_s
        return f"There are {usable:.0f} s of usable {kind}, and a score needs {least_s:.0f} s."
    if assessment.score[0] >= model.rules.release_at:
        like = "is more like that of known bots than that of any known person"
    elif assessment.score[0] < model.rules.human_at:
        like = "is more like that of known people than that of known bots"
    else:
        like = "lies between that of known people and known bots"
    return f"Over {usable:.0f} s of {kind}, this player's way of running and turning {like}."
