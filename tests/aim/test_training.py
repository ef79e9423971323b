"""`train` and `evaluate` on a little real play."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.cli import app
from q2sentry.detectors.aim.model_file import encode_aim_model, parse_aim_model
from q2sentry.sources.recordings.fights.track import track_of
from q2sentry.store.models import read_file, shipped_file
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.evaluate.aim import findings_about
from q2sentry.training.fit import aim as fitting
from support.fights import Overlay, real_fight, write_fight

SHIPPED = read_file(shipped_file("aim"), parse_aim_model)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def stream(person, fight):
    return HitSeries.of(person, track_of(fight, "", []))


def test_no_person_is_judged_by_a_model_that_learnt_from_them(monkeypatch):
    whole, taught = stream("", real_fight("f013")), []
    parts = [replace(whole, person=str(n), hits=whole.hits[n::3]) for n in range(5)]
    lessons, fit_networks = fitting.lessons, fitting.fit_networks

    def spy(named, seed):
        networks = fit_networks([each for _, each in named], seed)
        taught.append(({person for person, _ in named}, networks[0]))
        return networks

    monkeypatch.setattr(fitting, "lessons", lambda each, luck: (each.person, lessons(each, luck)))
    monkeypatch.setattr(fitting, "fit_networks", spy)
    fitted = fitting.fit([{"as recorded": part} for part in parts], 1)
    assert len(fitted.without) == 5
    for person, model in fitted.without.items():
        [teachers] = [people for people, networks in taught if networks is model.aim]
        assert teachers == set(fitted.without) - {person}

    model = parse_aim_model(encode_aim_model(fitted.model))
    assert not findings_about(whole, model)
    snaps = findings_about(stream("", Overlay(real_fight("f013")).snap()), model)
    assert "snap" in {finding.check for finding in snaps}


def test_a_suspect_among_the_people_changes_the_model_only_by_force(tmp_path, monkeypatch):
    fight = real_fight("f048")
    write_fight(fight, tmp_path / "people" / "fair" / "duel")
    write_fight(Overlay(fight).pull(0.03), tmp_path / "people" / "ace" / "duel")
    rows = [f"people/{name}/duel,human,{name}" for name in ("fair", "ace")]
    (tmp_path / "index.csv").write_text("\n".join(["fight,label,group", *rows]))
    state = StateDir(tmp_path / "state")
    suspect = stream("", Overlay(fight).pull(0.03))

    def trained(*flags):
        output = run("train", tmp_path, "--add", "--state-dir", state.path, *flags).stdout
        return output, read_file(state.path / "aim.npz", parse_aim_model)

    output, model = trained()
    assert "ace has an aim finding" in output and model.name == "own"
    assert model.limits == SHIPPED.limits and findings_about(suspect, model)
    _, model = trained("--force")
    assert model.limits["lock"] > SHIPPED.limits["lock"] and not findings_about(suspect, model)

    def scanned(*flags):
        return run("scan", tmp_path / "people" / "ace" / "duel", *flags).stdout

    monkeypatch.setenv("Q2SENTRY_STATE_DIR", str(state.path))
    own = state.path / "aim.npz"
    with_shipped, with_own = scanned("--aim-model", "default"), scanned()
    assert SHIPPED.identity in with_shipped and model.identity in with_own and str(own) in with_own
    assert '"lock"' in scanned("--json", "--aim-model", "default")
    assert '"lock"' not in scanned("--json")


def test_evaluate_measures_people_and_assists(tmp_path):
    write_fight(real_fight("f048"), tmp_path / "duel")
    (tmp_path / "index.csv").write_text("fight,label\nduel,human\n")
    output = run("evaluate", tmp_path, "--model", "default", "--out", tmp_path / "out").stdout
    figures = json.loads((tmp_path / "out" / "aim.json").read_text())
    assert figures["people"] == 1 and not any(figures["flagged_people"].values())
    assert figures["findings_per_hour_at_most"] == pytest.approx(3 / (220 / 3600), rel=0.05)
    assert figures["assists"]["snap"]["as recorded"]["found"] == 1
    assert "false findings an hour" in output
    with pytest.raises(Q2SentryError, match="needs the hits of 5 people"):
        run("evaluate", tmp_path, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"limits": {"lock": 20.0}}, "limits for other signs"),
        ({"aim": SHIPPED.trigger}, "aim_hidden has the wrong shape"),
        ({"people": replace(SHIPPED.people, leads=SHIPPED.people.leads * np.nan)}, "absurd"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(change, cause, tmp_path):
    (tmp_path / "aim.npz").write_bytes(encode_aim_model(replace(SHIPPED, **change)))
    with pytest.raises(Q2SentryError, match=cause):
        read_file(tmp_path / "aim.npz", parse_aim_model)
