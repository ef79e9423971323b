"""The shipped model on real play. It learnt from these fights; see models/aim.md for the rest."""

import csv
import json
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.aim.evidence import PEOPLE_DELAY_MS
from q2sentry.detectors.state import Upkeep
from q2sentry.evidence.parts import Comparison, Moments, Sentence
from q2sentry.sources.recordings.fights.track import track_of
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.simulate.aim_conditions import on_a_server, taps
from q2sentry.training.simulate.aiming import in_turn
from support.detectors import make, parts_of, show
from support.fights import (
    ASSISTS,
    CONDITIONS,
    HABITS,
    Overlay,
    at_rate,
    hits_of,
    real_fight,
    tapping,
    write_fight,
)
from support.needs import SHARED, missing

# A client's own commands with the shotgun, and a server's samples with the lightning gun.
PEOPLE = ("f013", "f015")


def judged(hits, batch=10_000):
    detector = make(AimDetector)
    for start in range(0, len(hits), batch):
        show(detector, hits=[(0, hit) for hit in hits[start : start + batch]])
    return detector


def checks(hits):
    return {claim.check for claim in judged(hits).claims(0)}


def demo_tracks(name):
    return read_recording(SHARED / name).tracks if SHARED.is_dir() else missing("../shared")


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", PEOPLE)
def test_people_are_clear(name, condition):
    detector = judged(hits_of(CONDITIONS[condition](real_fight(name))))
    assert not detector.claims(0) and detector.examine(0).state == "clear"


@pytest.mark.parametrize(
    "assist",
    ["snap", "snap over 2 commands, at the head", "silent aim", "pull of 80 ms", "instant trigger"],
)
@pytest.mark.parametrize("name", PEOPLE)
def test_the_same_people_with_an_assist_are_found(name, assist):
    check, lay = ASSISTS[assist]
    assert check in checks(hits_of(lay(Overlay(real_fight(name)))))


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", PEOPLE)
def test_tapping_and_high_command_rates_accuse_nobody(name, habit):
    hits = hits_of(HABITS[habit](real_fight(name)))
    assert len(hits) > 50 and not checks(hits)


@pytest.mark.parametrize(
    "assist", ["snap", "silent aim", "pull of 80 ms, at the chest", "instant trigger"]
)
def test_an_assist_is_found_at_a_thousand_commands_a_second(assist):
    check, lay = ASSISTS[assist]
    assert check in checks(hits_of(lay(Overlay(at_rate(real_fight("f013"), 1000)))))


def test_slow_short_clicks_by_a_steady_tracker_are_no_triggerbot():
    """Such a player has no stray presses, and no second press near a hit."""
    clicking = in_turn(on_a_server, partial(taps, per_second=2, down=0.1))
    series = HitSeries.of("", track_of(real_fight("f002"), "", []))
    assert not checks(series.changed(clicking, np.random.default_rng(0)).hits)


def test_tapping_does_not_hide_a_triggerbot():
    assert "trigger" in checks(
        hits_of(Overlay(tapping(real_fight("f013"), 6)).trigger(clicks=True))
    )


@pytest.mark.parametrize("radius", [None, 17])
@pytest.mark.parametrize("name", PEOPLE)
def test_a_triggerbot_whose_owner_also_clicks_is_not_cleared(name, radius):
    detector = judged(hits_of(Overlay(real_fight(name)).trigger(radius=radius, clicks=True)))
    assert detector.claims(0) or detector.examine(0).state == "undecided"


def test_a_real_bot_that_no_model_saw_is_an_outlier():
    assert "outlier" in checks(hits_of(real_fight("f053")))


def test_a_source_without_the_trigger_says_so():
    assert (
        "a triggerbot was not looked for" in judged(hits_of(real_fight("f001"))).examine(0).reason
    )


def test_batching_changes_nothing():
    hits = hits_of(Overlay(real_fight("f015")).pull(0.08))
    whole, pieces = judged(hits), judged(hits, batch=3)
    assert whole.claims(0) == pieces.claims(0) != []
    assert whole.evidence(0) == pieces.evidence(0)


def test_the_evidence_sets_the_player_outside_of_people():
    detector = judged(hits_of(Overlay(real_fight("f013")).snap()))
    assert "jerked onto the target" in parts_of(detector, 0, Sentence)[0].text
    comparisons = parts_of(detector, 0, Comparison)
    assert len(comparisons) == 3
    assert not any(each.low <= each.value <= each.high for each in comparisons)
    [moments] = parts_of(detector, 0, Moments)
    assert all("shotgun: turned" in text for _, text in moments.moments)


def test_a_triggerbots_evidence_sets_its_timing_beside_peoples():
    detector = judged(hits_of(Overlay(real_fight("f015")).trigger()))
    share, delay = parts_of(detector, 0, Comparison)
    assert share.value > share.high and delay.value <= 5 < delay.low


@pytest.mark.parametrize("name", ["f002", "f034"], ids=["the quickest", "the slowest"])
def test_people_press_as_late_as_the_evidence_says(name):
    detector, usual = make(AimDetector), []
    for hit in hits_of(real_fight(name)):
        show(detector, hits=[(0, hit)])
        if (shooter := Upkeep(detector).save(0)["shooters"])["pressed"] >= 10:
            usual.append(shooter["usual_delay_ms"])
    low, high = PEOPLE_DELAY_MS
    assert 0 <= min(min(usual) - low, high - max(usual)) < 1


def test_scan_finds_an_assist_in_a_fight_folder(tmp_path):
    folder = write_fight(Overlay(fight := real_fight("f015")).silent(), tmp_path / "suspect")
    result = CliRunner().invoke(app, ["scan", "--json", str(folder)], catch_exceptions=False)
    record = json.loads(result.stdout)
    assert record["examined"]["aim"]["state"] == "found" and record["verdict"] != "bot"
    [finding] = [each for each in record["findings"] if each["check"] == "snap_return"]
    assert all(abs(fight.hits["t"] - moment).min() < 0.11 for moment in finding["moments"])


def test_people_in_a_real_match_have_no_finding_and_are_not_cleared_of_a_triggerbot():
    tracks = demo_tracks("demos/action_teamplay_asylum_2022-03-17.mvd2.gz")
    detectors = [judged([each.hit for each in track.hits]) for track in tracks if track.hits]
    assert len(detectors) >= 15 and not any(detector.claims(0) for detector in detectors)
    for state, reason in (detector.examine(0) for detector in detectors):
        assert state == "undecided" and ("too coarse" in reason or "needed" in reason)


@pytest.mark.parametrize("game", ["game1.mvd2.gz", "game2.mvd2.gz", "game3.mvd2.gz"])
def test_staged_snaps_and_locks_are_found(game):
    tracks = demo_tracks(f"staged/{game}")
    with (SHARED / "staged/truth.csv").open() as file:
        roles = {
            int(row["slot"]): row["role"] for row in csv.DictReader(file) if row["file"] == game
        }
    found = {roles[each.slot] for each in tracks if checks([hit for _, hit in each.hits])}
    assert found >= {"snap", "lock"} & set(roles.values())
