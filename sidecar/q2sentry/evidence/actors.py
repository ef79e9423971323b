"""The players of a replay: where each stood, and who was nearest to somebody's crosshair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import Samples, State, Ticks
from q2sentry.evidence.gaze import BEHIND, MS, TICK_MS, Table, eyes_and_views, whole
from q2sentry.geometry import Angles, Floats, Mask, Sightlines

# The kinds of pose, and the columns of `Actor.poses`. Stored with cases, and read by the pages.
ABSENT, ALIVE, DEAD, VIEW_UNKNOWN = range(4)
X, Y, YAW, KIND, Z, TOP, TEAM = range(7)
NOBODY = -1

FEET, STANDING_TOP = -24, 32  # Of the box, from z.
_LONGEST_STEP = 180  # In a tick. Any longer is a teleport.


class Actor(NamedTuple):
    name: str
    ticks: Ticks  # Rising.
    poses: Table  # None is ABSENT.

    def only(self, wanted: Mask) -> "Actor":
        return Actor(self.name, self.ticks[wanted], self.poses[wanted])


class Bodies(NamedTuple):
    centres: Floats
    alive: Mask
    teams: Table


class Nearest(NamedTuple):
    """For each row of a gaze, the living enemy who was nearest to the crosshair, walls or not."""

    enemy: NDArray[np.intp]
    error: Angles  # Infinite where that is NOBODY.
    distance: Floats


def poses_of(samples: Samples, team: int = 0) -> Table:
    """`team` stands in where the samples name none."""
    state, yaw = samples["state"], samples["yaw"]
    alive = np.where(np.isfinite(yaw), ALIVE, VIEW_UNKNOWN)
    columns = {
        X: samples["x"],
        Y: samples["y"],
        YAW: whole(yaw) % 360,
        KIND: np.where(state == State.PLAYING, alive, DEAD * (state == State.DEAD)),
        Z: samples["z"],
        TOP: np.where(samples["half_width"] > 0, samples["top"], STANDING_TOP),
        TEAM: np.where(samples["team"] > 0, samples["team"], team),
    }
    return whole(np.column_stack(list(columns.values())))


def bodies_at(actor: Actor, ms: Table) -> Bodies:
    """Whoever has just died stands where they last lived, since the shot threw the body off."""
    if not len(actor.ticks):
        return Bodies(np.zeros((len(ms), 3)), np.zeros(len(ms), np.bool), np.zeros_like(ms))
    at = (np.searchsorted(actor.ticks * TICK_MS, ms, "right") - 1).clip(0)
    following = (at + 1).clip(max=len(actor.ticks) - 1)
    now, later, earlier = (actor.poses[each] for each in (at, following, (at - 1).clip(0)))
    since = ms / TICK_MS - actor.ticks[at]
    dead = now[:, KIND] == DEAD
    living = np.where(dead[:, None], earlier, now)
    centres = living[:, [X, Y, Z]].astype(np.float64)
    step = later[:, [X, Y, Z]] - centres
    walks = (actor.ticks[following] == actor.ticks[at] + 1) & (abs(step) < _LONGEST_STEP).all(1)
    centres += step * (since * (walks & ~dead & (later[:, KIND] != DEAD)))[:, None]
    centres[:, 2] += (FEET + living[:, TOP]) / 2
    # A view shows the others a little earlier, so at a scene's start before their first pose.
    alive = (abs(since) < 2) & ~(dead & (earlier[:, KIND] == DEAD))
    return Bodies(centres, alive, now[:, TEAM])


def shown_with(actor: Actor, gaze: Table) -> Bodies:
    return bodies_at(actor, gaze[:, MS] - gaze[:, BEHIND])


def nearest_enemy(actors: Sequence[Actor], who: int, gaze: Table) -> Nearest:
    (eyes, views), own = eyes_and_views(gaze), bodies_at(actors[who], gaze[:, MS])
    count = len(gaze)
    best = Nearest(np.full(count, NOBODY), np.full(count, np.inf + 0j), np.zeros(count))
    for number, actor in enumerate(actors):
        if number == who or not count:
            continue
        bodies = shown_with(actor, gaze)
        lines = Sightlines(eyes, bodies.centres)
        error = lines.error(views)
        hostile = own.alive & bodies.alive & ((own.teams == 0) | (own.teams != bodies.teams))
        nearer = hostile & (abs(error) < abs(best.error))
        best.enemy[nearer], best.error[nearer] = number, error[nearer]
        best.distance[nearer] = lines.distance[nearer]
    return best
