"""Says for each sample of a demo what the crosshair is doing.

server_plugin/following.c does the same live, and docs/detectors.md defines it for both.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import SIGHT_SHIFT, Sight, State, Track
from q2sentry.sources.maps.walls import Points, Walls

# Angles, as distances between unit vectors.
_NEAR, _ON, _LEAST_STEP = (2 * math.sin(math.radians(degrees) / 2) for degrees in (10, 5, 0.5))
_KEEPS_UP = 0.5

# Above a player's origin. Samples do not say who crouches, so either eye may see.
_EYE, _CROUCHED_EYE, _CENTRE = (np.array([0.0, 0.0, height]) for height in (22, -2, 4))


class _Player:
    """A track's samples of play."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.indices = np.flatnonzero(track.samples["state"] == State.PLAYING)
        self.ticks, samples = track.ticks[self.indices], track.samples[self.indices]
        self.span = (self.ticks[0], self.ticks[-1]) if len(samples) else (0, 0)
        self.origins = np.column_stack([samples[axis] for axis in "xyz"]).astype(np.float64)
        yaw, pitch = (np.radians(samples[name], dtype=np.float64) for name in ("yaw", "pitch"))
        level = np.cos(pitch)
        self.views = np.column_stack([np.cos(yaw) * level, np.sin(yaw) * level, -np.sin(pitch)])
        # The sample of a tick earlier, or else the same one, which then shows no step.
        self.before = np.arange(len(self.ticks))
        self.before[1:] -= np.diff(self.ticks) == 1
        self.victims = {each.hit.victim for each in track.hits}


def mark_sights(tracks: Sequence[Track], walls: Walls) -> list[Track]:
    """The tracks of one level. One with a caveat can be somebody's enemy, but is not examined."""
    players = [_Player(track) for track in tracks]
    firsts, lasts = np.array([player.span for player in players]).reshape(-1, 2).T
    marked = []
    for player in players:
        samples = player.track.samples.copy()
        if not player.track.caveat:
            present = np.flatnonzero((firsts <= player.span[1]) & (lasts >= player.span[0]))
            enemies = [players[i] for i in present if _are_enemies(player, players[i])]
            samples["flags"][player.indices] |= _sights(player, enemies, walls) << SIGHT_SHIFT
        marked.append(replace(player.track, samples=samples))
    return marked


def _are_enemies(player: _Player, other: _Player) -> bool:
    one, two = player.track, other.track
    if one.slot == two.slot:
        return False
    if one.team or two.team:
        return bool(one.team and two.team) and one.team != two.team
    # There may be teams that the demo is too short to show. They would dress alike.
    alike = one.skin.rpartition("/")[2] == two.skin.rpartition("/")[2]
    return not alike or two.slot in player.victims or one.slot in other.victims


def _sights(player: _Player, enemies: Sequence[_Player], walls: Walls) -> NDArray[np.uint8]:
    eyes, views = player.origins + _EYE, player.views
    off, centres, earlier_centres = _nearest_to_crosshair(player, enemies)
    sights = np.where(np.isfinite(off), Sight.ELSEWHERE, Sight.UNKNOWN).astype(np.uint8)

    near = np.flatnonzero(off < _NEAR)
    sights[near] = Sight.ON_VISIBLE
    hidden = near[walls.block(eyes[near], centres[near])]
    sights[hidden] = Sight.ELSEWHERE

    now = hidden[off[hidden] < _ON]
    then = player.before[now]
    old_place_then = _unit(earlier_centres[now] - eyes[then])
    old_place_now = _unit(earlier_centres[now] - eyes[now])
    # What the enemy's step did to their bearing, and the turn beyond what the player's own needed.
    step = _unit(centres[now] - eyes[now]) - old_place_now
    turn = views[now] - views[then] - (old_place_now - old_place_then)
    follows = now[
        (then != now)
        & (_length(old_place_then - views[then]) < _ON)
        & (_length(step) > _LEAST_STEP)
        & ((turn * step).sum(axis=1) > _KEEPS_UP * _length(step) ** 2)
    ]
    unseen = _wholly_hidden(player.origins[follows], centres[follows], walls)
    sights[follows] = np.where(unseen, Sight.FOLLOWS_HIDDEN, Sight.ON_VISIBLE)
    return sights


def _nearest_to_crosshair(
    player: _Player, enemies: Sequence[_Player]
) -> tuple[NDArray[np.float64], Points, Points]:
    """For each sample: how far off that enemy is, their centre, and their centre a tick before."""
    least = np.full(len(player.ticks), np.inf)
    origins, earlier = np.zeros((2, len(least), 3))
    for enemy in enemies:
        _, own, theirs = np.intersect1d(player.ticks, enemy.ticks, True, return_indices=True)
        bearings = _unit(enemy.origins[theirs] + _CENTRE - player.origins[own] - _EYE)
        off = _length(bearings - player.views[own])
        nearer = off < least[own]
        own, theirs = own[nearer], theirs[nearer]
        least[own] = off[nearer]
        origins[own], earlier[own] = enemy.origins[theirs], enemy.origins[enemy.before[theirs]]
    return least, origins + _CENTRE, earlier + _CENTRE


def _wholly_hidden(origins: Points, centres: Points, walls: Walls) -> NDArray[np.bool_]:
    hidden = walls.hide(origins + _EYE, centres)
    hidden[hidden] = walls.hide(origins[hidden] + _CROUCHED_EYE, centres[hidden])
    return hidden


def _length(vectors: Points) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(vectors, axis=1))


def _unit(vectors: Points) -> Points:
    return vectors / np.maximum(_length(vectors), 1)[:, None]
