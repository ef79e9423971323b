"""Cuts a replay out of a take: a scene for each moment to watch. A case keeps it as JSON.

Tables are stored as columns of differences, which are short as text and pack well. Players' names
are only in `actors`. A map's walls are not stored: `with_walls` adds them for a page.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import TICKS_PER_SECOND, Sight, Ticks
from q2sentry.evidence.actors import NOBODY, Actor, X, Y, nearest_enemy, shown_with
from q2sentry.evidence.gaze import MS, TICK_MS, Table, eyes_and_views
from q2sentry.evidence.takes import Level, Take
from q2sentry.geometry import Mask

Clip = dict[str, Any]

FORMAT = 2
MOST_ACTORS = 16
MOST_MOMENTS = 24
FLOOR_CELL = 48  # World units.
# The columns of a clip's `aim`, and what SEEN says of the enemy nearest to the crosshair.
TICK, ENEMY, SEEN = range(3)
UNKNOWN, VISIBLE, HIDDEN = range(3)

_BEFORE, _AFTER = 4 * TICKS_PER_SECOND, 5 * TICKS_PER_SECOND
_LONG_SCENE = 30 * TICKS_PER_SECOND
_LONGEST_PAUSE = 2 * TICKS_PER_SECOND  # Within a scene.
_MOST_ACTORS_IN_A_MATCH = 64
_MOST_FIRE_A_TICK = 2  # On average. The others' shots go first, and then their hits.
_MOST_FLOOR_CELLS, _CELLS_ACROSS = 6000, 1 << 16
_AIMED_AT_DEG = 5
_MOST_SHARE_IN_WALLS = 0.05


class Scenery(Protocol):
    """A level's map."""

    @property
    def mesh(self) -> str: ...
    def holds(self, points: NDArray[Any]) -> Mask: ...
    def hides(self, eyes: NDArray[Any], centres: NDArray[Any]) -> Mask: ...


def ticks_of(moments: Iterable[tuple[float, str]]) -> set[int]:
    return {round(seconds * TICKS_PER_SECOND) for seconds, _ in moments}


def cut(take: Take, moments: Iterable[tuple[float, str]]) -> Clip:
    """`moments` are seconds of game time with their captions, the chief first."""
    own = take.actors[0].ticks
    captions: dict[int, str] = {}
    for seconds, text in moments:
        tick = round(seconds * TICKS_PER_SECOND)
        if tick in captions or len(captions) < MOST_MOMENTS:
            captions[tick] = captions.get(tick) or text
    kept = [tick for tick in captions if (np.abs(own - tick) <= TICKS_PER_SECOND).any()]
    scenes = _runs(own[_worth_watching(take, kept)]) if len(own) else []
    return _clip(take, scenes, captions, kept, MOST_ACTORS)


def uncut(take: Take) -> Clip:
    """All of the take in which the player is in the game."""
    return _clip(take, _runs(take.actors[0].ticks), {}, [], _MOST_ACTORS_IN_A_MATCH)


def shortened(clip: Clip, last_tick: int) -> Clip:
    """With nothing in it of what came after that tick."""

    def until(steps: list[list[int]], last: int) -> list[list[int]]:
        table = unpacked(steps)
        return _packed(table[table[:, 0] <= last])

    actors = [actor.only(actor.ticks <= last_tick) for actor in _actors(clip)]
    return clip | {
        "moments": [
            each if each["tick"] < last_tick else _lost(each["tick"], each["text"])
            for each in clip["moments"]
        ],
        "scenes": [[a, min(b, last_tick)] for a, b in clip["scenes"] if a <= last_tick],
        "actors": list(map(_packed_actor, actors)),
        "fire": [each for each in clip["fire"] if each[0] <= last_tick],
        "floor": _floor(actors, clip["levels"][-1]["first_tick"]),
        "gaze": until(clip["gaze"], last_tick * TICK_MS),
        **{name: until(clip[name], last_tick) for name in ("aim", "spread", "ordinary_spread")},
    }


def with_walls(clip: Clip | None, find: Callable[[str, int | None], Scenery | None]) -> Clip | None:
    """Adds the `mesh` of each level whose map is found, and says by it which enemy was hidden."""
    if not clip or not clip.get("gaze") or not clip["gaze"][MS]:
        return clip
    actors, gaze, aim = _actors(clip), unpacked(clip["gaze"]), unpacked(clip["aim"])
    looks = gaze[_looks_at(gaze, aim[:, TICK])]
    eyes, centres = eyes_and_views(looks)[0], np.zeros((len(aim), 3))
    for number, actor in enumerate(actors):
        theirs = aim[:, ENEMY] == number
        centres[theirs] = shown_with(actor, looks[theirs]).centres
    firsts = [level["first_tick"] for level in clip["levels"][1:]]
    level_of, levels = np.searchsorted(firsts, aim[:, TICK], "right"), []
    for number, level in enumerate(clip["levels"]):
        here = level_of == number
        scenery = find(level["map_name"], level["checksum"]) if here.any() else None
        # Without a checksum it may be another version, whose walls would accuse the player falsely.
        unsure = scenery and level["checksum"] is None
        if not scenery or (unsure and scenery.holds(eyes[here]).mean() > _MOST_SHARE_IN_WALLS):
            levels.append(level)
            continue
        here &= aim[:, ENEMY] != NOBODY
        aim[here, SEEN] = np.where(scenery.hides(eyes[here], centres[here]), HIDDEN, VISIBLE)
        levels.append(level | {"mesh": scenery.mesh})
    return clip | {"levels": levels, "aim": _packed(aim)}


def unpacked(steps: list[list[int]]) -> Table:
    return np.cumsum(np.array(steps, np.int64), axis=1).T


def _packed(table: Table) -> list[list[int]]:
    steps: list[list[int]] = np.diff(table, axis=0, prepend=0).T.tolist()
    return steps


def _packed_actor(actor: Actor) -> dict[str, Any]:
    return {"name": actor.name, "steps": _packed(np.column_stack([actor.ticks, actor.poses]))}


def _actors(clip: Clip) -> list[Actor]:
    tables = [(actor["name"], unpacked(actor["steps"])) for actor in clip["actors"]]
    return [Actor(name, table[:, 0], table[:, 1:]) for name, table in tables]


def _worth_watching(take: Take, moments: Sequence[int]) -> Mask:
    """Of the suspect's ticks. One stretch is long, since a habit takes a while to see."""
    own = take.actors[0].ticks
    last = max(moments) + _AFTER if moments else _liveliest_end(take)
    end = max(int(np.searchsorted(own, last, "right")), _LONG_SCENE)
    wanted = np.zeros(len(own), np.bool)
    wanted[end - _LONG_SCENE : end] = True
    for tick in moments:
        wanted |= (own >= tick - _BEFORE) & (own <= tick + _AFTER)
    return wanted


def _liveliest_end(take: Take) -> int:
    """Where the suspect's busiest fight ends, or else their play."""
    hits = np.sort([each.tick for each in take.fire if each.hit and each.attacker == 0])
    if not len(hits):
        return int(take.actors[0].ticks[-1])
    before = np.arange(len(hits)) - np.searchsorted(hits, hits - _LONG_SCENE)
    return int(hits[before.argmax()]) + _AFTER


def _runs(ticks: Ticks) -> list[list[int]]:
    """The first and last tick of each scene."""
    runs = np.split(ticks, np.flatnonzero(np.diff(ticks) > _LONGEST_PAUSE) + 1)
    return [[int(run[0]), int(run[-1])] for run in runs if len(run)]


def _clip(
    take: Take, scenes: list[list[int]], captions: dict[int, str], kept: list[int], most_actors: int
) -> Clip:
    edges = [edge for first, last in scenes for edge in (first, last + 1)]

    def shown(ticks: Ticks) -> Mask:
        return (np.searchsorted(edges, ticks, "right") % 2).astype(bool)

    floor = _floor(take.actors[:_MOST_ACTORS_IN_A_MATCH], take.levels[-1].first_tick)
    fired = shown(np.array([each.tick for each in take.fire], np.int64))
    take = replace(
        take,
        actors=[actor.only(shown(actor.ticks)) for actor in take.actors],
        fire=[each for each, inside in zip(take.fire, fired, strict=True) if inside],
        gaze=take.gaze[shown(-(-take.gaze[:, MS] // TICK_MS))],
    )
    take = _with_cast(take, kept, most_actors)
    about = _about(take, kept)
    fire = sorted(dict.fromkeys(take.fire), key=lambda each: (each.attacker > 0, not each.hit))
    fire = fire[: _MOST_FIRE_A_TICK * max(len(take.actors[0].ticks), _LONG_SCENE)]
    return {
        "format": FORMAT,
        "moments": [
            _moment(tick, text, *about[tick]) if tick in kept else _lost(tick, text)
            for tick, text in sorted(captions.items())
        ],
        "chief": kept[0] if kept else None,
        "scenes": scenes,
        "levels": [level._asdict() for level in _levels_shown(take.levels, scenes)],
        "actors": list(map(_packed_actor, take.actors)),
        "gaze": _packed(take.gaze),
        "aim": _packed(_aim(take)),
        "fire": [list(each) for each in sorted(fire, key=lambda each: each.tick)],
        "spread": _packed(take.spread),
        "ordinary_spread": _packed(take.ordinary_spread),
        "floor": floor,
        "floor_cell": FLOOR_CELL,
    }


def _levels_shown(levels: Sequence[Level], scenes: list[list[int]]) -> Iterable[Level]:
    """And the latest, which the floor is of."""
    for level, following in pairwise(levels):
        if any(a < following.first_tick and b >= level.first_tick for a, b in scenes):
            yield level
    yield levels[-1]


def _with_cast(take: Take, moments: Sequence[int], most: int) -> Take:
    """On a crowded server: whom the moments are about, the victims, and then the nearest."""
    crowded = len(take.actors) > most
    about = {enemy for _, enemy in _about(take, moments if crowded else ()).values()}
    victims = {each.victim for each in take.fire if each.attacker == 0}
    ranks = {
        n: (n > 0, n not in about, n not in victims, _usual_distance(take.actors[0], actor))
        for n, actor in enumerate(take.actors)
        if len(actor.ticks) or not n
    }
    cast = sorted(ranks, key=ranks.__getitem__)[:most]
    numbers: dict[int | None, int] = {old: new for new, old in enumerate(cast)}
    fire = [
        each._replace(attacker=numbers[each.attacker], victim=numbers.get(each.victim))
        for each in take.fire
        if each.attacker in numbers
    ]
    return replace(take, actors=[take.actors[old] for old in cast], fire=fire)


def _usual_distance(first: Actor, second: Actor) -> float:
    _, own, other = np.intersect1d(first.ticks, second.ticks, True, return_indices=True)
    x, y = (first.poses[own, axis] - second.poses[other, axis] for axis in (X, Y))
    return float(np.hypot(x, y).mean()) if len(own) else np.inf


def _lost(tick: int, text: str) -> dict[str, Any]:
    return {"tick": tick, "text": text, "kept": False, "ms": tick * TICK_MS, "enemy": None}


def _moment(tick: int, text: str, ms: int, enemy: int | None) -> dict[str, Any]:
    return {"tick": tick, "text": text, "kept": True, "ms": ms, "enemy": enemy}


def _about(take: Take, ticks: Sequence[int]) -> dict[int, tuple[int, int | None]]:
    """The instant to stop at, and the enemy: the one hit then, or else the one aimed at."""
    about: dict[int, tuple[int, int | None]] = {tick: (tick * TICK_MS, None) for tick in ticks}
    if len(take.gaze):
        looks = take.gaze[_looks_at(take.gaze, list(ticks))]
        for tick, enemy, error, _ in zip(ticks, *nearest_enemy(take.actors, 0, looks), strict=True):
            if abs(error) < 2 * _AIMED_AT_DEG:
                about[tick] = tick * TICK_MS, int(enemy)
    for each in reversed(take.fire):
        if each.tick in about and not each.attacker and each.victim is not None:
            about[each.tick] = each.fired_ms or each.tick * TICK_MS, each.victim
    return about


def _looks_at(gaze: Table, ticks: Ticks | list[int]) -> Table:
    """The last row of the gaze by each tick."""
    return (np.searchsorted(gaze[:, MS], np.multiply(ticks, TICK_MS), "right") - 1).clip(0)


def _aim(take: Take) -> Table:
    """A row for each tick with a view. In a tick with a shot, the shot's enemy counts."""
    ticks = np.unique(-(-take.gaze[:, MS] // TICK_MS))
    looks = _looks_at(take.gaze, ticks)
    fired = [each.fired_ms for each in take.fire if each.fired_ms and not each.attacker]
    shots = np.flatnonzero(np.isin(take.gaze[:, MS], fired))
    looks[np.searchsorted(ticks * TICK_MS, take.gaze[shots, MS])] = shots
    sights = take.sights[np.searchsorted(take.sights[:, 0], ticks), 1]
    seen = np.select(
        [sights == Sight.ON_VISIBLE, sights == Sight.FOLLOWS_HIDDEN], [VISIBLE, HIDDEN]
    )
    return np.column_stack([ticks, nearest_enemy(take.actors, 0, take.gaze[looks]).enemy, seen])


def _floor(actors: Sequence[Actor], first_tick: int) -> list[list[int]]:
    """The cells that anybody has stood in, which outline a map that is not found."""
    stood = np.concatenate([poses[ticks >= first_tick, : Y + 1] for _, ticks, poses in actors])
    x, y = (stood // FLOOR_CELL + _CELLS_ACROSS // 2).T
    cells = np.unique(x * _CELLS_ACROSS + y)
    cells = cells[:: max(1, -(-len(cells) // _MOST_FLOOR_CELLS))]
    return _packed(np.column_stack(np.divmod(cells, _CELLS_ACROSS)) - _CELLS_ACROSS // 2)
