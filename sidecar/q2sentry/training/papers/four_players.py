"""The experiment of Jiang, Jiang and Palmer: simulated players hit a screen, each with a bias."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from q2sentry.base.errors import Q2SentryError
from q2sentry.ratings import Grade
from q2sentry.ratings.boundary import Floats
from q2sentry.ratings.context import HITS_KEPT
from q2sentry.ratings.rater import Rater

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NUS = (0.02, 0.05, 0.1, 0.2)
_FRESH_HITS = 10_000
_STYLES = {
    "ordinary": ("#b9c4cf", "."),
    "outlier, no grade": ("#444444", "x"),
    Grade.GOOD.value: ("#009e73", "o"),
    Grade.EXCELLENT.value: ("#e69f00", "s"),
    Grade.OUTSTANDING.value: ("#cc3377", "^"),
}

Shooter = Callable[[np.random.Generator, int], Floats]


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


PLAYERS: dict[str, Shooter] = {
    "steady": _steady,
    "low, left and soft": _low_left_and_soft,
    "harder to the right": _harder_to_the_right,
    "all over the screen": _all_over,
}


def teach(rater: Rater, context: str, hits: Floats) -> None:
    """Learns the hits, and fits in this thread."""
    rater.learn(context, hits.tolist())
    rater.fit_now()


def outlier_share(rater: Rater, context: str, hits: Floats) -> float:
    return sum(rating.outlier for rating in rater.rate(context, hits.tolist())) / len(hits)


def fresh_outlier_share(random: np.random.Generator, name: str, nu: float) -> float:
    rater, player = Rater(nu), PLAYERS[name]
    teach(rater, name, player(random, HITS_KEPT))
    return outlier_share(rater, name, player(random, _FRESH_HITS))


def draw(random: np.random.Generator, picture: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise Q2SentryError("drawing needs matplotlib: install q2sentry[plots]") from None

    figure = Figure(figsize=(12, 6.8), layout="constrained")
    rater = Rater()
    columns = figure.subplots(2, len(PLAYERS), sharex=True, sharey="row").T
    for (name, player), (above, below) in zip(PLAYERS.items(), columns, strict=True):
        teach(rater, name, player(random, HITS_KEPT))
        fresh = player(random, 1000)
        above.set_title(name)
        below.set_xlabel("x")
        _draw_view(above, rater, name, fresh, upward=1)
        _draw_view(below, rater, name, fresh, upward=2)
    columns[0][0].set_ylabel("y")
    columns[0][1].set_ylabel("strength")
    figure.suptitle(
        "1,000 fresh hits by each simulated player, ν = 0.05. "
        "The line is the boundary, cut at the median of the axis that is not shown."
    )
    figure.legend(*columns[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    try:
        figure.savefig(picture, dpi=90)
    except (OSError, ValueError) as error:
        raise Q2SentryError(f"cannot write {picture}: {error}") from None


def _draw_view(axes: "Axes", rater: Rater, name: str, hits: Floats, upward: int) -> None:
    kinds = np.array(
        [
            "outlier, no grade" if each.outlier and each.grade is Grade.ORDINARY else each.grade
            for each in rater.rate(name, hits.tolist())
        ]
    )
    for kind, (colour, marker) in _STYLES.items():
        chosen = hits[kinds == kind]
        axes.scatter(chosen[:, 0], chosen[:, upward], s=14, c=colour, marker=marker, label=kind)
    across, up = np.meshgrid(*[np.linspace(0, 255, 80)] * 2)
    plane = np.tile(np.median(hits, axis=0), (across.size, 1))
    plane[:, 0], plane[:, upward] = across.ravel(), up.ravel()
    scores = np.array([rating.score for rating in rater.rate(name, plane.tolist())])
    axes.contour(across, up, scores.reshape(across.shape), [0], colors="#0072b2")
    axes.set(xlim=(0, 255), ylim=(0, 255))
