"""The second opinion and the short window. The shipped model knows these bots, undisguised."""

from dataclasses import replace

import numpy as np
import pytest

from q2sentry.detectors.movement import MovementJudge, SecondOpinionDetector, habits
from q2sentry.detectors.movement.blocks import cut_track
from q2sentry.detectors.movement.opinion import summed
from q2sentry.events import TELEPORTED
from q2sentry.evidence.parts import Comparison, Series
from q2sentry.store.models import load_model
from q2sentry.training.evaluate.streaming import stream
from q2sentry.training.simulate import disguises, variations
from q2sentry.training.simulate.splicing import joined, part_time
from support.detectors import Recordings, make, parts_of, watch
from support.game import Rig, bot_samples, in_event_loop
from support.tracks import DATA, bot, feed, judge_tracks, part, shipped, simulated_person, standing

FAMILIES = ("eraser", "gladiator", "jabot")
RECORDINGS = Recordings(
    SecondOpinionDetector,
    guilty=lambda: part(bot(), 60, 110),
    innocent=lambda: simulated_person(50),
)


def test_bots_are_flagged_within_30_s_and_may_be_kicked_only_later():
    for outcome in stream(shipped(), [part(bot(family), 60, 200) for family in FAMILIES]):
        assert 15 <= outcome.flags["second_opinion"] <= 30
        assert outcome.flags["movement"] >= 45


def test_a_disguise_does_not_hide_a_bot():
    rng = np.random.default_rng(0)
    worn = [wear(part(bot(f), 0, 120), rng) for wear in disguises.DISGUISES for f in FAMILIES]
    assert all("second_opinion" in outcome.flags for outcome in stream(shipped(), worn))


def test_a_part_time_bot_is_flagged_by_the_short_window_too():
    track = part_time(simulated_person(600), bot(), 480, 120)
    [both], [long_only] = (
        stream(model, [track]) for model in (shipped(), replace(shipped(), short_margin=None))
    )
    assert 480 < both.flags["second_opinion"] < both.flags["movement"] <= 570
    assert "movement" not in long_only.flags


def test_a_random_walker_is_neither_accused_nor_cleared():
    rng = np.random.default_rng(1)
    walkers = [simulated_person(200), *(disguises.random_walker(rng, 2000) for _ in range(10))]
    for outcome in stream(shipped(), walkers):
        assert outcome.scored and not outcome.flagged and outcome.human_at_s is None


def test_a_model_of_the_first_release_judges_alone():
    [outcome] = stream(load_model(DATA / "v1" / "model.npz"), [part(bot(), 0, 120)])
    assert outcome.flags == {"movement": 55}


def test_the_same_few_seconds_seen_on_every_lap_do_not_add_up():
    lap = part(bot("jabot"), 100, 107)
    [once, often] = stream(shipped(), [joined([lap] * 2), joined([lap] * 40)])
    assert 0 < once.peak_total == often.peak_total < shipped().opinion.rules.flag_at


def test_a_poor_feed_adds_nothing():
    poor = variations.lossy(part(bot(), 0, 400), np.random.default_rng(0), 0.6)
    assert stream(shipped(), [poor])[0].peak_total == 0


def test_idling_holds_a_flag_and_other_play_ends_it():
    detector = watch(make(SecondOpinionDetector), joined([part(bot(), 0, 90), standing(100)]))
    assert detector.claims(0)
    later = simulated_person(60)
    assert not watch(detector, replace(later, ticks=later.ticks + 10_000)).claims(0)


def test_evidence_holds_the_bots_play_and_not_the_persons_before_it():
    track = joined([simulated_person(100), part(bot(), 60, 100)])
    detector = watch(make(SecondOpinionDetector), track)
    [series] = parts_of(detector, 0, Series)
    total = judge_tracks(shipped(), [track]).states["opinion"]["total"][0]
    assert series.points[-1][1] == total >= series.limit
    assert len(parts_of(detector, 0, Comparison)) == 3
    assert 150 <= len(detector.evidence(0).track()[0]) <= 400


def test_a_restart_changes_nothing():
    first, rest = part(bot(), 0, 102), simulated_person(70)
    stayed, restarted = (judge_tracks(shipped(), [first]) for _ in range(2))
    restarted.import_row(0, restarted.export_row(0))
    rest.samples["flags"][0] = TELEPORTED
    for judge in (stayed, restarted):
        feed(judge, 0, replace(rest, ticks=rest.ticks + first.ticks[-1] + 1))
    assert restarted.export_row(0) == stayed.export_row(0)


def test_a_version_2_window_still_opens():
    judge = MovementJudge(shipped())
    judge.import_row(0, [(DATA / "v2" / "window.bin").read_bytes()])
    assert judge.states[0]["opinion"]["flagged"] and judge.states[0]["repeats"]["wait"] == 7


def test_the_nets_answer_does_not_depend_on_the_batch():
    counts = habits.count_habits(cut_track(bot().ticks, bot().samples))
    windows = summed(counts[:140].reshape(-1, 4, habits.WIDTH))
    alone = [shipped().opinion.log_odds(window[None])[0][0] for window in windows]
    assert shipped().opinion.log_odds(windows)[0].tolist() == alone


@in_event_loop
async def test_it_alerts_and_sets_the_verdict_but_does_not_kick(tmp_path):
    async with Rig(tmp_path, kick={"automatic": True}) as rig:
        plugin = rig.plug_in()
        plugin.join(
            0, "bot", np.concatenate([bot_samples()[600:900], np.repeat(bot_samples()[899], 3000)])
        )
        await rig.play_out(40)
        record = rig.record("bot")
        assert (record["verdict"], record["earned"]) == ("bot", True)
        assert record["flagged_for_s"] == pytest.approx(record["live_s"] - record["flagged_at_s"])
        assert record["flagged_at_s"] <= 30
        assert [(case.detector, case.kind) for case in rig.cases()] == [
            ("second_opinion", "movement")
        ]
        assert rig.settings.action_table()["second_opinion"] == "alert" and 0 in plugin.seats
