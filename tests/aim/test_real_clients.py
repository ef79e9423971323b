"""Real game clients that were fed people's aim, honest or with one real assist, through `scan`."""

import csv
import json
import shutil

import pytest
from typer.testing import CliRunner

from q2sentry.cli import app
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.store.models import load_aim_model
from q2sentry.training.data.hit_series import HitSeries


def findings(*files):
    result = CliRunner().invoke(app, ["scan", "--json", *map(str, files)], catch_exceptions=False)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(records) == len(files)
    return {each["file"]: {f["check"] for f in each["findings"]} for each in records}


def test_no_honest_run_gets_a_finding(shared):
    with (shared / "clients/index.csv").open() as file:
        names = [row["file"] for row in csv.DictReader(file) if row["truth"] == "honest"]
    found = findings(*(shared / "clients" / name for name in names))
    assert len(found) >= 30 and {name: each for name, each in found.items() if each} == {}


def test_nor_does_fast_clicking_without_the_file_of_commands(shared, tmp_path):
    names = ("p_tap6", "y_tap6", "y_click8", "yi_click20_30", "ys_click8_20")
    for name in names:
        for ending in (".csv.gz", ".hits.jsonl.gz"):
            shutil.copy(shared / "clients" / f"{name}{ending}", tmp_path)
    assert not any(findings(*(tmp_path / f"{name}.csv.gz" for name in names)).values())


@pytest.mark.parametrize("name", ["a_held_mg", "a_held_rail", "a_tap_sg", "a_held_hb"])
def test_the_assist_is_found_on_every_weapon(shared, name):
    [checks] = findings(shared / "clients" / f"{name}.csv.gz").values()
    assert "lock" in checks


@pytest.mark.parametrize("name", ["p_tap6", "pp_125_loss"])
def test_very_uneven_frames_stay_far_from_a_finding(shared, name):
    [track], model = read_recording(shared / "clients" / f"{name}.csv.gz").tracks, load_aim_model()
    levels, _ = HitSeries.of(name, track).peaks(model)
    assert all(levels[sign] < limit / 2 for sign, limit in model.limits.items())
