"""How clues add up, on simulated hits. The checks meet the real server in test_real_shooters."""

import gzip
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.aim.readings import read
from q2sentry.detectors.aim.signs import SIGNS
from q2sentry.detectors.state import Upkeep
from q2sentry.events import COMMAND, DISTURBED, HitKind, ReportedHit, Track
from q2sentry.sources.feed import wire
from q2sentry.sources.recordings.hit_lines import hit_record
from support.detectors import Recordings, make, show
from support.game import Rig, in_event_loop, person_samples
from support.hits import BY_HAND, SNAP, hit


def raised(hits, detector=None):
    made = show(detector or make(AimDetector), hits=[(0, each) for each in hits])
    return [claim.check for _, claim in made]


def repeated(errors, every=20, count=30, **options):
    return [hit(every * number, errors, **options) for number in range(count)]


def track_with(errors):
    hits = [ReportedHit(each.tick + 2, each) for each in repeated(errors)]
    return Track("shooter", 0, np.arange(600), person_samples()[:600], hits=hits)


RECORDINGS = Recordings(
    AimDetector, guilty=lambda: track_with(SNAP), innocent=lambda: track_with(BY_HAND)
)


def test_a_finding_is_raised_once():
    assert raised(repeated(SNAP)) == ["snap"]


def test_a_shot_that_hits_many_counts_once():
    assert raised([hit(5, SNAP)] * 30) == []


def test_rare_snaps_are_forgiven():
    assert raised([hit(20 * n, BY_HAND if n % 10 else SNAP) for n in range(300)]) == []


def test_snaps_among_as_many_flicks_by_hand_are_found():
    assert raised([hit(20 * n, SNAP if n % 2 else BY_HAND) for n in range(30)]) == ["snap"]


@pytest.mark.parametrize("turn", [90, 135, 172, 180])
def test_a_turn_by_a_round_angle_is_a_bind(turn):
    assert raised(repeated([turn] * 10 + [0] * 10)) == []


@pytest.mark.parametrize("errors", [[30] * 10 + [0] * 10, [-4] * 12 + [0] + [-4] * 7])
def test_setting_the_pitch_alone_is_a_bind(errors):
    hits = repeated(errors, target_yaw=0)
    assert raised(hits)
    for each in hits:
        for name in ("", "_error"):
            each.commands[f"pitch{name}"], each.commands[f"yaw{name}"] = (
                each.commands[f"yaw{name}"],
                0,
            )
    assert raised(hits) == []


@pytest.mark.parametrize(
    ("hits", "state", "reason"),
    [
        ([], "not_examined", "no hit"),
        (repeated(BY_HAND, count=19), "undecided", "only 19 of the 20"),
        (repeated(BY_HAND, count=20), "clear", "no snap, lock or triggerbot in 20"),
        (repeated([0] * 20), "undecided", "only 0 of the 20"),
        ([*repeated(BY_HAND), *(hit(900 + 20 * n, SNAP) for n in range(3))], "undecided", "sure"),
    ],
)
def test_it_clears_only_what_it_saw(hits, state, reason):
    detector = make(AimDetector)
    assert raised(hits, detector) == []
    assert detector.examine(0).state == state and reason in detector.examine(0).reason


def at_1000_a_second(errors, before, after):
    whole = hit(0, np.repeat([errors[0], *errors], 16), shot=13 * 16)
    whole.commands["msec"] = 1
    commands = whole.commands[whole.shot - before : whole.shot + after + 1]
    return [replace(whole, tick=20 * n, commands=commands, shot=before) for n in range(30)]


@pytest.mark.parametrize("errors", [[60] * 11 + [0] * 9, BY_HAND])
def test_hits_that_an_older_plugin_cut_short_neither_accuse_nor_clear(errors):
    detector = make(AimDetector)
    assert raised(at_1000_a_second(errors, 60, 40), detector) == []
    state, reason = detector.examine(0)
    assert state == "undecided" and "too little of the aim" in reason


def test_very_short_commands_hide_no_snap():
    assert raised(at_1000_a_second(SNAP, 208, 100)) == ["snap"]


def test_a_tapper_who_sweeps_past_the_victim_hits_only_with_lucky_presses():
    sweep = 4.1 * np.arange(12, -8, -1)
    assert raised(repeated(sweep, count=100, firing=[4, 5, 12, 13, 19])) == []


def test_a_count_of_stray_presses_that_starts_again_is_no_tapping():
    sweep = np.arange(13, -7, -1) + 0.9
    hits = [replace(each, stray_presses=900 * (each.tick < 40)) for each in repeated(sweep)]
    assert raised(hits) == ["trigger"]


def test_any_commands_give_finite_evidence():
    luck, detector = np.random.default_rng(0), make(AimDetector)
    for tick in range(0, 1500, 10):
        count = int(luck.choice([1, 2, 3, 12, 101, 255]))
        commands = np.frombuffer(luck.bytes(count * COMMAND.itemsize), COMMAND).copy()
        commands["flags"] &= ~np.uint8(DISTURBED)
        for name in COMMAND.names[2:]:
            commands[name] //= int(luck.choice([1, 100, 30_000]))
        commands["msec"] //= int(luck.choice([1, 10, 255]))
        odd = replace(hit(tick, SNAP), commands=commands, shot=int(luck.integers(count)))
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            raised([replace(odd, distance=float(luck.choice([0, 300, 1e6])))], detector)
    parts = [part.as_record() for part in detector.evidence(0).parts]
    assert parts and json.dumps([parts, Upkeep(detector).save(0)], allow_nan=False)


@in_event_loop
async def test_later_hits_are_added_to_the_case_and_the_server_is_told(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "cheat", person_samples())
        for number in range(140):
            await rig.run(1)
            game.tell(hit(10 * number, SNAP if number < 70 else BY_HAND))
        [case] = rig.cases()
        first, later = (each["sections"]["aim"] for each in await rig.casework.exhibits(case))
        assert re.search(r"for [56] hits", first[0]["text"])
        assert int(re.search(r"for (\d+) hits", later[0]["text"])[1]) > 60
        assert later[1]["value"] > later[1]["high"]  # The honest play since has not replaced it.
        assert wire.Findings(1, b"aim: snap") in game.heard


def test_honest_play_saves_up_no_licence():
    assert raised([hit(20 * n, SNAP if n > 200 else BY_HAND) for n in range(210)]) == ["snap"]


def test_a_jump_that_needs_correcting_is_no_snap():
    assert raised(repeated([90] * 6 + [6, 4, 3, 2, 1] + [0] * 9)) == []


def test_a_disturbed_view_is_not_judged():
    assert raised(repeated(SNAP, flags=DISTURBED)) == []


def test_snap_and_return_on_every_other_command():
    errors = [0, 5] * 10
    assert "snap_return" in raised(repeated(errors, firing=list(range(0, 20, 2))))


def test_a_hand_that_moves_on_underneath_does_not_hide_silent_aim():
    assert "snap_return" in raised(repeated([8] * 12 + [0] + [7] * 7))


def test_a_checkpoint_keeps_findings_and_suspicion():
    before, after = make(AimDetector), make(AimDetector)
    assert Upkeep(before).save(0) is None
    hits = repeated(SNAP, count=6)
    assert raised(hits[:4], before) == []
    Upkeep(after).restore(0, json.loads(json.dumps(Upkeep(before).save(0))))
    assert raised(hits[4:], after) == ["snap"]
    Upkeep(before).restore(0, json.loads(json.dumps(Upkeep(after).save(0))))
    assert before.claims(0) == after.claims(0)
    with pytest.raises(Q2SentryError, match="is damaged"):
        Upkeep(after).restore(0, {"shooters": {"claims": {"snap": {"check": "snap", "tick": 0}}}})


def test_recorded_hits_can_be_checked_from_the_command_line(tmp_path):
    good, bad = tmp_path / "a.hits.jsonl.gz", tmp_path / "b.hits.jsonl"
    with gzip.open(good, "wt") as stream:
        for name, hits in {"cheat": repeated(SNAP), "fair": repeated(BY_HAND, attacker=2)}.items():
            for each in hits:
                print(
                    json.dumps(
                        {**hit_record(ReportedHit(each.tick, each)), "server": "s", "name": name}
                    ),
                    file=stream,
                )
    bad.write_text("{}\n")
    command = [sys.executable, "-m", "q2sentry", "aim", str(bad), str(good)]

    plain = subprocess.run(command, capture_output=True, text=True)
    assert plain.returncode == 1
    assert plain.stderr.startswith(f"{bad}: line 1: not a hit record")
    assert "cheat on s: 30 hits" in plain.stdout and "1 of 2 attackers" in plain.stdout

    lines = subprocess.run([*command, "--json"], capture_output=True).stdout.splitlines()
    found = {each["name"]: [f["check"] for f in each["aim"]] for each in map(json.loads, lines)}
    assert found == {"cheat": ["snap"], "fair": []}


def test_presses_at_the_meeting_are_a_triggerbot_and_scattered_ones_are_not():
    sweep = np.arange(13, -7, -1) + 0.9  # Meets the target at command 12.
    assert raised(repeated(sweep, count=15)) == ["trigger"]
    # A third of these presses come too early. They miss, and show only as strays.
    timed = [replace(hit(20 * n, sweep, shot=12 + n % 4), stray_presses=n // 2) for n in range(100)]
    assert raised(timed) == []


@pytest.mark.parametrize(
    ("kind", "off_deg", "counts"),
    [
        (HitKind.INSTANT, 0, True),
        (HitKind.INSTANT, 20, False),
        (HitKind.PROJECTILE, 20, True),
        (HitKind.PROJECTILE, 60, False),
    ],
)
def test_a_stray_hit_says_nothing_of_a_lock(kind, off_deg, counts):
    stray = replace(hit(5, off_deg + 0.5 * np.arange(-12, 8)), kind=kind)
    stray.commands["yaw"] = 0  # It is the victim who moves.
    model, readings = make(AimDetector).model, read([stray])
    instant = model.points(readings)[0, list(SIGNS).index("lock")]
    points = instant if kind is HitKind.INSTANT else model.projectile_points(readings)[0]
    assert np.isfinite(points) == counts
