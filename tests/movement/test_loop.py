from dataclasses import replace

import numpy as np
import pytest

from q2sentry.detectors.movement import LoopDetector
from q2sentry.detectors.movement.blocks import CHANNELS, cut_track
from q2sentry.detectors.movement.loop import PEOPLE_DEGREES, PEOPLE_UNITS
from q2sentry.detectors.movement.repeats import Timeline, differences, lively
from q2sentry.evidence.parts import Comparison
from q2sentry.training.data.corpus import read_corpus
from q2sentry.training.data.listing import list_index
from q2sentry.training.evaluate.streaming import stream
from q2sentry.training.simulate import motion, variations
from q2sentry.training.simulate.splicing import joined, live_s, looped, practising
from support.detectors import Recordings, make, parts_of, reconnect, watch
from support.game import Rig, in_event_loop
from support.tracks import shipped, simulated_person, standing

LOOP = looped(simulated_person(60), 60, 300)
RECORDINGS = Recordings(
    LoopDetector,
    guilty=lambda: looped(simulated_person(60), 60, 130),
    innocent=lambda: simulated_person(130),
)


def elsewhere(track, _):
    """The same input, which leads somewhere else on each lap."""
    return motion.with_velocity(track, motion.velocity_of(simulated_person(300, 5)))


@pytest.mark.parametrize(
    "change",
    [
        lambda track, _: track,
        lambda track, rng: variations.shaky(track, rng, 1.5),
        lambda track, rng: variations.lossy(track, rng, 0.1),
        lambda track, rng: variations.retimed(track, rng, 1.0007),
        elsewhere,
    ],
    ids=["exact", "noisy", "lossy", "off the beat", "input only"],
)
def test_a_loop_is_flagged(change):
    [outcome] = stream(shipped(), [change(LOOP, np.random.default_rng(0))])
    assert 75 <= outcome.flags["loop"] <= 200


def test_a_train_or_a_held_key_is_no_loop():
    circling = variations.on_turntable(standing(600), 300, 144)
    square = motion.with_velocity(standing(600), 200 * 1j ** (np.arange(6000) // 50))
    # At 62.5 frames a second, a held key turns the view by 6 or 7 frames' worth in a tick.
    held_key = motion.with_yaw(circling, np.floor(np.arange(6000) * 6.25) * 2.24)
    tracks = [held_key, *map(variations.view_on_course, (circling, square)), standing(600)]
    assert not any("loop" in outcome.flags for outcome in stream(shipped(), tracks))


def test_the_evidence_names_the_lag_and_the_flag_ends_with_the_loop():
    detector = watch(make(LoopDetector), looped(simulated_person(60), 60, 120))
    assert "60 s before" in detector.claims(0)[0].reason
    assert [part.value for part in parts_of(detector, 0, Comparison)] == [0, 0]
    fresh = simulated_person(100, 1)
    assert not watch(detector, replace(fresh, ticks=fresh.ticks + 2000)).claims(0)
    assert detector.examine(0).state == "clear"


def test_a_new_connection_is_not_compared_with_the_last():
    lap = simulated_person(100)
    detector = watch(make(LoopDetector), lap)
    reconnect(detector)
    assert not watch(detector, lap).claims(0)
    assert watch(make(LoopDetector), joined([lap, lap])).claims(0)


@in_event_loop
async def test_a_confirmed_loop_is_not_filed_as_a_bots_way_of_moving(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "looper", simulated_person(20).samples)
        await rig.run(80)
        assert [case.detector for case in rig.cases()] == ["loop"]
        await rig.casework.decide(1, "confirmed", "admin")
        assert not list(tmp_path.glob("labelled/**/*.gz"))


@pytest.fixture(scope="module")
def people(shared):
    listed = list_index(shared / "corpus" / "index.csv")
    chosen = [item for item in listed if (item.label, item.game) == ("human", "q2")]
    return [entry.track for entry in read_corpus(chosen).entries if live_s(entry.track) > 400]


def test_an_hour_of_practising_one_jump_is_no_loop(people):
    rng = np.random.default_rng(0)
    hours = [
        practising(track, rng, 3600, share=share) for track in people[:6] for share in (1, 0.5)
    ]
    assert min(map(live_s, hours)) == 3600
    assert not any(outcome.flagged for outcome in stream(shipped(), hours))


def test_real_people_stay_as_far_from_a_repeat_as_the_evidence_says(people):
    for track in people:
        blocks = cut_track(track.ticks, track.samples)
        for end in np.flatnonzero(lively(blocks)) + 1:
            timeline = Timeline(blocks[:end].reshape(-1, CHANNELS))
            [nearest] = differences([timeline.overlap(timeline.likeliest_lag())])
            assert nearest.view_drift >= PEOPLE_DEGREES[0] and nearest.path_drift >= PEOPLE_UNITS[0]
