"""`python -m q2sentry.hits [PICTURE]` repeats the four-player experiment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from q2sentry.detectors.hits import Grade, Rater
from q2sentry.detectors.hits.boundary import Floats
from q2sentry.detectors.hits.context import HITS_KEPT
from q2sentry.detectors.hits.experiment import PLAYERS, outlier_share, teach

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NUS = (0.02, 0.05, 0.1, 0.2)
_FRESH_HITS = 10_000
_STYLES = {
    "ordinary": ("#b9c4cf", "."),
    "outlier, no grade": ("#444444", "x"),
    Grade.GOOD.value: ("#009e73", "o"),
    Grade.EXCELLENT.value: ("#e69f00", "s"),
    Grade.OUTSTANDING.value: ("#cc3377", "^"),
}


def main(
    picture: Annotated[Path | None, typer.Argument(help="Where to draw the boundaries.")] = None,
) -> None:
    """Print the outlier share of four simulated players' fresh hits, for several values of nu."""
    random = np.random.default_rng(2008)
    print(f"{'simulated player':<22}", *(f"nu={nu:<5}" for nu in _NUS))
    for name, player in PLAYERS.items():
        shares = []
        for nu in _NUS:
            rater = Rater(nu)
            teach(rater, name, player(random, HITS_KEPT))
            shares.append(outlier_share(rater, name, player(random, _FRESH_HITS)))
        print(f"{name:<22}", *(f"{share:<8.3f}" for share in shares))
    if picture:
        try:
            _draw(random, picture)
        except ImportError:
            raise SystemExit("Drawing needs matplotlib: install q2sentry[plots].") from None
        except (OSError, ValueError) as error:
            raise SystemExit(f"cannot write {picture}: {error}") from None


def _draw(random: np.random.Generator, picture: Path) -> None:
    from matplotlib.figure import Figure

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
    figure.savefig(picture, dpi=90)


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


if __name__ == "__main__":
    typer.run(main)
