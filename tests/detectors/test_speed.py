"""The speed check on simulated claims, a number of milliseconds per tick."""

import numpy as np
import pytest

from q2sentry.detectors.speed import SpeedDetector
from q2sentry.events import SAMPLE
from q2sentry.evidence.parts import Comparison
from support.detectors import make, parts_of, show

MINUTE = 600


def observe(detector, rows, ticks, claims):
    samples = np.zeros(len(claims), SAMPLE)
    samples["claimed_ms"] = claims
    return show(detector, rows, ticks, samples)


def findings(claims, loss=0.0, lost=()):
    detector = make(SpeedDetector)
    kept = np.random.default_rng(6).random(len(claims)) >= loss
    kept[list(lost)] = False
    ticks = np.flatnonzero(kept)
    return [finding for _, finding in observe(detector, ticks * 0, ticks, np.array(claims)[ticks])]


STALL = [100] * 50 + [0] * 100
INNOCENT = {
    "steady": [100] * MINUTE,
    "a clock 8% fast": [108] * 5 * MINUTE,
    "jitter": [0, 30, 270, 100] * MINUTE,
    "stalls, each with one burst": [*STALL, 10_100] * 5,
    "stalls, each with a slow catch-up": (STALL + [200] * 100) * 5,
    "bursts while the server loads maps": ([100] * 100 + [20_000]) * 10,
    "a bot in the mod": [0] * MINUTE,
}


@pytest.mark.parametrize("loss", [0, 0.05, 0.3])
@pytest.mark.parametrize("case", INNOCENT)
def test_innocents(case, loss):
    assert findings(INNOCENT[case], loss) == []


def test_a_stall_that_the_feed_lost_still_pays_for_its_catch_up():
    assert findings(STALL + [200] * 100, lost=range(45, 150)) == []


@pytest.mark.parametrize(("claim", "loss"), [(120, 0), (130, 0.3), (300, 0.3)])
def test_a_fast_clock_is_found_once_within_a_minute(claim, loss):
    [finding] = findings([claim] * 3 * MINUTE, loss)
    assert finding.check == "speed" and finding.tick < MINUTE


def test_the_finding_says_how_much():
    assert findings([100] * 50 + [210] * 50)[0].reason == "claimed 6.3 s of movement in 3.0 s"


@pytest.mark.parametrize("idle", [[0] * 10 * MINUTE, [100] + [0] * 10 * MINUTE, [95] * 10 * MINUTE])
def test_time_cannot_be_saved_up_for_long(idle):
    assert findings(idle + [200] * MINUTE)


def test_batching_does_not_change_the_findings():
    random = np.random.default_rng(3)
    ticks, rows = np.divmod(np.arange(200 * 30), 30)
    claims = random.integers(0, 200, len(rows)) + 4 * rows
    results = []
    for size in (30, 47, len(rows)):
        detector = make(SpeedDetector, rows=30)
        parts = [slice(start, start + size) for start in range(0, len(rows), size)]
        results.append({f for p in parts for f in observe(detector, rows[p], ticks[p], claims[p])})
    assert results[0] == results[1] == results[2]
    assert 15 < len(results[0]) < 28


def test_a_returning_player_starts_afresh():
    detector = make(SpeedDetector)
    assert observe(detector, [0] * 30, range(500, 530), [300] * 30)
    detector.resume(0)
    assert observe(detector, [0] * 30, range(30), [100] * 30) == detector.claims(0) == []


@pytest.mark.parametrize(
    ("claims", "state"),
    [([0] * MINUTE, "not_examined"), ([100] * 50, "undecided"), ([100] * MINUTE, "clear")],
)
def test_it_clears_only_what_it_has_seen(claims, state):
    detector = make(SpeedDetector)
    observe(detector, [0] * len(claims), range(len(claims)), claims)
    assert detector.examine(0).state == state


def test_the_evidence_sets_the_rate_against_an_honest_clients():
    detector = make(SpeedDetector)
    observe(detector, [0] * 50, range(50), [200] * 50)
    [rate] = parts_of(detector, 0, Comparison)
    assert (rate.value, rate.high) == (pytest.approx(2), 1.1)
