"""Pairs each level of a demo with its map."""

from dataclasses import replace
from itertools import groupby

from q2sentry.base.text import printable
from q2sentry.sources.maps.errors import MapError
from q2sentry.sources.maps.folder import MapFolder
from q2sentry.sources.maps.following import mark_sights
from q2sentry.sources.recordings.reading import Recording


def with_sight(recording: Recording, maps: MapFolder) -> Recording:
    """A level without its map stays as it is, and gets a warning."""
    tracks, warnings = [], []
    for _, level in groupby(recording.tracks, lambda track: track.level):
        players = list(level)
        from_demo = players[0].frame_ticks is not None
        if from_demo and len(players) > 1:
            try:
                walls = maps.walls(players[0].map_name, players[0].map_checksum)
                players = mark_sights(players, walls)
            except MapError as error:
                warnings.append(printable(f"{recording.name}: sight is not examined: {error}"))
        tracks += players
    return replace(
        recording, tracks=tracks, warnings=[*recording.warnings, *dict.fromkeys(warnings)]
    )
