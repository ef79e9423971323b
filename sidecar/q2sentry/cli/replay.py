"""`q2sentry replay`."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.base.text import printable
from q2sentry.cli.options import ConfigOption, StateDirOption, find_endpoint, find_state_dir

if TYPE_CHECKING:
    from q2sentry.events import Track
    from q2sentry.sources.feed.stand_in import StandIn
    from q2sentry.sources.maps import MapSearch


def replay(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings or folders.")],
    to: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The sidecar's UDP address.")
    ] = None,
    state_dir: StateDirOption = None,
    speed: Annotated[
        float, typer.Option(metavar="N", min=0, help="Times real time; 0 is as fast as it goes.")
    ] = 1,
    name: Annotated[str, typer.Option(metavar="N", help="The server name to use.")] = "replay",
    maps: Annotated[
        Path | None,
        typer.Option(metavar="D", help="Where the maps are, if not near the demos or installed."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Send recordings to a sidecar together, as a plugin would."""
    from q2sentry.sources.feed.stand_in import StandIn
    from q2sentry.sources.maps import MapSearch, installed_games

    state = find_state_dir(state_dir, config)
    endpoint, key = find_endpoint(to, "listen", state, config), state.key()
    tracks, all_read = _read(files, MapSearch(maps, installed_games()), state)
    if not tracks:
        raise Q2SentryError("there is no player to replay")
    # They all play at once, so walls are shown only if they are of one map.
    levels = {(track.map_name, track.map_checksum) for track in tracks}
    map_name, checksum = levels.pop() if len(levels) == 1 else ("", None)
    with StandIn(endpoint, key, name, map_name=map_name, map_checksum=checksum) as server:
        _send(server, tracks, speed)
    print(f"Sent {server.tick / 10:.0f} s of play by {len(tracks)} player(s) to {endpoint}.")
    if not all_read:
        raise typer.Exit(1)


def _read(paths: list[Path], maps: "MapSearch", state: StateDir) -> tuple[list["Track"], bool]:
    from q2sentry.sources.maps.demos import with_sight
    from q2sentry.sources.recordings.errors import RecordingError
    from q2sentry.sources.recordings.folders import find_recordings
    from q2sentry.sources.recordings.reading import read_each

    for warning in maps.warnings:
        print(warning, file=sys.stderr)
    tracks, all_read = [], True
    for path in find_recordings(paths).files:
        for result in read_each(path):
            if isinstance(result, RecordingError):
                print(result, file=sys.stderr)
                all_read = False
                continue
            seen, missing = with_sight(result, path, maps)
            warnings = [f"{t.name!r} is left out: {t.caveat}" for t in seen.tracks if t.caveat]
            warnings += [f"Sight is not examined: {why}" for why in missing.values()]
            warnings += _hand_over_maps(seen.tracks, path, maps, state)
            for warning in seen.warnings + warnings:
                print(warning, file=sys.stderr)
            tracks += [track for track in seen.tracks if not track.caveat]
    return tracks, all_read


def _hand_over_maps(
    tracks: Sequence["Track"], file: Path, maps: "MapSearch", state: StateDir
) -> list[str]:
    """Copies them to where the sidecar looks, for its replays. Returns what went wrong."""
    from q2sentry.sources.maps.errors import MapError
    from q2sentry.store.maps import keep_map, own_folder

    for level in {(track.map_name, track.map_checksum) for track in tracks if track.map_name}:
        try:
            found = maps.find(*level, file)
            keep_map(state, found.name, found.data)
        except MapError:
            continue
        except OSError as error:
            return [printable(f"cannot copy the map to {own_folder(state)}: {error.strerror}")]
    return []


def _send(server: "StandIn", tracks: Sequence["Track"], speed: float) -> None:
    from q2sentry.base.terminal import progress
    from q2sentry.sources.feed.playback import as_plugin

    started, ticks = time.monotonic(), max(len(track.ticks) for track in tracks)
    with progress("Replaying", ticks, in_logs=False) as step:
        for records in as_plugin(tracks):
            server.run_tick(records)
            step()
            if speed:
                server.wait_until(started + server.tick / 10 / speed)
