"""`q2sentry four-players`."""

from pathlib import Path
from typing import Annotated

import typer


def four_players(
    picture: Annotated[Path | None, typer.Argument(help="Where to draw the boundaries.")] = None,
) -> None:
    """Repeat the hit rater's experiment on four simulated players, for several values of nu."""
    import numpy as np

    from q2sentry.base.terminal import print_table
    from q2sentry.training.papers import four_players as experiment

    random = np.random.default_rng(2008)
    rows = [
        [
            name,
            *(f"{experiment.fresh_outlier_share(random, name, nu):.3f}" for nu in experiment.NUS),
        ]
        for name in experiment.PLAYERS
    ]
    print_table(["simulated player", *(f"nu={nu}" for nu in experiment.NUS)], rows)
    if picture:
        experiment.draw(random, picture)
