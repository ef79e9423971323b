"""The shipped movement model on real recordings that it did not learn from."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.sources.recordings.reading import read_recording
from q2sentry.training.evaluate.perturbations import PERTURBATIONS
from q2sentry.training.evaluate.streaming import stream
from support.tracks import shipped

# Clients' own commands and servers' samples, from three games.
PEOPLE = ("f001", "f002", "f013", "f015", "f034")


def fights(shared, names):
    tracks = [read_recording(shared / "fights" / name).tracks[0] for name in names]
    return [replace(track, hits=()) for track in tracks]


@pytest.fixture(scope="module")
def people(shared):
    return fights(shared, PEOPLE)


@pytest.mark.parametrize("condition", PERTURBATIONS)
def test_nobody_comes_near_the_second_opinions_threshold_under(condition, people):
    rng = np.random.default_rng(0)
    outcomes = stream(shipped(), [PERTURBATIONS[condition](track, rng) for track in people])
    assert not any(outcome.flagged for outcome in outcomes)
    assert max(outcome.peak_total for outcome in outcomes) < shipped().opinion.rules.flag_at / 2


@pytest.mark.parametrize(
    ("demo", "flagged"),
    [("demos/action_botpreview_urban.dm2", 15), ("awkward/bots_missing_frame.dm2", 12)],
)
def test_most_bots_of_a_new_program_are_flagged_and_none_is_cleared(demo, flagged, shared):
    tracks = sorted(read_recording(shared / demo).tracks, key=lambda track: track.slot)
    recorder, *bots = stream(shipped(), [track for track in tracks if len(track.ticks) > 600])
    assert recorder.called_human
    assert sum(outcome.flagged for outcome in bots) >= flagged
    assert not any(outcome.called_human for outcome in bots)


def test_no_frogbot_is_ever_called_human(shared):
    with (shared / "fights" / "index.csv").open() as file:
        names = [row["fight"] for row in csv.DictReader(file) if row["label"] == "bot"]
    assert [each.human_at_s for each in stream(shipped(), fights(shared, names))] == [None] * 6
