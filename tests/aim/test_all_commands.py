"""The checks that read every command: the mouse's grid, and the trigger that waits."""

import functools
import json
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.protocol import Play, SeatedHit
from q2sentry.detectors.state import Upkeep
from q2sentry.events import AIM, INPUT, SAMPLE
from q2sentry.evidence.parts import Comparison, Moments
from q2sentry.scan.playthrough import Playthrough
from q2sentry.store.models import load_aim_model
from q2sentry.training.evaluate.aim_streams import outcome
from q2sentry.training.simulate.aim_streams import STREAM_ASSISTS, STREAM_HABITS, Stream
from support.detectors import SEATS, make, parts_of
from support.fights import Overlay, real_fight, strafing_victim, with_commands
from support.hits import BY_HAND, hit
from support.served import at_ten_hertz, checks_that_find, with_trigger

MODEL = load_aim_model()


@functools.cache
def person():
    return Stream.of(with_commands(real_fight("f017")))


def changed(change):
    return change(person(), np.random.default_rng(0))


def shown(detector, ticks, commands, aim, hits=()):
    nothing = np.empty(0, np.intp), np.empty(0, np.int64), np.empty(0, SAMPLE)
    play = Play(*nothing, hits, SEATS, (), 0 * ticks, ticks, commands, find_aim=lambda: aim)
    detector.observe(play)
    return detector


@pytest.mark.parametrize("habit", STREAM_HABITS)
def test_honest_habits_stay_far_from_a_finding(habit):
    peaks, _ = outcome(changed(STREAM_HABITS[habit]), MODEL)
    assert all(peak < MODEL.limit_of(name) / 2 for name, peak in peaks.items())


@pytest.mark.parametrize(
    ("check", "lay"),
    [
        ("grid", lambda overlay: overlay.pull(0.25)),
        ("grid", lambda overlay: overlay.pull(2)),
        ("delay", lambda overlay: overlay.trigger(0.1)),
    ],
)
def test_gentle_assists_in_a_fight_are_found_and_only_its_owner_is_judged(check, lay):
    detector = make(AimDetector)
    game = Playthrough([detector], 1)
    [player] = game.play([with_commands(lay(Overlay(real_fight("f013"))))])
    assert check in {finding.check for finding in player.findings}
    assert len(game.engine.roster.by_row) == 1
    share = parts_of(detector, player.row, Comparison)[0]
    assert share.high < 100 and parts_of(detector, player.row, Moments)


@pytest.mark.parametrize("line", ["near", "far"])
@pytest.mark.parametrize("received", [False, True], ids=["as drawn", "as last received"])
def test_a_waiting_trigger_is_found_from_a_servers_ten_frames_a_second(received, line):
    fight = at_ten_hertz(real_fight("f013"), received=received)
    assert checks_that_find(Overlay(fight).trigger(0.1), line) == {"delay"}


@pytest.mark.parametrize("name", ["f013", "f017"])
def test_so_is_an_instant_one_whose_ping_is_no_whole_number_of_frames(name):
    assert "trigger" in checks_that_find(Overlay(at_ten_hertz(real_fight(name))).trigger(), "near")


def test_the_steadiest_clicks_on_such_a_server_are_no_trigger():
    steady = STREAM_HABITS["clicks timed to 60 ± 25 ms"]
    assert not checks_that_find(with_trigger(at_ten_hertz(real_fight("f013")), steady), "near")


def test_a_fight_tells_where_the_nearest_enemy_is_and_leaves_out_friends():
    fight = strafing_victim()
    aim = with_commands(fight).aim
    assert aim["on_target"][[0, 250]].tolist() == [False, True]
    assert aim["yaw_error"][[0, 250]] == pytest.approx([-45, 0])
    friendly = fight._replace(others={**fight.others, "enemy": 0 * fight.others["t"]})
    assert not with_commands(friendly).aim["enemy"].any()


@pytest.mark.parametrize("assist", ["pull of 600 ms", "trigger after 60 ms"])
def test_batching_changes_nothing_and_little_is_saved(assist):
    stream = changed(STREAM_ASSISTS[assist])
    tables, pieces = (*stream.commands(), stream.aim), make(AimDetector)
    whole = shown(make(AimDetector), *tables)
    for start in range(0, len(stream.ms), 777):
        shown(pieces, *(table[start : start + 777] for table in tables))
    assert whole.claims(0) == pieces.claims(0) != []
    saved, restored = json.dumps(Upkeep(whole).save(0)), make(AimDetector)
    Upkeep(restored).restore(0, json.loads(saved))
    assert len(saved) < 3000 and restored.claims(0) == whole.claims(0)


def test_padding_hides_no_pull():
    stream = changed(STREAM_ASSISTS["pull of 600 ms"])
    ticks, commands, aim = (table.repeat(6) for table in (*stream.commands(), stream.aim))
    commands["number"] = np.arange(len(commands))
    commands["msec"][commands["number"] % 6 > 0] = 0
    assert [c.check for c in shown(make(AimDetector), ticks, commands, aim).claims(0)] == ["grid"]


@pytest.mark.parametrize(("lost", "state"), [(0, "clear"), (1, "undecided")])
def test_missing_commands_around_hits_take_back_a_clear(lost, state):
    ticks, commands = np.arange(1000), np.zeros(1000, INPUT)
    commands["number"] = np.cumsum(1 + lost * ((ticks % 20 == 0) & (ticks >= 800)))
    hits = [hit(tick, BY_HAND) for tick in range(0, 1000, 20)]
    hits[40:] = [replace(each, commands=each.commands[:0], shot=0) for each in hits[40:]]
    seated = [SeatedHit(0, each.tick + 2, each) for each in hits]
    detector = shown(make(AimDetector), ticks, commands, np.zeros(1000, AIM), seated)
    assert detector.examine(0).state == state


def test_any_commands_are_taken_and_accuse_nobody():
    luck, detector = np.random.default_rng(0), make(AimDetector)
    for start in range(0, 3000, 50):
        count = int(luck.choice([1, 2, 3, 400]))
        commands = np.frombuffer(luck.bytes(count * INPUT.itemsize), INPUT).copy()
        for name in ("yaw", "pitch", "msec", "flags"):
            commands[name] //= int(luck.choice([1, 20, 255]))
        aim = np.zeros(count, AIM)
        aim["yaw_error"] = luck.choice([0, 10, 180, np.nan], count)
        aim["on_target"] = luck.random(count) < 0.1
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            shown(detector, start + np.sort(luck.integers(50, size=count)), commands, aim)
    assert not detector.claims(0)
