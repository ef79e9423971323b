"""The count of following, on simulated marks."""

import json
import tracemalloc

import numpy as np
import pytest

from q2sentry.detectors.sight import LIMIT, WINDOW, SightDetector
from q2sentry.detectors.state import Upkeep
from q2sentry.events import SAMPLE, SIGHT_SHIFT, TELEPORTED, Sight, Track
from q2sentry.evidence.parts import Comparison, Moments
from support.detectors import Recordings, make, parts_of, reconnect, show

UNKNOWN, ELSEWHERE, SEES, FOLLOWS = ([sight] for sight in Sight)
CHEATING = (ELSEWHERE * 40 + FOLLOWS * 10 + SEES * 5 + UNKNOWN * 5) * 20


def marked(sights, first=0):
    samples = np.zeros(len(sights), SAMPLE)
    samples["flags"] = np.array(sights) << SIGHT_SHIFT | TELEPORTED
    return Track("simulated", 0, first + np.arange(len(sights)), samples)


RECORDINGS = Recordings(
    SightDetector,
    guilty=lambda: marked(CHEATING),
    innocent=lambda: marked((ELSEWHERE * 55 + SEES * 5 + FOLLOWS * 11) * 12),
)


def after(sights, detector=None, first=0, batch=50):
    detector, track = detector or make(SightDetector), marked(sights, first)
    ticks, samples = track.ticks, track.samples
    for start in range(0, len(sights), batch):
        part = slice(start, start + batch)
        before = detector.claims(0)
        made = show(detector, 0 * ticks[part], ticks[part], samples[part])
        assert before + [claim for _, claim in made] == detector.claims(0)
    return detector


@pytest.mark.parametrize(
    ("sights", "state"),
    [
        (UNKNOWN * 2000, "not_examined"),
        (SEES * 2000, "undecided"),
        (ELSEWHERE * 599 + UNKNOWN * 2000, "undecided"),
        (ELSEWHERE * 600, "clear"),
        (FOLLOWS * (LIMIT - 1) + ELSEWHERE * 2000, "undecided"),
        ((SEES + FOLLOWS * 10 + ELSEWHERE * 10) * 100, "clear"),  # Round and round a pillar.
        ((FOLLOWS + ELSEWHERE * 29) * 400, "clear"),  # A little for a long time.
    ],
)
def test_it_claims_nothing_and_clears_only_what_it_watched(sights, state):
    detector = after(sights)
    assert (detector.claims(0), detector.examine(0).state) == ([], state)


def test_the_limit_must_be_reached_within_the_window():
    start = FOLLOWS * (LIMIT - 1) + UNKNOWN * 500 + ELSEWHERE * (WINDOW - LIMIT)
    [claim] = after(start + FOLLOWS).claims(0)
    assert claim.tick == len(start) and "12.0 s of 120 s" in claim.reason
    assert not after(start + ELSEWHERE + FOLLOWS).claims(0)


def test_only_a_claim_has_moments_and_they_are_the_longest_in_order():
    lengths = [3, 20, 4, 5, 6, 7, 8, 9, 10, 11, 12, 2, 13]
    detector = after([s for n in lengths for s in FOLLOWS * n + ELSEWHERE * (100 - n)])
    assert not parts_of(detector, 0, Moments) and "followed" not in detector.examine(0).reason
    # The first is too old.
    assert parts_of(detector, 0, Comparison)[0].value == (sum(lengths) - 3) / 10

    [listed] = parts_of(after(FOLLOWS * 40, detector, first=1300), 0, Moments)
    assert [seconds for seconds, _ in listed.moments] == [10, 40, 50, 60, 70, 80, 90, 100, 120, 130]
    assert listed.moments[0][1] == "follows a hidden enemy for 2.0 s"


def test_play_like_peoples_raises_a_doubt_once_it_outlasts_the_following():
    like_people = FOLLOWS + ELSEWHERE * 99
    detector = after(CHEATING * 3 + like_people * 20)
    assert detector.later_evidence(0) and not detector.doubt(0)
    after(like_people * 30, detector, first=6000)
    assert detector.doubt(0) and detector.claims(0) and not detector.later_evidence(0)
    after(CHEATING, detector, first=9000)
    assert detector.later_evidence(0) and not detector.doubt(0)


def test_longer_moments_do_not_displace_those_of_the_claim():
    detector = after(CHEATING + (FOLLOWS * 30 + ELSEWHERE * 20) * 12)
    listed = {round(10 * seconds) for seconds, _ in parts_of(detector, 0, Moments)[0].moments}
    assert listed > set(detector.claims(0)[0].moments)


def test_neither_batches_nor_a_restart_change_the_claim_or_its_evidence():
    whole = after(CHEATING)
    assert whole.claims(0) and whole.later_evidence(0)
    assert after(CHEATING, batch=1).claims(0) == whole.claims(0)
    for cut in (405, 417, 1000):
        restarted = make(SightDetector)
        Upkeep(restarted).restore(0, json.loads(json.dumps(Upkeep(after(CHEATING[:cut])).save(0))))
        after(CHEATING[cut:], restarted, first=cut)
        assert (restarted.claims(0), restarted.evidence(0)) == (whole.claims(0), whole.evidence(0))


def test_a_new_connection_starts_afresh():
    detector = after(CHEATING)
    reconnect(detector)
    assert not after(FOLLOWS * (LIMIT - 1), detector).claims(0)


def test_a_player_takes_under_a_kilobyte():
    make(SightDetector)
    tracemalloc.start()
    try:
        detector = make(SightDetector, rows=2000)
        assert tracemalloc.get_traced_memory()[0] < 2000 * 1000, detector
    finally:
        tracemalloc.stop()
