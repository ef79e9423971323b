import resource
import shutil
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.store.models import load_model, read_model
from q2sentry.training import pipeline
from q2sentry.training.data.corpus import LabelledTrack
from q2sentry.training.fit.examples import draw_examples
from q2sentry.training.fit.movement import fit_model
from q2sentry.training.fit.recipes import DEFAULT
from support.tracks import bot, judge_tracks, part, shipped, simulated_person, standing


def words(model, *tracks):
    judge = judge_tracks(load_model(model), tracks)
    return [judge.verdict(row).verdict for row in range(len(tracks))]


def test_from_scratch_is_repeatable(run, folders, tmp_path):
    for name in ("a.npz", "b.npz"):
        result = run("train", folders, "--from-scratch", "--out", tmp_path / name)
    assert "Held-out people flagged, of 3" in result.stdout
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    assert words(tmp_path / "a.npz", simulated_person(200, 9), bot()) == ["human", "bot"]


def test_a_dismissed_case_is_added_to_what_the_shipped_model_knows(run, tmp_path):
    state = StateDir(tmp_path)
    write_track(state.labelled("human") / "secret-name" / "1.csv.gz", simulated_person(200))
    state.model_file.write_bytes(b"the earlier model")
    result = run("train", "--state-dir", tmp_path)
    model, examples = read_model(state.model_file)
    assert model.identity in result.stdout
    assert model.about["people"] == load_model().about["people"] + 1
    assert "secret-name" not in repr(model.about)
    assert all(array.dtype.kind in "biu" for array in examples.values())
    assert words(state.model_file, simulated_person(200), bot("jabot")) == ["undecided", "bot"]
    assert (model.rules, model.opinion.rules) == (shipped().rules, shipped().opinion.rules)
    assert (tmp_path / "model.previous.npz").read_bytes() == b"the earlier model"
    scanned = run("scan", state.labelled("human"), "--state-dir", tmp_path)
    assert f"Judged with {state.model_file} ({model.identity})" in scanned.stdout


@pytest.mark.parametrize("too_large", ["model.npz", "aim.npz", "model.previous.npz"])
def test_a_full_disk_changes_no_model(tmp_path, too_large):
    def sized(name, data):
        return data * (5000 if name == too_large else 1)

    before = {"model.npz": sized("model.previous.npz", b"old"), "model.previous.npz": b"older"}
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    new = {tmp_path / n: pipeline.Candidate(n, sized(n, b"n")) for n in ("model.npz", "aim.npz")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(Q2SentryError, match=f"cannot write the model .*/{too_large}: File too"):
            pipeline.install(new, keep_previous=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_model_that_flags_held_out_people_is_not_installed(run, folders, tmp_path):
    # People labelled as bots: a model without the one true person takes him for one of them.
    for name in ("person1", "person2"):
        shutil.move(folders / "human" / name, folders / "bot" / name)
    for seed in (3, 4):
        wanderer = simulated_person(130, seed)
        wanderer.samples["yaw"] = np.cumsum(np.random.default_rng(seed).normal(0, 2, 1300))
        write_track(folders / "human" / f"other{seed}" / "a.csv", wanderer)
    arguments = ("train", folders, "--from-scratch", "--state-dir", tmp_path)
    with pytest.raises(
        Q2SentryError, match=r"not installed:\n- it flags people .*person0/a.csv.gz"
    ):
        run(*arguments)
    assert not StateDir(tmp_path).model_file.exists()
    assert "warning: it flags people" in run(*arguments, "--force").stdout
    assert load_model(StateDir(tmp_path).model_file).about["people"] == 3


def test_a_bot_labelled_human_raises_the_threshold_and_is_named(tmp_path, capsys):
    entries = [
        LabelledTrack(simulated_person(130, seed), False, f"human/{seed}") for seed in range(3)
    ]
    entries += [
        LabelledTrack(part(bot(), 200 * n, 200 * n + 200), True, f"bot/{n}") for n in range(3)
    ]
    entries.append(LabelledTrack(part(bot(), 600, 900), False, "human/impostor"))
    with pytest.raises(Q2SentryError, match="play like bots: human/impostor"):
        files = tmp_path / "m.npz", tmp_path / "aim.npz"
        pipeline.train(pipeline.Job(entries, 0), "default", *files, live=True, force=False)
    assert "to clear human/impostor" in capsys.readouterr().out


def test_one_odd_person_cannot_make_the_installed_model_worse(run, tmp_path):
    write_track(tmp_path / "evening" / "regular.csv", simulated_person(130))
    write_track(tmp_path / "evening" / "odd.csv", bot("jabot"))
    with pytest.raises(Q2SentryError, match=r"no longer recognises.*\n.*like bots: \S*odd.csv\n"):
        run("train", "--human", tmp_path / "evening", "--state-dir", tmp_path)
    assert not StateDir(tmp_path).model_file.exists()


def test_a_groups_examples_do_not_depend_on_the_others():
    one, other = (
        LabelledTrack(simulated_person(60, seed), False, f"human/{seed}") for seed in (0, 1)
    )
    stuck = LabelledTrack(bot(), True, "bot/0", note="stuck")
    together = draw_examples([other, stuck, one], DEFAULT, 0)
    assert not together.is_bot.any()
    alone = draw_examples([one], DEFAULT, 0)
    np.testing.assert_array_equal(together.without([other.group]).counts, alone.counts)
    with pytest.raises(Q2SentryError, match="too little bot play"):
        fit_model(together, replace(DEFAULT, clearance=None), 0)


def test_it_says_what_to_give(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "q2sentry.training.data.listing.bundled", lambda name: tmp_path / "a" / name
    )
    with pytest.raises(Q2SentryError, match="--human DIR and --bot DIR"):
        run("train")
    with pytest.raises(Q2SentryError, match="holds no demo or track"):
        run("train", "--human", tmp_path)
    write_track(tmp_path / "idle.csv", standing(100))
    with pytest.raises(Q2SentryError, match="too little play"):
        run("train", "--human", tmp_path)
