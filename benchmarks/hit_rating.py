"""Rating hits singly and by the thousand, against scikit-learn's `decision_function`."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.svm import OneClassSVM

from q2sentry.ratings import Rater
from q2sentry.ratings.boundary import GAMMA
from q2sentry.ratings.context import HITS_KEPT
from q2sentry.ratings.rater import DEFAULT_NU
from q2sentry.training.papers.four_players import PLAYERS, teach

ROUNDS = 5


def run() -> dict[str, float]:
    random = np.random.default_rng(0)
    learned, fresh = (PLAYERS["steady"](random, count) for count in (HITS_KEPT, 1000))
    rater = Rater()
    teach(rater, "bench", learned)
    centre, scale = learned.mean(axis=0), learned.std(axis=0)
    svm = OneClassSVM(nu=DEFAULT_NU, gamma=GAMMA).fit((learned - centre) / scale)

    # The baseline is handed its hits ready made. Ours also standardises and grades them.
    ready, posted = (fresh - centre) / scale, fresh.tolist()

    def best(ours: Sequence[Any], theirs: Sequence[Any]) -> Any:
        rounds = [
            (
                _microseconds_each(lambda hits: rater.rate("bench", hits), ours),
                _microseconds_each(svm.decision_function, theirs),
            )
            for _ in range(ROUNDS)
        ]
        return map(min, zip(*rounds, strict=True))

    one, one_baseline = best([[hit] for hit in posted], list(ready[:, None, :]))
    batch, batch_baseline = best([posted] * 20, [ready] * 20)
    return {
        "hit_speedup": one_baseline / one,
        "hit_batch_speedup": batch_baseline / batch,
        "hit_us": one,
        "hit_baseline_us": one_baseline,
        "hit_batch_ms": batch / 1000,
        "hit_batch_baseline_ms": batch_baseline / 1000,
    }


def _microseconds_each(rate: Callable[[Any], object], hits: Sequence[Any]) -> float:
    start = time.process_time()
    for hit in hits:
        rate(hit)
    return (time.process_time() - start) / len(hits) * 1e6


if __name__ == "__main__":
    print(run())
