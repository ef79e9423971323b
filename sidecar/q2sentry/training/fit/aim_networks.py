"""Fits networks to tell people's hits from the same hits with an assist laid over them."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.aim.model import Networks
from q2sentry.detectors.aim.readings import read
from q2sentry.events import HitKind
from q2sentry.geometry import Floats
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.simulate import aim_assists as assists
from q2sentry.training.simulate.aim_conditions import any_conditions, any_odd_hand, any_recording
from q2sentry.training.simulate.aiming import Change, in_turn

_TRIGGER = 4
# The change to a hit, how many examples it makes, and their class: 0 for people, else a sign.
_MIXTURE: tuple[tuple[Change, int, int], ...] = (
    (in_turn(any_conditions, any_recording), 11, 0),
    (any_odd_hand, 5, 0),
    (in_turn(any_conditions, assists.any_snap, any_recording), 5, 1),
    (in_turn(any_conditions, assists.any_silent, any_recording), 3, 2),
    (in_turn(any_conditions, assists.any_lock, any_recording), 7, 3),
    (in_turn(any_conditions, assists.any_trigger, any_recording), 4, _TRIGGER),
)
_LEAST_EXAMPLES = 200


class Rows(NamedTuple):
    measures: Floats
    classes: NDArray[np.int64]


class Lessons(NamedTuple):
    aim: Rows
    trigger: Rows


def lessons(series: HitSeries, random: Generator) -> Lessons:
    hits, labels = list(series.hits), [0] * len(series.hits)
    for aiming in series.aimings:
        if aiming is None or aiming.hit.kind is not HitKind.INSTANT:
            continue
        for change, count, label in _MIXTURE:
            for _ in range(count if series.shows_trigger or label != _TRIGGER else 0):
                hits.append(change(aiming, random).as_hit())
                labels.append(label)
    readings, classes = read(hits), np.array(labels)
    aimed = readings.aimed & (classes != _TRIGGER)
    pressed = readings.pressed & (classes % _TRIGGER == 0)
    return Lessons(
        Rows(readings.aim[aimed], classes[aimed]),
        Rows(readings.trigger[pressed].astype(np.float32), classes[pressed] // _TRIGGER),
    )


def fit_networks(taught: Sequence[Lessons], seed: int) -> tuple[Networks, Networks]:
    aim, trigger = (
        Rows(*map(np.concatenate, zip(*each, strict=True))) for each in zip(*taught, strict=True)
    )
    return (
        _fit(aim, _TRIGGER, seed, units=64, decay=0.01, epochs=20),
        _fit(trigger, 2, seed, units=24, decay=0.05, epochs=30),
    )


def together(networks: Sequence[Networks]) -> Networks:
    return Networks(
        np.concatenate([each.hidden for each in networks]),
        np.concatenate([each.output for each in networks]),
    )


def _fit(
    examples: Rows, classes: int, seed: int, *, units: int, decay: float, epochs: int
) -> Networks:
    counts = np.bincount(examples.classes, minlength=classes)
    if counts.min() < _LEAST_EXAMPLES:
        raise Q2SentryError(
            "there are too few instant hits, or too few that show the trigger, to learn aim from "
            "scratch. Use --add to start from the shipped model."
        )
    centre, scale = examples.measures.mean(axis=0), examples.measures.std(axis=0) + 0.05
    network = MLPClassifier(
        (units,),
        alpha=decay,
        batch_size=256,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, passes in ((0.002, epochs), (0.0003, 3)):  # Small last steps settle the biases.
            network.set_params(learning_rate_init=rate, max_iter=passes, warm_start=True)
            network.fit((examples.measures - centre) / scale, examples.classes)
    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    hidden = np.vstack([first / scale[:, None], first_bias - centre / scale @ first])
    output = np.vstack([second, second_bias])
    if classes == 2:  # scikit-learn then gives only the second class an output.
        output = np.hstack([np.zeros_like(output), output])
    output[-1] -= np.log(counts)  # So that the outputs compare likelihoods.
    return Networks(hidden[None].astype(np.float32), output[None].astype(np.float32))
