import json
import re
import shutil
import sys

import numpy as np
import pytest
from scipy.stats import entropy

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.movement import Verdict
from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.training import AS_RECORDED
from q2sentry.training.data.corpus import LabelledTrack
from q2sentry.training.evaluate import report
from q2sentry.training.evaluate.perturbations import PERTURBATIONS
from q2sentry.training.evaluate.streaming import Showing, stream
from q2sentry.training.evaluate.tally import rate_upper_bound, share_upper_bound, tally
from q2sentry.training.evaluate.targets import targets
from q2sentry.training.evaluate.trials import Trial, plan_folds
from q2sentry.training.papers import manifold
from support.fights import Overlay, real_fight, write_fight
from support.tracks import DATA, bot, part, shipped, simulated_person, standing, verdict_on
from support.walls import ROOM, demo, following


def test_no_fold_trains_on_what_it_counts():
    entries = [
        LabelledTrack(standing(0), False, f"human/{n % 4}", map="ab"[n % 2]) for n in range(8)
    ]
    entries += [
        LabelledTrack(standing(0), True, f"bot/{family}{level}", family, map=level)
        for family in "xy"
        for level in "abc"
    ]
    folds = plan_folds(entries, 0)
    assert [fold.whole_family for fold in folds] == [False] * 4 + [True] * 2
    for fold in folds:
        trained = [entry for entry in entries if entry.group not in fold.held_out]
        assert not {e.group for e in trained} & {e.group for e in fold.counted}
        fact = "family" if fold.whole_family else "map"
        seen, counted = ({getattr(e, fact) for e in x if e.is_bot} for x in (trained, fold.counted))
        assert not seen & counted
    assert sum(len(fold.counted) for fold in folds) == 8 + 6 + 6


def test_bounds_match_the_textbook():
    assert share_upper_bound(0, 65) == pytest.approx(1 - 0.05 ** (1 / 65))
    assert (share_upper_bound(3, 3), share_upper_bound(0, 0)) == (1, None)
    assert rate_upper_bound(0, 10) == pytest.approx(0.2996, abs=1e-4)
    assert rate_upper_bound(2, 1) == pytest.approx(6.296, abs=1e-3)


def test_late_and_missed_bots_count_against_the_model_and_stuck_ones_apart():
    def trial(flags, note="", kind="known", condition=AS_RECORDED, **more):
        verdict = Verdict("undecided", "", 1, 900, None, 700, 0, False)
        entry = LabelledTrack(standing(0), True, "bot/0", note=note)
        return Trial(kind, entry, condition, Showing(verdict, flags), **more)

    trials = [trial({"second_opinion": 30, "movement": 60}), trial({"movement": 125}), trial({})]
    trials += [trial({}, "stuck")]
    trials += [trial({"loop": at}, "", "part_time", "on", bot_from_s=400) for at in (100, 420)]
    figures = tally(trials, [shipped()])
    known = figures["known_bots"]["all"]
    assert list(known["flagged_by_s"].values()) == [1, 1, 1, 2, 2]
    assert list(known["kickable_by_s"].values()) == [0, 1, 1, 2, 2]
    assert [known[key] for key in ("tracks", "median_s", "p95_s")] == [3, 125, None]
    assert figures["stuck_bots"]["known"]["tracks"] == 1
    assert figures["part_time_bots"]["flagged_by_s"]["700"] == 1


def test_people_who_are_scored_only_when_perturbed_count_among_the_perturbed():
    def trial(person, condition, score, flags):
        verdict = Verdict("undecided", "", score, 900, None, 700, 0, False)
        entry = LabelledTrack(standing(0), False, person)
        return Trial("people", entry, condition, Showing(verdict, flags, score))

    trials = [trial("ann", AS_RECORDED, 0, {}), trial("bob", AS_RECORDED, None, {})]
    trials += [trial("ann", "lag", 2, {"movement": 9}), trial("bob", "loss", None, {"loop": 9})]
    recorded, perturbed, *_ = targets(tally(trials, [shipped()]))
    assert (recorded.measured, perturbed.measured) == ("0 of 1", "2 of 2")


def test_streaming_gives_the_judges_verdicts():
    tracks = [bot(), standing(0), simulated_person(60)]
    showings = stream(shipped(), tracks)
    assert [showing.verdict for showing in showings] == list(map(verdict_on, tracks))
    assert showings[0].flags["movement"] == verdict_on(bot()).flagged_at_s
    assert [showing.scored for showing in showings] == [True, False, True]


def test_symmetric_kl_matches_scipy():
    p, q = np.random.default_rng(0).dirichlet(np.full(5, 20), 2)
    [[ours]] = manifold.symmetric_kl(p[None], q[None])
    assert ours == pytest.approx(entropy(p, q) + entropy(q, p), rel=0.01)


def test_an_index_is_evaluated_into_json_and_one_page(run, tmp_path):
    lines = ["file,label,group,family,map"]
    for n, family in enumerate(["eraser", "<i>$gladiator_{$</i>"] * 2):
        write_track(tmp_path / f"h{n}.csv", simulated_person(125, n))
        write_track(
            tmp_path / f"b{n}.csv", part(bot(family.strip("<i>/$_{")), 200 * n, 200 * n + 190)
        )
        lines += [f"h{n}.csv,human,p{n},,", f"b{n}.csv,bot,g{n},{family},m{n // 2}"]
    (tmp_path / "index.csv").write_text("\n".join(lines))
    result = run("evaluate", tmp_path, "--quick", "--out", tmp_path / "out")
    assert "Streaming past default" in result.stderr
    assert re.search("People ever flagged +0 +0 of 4", result.stdout)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert list(results["models"]) == ["default", "paper"]
    assert list(results["models"]["default"]["perturbed_people"]) == list(PERTURBATIONS)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "too few human tracks are this long" in page
    assert "&lt;i&gt;" in page
    assert "<i>" not in page


def test_the_running_model_is_named_and_the_unscored_pass_nothing(run, tmp_path):
    for n in range(2):
        write_track(tmp_path / "people" / f"odd{n}.csv", part(bot(), 100 * n, 100 * n + 70))
    write_track(tmp_path / "idle" / "idle.csv", standing(100))
    shutil.copy(DATA / "v1" / "model.npz", tmp_path)
    common = ("--model", "default", "--state-dir", tmp_path, "--out", tmp_path)
    said = run("evaluate", "--human", tmp_path / "people", "--human", tmp_path / "idle", *common)
    for text in (said.stdout, (tmp_path / "report.html").read_text()):
        assert "The running model flags 2 of 2 people. It is tiny-5ed90758." in text
        assert "odd1.csv" in text and "count nowhere: 1." in text
    run("evaluate", "--human", tmp_path / "idle", *common)
    assert "✓" not in (tmp_path / "report.html").read_text()


def test_a_finding_of_any_detector_is_named_in_the_conclusion(run, tmp_path):
    write_fight(Overlay(real_fight("f048")).pull(0.03), tmp_path / "people" / "ace" / "duel")
    (tmp_path / "people" / "game.mvd2").write_bytes(demo(following))
    (tmp_path / "people" / "arena.bsp").write_bytes(ROOM)
    said = run("evaluate", "--human", tmp_path / "people", "--model", "paper", "--out", tmp_path)
    for text in (said.stdout, (tmp_path / "report.html").read_text()):
        assert re.search(r"Findings on aim: \S*ace/duel\.", text)
        assert re.search(r"Findings on sight: \S*game.mvd2, slot 0\.", text)
        assert re.search("could not examine: .*speed 3", text)
        assert "flags 0 of" not in text


@pytest.mark.parametrize("flag", ["--model", "--aim-model"])
@pytest.mark.parametrize("column", ["file", "fight"])
def test_a_model_that_does_not_exist_is_an_error(run, tmp_path, column, flag):
    (tmp_path / "index.csv").write_text(f"{column},label\nduel,human\n")
    with pytest.raises(Q2SentryError, match=r"cannot read the model absent\.npz"):
        run("evaluate", tmp_path, flag, "absent.npz", "--out", tmp_path)


def test_the_papers_experiments_and_figures(run, folders, tmp_path, monkeypatch):
    run("evaluate", folders, "--model", "default", "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["models"][shipped().identity]["known_bots"]["all"]["flagged_ever"] == 3

    monkeypatch.setattr(manifold, "LENGTHS_S", (60, 1000))
    entries = [LabelledTrack(simulated_person(250, n), False, f"human/{n}") for n in range(10)]
    entries += [
        LabelledTrack(part(bot(), 60 * n, 60 * n + 300), True, f"bot/{n}", "$_{$")
        for n in range(10)
    ]
    results["paper"] = paper = manifold.reproduce(entries, 1, 0, lambda: None)
    for column in paper["table2"]:
        assert list(column["rates"]) == list(manifold.PUBLISHED)
        assert column["rates"]["Isomap + kernel SSVM"]["error_percent"] < 5
    assert [row["shortage"] is None for row in paper["observation_time"]] == [True, False]
    assert report.render(results, []).count("data:image/svg+xml") == 3
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "need matplotlib" in report.render(results, [])
