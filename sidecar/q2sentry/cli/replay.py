"""`q2sentry replay`."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from q2sentry.base.errors import Q2SentryError
from q2sentry.cli.options import ConfigOption, StateDirOption, find_endpoint, find_state_dir

if TYPE_CHECKING:
    from q2sentry.events import Track
    from q2sentry.sources.feed.stand_in import StandIn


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
    config: ConfigOption = None,
) -> None:
    """Send recordings to a sidecar together, as a plugin would."""
    from q2sentry.sources.feed.stand_in import StandIn

    state = find_state_dir(state_dir, config)
    endpoint, key = find_endpoint(to, "listen", state, config), state.key()
    tracks, all_read = _read(files)
    if not tracks:
        raise Q2SentryError("there is no player to replay")
    with StandIn(endpoint, key, name) as server:
        _send(server, tracks, speed)
    print(f"Sent {server.tick / 10:.0f} s of play by {len(tracks)} player(s) to {endpoint}.")
    if not all_read:
        raise typer.Exit(1)


def _read(paths: list[Path]) -> tuple[list["Track"], bool]:
    from q2sentry.sources.recordings.errors import RecordingError
    from q2sentry.sources.recordings.folders import find_recordings
    from q2sentry.sources.recordings.reading import read_each

    tracks, all_read = [], True
    for path in find_recordings(paths).files:
        for result in read_each(path):
            if isinstance(result, RecordingError):
                print(result, file=sys.stderr)
                all_read = False
                continue
            left_out = [f"{t.name!r} is left out: {t.caveat}" for t in result.tracks if t.caveat]
            for warning in result.warnings + left_out:
                print(warning, file=sys.stderr)
            tracks += [track for track in result.tracks if not track.caveat]
    return tracks, all_read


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
