"""A recording's level as the stuff of a replay. Unlike live play, all of it is at hand."""

from collections.abc import Sequence

from q2sentry.engine.replay import MOST_ACTORS, Actor, Fire, Take, poses_of
from q2sentry.events import Track
from q2sentry.sources.recordings.playback import span


def take_of(suspect: Track, level: Sequence[Track]) -> Take:
    victims = {reported.hit.victim for reported in suspect.hits}
    cast = sorted(level, key=lambda t: (t is not suspect, t.slot not in victims, -len(t.ticks)))
    cast = cast[:MOST_ACTORS]
    stays = [(track.slot, *span(track)) for track in cast]

    def owner(slot: int, tick: int, attacker: int) -> int | None:
        there = (
            n for n, (own, first, last) in enumerate(stays) if own == slot and first <= tick <= last
        )
        return next((number for number in there if number != attacker), None)

    fire = []
    for number, track in enumerate(cast):
        fire += [Fire(shot.tick, number, shot.weapon) for shot in track.shots]
        fire += [
            Fire(
                hit.tick,
                number,
                hit.weapon,
                True,
                owner(hit.victim, hit.tick, number),
                round(hit.distance),
            )
            for _, hit in track.hits
        ]
    actors = [Actor(track.name, track.ticks, poses_of(track.samples)) for track in cast]
    return Take(actors, fire, has_misses=any(track.shots for track in cast))
