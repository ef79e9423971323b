"""The shipped movement model on real recordings that it did not learn from."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.sources.recordings.reading import read_recording
from q2sentry.training.evaluate.perturbations import PERTURBATIONS
from q2sentry.training.evaluate.streaming import stream
from q2sentry.training.simulate import oddities
from q2sentry.training.simulate.variations import never_strafing, view_on_course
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


ODD_INPUT = {
    "four directions": lambda track: oddities.few_directions(track, 4),
    "eight directions": lambda track: oddities.few_directions(track, 8),
    "ten directions": lambda track: oddities.few_directions(track, 10),
    "running along them": lambda track: never_strafing(oddities.few_directions(track, 8)),
    "facing the nearest": lambda track: oddities.few_directions(view_on_course(track), 8),
    "eight courses": lambda track: oddities.few_courses(track, 8),
    "places on a grid": lambda track: oddities.on_a_grid(track, 16),
    "a held view": lambda track: oddities.held_view(track, 5),
    "a spinning view": lambda track: oddities.turned_view(track, degrees_per_s=500),
}


@pytest.mark.parametrize("kind", ODD_INPUT)
def test_odd_input_is_undecided(kind, people):
    for outcome in stream(shipped(), map(ODD_INPUT[kind], people)):
        assert not outcome.flagged and outcome.verdict.verdict == "undecided"


@pytest.mark.parametrize(
    ("demo", "flagged"),
    [("demos/action_botpreview_urban.dm2", 16), ("awkward/bots_missing_frame.dm2", 14)],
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
