"""Pairs each level of a demo with its map."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.following import mark_sights
from q2sentry.sources.maps.search import MapSearch
from q2sentry.sources.recordings.reading import Recording


def with_sight(
    recording: Recording, file: Path, maps: MapSearch
) -> tuple[Recording, dict[str, str]]:
    """A level without its map stays as it is. Also returns the cause, by the name of that map."""
    tracks, problems = [], {}
    for _, level in groupby(recording.tracks, lambda track: track.level):
        players = list(level)
        from_demo = players[0].frame_ticks is not None
        if from_demo and len(players) > 1:
            try:
                walls = maps.walls(players[0].map_name, players[0].map_checksum, file)
                players = mark_sights(players, walls)
            except MapError as error:
                problems[players[0].map_name] = str(error)
        tracks += players
    return replace(recording, tracks=tracks), problems
