"""Cuts a replay out of the play around a suspect: a scene for each moment to watch."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TICKS_PER_SECOND, Samples, State, Ticks, Track, victims_among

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
    ticks: Ticks  # Rising.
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
    level_from: int = 0  # Before this tick the map was another.

    def until(self, last_tick: int) -> "Take":
        actors = [
            Actor(name, ticks[ticks <= last_tick], poses[ticks <= last_tick])
            for name, ticks, poses in self.actors
        ]
        fire = [each for each in self.fire if each.tick <= last_tick]
        return replace(self, actors=actors, fire=fire)


# Takes the ticks that are worth watching. None where nothing of the suspect's play is kept.
Source = Callable[[Collection[int]], Take | None]


def take_of(suspect: Track, game: Sequence[Track], level_from: int = 0) -> Take:
    """On a crowded server the cast is the suspect, their victims, and then whoever was nearest."""
    victim_of = victims_among(game)
    victims = {victim_of(suspect, hit) for _, hit in suspect.hits}
    ranks = [
        (track is not suspect, place not in victims, _usual_distance(suspect, track))
        for place, track in enumerate(game)
    ]
    cast = sorted(range(len(game)), key=ranks.__getitem__)[:MOST_ACTORS]
    numbers: dict[int | None, int] = {place: number for number, place in enumerate(cast)}
    actors, fire = [], []
    for number, track in enumerate(game[place] for place in cast):
        actors.append(Actor(track.name, track.ticks, poses_of(track.samples)))
        fire += [Fire(shot.tick, number, shot.weapon) for shot in track.shots]
        for _, hit in track.hits:
            victim = numbers.get(victim_of(track, hit))
            fire.append(Fire(hit.tick, number, hit.weapon, True, victim, round(hit.distance)))
    return Take(actors, fire, any(game[place].shots for place in cast), level_from)


def _usual_distance(first: Track, second: Track) -> float:
    _, own, other = np.intersect1d(first.ticks, second.ticks, True, return_indices=True)
    both = first.samples.take(own), second.samples.take(other)
    playing = (both[0]["state"] == State.PLAYING) & (both[1]["state"] == State.PLAYING)
    x, y = (both[0][axis][playing].astype(float) - both[1][axis][playing] for axis in "xy")
    return float(np.hypot(x, y).mean()) if playing.any() else np.inf


def poses_of(samples: Samples) -> Poses:
    poses = np.empty((len(samples), 4), np.int16)
    state, yaw = samples["state"], samples["yaw"]
    with np.errstate(invalid="ignore"):  # A view that is no number gets a kind of its own.
        poses[:, X], poses[:, Y] = samples["x"], samples["y"]
        poses[:, YAW] = np.rint(yaw).astype(np.int32) % 360
    alive = np.where(np.isfinite(yaw), ALIVE, VIEW_UNKNOWN)
    poses[:, KIND] = np.where(state == State.PLAYING, alive, DEAD * (state == State.DEAD))
    return poses


def ticks_of(moments: Iterable[tuple[float, str]]) -> set[int]:
    return {round(seconds * TICKS_PER_SECOND) for seconds, _ in moments}


def shortened(clip: dict[str, Any], last_tick: int) -> dict[str, Any]:
    """The clip cut again, with nothing in it of what came after that tick."""
    actors = []
    for actor in clip["actors"]:
        table = np.cumsum(actor["steps"], axis=1, dtype=np.int64).T
        actors.append(Actor(actor["name"], table[:, 0], table[:, 1:].astype(np.int16)))
    fire = [Fire(*each) for each in clip["fire"]]
    take = Take(actors, fire, clip["has_misses"], clip["level_from"]).until(last_tick)
    return cut(take, [(each["tick"] / TICKS_PER_SECOND, each["text"]) for each in clip["moments"]])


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
        "level_from": take.level_from,
    }


def _scenes(take: Take, own: Ticks, moments: Sequence[int]) -> list[list[int]]:
    """The first and last tick of each. One is long, since a way of moving takes a while to see."""
    end = max(moments) + _AFTER if moments else _liveliest_end(take, own)
    end = min(max(end, int(own[0]) + _LONG_SCENE), int(own[-1]))
    wanted = [(end - _LONG_SCENE, end), *((tick - _BEFORE, tick + _AFTER) for tick in moments)]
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
