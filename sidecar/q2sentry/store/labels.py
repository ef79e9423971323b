"""Turns a decided case into a labelled track, where `train` finds it."""

from typing import Literal

from q2sentry.base.state_dir import StateDir
from q2sentry.detectors.movement import LoopDetector
from q2sentry.events import Samples, Ticks, Track
from q2sentry.moderation.case import Case, Status
from q2sentry.sources.recordings.track_writer import write_track

_LABELS: dict[Status, Literal["human", "bot"]] = {"dismissed": "human", "confirmed": "bot"}


def file_labelled_track(state: StateDir, case: Case, track: tuple[Ticks, Samples] | None) -> None:
    files = {
        status: state.labelled(label) / case.player_id / f"case-{case.id}.csv.gz"
        for status, label in _LABELS.items()
    }
    # A decision on somebody's aim or speed says nothing of who does their walking.
    # And a loop is a recording of a person: filed as a bot's, it would teach that people are bots.
    teaches = case.kind == "movement" and LoopDetector.name not in case.detectors
    wanted = files.get(case.status) if teaches else None
    if wanted and track and len(track[0]):
        write_track(wanted, Track(wanted.name, case.slot, *track))
    for file in set(files.values()) - {wanted}:
        file.unlink(missing_ok=True)
