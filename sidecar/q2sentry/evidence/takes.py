"""Gathers a game's tracks into all the play that one player's replay can be cut from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from q2sentry.events import Ticks, Track, sight_of, victims_among
from q2sentry.evidence.actors import ABSENT, KIND, Actor, X, Y, poses_of
from q2sentry.evidence.gaze import EYE_X, EYE_Y, MS, TICK_MS, Gaze, Table, gaze_of, together
from q2sentry.evidence.spread import FEWEST_TO_COMPARE, MOST_SHOTS, middling, spread_of

_MOST_COMPARED, _MOST_TARGETS = 5, 15


class Fire(NamedTuple):
    """A shot, or a hit. Players are indices of actors."""

    tick: int
    attacker: int
    weapon: str
    hit: bool = False
    victim: int | None = None  # None where they are not among the actors.
    distance: int = 0
    fired_ms: int | None = None  # When the command that fired ran, where that is known.


class Level(NamedTuple):
    first_tick: int
    map_name: str
    checksum: int | None


@dataclass(frozen=True)
class Take:
    """The suspect is the first actor. Every table's first column is a time."""

    actors: Sequence[Actor]
    fire: Sequence[Fire]
    levels: Sequence[Level]
    gaze: Table
    sights: Table  # The suspect's `Sight` at each tick, as the source tells it.
    spread: Table
    ordinary_spread: Table  # Another player's, to compare with.

    def until(self, last_tick: int) -> "Take":
        return replace(
            self,
            actors=[actor.only(actor.ticks <= last_tick) for actor in self.actors],
            fire=[each for each in self.fire if each.tick <= last_tick],
            gaze=self.gaze[self.gaze[:, MS] <= last_tick * TICK_MS],
            spread=self.spread[self.spread[:, 0] <= last_tick],
            ordinary_spread=self.ordinary_spread[self.ordinary_spread[:, 0] <= last_tick],
        )


# Takes the ticks that are worth watching. None where nothing of the suspect's play is kept.
Source = Callable[[Collection[int]], Take | None]


def take_of(suspect: Track, game: Sequence[Track], levels: Sequence[Level] = ()) -> Take:
    """A visitor who reconnects is one actor. `levels` is for a game of more than one."""
    by_person: dict[object, list[Track]] = defaultdict(list)
    by_person[_person(suspect)] = []
    for track in game:
        by_person[_person(track)].append(track)
    people, teams = list(by_person.values()), sorted({"", *(track.team for track in game)})
    actors = [_actor(tracks, teams) for tracks in people]
    number_of = {track: number for number, tracks in enumerate(people) for track in tracks}

    def gaze(number: int) -> Gaze:
        return together([gaze_of(track) for track in people[number]])

    own, victim_of, fire = gaze(0), victims_among(game), []
    for track, number in number_of.items():
        fire += [Fire(shot.tick, number, shot.weapon) for shot in track.shots]
        for _, hit in track.hits:
            victim = None if (place := victim_of(track, hit)) is None else number_of[game[place]]
            fired_ms = None if number else own.fired_ms.get(hit.first_command + hit.shot)
            about = (victim, round(hit.distance), fired_ms)
            fire.append(Fire(hit.tick, number, hit.weapon, True, *about))
    if not suspect.shots:
        fire += [Fire(-(-ms // TICK_MS), 0, "", fired_ms=ms) for ms in own.shots[:, MS].tolist()]

    # A track with a caveat was seen only in part, and the server's bots are nobody to compare with.
    others = [n for n, (t, *_) in enumerate(people) if n and not t.caveat and not t.server_bot]
    others = [n for n in others if any(t.shots or len(t.commands) for t in people[n])]
    others.sort(key=lambda number: -len(actors[number].ticks))
    spreads = [_spread_among_the_nearest(actors, n, gaze(n).shots) for n in others[:_MOST_COMPARED]]
    return Take(
        actors,
        fire,
        levels or [Level(0, suspect.map_name, suspect.map_checksum)],
        own.rows,
        _in_order([(track.ticks, sight_of(track.samples)[:, None]) for track in people[0]]),
        spread_of(actors, 0, own.shots),
        middling(spreads),
    )


def _spread_among_the_nearest(actors: Sequence[Actor], who: int, shots: Table) -> Table:
    """A crowd must not make a comparison slow."""
    shots = shots[-2 * MOST_SHOTS :] if len(shots) >= FEWEST_TO_COMPARE else shots[:0]
    others = [actor for number, actor in enumerate(actors) if number != who and len(shots)]
    if len(others) > _MOST_TARGETS:
        eye = shots[len(shots) // 2, [MS, EYE_X, EYE_Y]]

        def distance(actor: Actor) -> float:
            poses = actor.poses[np.searchsorted(actor.ticks, eye[0] // TICK_MS) :][:1, [X, Y]]
            return float(abs(poses - eye[1:]).sum()) if len(poses) else np.inf

        others = sorted(others, key=distance)[:_MOST_TARGETS]
    return spread_of([actors[who], *others], 0, shots)


def _person(track: Track) -> object:
    return track.visit.visitor if track.match and track.visit else track


def _actor(tracks: Sequence[Track], teams: Sequence[str]) -> Actor:
    table = _in_order([(t.ticks, poses_of(t.samples, teams.index(t.team))) for t in tracks])
    actor = Actor(tracks[-1].name, table[:, 0], table[:, 1:])
    return actor.only(actor.poses[:, KIND] != ABSENT)


def _in_order(parts: Sequence[tuple[Ticks, np.ndarray]]) -> Table:
    table = np.concatenate([np.column_stack(part) for part in parts])
    return np.asarray(table[np.unique(table[:, 0], return_index=True)[1]], np.int64)
