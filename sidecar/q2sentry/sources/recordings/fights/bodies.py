"""Where the other players of a fight were, between the rows that list them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from q2sentry.geometry import Angles, Floats, Mask, Sightlines, directions, nearness
from q2sentry.sources.recordings.fights.tables import Table

_LONGEST_GAP_S = 0.2
_LONGEST_STEP = 100


class Body:
    """One of the other players."""

    def __init__(self, others: Table, rows: NDArray[np.intp]) -> None:
        self._times = others["t"][rows]
        self._places = np.column_stack([others[axis][rows] for axis in "xyz"])
        self.hostile = "enemy" not in others or others["enemy"][rows].mean() > 0.5
        steps = np.linalg.norm(np.diff(self._places, axis=0), axis=1)
        close = np.diff(self._times) <= _LONGEST_GAP_S + 1e-6
        self._joined = np.append(close & (steps <= _LONGEST_STEP), False)

    def at(self, times: Floats) -> tuple[Floats, Mask]:
        """Its centres, and whether each is known or only the nearest that was recorded."""
        last = len(self._times) - 1
        before = (np.searchsorted(self._times, times, "right") - 1).clip(0)
        after = np.minimum(before + 1, last)
        since, until = times - self._times[before], self._times[after] - times
        between = self._joined[before] & (since >= 0)
        share = np.where(between, since / np.maximum(since + until, 1e-9), abs(until) < abs(since))
        start = self._places[before]
        return start + share[:, None] * (self._places[after] - start), between | (since == 0)


def bodies(others: Table) -> dict[float, Body]:
    order = np.argsort(others["who"], kind="stable")
    names, starts = np.unique(others["who"][order], return_index=True)
    runs = np.split(order, starts)[1:]
    return {who: Body(others, rows) for who, rows in zip(names.tolist(), runs, strict=True)}


def aim_among(
    others: Iterable[Body], times: Floats, eyes: Floats, views: Angles
) -> NDArray[np.void]:
    """An `AIM` for each moment. The others are numbered from 1."""
    ahead, best = directions(views), np.full(len(times), -2.0)
    enemies, places = np.zeros(len(times), np.int64), np.zeros_like(eyes)
    for number, body in enumerate(others, 1):
        if body.hostile:
            centres, known = body.at(times)
            near = nearness(eyes, centres, ahead)
            nearer = known & (near > best)
            best[nearer], enemies[nearer], places[nearer] = near[nearer], number, centres[nearer]
    return Sightlines(eyes, places).aim(views, enemies)
