"""Turns a decided case into a labelled track, where `train` finds it."""

from q2sentry.cases.case import Case, Evidence
from q2sentry.events import Track
from q2sentry.sources.recordings import write_track
from q2sentry.state_dir import StateDir


def file_labelled_track(state: StateDir, case: Case, evidence: Evidence) -> None:
    human, bot = (
        state.labelled(label) / case.player_id / f"case-{case.id}.csv.gz"
        for label in ("human", "bot")
    )
    # An aimbot's user still walks by hand, so confirming an aim case labels no movement.
    wanted = human if case.status == "dismissed" else bot if case.kind == "movement" else None
    if wanted and len(evidence.ticks):
        wanted.parent.mkdir(parents=True, exist_ok=True)
        write_track(wanted, Track(wanted.name, case.slot, evidence.ticks, evidence.samples))
    for file in {human, bot} - {wanted}:
        file.unlink(missing_ok=True)
