import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.hits.detector import MAX_WEAPONS
from q2sentry.detectors.hits.recent import RECENT_HITS
from q2sentry.detectors.state import Upkeep
from q2sentry.events import Hit, ReportedHit
from q2sentry.evidence.parts import Impacts
from support.detectors import Recordings, make, parts_of, show
from support.tracks import standing


def simulated_hit(random, tick, weapon="railgun", *, aimbot=False):
    x, y = random.normal(0, 0.03, 2) if aimbot else random.uniform(-1, 1, 2)
    return Hit(
        tick=tick,
        attacker=1,
        victim=2,
        weapon=weapon,
        x=float(x),
        y=float(y),
        size_deg=float(random.uniform(1.5, 4) if aimbot else random.uniform(3, 15)),
        crossing_deg_s=float(random.exponential(25)),
        turn_deg=float(random.uniform(20, 150) if aimbot else random.exponential(10)),
    )


def game(*, aimbot):
    """Ten simulated players, of whom the first may have an aimbot."""
    random = np.random.default_rng(1)

    def track(slot):
        cheats = aimbot and slot == 0
        hits = [ReportedHit(t, simulated_hit(random, t, aimbot=cheats)) for t in range(0, 800, 5)]
        return replace(standing(80), name=f"simulated-{slot}", slot=slot, hits=hits)

    return [track(slot) for slot in range(10)]


RECORDINGS = Recordings(HitDetector, lambda: game(aimbot=True), lambda: game(aimbot=False))


def play(players, rounds, aimbot=None):
    random, tally = np.random.default_rng(1), make(HitDetector)
    for tick in range(0, 10 * rounds, 10):
        for row in range(players):
            show(tally, hits=[(row, simulated_hit(random, tick, aimbot=row == aimbot))])
        tally.rater.fit_now()
    return tally


def test_only_the_player_who_makes_the_hard_shots_is_beyond_chance():
    tally = play(players=12, rounds=200, aimbot=3)
    summaries = [tally.summary(row) for row in range(12)]
    assert [row for row, each in enumerate(summaries) if each["beyond_chance"]] == [3]
    assert summaries[3]["graded_share"] > 4 * summaries[3]["others_share"]
    assert summaries[3]["hits"] == sum(summaries[3]["grades"].values()) == 200
    assert summaries[3]["compared"] + summaries[3]["unrated"] == 200


def test_equals_are_all_within_chance():
    tally = play(players=32, rounds=150)
    assert not any(tally.summary(row)["beyond_chance"] for row in range(32))


def test_a_lone_player_is_compared_with_nobody():
    summary = play(players=1, rounds=400, aimbot=0).summary(0)
    assert (summary["compared"], summary["chance"], summary["beyond_chance"]) == (0, None, False)


def test_a_lucky_burst_is_one_trial():
    tally = play(players=4, rounds=150)
    for tick in range(5):
        hit = Hit(tick=tick, attacker=1, victim=2, weapon="railgun", size_deg=0.2, turn_deg=170)
        show(tally, hits=[(9, hit)])
    summary = tally.summary(9)
    assert summary["grades"]["outstanding"] == 5
    assert (summary["compared"], summary["beyond_chance"]) == (1, False)


def test_a_reused_row_starts_empty():
    tally = play(players=1, rounds=RECENT_HITS + 5)
    recent = json.loads(json.dumps(parts_of(tally, 0, Impacts)[0].hits))
    assert len(recent) == RECENT_HITS
    assert recent[0].keys() == {"weapon", "x", "y", "strength", "distance", "damage", "grade"}
    Upkeep(tally).open(0)
    assert parts_of(tally, 0, Impacts) == []
    assert tally.summary(0) == tally.summary(77)
    assert tally.summary(0)["hits"] == 0


def test_a_mod_with_endless_weapons_gets_bounded_contexts():
    random, tally = np.random.default_rng(1), make(HitDetector)
    for number in range(200):
        show(tally, hits=[(0, simulated_hit(random, number, f"gun{number}"))])
    assert len(tally.rater) == MAX_WEAPONS + 1


def test_memory_per_player_is_bounded():
    random, tally = np.random.default_rng(1), play(players=1, rounds=250)
    tracemalloc.start()
    for tick in range(0, 1500, 10):
        for row in range(1, 11):
            show(tally, hits=[(row, simulated_hit(random, tick))])
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used / 10 < 15_000


@pytest.mark.parametrize("harder", [{"size_deg": 2}, {"crossing_deg_s": 60}, {"turn_deg": 90}])
def test_strength_rises_with_each_difficulty(harder):
    easy = {"tick": 0, "attacker": 1, "victim": 2, "weapon": "railgun", "size_deg": 10}
    assert Hit(**easy | harder).strength > Hit(**easy).strength > 0


def test_a_checkpoint_brings_back_the_same_summary():
    before, after = play(players=4, rounds=150, aimbot=3), make(HitDetector)
    saving, restoring = Upkeep(before), Upkeep(after)
    restoring.restore_server("arena", json.loads(json.dumps(saving.save_server("arena"))))
    restoring.restore(8, json.loads(json.dumps(saving.save(3))))
    assert after.summary(8) == before.summary(3)
    assert after.summary(8)["compared"] > 0
    assert after.evidence(8) == before.evidence(3)
    assert saving.save(50) is saving.save_server("unheard of") is None

    restoring.forget_server("arena")
    assert (after.summary(8)["hits"], after.summary(8)["compared"]) == (150, 0)


@pytest.mark.parametrize(
    "data",
    [
        7,
        {"unrated": -1},
        {"grades": {"superb": 1}},
        {"recent": [["railgun", float("nan"), 0, 0, 0, 0, "good"]]},
    ],
)
def test_a_damaged_checkpoint_is_refused(data):
    with pytest.raises(Q2SentryError, match="damaged"):
        Upkeep(make(HitDetector)).restore(0, {"players": data})
