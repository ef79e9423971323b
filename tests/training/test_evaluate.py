import json
import sys

import numpy as np
import pytest
from scipy.stats import entropy

from q2sentry.detectors.movement import Verdict
from q2sentry.sources.recordings import write_track
from q2sentry.training import report, reproduction
from q2sentry.training.corpus import LabelledTrack
from q2sentry.training.streaming import PERTURBATIONS, Outcome, stream
from q2sentry.training.tally import rate_upper_bound, share_upper_bound, tally
from q2sentry.training.trials import AS_RECORDED, Trial, plan_folds
from support.tracks import bot, part, shipped, simulated_person, standing, verdict_on


def test_no_fold_trains_on_what_it_counts():
    entries = [
        LabelledTrack(standing(0), False, f"human/{n % 4}", map="ab"[n % 2]) for n in range(8)
    ]
    entries += [
        LabelledTrack(standing(0), True, f"bot/{family}{level}", family, map=level)
        for family in "xy"
        for level in "abc"
    ]
    folds = plan_folds(entries, 100, 0)
    assert [fold.kind for fold in folds] == ["people"] * 4 + ["known"] * 3 + ["unknown"] * 2
    for fold in folds:
        trained = [entry for entry in entries if entry.group not in fold.held_out]
        fact = {"people": "group", "known": "map", "unknown": "family"}[fold.kind]
        assert not {getattr(e, fact) for e in trained} & {getattr(e, fact) for e in fold.counted}
    assert sum(len(fold.counted) for fold in folds) == 8 + 6 + 6


def test_bounds_match_the_textbook():
    assert share_upper_bound(0, 65) == pytest.approx(1 - 0.05 ** (1 / 65))
    assert (share_upper_bound(3, 3), share_upper_bound(0, 0)) == (1, None)
    assert rate_upper_bound(0, 10) == pytest.approx(0.2996, abs=1e-4)
    assert rate_upper_bound(2, 1) == pytest.approx(6.296, abs=1e-3)


def test_late_and_missed_bots_count_against_the_model_and_stuck_ones_apart():
    def trial(flagged_at_s, note=""):
        verdict = Verdict("bot", "", 1, 900, flagged_at_s, 700, 0, True, 0)
        entry = LabelledTrack(standing(0), True, "bot/0", note=note)
        return Trial("known", entry, AS_RECORDED, Outcome(verdict, 1, None), 1)

    figures = tally([trial(30), trial(120), trial(125), trial(None), trial(None, "stuck")])
    known = figures["known_bots"]["all"]
    assert [known[k] for k in ("share", "flagged_ever", "median_s", "p95_s")] == [0.5, 3, 120, None]
    assert figures["stuck_bots"]["known"]["tracks"] == 1


def test_streaming_gives_the_judges_verdicts():
    tracks = [bot(), standing(0), simulated_person(60)]
    outcomes = stream(shipped(), tracks)
    assert [outcome.verdict for outcome in outcomes] == list(map(verdict_on, tracks))
    assert outcomes[2].human_at_s <= 60


def test_symmetric_kl_matches_scipy():
    p, q = np.random.default_rng(0).dirichlet(np.full(5, 20), 2)
    [[ours]] = reproduction.symmetric_kl(p[None], q[None])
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
    assert "People ever flagged: 0 of 4" in result.stdout
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert list(results["models"]) == ["default", "paper"]
    assert list(results["models"]["default"]["perturbed_people"]) == list(PERTURBATIONS)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "too few human tracks are this long" in page
    assert "&lt;i&gt;" in page
    assert "<i>" not in page


def test_the_papers_experiments_and_figures(run, folders, tmp_path, monkeypatch):
    run("evaluate", folders, "--model", "default", "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["models"][shipped().identity]["known_bots"]["all"]["flagged_ever"] == 3

    monkeypatch.setattr(reproduction, "LENGTHS_S", (60, 1000))
    entries = [LabelledTrack(simulated_person(250, n), False, f"human/{n}") for n in range(10)]
    entries += [
        LabelledTrack(part(bot(), 60 * n, 60 * n + 300), True, f"bot/{n}", "$_{$")
        for n in range(10)
    ]
    results["paper"] = paper = reproduction.reproduce(entries, 1, 0, lambda: None)
    for column in paper["table2"]:
        assert list(column["rates"]) == list(reproduction.PUBLISHED)
        assert column["rates"]["Isomap + kernel SSVM"]["error_percent"] < 5
    assert [row["shortage"] is None for row in paper["observation_time"]] == [True, False]
    assert report.render(results).count("data:image/svg+xml") == 3
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "need matplotlib" in report.render(results)
