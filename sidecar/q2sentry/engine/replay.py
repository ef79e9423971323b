"""Cuts a replay out of the play around a suspect: a scene for each moment to watch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TICKS_PER_SECOND, Samples, State, Ticks

MOST_ACTORS = 16
MOST_MOMENTS = 24
FLOOR_CELL = 48  # World units.
_BEFORE, _AFTER = 4 * TICKS_PER_SECOND, 5 * TICKS_PER_SECOND
_LONG_SCENE = 30 * TICKS_PER_SECOND
_MOST_FLOOR_CELLS = 6000

# The kinds of pose. Stored with cases, and read by the pages' script.
ABSENT, ALIVE, DEAD, VIEW_UNKNOWN = range(4)
# The columns of `Actor.poses`.
X, Y, YAW, KIND = range(4)

Poses = NDArray[np.int16]


class Actor(NamedTuple):
    name: str
    ticks: Ticks  # Rising, and up to a second apart where play is unbroken.
    poses: Poses


class Fire(NamedTuple):
    """A shot, or a hit. Players are indices of actors."""

    tick: int
    attacker: int
    weapon: str
    hit: bool = False
    victim: int | None = None  # None where they are not among the actors.
    distance: int = 0


@dataclass(frozen=True)
class Take:
    """All the play that a replay can be cut from. The suspect is the first actor."""

    actors: Sequence[Actor]
    fire: Sequence[Fire]
    has_misses: bool = False
    whole_from: int = 0  # Before this tick there is only about a pose a second.
    level_from: int = 0  # Before this tick the map was another.


def poses_of(samples: Samples) -> Poses:
    poses = np.empty((len(samples), 4), np.int16)
    state, yaw = samples["state"], samples["yaw"]
    with np.errstate(invalid="ignore"):  # A view that is no number gets a kind of its own.
        poses[:, X], poses[:, Y] = samples["x"], samples["y"]
        poses[:, YAW] = np.rint(yaw).astype(np.int32) % 360
    alive = np.where(np.isfinite(yaw), ALIVE, VIEW_UNKNOWN)
    poses[:, KIND] = np.where(state == State.PLAYING, alive, DEAD * (state == State.DEAD))
    return poses


def cut(take: Take, moments: Iterable[tuple[float, str]]) -> dict[str, Any]:
    """Ready for JSON. `moments` are seconds of game time with their captions, the chief first."""
    own = take.actors[0].ticks[take.actors[0].poses[:, KIND] != ABSENT]
    captions: dict[int, str] = {}
    for seconds, text in moments:
        tick = round(seconds * TICKS_PER_SECOND)
        if tick in captions or len(captions) < MOST_MOMENTS:
            captions[tick] = captions.get(tick) or text
    kept = [tick for tick in captions if (np.abs(own - tick) <= TICKS_PER_SECOND).any()]
    scenes = _scenes(take, own, kept) if len(own) else []

    def in_a_scene(ticks: Ticks) -> NDArray[np.bool]:
        edges = [edge for first, last in scenes for edge in (first, last + 1)]
        return (np.searchsorted(edges, ticks, "right") % 2).astype(bool)

    shown = in_a_scene(np.array([each.tick for each in take.fire], np.int64))
    return {
        "moments": [
            {"tick": tick, "text": text, "kept": tick in kept}
            for tick, text in sorted(captions.items())
        ],
        "scenes": scenes,
        "actors": [_packed(actor, in_a_scene(actor.ticks)) for actor in take.actors],
        "fire": sorted(
            (list(each) for each, inside in zip(take.fire, shown, strict=True) if inside),
            key=lambda each: each[:1],
        ),
        "floor": _floor(take),
        "floor_cell": FLOOR_CELL,
        "has_misses": take.has_misses,
        "whole_from": take.whole_from,
        "level_from": take.level_from,
    }


def _scenes(take: Take, own: Ticks, moments: Sequence[int]) -> list[list[int]]:
    """The first and last tick of each. One is long, since a way of moving takes a while to see."""
    end = max(moments) + _AFTER if moments else _liveliest_end(take, own)
    end = min(max(end, int(own[0]) + _LONG_SCENE), int(own[-1]))
    wanted = [(end - _LONG_SCENE, end), *((tick - _BEFORE, tick + _AFTER) for tick in moments)]
    if end < take.whole_from:
        wanted[0] = (int(own[-1]) - _LONG_SCENE, int(own[-1]))
    scenes: list[list[int]] = []
    for start, stop in sorted(wanted):
        inside = own[(own >= start) & (own <= stop)].tolist()
        if inside and scenes and inside[0] <= scenes[-1][1] + TICKS_PER_SECOND:
            scenes[-1][1] = max(scenes[-1][1], inside[-1])
        elif inside:
            scenes.append([inside[0], inside[-1]])
    return scenes


def _liveliest_end(take: Take, own: Ticks) -> int:
    """Where the suspect's busiest fight ends, or else their play."""
    hits = np.sort([each.tick for each in take.fire if each.hit and each.attacker == 0])
    hits = hits[hits >= take.whole_from]
    if not len(hits):
        return int(own[-1])
    before = np.arange(len(hits)) - np.searchsorted(hits, hits - _LONG_SCENE)
    return int(hits[before.argmax()]) + _AFTER


def _packed(actor: Actor, wanted: NDArray[np.bool]) -> dict[str, Any]:
    """Columns of differences, which are short as text and pack well."""
    wanted = wanted & (actor.poses[:, KIND] != ABSENT)
    table = np.column_stack([actor.ticks[wanted], actor.poses[wanted]])
    return {"name": actor.name, "steps": np.diff(table, axis=0, prepend=0).T.tolist()}


def _floor(take: Take) -> list[list[int]]:
    """The cells that anybody has stood in, which outline the map. Packed like an actor."""
    stood = np.concatenate(
        [
            poses[(ticks >= take.level_from) & (poses[:, KIND] != ABSENT)]
            for _, ticks, poses in take.actors
        ]
    )
    x, y = (stood[:, [X, Y]].astype(np.int64) // FLOOR_CELL + 1024).T
    cells = np.unique(x * 2048 + y)
    cells = cells[:: max(1, -(-len(cells) // _MOST_FLOOR_CELLS))]
    steps: list[list[int]] = np.diff(np.array(np.divmod(cells, 2048)) - 1024, prepend=0).tolist()
    return steps
