"""The experiment of Jiang, Jiang and Palmer: simulated players hit a screen, each with a bias."""

from collections.abc import Callable

import numpy as np

from q2sentry.detectors.hits.boundary import Floats
from q2sentry.detectors.hits.rater import Rater

Player = Callable[[np.random.Generator, int], Floats]


def _steady(random: np.random.Generator, count: int) -> Floats:
    return random.normal((128, 128, 128), (15, 15, 15), (count, 3))


def _low_left_and_soft(random: np.random.Generator, count: int) -> Floats:
    return random.normal((75, 80, 70), (22, 14, 12), (count, 3))


def _harder_to_the_right(random: np.random.Generator, count: int) -> Floats:
    hits = random.normal((160, 160, 160), (26, 18, 14), (count, 3))
    hits[:, 2] += 0.6 * (hits[:, 0] - 160)
    return hits


def _all_over(random: np.random.Generator, count: int) -> Floats:
    return np.column_stack((random.uniform(40, 215, (count, 2)), 50 + random.gamma(4, 12, count)))


PLAYERS: dict[str, Player] = {
    "steady": _steady,
    "low, left and soft": _low_left_and_soft,
    "harder to the right": _harder_to_the_right,
    "all over the screen": _all_over,
}


def teach(rater: Rater, context: str, hits: Floats) -> None:
    """Learns the hits, and fits in this thread."""
    rater.learn(context, hits.tolist())
    for fit in rater.due_fits():
        fit.run()
        rater.adopt(fit)


def outlier_share(rater: Rater, context: str, hits: Floats) -> float:
    return sum(rating.outlier for rating in rater.rate(context, hits.tolist())) / len(hits)
