"""Rating a single hit, against scikit-learn's `decision_function` on the same hits and SVM."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.svm import OneClassSVM

from q2sentry.detectors.hits import Rater
from q2sentry.detectors.hits.boundary import GAMMA
from q2sentry.detectors.hits.context import HITS_KEPT
from q2sentry.detectors.hits.rater import DEFAULT_NU
from q2sentry.training.four_players import PLAYERS, teach

ROUNDS = 5


def run() -> dict[str, float]:
    random = np.random.default_rng(0)
    learned, fresh = (PLAYERS["steady"](random, count) for count in (HITS_KEPT, 1000))
    rater = Rater()
    teach(rater, "bench", learned)
    centre, scale = learned.mean(axis=0), learned.std(axis=0)
    svm = OneClassSVM(nu=DEFAULT_NU, gamma=GAMMA).fit((learned - centre) / scale)

    # The baseline is handed its hits ready made. Ours also standardises and grades them.
    ready = list(((fresh - centre) / scale)[:, None, :])
    singles = [[hit] for hit in fresh.tolist()]
    ours = baseline = float("inf")
    for _ in range(ROUNDS):
        ours = min(ours, _microseconds_each(lambda hits: rater.rate("bench", hits), singles))
        baseline = min(baseline, _microseconds_each(svm.decision_function, ready))
    return {"hit_speedup": baseline / ours, "hit_us": ours, "hit_baseline_us": baseline}


def _microseconds_each(rate: Callable[[Any], object], hits: Sequence[Any]) -> float:
    start = time.process_time()
    for hit in hits:
        rate(hit)
    return (time.process_time() - start) / len(hits) * 1e6


if __name__ == "__main__":
    print(run())
