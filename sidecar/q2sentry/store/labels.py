"""Turns a decided case into a labelled track, where `train` finds it."""

from typing import Literal

from q2sentry.base.errors import attempting
from q2sentry.base.state_dir import StateDir
from q2sentry.detectors.registry import DETECTORS
from q2sentry.events import Samples, Ticks, Track
from q2sentry.moderation.case import Case, Status
from q2sentry.sources.recordings.track_writer import write_track

_LABELS: dict[Status, Literal["human", "bot"]] = {"dismissed": "human", "confirmed": "bot"}


def file_labelled_track(state: StateDir, case: Case, track: tuple[Ticks, Samples] | None) -> None:
    files = {
        status: state.labelled(label) / case.player_id / f"case-{case.id}.csv.gz"
        for status, label in _LABELS.items()
    }
    # A decision on somebody's aim or speed, or on a person's accusation, says nothing of who does
    # their walking. Nor is an uploaded recording known to be of this game, or of one person.
    found_by = (kind for kind in DETECTORS if kind.name in case.detectors)
    on_live_movement = case.origin == "detector" and case.kind == "movement"
    teaches = on_live_movement and all(kind.labels_tracks for kind in found_by)
    wanted = files.get(case.status) if teaches else None
    for file in set(files.values()) - {wanted}:  # First, so that a full disk leaves no wrong label.
        with attempting(f"remove {file}"):
            file.unlink(missing_ok=True)
    if wanted and track and len(track[0]):
        write_track(wanted, Track(wanted.name, case.slot, *track))
