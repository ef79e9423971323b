"""The speed check on simulated claims, a number of milliseconds per tick."""

import numpy as np
import pytest

from q2sentry.detectors.protocol import Play
from q2sentry.detectors.speed import SpeedDetector
from q2sentry.detectors.state import Upkeep
from q2sentry.events import ATTACK, INPUT, SAMPLE, Track
from q2sentry.evidence.parts import Comparison
from support.detectors import SEATS, Recordings, make, parts_of, show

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


def sent(ms, msec, buttons):
    """The track of commands that arrive at those times."""
    ticks, commands = (np.asarray(ms) // 100).astype(np.int64), np.zeros(len(ms), INPUT)
    commands["number"], commands["msec"], commands["buttons"] = range(len(ms)), msec, buttons
    samples = np.zeros(ticks[-1] + 1, SAMPLE)
    samples["commands"], samples["claimed_ms"] = np.bincount(ticks), np.bincount(ticks, msec)
    return Track("", 0, np.arange(len(samples)), samples, commands=commands, command_ticks=ticks)


def client(
    fps=60, clicks=0, clock=1, seconds=100, forces=True, delay=None, button=ATTACK, held=0.5
):
    """Yamagi's loop at 144 frames a second. Unless it `forces`, a click waits for its command."""
    random = np.random.default_rng(1)
    presses = np.cumsum(random.uniform(0.6, 1.4, 2 * clicks * seconds)) * 1000 / max(clicks, 1)
    regular = np.arange(1, seconds * fps) * 1000 / fps
    forced = np.ceil(presses[presses < regular[-1]] / 7) * 7 if forces else []
    ms = np.union1d(regular, forced)
    since = ms - np.append(0, regular)[np.searchsorted(regular, ms)]
    begun = np.searchsorted(presses, ms, "right")
    down = ms - np.append(-np.inf, presses)[begun] < held * 1000 / max(clicks, 1)
    buttons = button * (down | (np.diff(begun, prepend=0) > 0))
    msec = np.diff(np.rint(np.cumsum(since * clock)), prepend=0)
    return sent(ms + np.interp(ms / 1000, *delay) * 1000 if delay else ms, msec, buttons)


def judged(track, with_commands=True, batch=50):
    detector = make(SpeedDetector)
    for start in range(0, len(track.ticks), batch):
        ticks, samples = track.ticks[start : start + batch], track.samples[start : start + batch]
        own = np.isin(track.command_ticks, ticks) & with_commands
        commands = {"command_ticks": track.command_ticks[own], "commands": track.commands[own]}
        rows = np.zeros(own.sum(), np.intp)
        detector.observe(Play(0 * ticks, ticks, samples, [], SEATS, command_rows=rows, **commands))
    return detector


def delayed(rise_s, delay_s, hold_s, drain_s, start_s=20):
    """When commands were sent, and how late each then arrives."""
    return np.cumsum([start_s, rise_s, hold_s, delay_s + drain_s]), [0, delay_s, delay_s, 0]


RECORDINGS = Recordings(
    SpeedDetector,
    guilty=lambda: client(clock=1.5, seconds=60),
    innocent=lambda: client(30, clicks=8, seconds=60),
)

STALL = [100] * 50 + [0] * 100
INNOCENT = {
    "steady": [100] * MINUTE,
    "a clock 8% fast": [108] * 5 * MINUTE,
    "jitter": [0, 30, 270, 100] * MINUTE,
    "stalls, each with one burst": [*STALL, 10_100] * 5,
    "stalls, each with a slow catch-up": (STALL + [200] * 100) * 5,
    "bursts while the server loads maps": ([100] * 4 * MINUTE + [20_000]) * 3,
    "two bursts in a row": [100] * 100 + [9000, 100, 9000] + [100] * 100,
    "freezes, whose time is lost": [*STALL, 250] * 5,
    "a delay of 4 s from the start, which drains": [100] * 100 + [300] * 20 + [100] * 100,
    "a bot in the mod": [0] * MINUTE,
}


@pytest.mark.parametrize("loss", [0, 0.05, 0.3])
@pytest.mark.parametrize("case", INNOCENT)
def test_innocents(case, loss):
    assert findings(INNOCENT[case], loss) == []


@pytest.mark.parametrize(
    "shape", [(10, 4, 30, 2), (1, 4, 200, 0), (150, 8, 10, 1), (20, 25, 100, 5), (5, 10, 60, 40)]
)
def test_a_delay_may_rise_hold_and_drain_at_any_pace(shape):
    late = client(seconds=sum(shape) + 40, delay=delayed(*shape))
    assert judged(late).examine(0).state == "clear" and not judged(late).claims(0)
    assert findings(late.samples["claimed_ms"], loss=0.3) == []
    assert not judged(client(20, 8, seconds=sum(shape) + 40, delay=delayed(*shape))).claims(0)


@pytest.mark.parametrize(("extra_s", "every_s"), [(2, 5), (0.6, 2), (1, 5), (5, 20), (10, 30)])
def test_bursts_of_extra_commands_are_found(extra_s, every_s):
    claims = ([100] * (10 * every_s - 1) + [100 + round(1000 * extra_s)]) * (150 // every_s)
    [finding] = findings(claims)
    assert finding.tick < max(MINUTE, 50 * every_s)


@pytest.mark.parametrize("with_commands", [True, False])
@pytest.mark.parametrize(("fps", "clicks"), [(20, 8), (20, 20), (30, 20), (10, 8), (60, 12)])
def test_time_that_yamagi_claims_twice_is_forgiven(fps, clicks, with_commands):
    track = client(fps, clicks)
    assert track.samples["claimed_ms"].mean() > 108
    detector = judged(track, with_commands)
    assert not detector.claims(0)
    assert detector.examine(0).state == "clear" or not with_commands


@pytest.mark.parametrize("options", [{"button": 2}, {"held": 0}, {"fps": 60, "clicks": 25}])
def test_so_is_that_of_the_use_key_and_the_wheel(options):
    assert not judged(client(**{"fps": 30, "clicks": 20} | options)).claims(0)


@pytest.mark.parametrize("with_commands", [True, False])
@pytest.mark.parametrize("fps", [10, 20, 30, 60, 125])
def test_a_steady_fifth_too_fast_is_found_without_clicks(fps, with_commands):
    assert judged(client(fps, clock=1.2, seconds=60), with_commands).claims(0)


@pytest.mark.parametrize(
    "options",
    [
        {"clock": 1.2, "clicks": 20, "forces": False},
        {"clock": 1.2, "clicks": 10, "forces": False, "fps": 20},
        {"clock": 1.25, "clicks": 10},
        {"clock": 1.25, "clicks": 20, "fps": 20},
    ],
)
def test_clicking_buys_a_fast_clock_little(options):
    assert judged(client(seconds=90, **options)).claims(0)


@pytest.mark.parametrize(("clock", "msec"), [(1.4, [15, 17]), (1.65, [40, 42])])
def test_forged_clicks_buy_no_more_than_yamagi_gets_at_that_frame_rate(clock, msec):
    assert judged(sent(np.cumsum(msec * 4000) / clock, msec * 4000, [ATTACK, 0] * 4000)).claims(0)


@pytest.mark.parametrize("buttons", [ATTACK, [ATTACK, ATTACK, 0, 0] * 750])
def test_uneven_frames_are_not_forced_ones(buttons):
    msec = np.random.default_rng(0).integers(10, 39, 3000)
    assert judged(sent(np.cumsum(msec) / 1.25, msec, buttons)).claims(0)


def test_counts_that_clicking_could_explain_clear_nobody():
    assert judged(client(20, 12), with_commands=False).examine(0).state == "undecided"


def test_batching_of_commands_changes_nothing():
    track = client(20, 12, clock=1.3, seconds=40)
    assert judged(track, batch=1).claims(0) == judged(track, batch=47).claims(0) != []


def test_credit_outlasts_a_restart():
    before, after = make(SpeedDetector), make(SpeedDetector)
    observe(before, [0] * 200, range(200), [50] * 200)
    Upkeep(after).restore(0, Upkeep(before).save(0))
    assert observe(after, [0] * 50, range(205, 255), [300] * 50) == []


def test_a_stall_that_the_feed_lost_still_pays_for_its_catch_up():
    assert findings(STALL + [200] * 100, lost=range(45, 150)) == []


@pytest.mark.parametrize(("claim", "loss"), [(120, 0), (130, 0.3), (300, 0.3)])
def test_a_fast_clock_is_found_once_within_a_minute(claim, loss):
    [finding] = findings([claim] * 3 * MINUTE, loss)
    assert finding.check == "speed" and finding.tick < MINUTE


def test_the_finding_says_how_much():
    assert findings([100] * 50 + [210] * 50)[0].reason == "claimed 6.5 s of movement in 3.1 s"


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
    Upkeep(detector).resume(0)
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
