"""Every shot on one body: where the crosshair was, in world units from the enemy's centre."""

from collections.abc import Sequence

import numpy as np

from q2sentry.evidence.actors import Actor, nearest_enemy
from q2sentry.evidence.gaze import MS, TICK_MS, Table, eyes_and_views, whole

REACH = 64  # A shot that passed further from everybody is not taken to be aimed at a body.
CENTRE = 8
MOST_SHOTS = 300
_WIDEST_DEG = 45
FEWEST_TO_COMPARE = 20
_FEWEST_PLAYERS = 3  # Among fewer, the one in the middle may well be a cheat.

# For a game with nobody to compare with: the `middling` person's, measured in a demo of team
# deathmatch from github.com/packetflinger/libq2.
# fmt: off
A_PERSONS_SHOTS = (
    (5, -18), (22, 21), (45, 37), (13, 50), (18, 47), (4, 45), (-5, 42), (-15, 41), (-4, 41),
    (-9, 35), (-20, 21), (6, 21), (0, 35), (6, 32), (-30, 47), (-61, 37), (-25, 20), (-22, 8),
    (-20, 9), (-20, 13), (-9, 16), (-9, 18), (-54, 20), (-29, 9), (-41, 16), (-23, 13), (-5, 16),
    (10, 13), (-2, 12), (-1, 5), (17, -2), (43, -4), (54, 4), (-40, 16), (-24, -9), (-2, -10),
    (17, -12), (14, -11), (19, -26), (11, -36), (8, -11), (5, -7), (-11, -6), (-50, 11), (-38, 34),
    (-18, 39), (0, 4), (55, -19), (50, -4), (45, 1), (-3, 14), (41, -12), (-24, 28), (-2, 4),
    (-40, 23), (21, 32), (16, 2), (-22, 5), (-23, 51), (8, 46), (15, 38), (45, 46), (16, 25),
    (-10, 22), (42, 14), (54, 5), (25, -9), (41, -1), (46, -1), (31, -1), (31, 7), (23, 16),
    (7, 20), (-9, 25), (4, 25), (11, 16), (14, 17), (7, 23), (44, 14), (0, -2),
)
# fmt: on


def spread_of(actors: Sequence[Actor], who: int, shots: Table) -> Table:
    """Rows of the tick, and of how far right and up."""
    _, error, distance = nearest_enemy(actors, who, shots)
    aimed = abs(error) < _WIDEST_DEG
    shots, error, distance = shots[aimed], error[aimed], distance[aimed]
    level = np.cos(np.radians(eyes_and_views(shots)[1].imag))
    offsets = np.column_stack([error.real * level, error.imag])
    points = whole(distance[:, None] * np.tan(np.radians(offsets)))
    rows = np.column_stack([-(-shots[:, MS] // TICK_MS), points])
    return np.asarray(rows[(abs(points) <= REACH).all(axis=1)][-MOST_SHOTS:])


def middling(spreads: Sequence[Table]) -> Table:
    """That of the player in the middle by closeness, or none if too few have fired enough."""
    enough = [each for each in spreads if len(each) >= FEWEST_TO_COMPARE]
    enough.sort(key=lambda each: np.median(np.hypot(each[:, 1], each[:, 2])))
    return (
        enough[len(enough) // 2] if len(enough) >= _FEWEST_PLAYERS else np.empty((0, 3), np.int64)
    )
