import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import OneClassSVM

from q2sentry.base.errors import Q2SentryError
from q2sentry.ratings import Grade, Rater
from q2sentry.ratings.boundary import GAMMA, fit_boundary
from q2sentry.ratings.context import HITS_KEPT, HITS_TO_LEARN
from q2sentry.store.migrations import version_1
from q2sentry.training.papers.four_players import PLAYERS, outlier_share, teach
from support.needs import ROOT

steady = PLAYERS["steady"]


@pytest.fixture
def random():
    return np.random.default_rng(4)


def taught(hits, **settings):
    rater = Rater(**settings)
    teach(rater, "c", hits)
    return rater


def two_habits(random, count):
    hits = steady(random, count)
    hits[: count // 4, 2] += 160
    return hits


@pytest.mark.parametrize("nu", [0.02, 0.05, 0.1, 0.2])
@pytest.mark.parametrize("player", PLAYERS.values(), ids=PLAYERS)
def test_nu_is_the_share_of_fresh_outliers(random, player, nu):
    rater = taught(player(random, 2000), nu=nu)
    assert outlier_share(rater, "c", player(random, 4000)) == pytest.approx(nu, abs=0.02)


def test_agrees_with_scikit_learn(random):
    hits, fresh = steady(random, 2000), steady(random, 2000)
    boundary = fit_boundary(hits, 0.05)
    svm = OneClassSVM(nu=0.05, gamma=GAMMA).fit((hits - boundary.centre) / boundary.scale)
    expected = -svm.decision_function((fresh - boundary.centre) / boundary.scale) / svm.offset_
    scores = [boundary.rate(hit).score for hit in fresh.tolist()]
    assert scores == pytest.approx(expected, abs=1e-4)


def test_the_boundary_follows_a_change_of_habit(random):
    rater = taught(steady(random, 2000))
    changed = PLAYERS["low, left and soft"]
    assert outlier_share(rater, "c", changed(random, 1000)) > 0.9
    for _ in range(10):
        teach(rater, "c", changed(random, 200))
    assert outlier_share(rater, "c", changed(random, 2000)) == pytest.approx(0.05, abs=0.02)
    assert outlier_share(rater, "c", steady(random, 1000)) > 0.9


@pytest.mark.parametrize("player", [*PLAYERS.values(), two_habits])
def test_a_stronger_hit_at_the_same_place_never_gets_a_lower_grade(random, player):
    rater = taught(player(random, 2000))
    seen = set()
    for x, y, _ in player(random, 25) + random.normal(0, 25, (25, 3)):
        ratings = rater.rate("c", [(x, y, strength) for strength in range(-50, 450, 2)])
        ranks = [list(Grade).index(rating.grade) for rating in ratings]
        assert ranks == sorted(ranks)
        assert all(rating.outlier for rating in ratings if rating.grade != "ordinary")
        seen.update(ranks)
    assert seen == {0, 1, 2, 3}


def test_a_weak_outlier_earns_nothing(random):
    rater = taught(steady(random, 2000))
    weak, usual, strong = rater.rate("c", [(128, 128, strength) for strength in (30, 128, 230)])
    assert (weak.outlier, weak.grade) == (True, "ordinary")
    assert (usual.outlier, usual.grade) == (False, "ordinary")
    assert (strong.outlier, strong.grade) == (True, "outstanding")
    assert usual.score < 0 < strong.score


@pytest.mark.parametrize("units", [(1e-200, 1, 1e140), (0.001, 1000, 7)])
def test_units_do_not_matter(random, units):
    hits, fresh = steady(random, 500), steady(random, 500)
    plain = taught(hits).rate("c", fresh.tolist())
    scaled = taught(hits * units).rate("c", (fresh * units).tolist())
    assert [rating[1:] for rating in scaled] == [rating[1:] for rating in plain]


def test_one_wild_hit_does_not_blunt_the_boundary(random):
    hits = steady(random, 2000)
    hits[7] = (1e150, -1e150, 1e150)
    rater = taught(hits)
    assert outlier_share(rater, "c", steady(random, 2000)) == pytest.approx(0.05, abs=0.02)
    assert rater.rate("c", [(128, 128, 230)])[0].grade == "outstanding"


@pytest.mark.parametrize("value", [0, 0.1, -5, 1e150, 5e-324])
def test_identical_hits_are_all_ordinary(value):
    rater = taught(np.full((600, 3), float(value)))
    same, other = rater.rate("c", [(value, value, value), (value, value, abs(value) * 2 + 9)])
    assert same[1:] == (False, "ordinary", False)
    assert other.outlier


def test_few_distinct_hits_stay_within_nu(random):
    hits = random.integers(0, 2, (1000, 3)).astype(float)
    assert outlier_share(taught(hits), "c", hits) <= 0.05


def test_nu_can_be_set_per_context(random):
    rater = Rater(0.02, {"hard": 0.2, "chosen": 0.2})
    rater.choose_nu("chosen", 0.1)
    for context, nu in {"other": 0.02, "hard": 0.2, "chosen": 0.1}.items():
        hits = steady(random, 1000)
        teach(rater, context, hits)
        assert outlier_share(rater, context, hits) == pytest.approx(nu, abs=0.003)


@pytest.mark.parametrize("nu", [0, 1, float("nan")])
def test_an_impossible_nu_is_refused(nu):
    with pytest.raises(Q2SentryError, match="nu must be"):
        Rater(nu_by_context={"c": nu})


def test_one_off_names_do_not_evict_what_was_learned(random):
    rater = taught(steady(random, HITS_TO_LEARN), max_contexts=8)
    for number in range(100):
        rater.learn(str(number), [(0, 0, 0)])
    assert len(rater) == len(rater.changed()) == 8
    assert not rater.rate("c", [(0, 0, 0)])[0].learning


def test_the_least_recently_used_context_is_evicted_from_the_store_too(random):
    rater = Rater(max_contexts=2)
    for context in "aba":
        teach(rater, context, steady(random, HITS_TO_LEARN))
    assert rater.changed().keys() == {"a", "b"}
    rater.learn("c", [(0, 0, 0)])
    changes = rater.changed()
    assert changes.keys() == {"b", "c"} and changes["b"] is None
    assert rater.changed() == {}


def test_a_fit_of_an_evicted_context_is_not_given_to_its_namesake(random):
    rater = Rater(max_contexts=1)
    rater.learn("a", steady(random, HITS_TO_LEARN).tolist())
    [fit] = rater.due_fits()
    rater.learn("b", [(0, 0, 0)])
    rater.learn("a", [(0, 0, 0)])
    fit.boundary = fit_boundary(fit.hits, fit.nu)
    rater.adopt(fit)
    assert rater.rate("a", [(0, 0, 0)])[0].learning


@pytest.mark.parametrize("count", [0, 150, HITS_KEPT + 321])
def test_a_restored_context_carries_on_as_if_nothing_happened(random, count):
    before, after = Rater(), Rater()
    before.choose_nu("c", 0.1)
    teach(before, "c", steady(random, count))
    after.restore("c", before.changed()["c"])
    for hits in (steady(random, 300), steady(random, 300)):
        assert after.rate("c", hits.tolist()) == before.rate("c", hits.tolist())
        teach(before, "c", hits)
        teach(after, "c", hits)


VERSION_1 = ROOT / "tests/data/v1/hit-context.bin"


def test_a_version_1_context_opens():
    rater = Rater()
    rater.restore("c", version_1.hit_context(VERSION_1.read_bytes()))
    usual, strong = rater.rate("c", [(128, 128, 128), (128, 128, 230)])
    assert (usual.outlier, usual.learning, strong.grade) == (False, False, "outstanding")


@given(st.data())
def test_a_damaged_context_is_refused_by_name(data):
    blob = bytearray(version_1.hit_context(VERSION_1.read_bytes()))
    at = data.draw(st.integers(0, len(blob) - 1))
    if data.draw(st.booleans()):
        del blob[at:]
    else:
        blob[at] ^= data.draw(st.integers(1, 255))
    rater = Rater()
    with pytest.raises(Q2SentryError, match="'arena' is unreadable"):
        rater.restore("arena", bytes(blob))
    assert len(rater) == 0


def test_rating_does_not_import_scikit_learn():
    program = (
        "import sys, q2sentry.web.app; from q2sentry.ratings import Rater;"
        "from q2sentry.store.migrations.version_1 import hit_context;"
        f"r = Rater(); r.restore('c', hit_context(open({str(VERSION_1)!r}, 'rb').read()));"
        "r.rate('c', [(128, 128, 230)]); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_experiment_prints_its_table_and_draws(tmp_path, capsys):
    from q2sentry.cli.four_players import four_players as main

    main(tmp_path / "players.png")
    assert (tmp_path / "players.png").read_bytes().startswith(b"\x89PNG")
    assert len(capsys.readouterr().out.strip().splitlines()) == 1 + len(PLAYERS)


@pytest.mark.parametrize("nu", [0.05, 0.5])
def test_a_batch_is_rated_in_one_go_as_its_hits_are_singly(nu, monkeypatch):
    random, rater = np.random.default_rng(4), Rater(nu)
    teach(rater, "c", PLAYERS["harder to the right"](random, 2000))
    hits = (PLAYERS["all over the screen"](random, 1000) + np.array((0, 0, 90))).tolist()
    singly = [rater.rate("c", [hit])[0] for hit in hits]
    assert len({rating.grade for rating in singly}) == 4
    monkeypatch.delattr("q2sentry.ratings.boundary.Boundary.rate")
    together = rater.rate("c", hits)
    assert [each[1:] for each in together] == [each[1:] for each in singly]
    assert [each.score for each in together] == pytest.approx([each.score for each in singly])
