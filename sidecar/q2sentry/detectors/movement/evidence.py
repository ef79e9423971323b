"""Sets one window beside the people and bots that the model knows, for a person to judge."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from q2sentry.detectors.evidence import (
    Facts,
    Histogram,
    Part,
    Path,
    Points,
    Scatter,
    Sentence,
    Series,
)
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, CHANNELS, Packed, unpack
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.geometry import Floats, triangulate
from q2sentry.detectors.movement.model import Assessment, Model, feature_vectors
from q2sentry.detectors.movement.verdict import Verdict
from q2sentry.events import Samples

HUMAN, BOT = 0, 1
_PLANE_POINTS = 200
_REMARKS = 2
# In square roots of shares. Any closer to the people's range is no more than noise.
_LEAST_EXCESS = 0.04


@dataclass(frozen=True)
class _Chart:
    title: str
    unit: str
    phrase: str  # Takes a bin's range.


_CHARTS = {
    "speed": _Chart("Speed", "units/s", "Speed is {} units/s"),
    "speed_change": _Chart("Change of speed in 0.1 s", "%", "Speed changes by {}% in 0.1 s"),
    "course_turn": _Chart("Change of course in 0.1 s", "°", "The course changes by {}° in 0.1 s"),
    "view_turn": _Chart("Turn of the view in 0.1 s", "°", "The view turns by {}° in 0.1 s"),
    "view_jolt": _Chart(
        "Jolt of the view", "°", "The view's turn differs from a smooth one by {}°"
    ),
    "view_reversals": _Chart(
        "Reversals of the view in 0.8 s", "times", "The view reverses {} times in 0.8 s"
    ),
    "slip": _Chart("Angle between view and course", "°", "View and course are {}° apart"),
}
_HABITS = {name: f"the {chart.title.lower()}" for name, chart in _CHARTS.items()} | {
    "zigzag": "how one change of course follows another",
    "view_follows": "how the view turns towards the course",
    "course_follows": "how the course follows a turn of the view",
    "braking": "how the speed changes in a turn",
}


def describe(model: Model, packed: Packed, verdict: Verdict, scores: Points) -> Iterator[Part]:
    whole = packed[: len(packed) - len(packed) % BLOCK_SAMPLES]
    each = features.count_blocks(whole.reshape(-1, BLOCK_SAMPLES, CHANNELS))
    counts = each.sum(axis=0, keepdims=True, dtype=np.uint16)
    assessment, rules = model.assess(counts), model.rules
    if len(packed):
        yield from map(Sentence, _sentences(model, counts, assessment))
    score = "none yet" if verdict.score is None else f"{verdict.score:+.2f}"
    yield Facts(
        {"Score": score, "Samples lost": f"{verdict.feed_loss:.0%}", "Model": model.identity}
    )
    if not len(packed):
        return
    yield Path(_path(unpack(packed)[1]))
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


def _path(samples: Samples) -> list[Any]:
    points = np.column_stack([samples["x"], samples["y"]])
    runs = np.split(points, np.flatnonzero(samples["flags"]))
    return [_rounded(run, 1) for run in runs if len(run)]


def _labels(name: str, more: str = "{}+") -> list[str]:
    ((_, edges),) = features.AXES[name]
    lows = (0, *edges[:-1])
    ranges = [f"{low:g}–{high:g}" for low, high in zip(lows, edges, strict=True)]
    whole = [f"{low:g}" for low in lows]
    return [*(whole if name == "view_reversals" else ranges), more.format(f"{edges[-1]:g}")]


def _histogram(model: Model, counts: Counts, name: str) -> Histogram:
    bands = _rounded(model.arrays["bands"][:, :, features.SPANS[name]], 4)
    return Histogram(
        _CHARTS[name].title,
        _CHARTS[name].unit,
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


def _sentences(model: Model, counts: Counts, assessment: Assessment) -> list[str]:
    usable = model.rules.usable_s(counts)[0]
    kind = "movement" if model.rules.guarded else "play"
    if np.isnan(assessment.score[0]):
        return [
            f"The window holds {usable:.0f} s of usable {kind}.",
            f"A score needs at least {model.rules.least_s:.0f} s.",
        ]
    distances = {"bot": assessment.to_bot[0], "person": assessment.to_human[0]}
    nearer, farther = sorted(distances, key=distances.__getitem__)
    ratio = distances[farther] / max(distances[nearer], 1 / model.scale)
    summary = (
        f"Over {usable:.0f} s of {kind}, the nearest known {farther} is {ratio:.1f} times as far "
        f"from this player as the nearest known {nearer}."
    )
    remarks = sorted(filter(None, (_remark(model, counts, name) for name in _CHARTS)), reverse=True)
    sentences = [text for _, text in remarks[:_REMARKS]]
    if not sentences:
        sentences.append("No single habit of speed, course or view is outside the people's range.")
    if len(sentences) < _REMARKS and assessment.score[0] > 0 and model.arrays["direction"].any():
        habits = ", and then ".join(_weightiest(model, counts))
        sentences.append(f"What weighs most in the score is {habits}.")
    return [*sentences, summary]


def _weightiest(model: Model, counts: Counts) -> list[str]:
    """The two histograms that push furthest towards the bots, along the model's linear axis."""
    vector = feature_vectors(counts, model.histograms, roots=model.roots)[0]
    pushes = (vector - model.arrays["mean"]) * model.arrays["direction"]
    sizes = [features.SPANS[name].stop - features.SPANS[name].start for name in model.histograms]
    totals = np.add.reduceat(pushes, np.cumsum([0, *sizes[:-1]]))
    names = [model.histograms[index] for index in np.argsort(-totals)[:2]]
    return [_HABITS.get(name, "the step size") for name in names]


def _remark(model: Model, counts: Counts, name: str) -> tuple[float, str] | None:
    """The bin that lies furthest outside the people's range, and by how much."""
    player = features.shares(counts, (name,))[0]
    low, high = model.arrays["bands"][HUMAN, :, features.SPANS[name]]
    excess = np.abs(np.sqrt(player) - np.sqrt(np.clip(player, low, high)))
    best = int(excess.argmax())
    if excess[best] < _LEAST_EXCESS:
        return None
    habit = _CHARTS[name].phrase.format(_labels(name, "at least {}")[best])
    return float(excess[best]), (
        f"{habit} for {player[best]:.0%} of the time spent moving; "
        f"for most people it is {100 * low[best]:.0f}–{high[best]:.0%}."
    )
