import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from q2sentry.detectors.movement import MovementDetector, MovementJudge
from q2sentry.detectors.movement.blocks import unpack
from q2sentry.events import SAMPLE, State, Track
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.sources.recordings.track_writer import write_track
from q2sentry.training.simulate import variations
from q2sentry.training.simulate.splicing import joined
from support.detectors import Recordings
from support.tracks import (
    bot,
    evidence,
    feed,
    judge_tracks,
    part,
    shipped,
    simulated_person,
    standing,
    verdict_on,
)

RECORDINGS = Recordings(
    MovementDetector, guilty=lambda: part(bot(), 0, 90), innocent=lambda: simulated_person(90)
)


def long_window_only():
    """Without the second opinion, a simulated person passes for human."""
    return replace(shipped(), short_margin=None, opinion=None)


def judge_after(track, model="default"):
    return judge_tracks(shipped(model), [track])


@pytest.mark.parametrize("family", ["eraser", "gladiator", "jabot"])
def test_a_real_bot_is_flagged_early_and_stays_flagged(family):
    verdict = verdict_on(bot(family))
    assert (verdict.verdict, verdict.earned, verdict.window_s) == ("bot", True, 700)
    assert 45 <= verdict.flagged_at_s <= 120


@pytest.mark.parametrize(
    ("track", "reason", "live_s"),
    [
        (standing(0), "not enough play", 0),
        (simulated_person(9.5), "not enough play", 9.5),
        (standing(800), "idle", 800),
        (standing(800, State.DEAD), "not enough play", 0),
        (standing(800, State.NOT_IN_PLAY), "not enough play", 0),
        (variations.without(simulated_person(100), "yaw", np.nan), "view angles are missing", 100),
    ],
)
def test_no_score_without_usable_play(track, reason, live_s):
    verdict = verdict_on(track)
    assert (verdict.verdict, verdict.score, verdict.live_s) == ("undecided", None, live_s)
    assert reason in verdict.reason


def test_running_in_circles_on_a_bind_is_unfamiliar():
    track, turned = standing(700), np.arange(7000) * 14.0
    path = np.cumsum(30 * np.exp(1j * np.radians(turned - 30)))
    track.samples["x"], track.samples["y"], track.samples["yaw"] = path.real, path.imag, turned
    verdict = verdict_on(track)
    assert (verdict.verdict, verdict.flagged_at_s) == ("undecided", None)
    assert "unlike" in verdict.reason


def test_a_poor_feed_raises_no_flag_but_a_lossy_one_does():
    rng = np.random.default_rng(0)
    poor = verdict_on(variations.lossy(bot(), rng, 0.6))
    assert (poor.verdict, poor.flagged_at_s) == ("undecided", None)
    assert "poor feed" in poor.reason
    assert poor.feed_loss == pytest.approx(0.6, abs=0.08)
    assert verdict_on(variations.lossy(bot(), rng, 0.3)).verdict == "bot"


def test_one_long_outage_is_not_a_poor_feed():
    track = simulated_person(105)
    track.ticks[1020:] += 100_000
    assert judge_tracks(long_window_only(), [track]).verdict(0).verdict == "human"


@pytest.mark.parametrize("model", ["default", "paper"])
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_batching_duplicates_and_late_samples_change_nothing(model, seed):
    rng = np.random.default_rng(seed)
    tracks = [part(bot("jabot"), 0, 200), variations.lossy(simulated_person(200), rng, 0.1)]
    rows = np.repeat([40, 3], [len(track.ticks) for track in tracks])
    ticks, samples = (np.concatenate([getattr(t, k) for t in tracks]) for k in ("ticks", "samples"))
    order = np.argsort(ticks, kind="stable")
    places = np.sort(rng.integers(1, len(order), 300))
    order = np.insert(order, places, order[np.maximum(places - rng.integers(1, 30, 300), 0)])
    judge = MovementJudge(shipped(model))
    judge.open(3)
    judge.open(40)
    for batch in np.split(order, np.sort(rng.integers(0, len(order), 60))):
        judge.observe(rows[batch], ticks[batch], samples[batch])
    whole = judge_tracks(shipped(model), tracks)
    assert [evidence(judge, 40), evidence(judge, 3)] == [evidence(whole, 0), evidence(whole, 1)]


@pytest.mark.filterwarnings("error")
@settings(max_examples=30)
@given(seed=st.integers(0, 2**32), first_tick=st.integers(-(2**62), 2**62))
def test_garbage_in_one_row_harms_no_row(seed, first_tick):
    rng = np.random.default_rng(seed)
    garbage = np.frombuffer(rng.bytes(600 * SAMPLE.itemsize), SAMPLE).copy()
    garbage["state"] = rng.choice([0, 0, 0, 200], 600)
    tracks = [Track("garbage", 0, first_tick + np.arange(600), garbage), part(bot(), 0, 40)]
    judge = judge_tracks(shipped(), tracks)
    assert judge.verdict(0).verdict == "undecided"
    json.dumps(evidence(judge, 0), allow_nan=False)
    assert judge.verdict(1) == verdict_on(tracks[1])


def test_the_window_forgets_exactly_what_left_it(tmp_path):
    judge = judge_tracks(long_window_only(), [joined([bot(), simulated_person(723.4)])])
    verdict = judge.verdict(0)
    assert (verdict.verdict, verdict.earned) == ("human", False)
    assert verdict.flagged_at_s == verdict_on(bot()).flagged_at_s
    write_track(tmp_path / "window.csv", Track("window", 0, *unpack(judge.window(0))))
    again = judge_tracks(long_window_only(), read_recording(tmp_path / "window.csv").tracks)
    assert again.verdict(0).score == verdict.score
    assert evidence(again, 0)["histogram"] == evidence(judge, 0)["histogram"]


def test_the_window_keeps_positions_angles_and_loss():
    track = variations.lossy(part(bot("gladiator"), 0, 30), np.random.default_rng(0), 0.1)
    track.samples["state"], track.samples["pitch"][5] = State.PLAYING, np.nan
    ticks, samples = unpack(judge_after(track).window(0))
    np.testing.assert_array_equal(np.diff(ticks), np.diff(track.ticks))
    for name in ("x", "y", "z", "yaw", "pitch"):
        np.testing.assert_allclose(
            np.exp(1j * np.radians(samples[name])),
            np.exp(1j * np.radians(track.samples[name])),
            atol=0.002,
        )


def test_observe_reports_each_change_once():
    judge = judge_after(standing(0))
    changes = [
        judge.verdict(0).verdict for s in range(150) if feed(judge, 0, part(bot(), s, s + 1)) == [0]
    ]
    assert changes == ["bot"]
    judge.open(0)
    assert judge.verdict(0) == verdict_on(standing(0))


def test_a_returning_bot_earns_its_flag_on_fresh_play_alone():
    judge = judge_after(part(bot(), 400, 702.3))
    before = judge.verdict(0)
    judge.resume(0)
    assert feed(judge, 0, standing(60)) == []
    waiting = judge.verdict(0)
    assert (waiting.verdict, waiting.earned) == ("bot", False)
    assert waiting.live_s == pytest.approx(before.live_s + 60)
    assert feed(judge, 0, part(bot(), 100, 200)) == [0]
    after = judge.verdict(0)
    assert (after.earned, after.flagged_at_s) == (True, before.flagged_at_s)


def test_a_housemate_never_inherits_the_flag():
    judge, person = judge_tracks(long_window_only(), [bot()]), simulated_person(800)
    judge.resume(0)
    verdicts = []
    for start in range(0, 800, 10):
        feed(judge, 0, part(person, start, start + 10))
        verdicts.append(judge.verdict(0))
    assert not any(verdict.earned for verdict in verdicts)
    assert "bot" not in {verdict.verdict for verdict in verdicts[8:]}
    assert verdicts[-1].verdict == "human"


def test_hysteresis_holds_a_flag_but_not_across_models():
    judge, model = judge_after(part(bot(), 0, 300)), shipped()
    judge.swap_model(replace(model, rules=replace(model.rules, flag_at=100.0)))
    feed(judge, 0, part(bot(), 300, 320))
    assert judge.verdict(0).verdict == "undecided"

    judge = judge_after(joined([bot(), simulated_person(400)]))
    tail = joined([bot(), simulated_person(700)])
    seen = set()
    for start in range(len(bot().ticks) // 10 + 400, len(tail.ticks) // 10, 5):
        feed(judge, 0, part(tail, start, start + 5))
        verdict = judge.verdict(0)
        seen.add((verdict.verdict == "bot", verdict.score >= model.rules.release_at))
    assert seen <= {(True, True), (False, False)}
    assert any(model.rules.release_at <= s < model.rules.flag_at for _, s in judge.scores(0))


@pytest.mark.parametrize(("first", "second"), [("default", "paper"), ("paper", "default")])
def test_swapping_models_keeps_the_window(first, second):
    judge = judge_after(part(bot(), 0, 900), first)
    judge.swap_model(shipped(second))
    feed(judge, 0, part(bot(), 900, 930))
    assert judge.verdict(0).score == verdict_on(part(bot(), 0, 930), second).score


def test_a_full_window_takes_less_than_110_kb():
    blob = judge_after(bot()).export_row(0)
    judge = MovementJudge(shipped())
    tracemalloc.start()
    try:
        for row in range(300):
            judge.import_row(row, [blob])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 80_000 < peak / 300 < 110_000


@pytest.mark.parametrize("model", ["default", "paper"])
def test_evidence_is_whole_and_says_what_stands_out(model):
    parts = json.loads(json.dumps(evidence(judge_after(bot(), model), 0), allow_nan=False))
    [facts], [scores], [path], [plane] = (parts[k] for k in ("facts", "series", "path", "scatter"))
    assert facts["facts"]["Model"] == shipped(model).identity
    assert scores["points"][-1][1] == parts["verdict"][0]["score"] > scores["limit"]
    assert 7000 <= sum(map(len, path["runs"])) < 7050
    for histogram in parts["histogram"]:
        assert sum(histogram["player"]) == pytest.approx(1, abs=1e-3)
        for band in (histogram["human"], histogram["bot"]):
            assert len(band["low"]) == len(band["high"]) == len(histogram["labels"])
    assert len(plane["player"]) == 2
    assert "more like that of known bots" in parts["sentence"][0]["text"]
    assert len(parts["comparison"]) == 3
    assert all(not c["low"] <= c["value"] <= c["high"] for c in parts["comparison"])


def test_judging_needs_neither_scikit_learn_nor_scipy():
    script = (
        "import sys, numpy; from q2sentry.store.models import load_model;"
        "from q2sentry.detectors.movement.features import WIDTH;"
        "load_model().assess(numpy.full((1, WIDTH), 99, 'u2'));"
        "print([name for name in ('sklearn', 'scipy', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
