"""The client check, on simulated commands, on real programs' and on the real server."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from q2lab import Arena, Command, YamagiClient
from q2sentry.detectors.client import ANY_KEY, FULL_LIGHT, ClientDetector
from q2sentry.detectors.protocol import Play
from q2sentry.events import ATTACK, DEGREES_PER_UNIT, DISTURBED, INPUT, SAMPLE, Track
from q2sentry.evidence.parts import Moments, Sentence
from q2sentry.evidence.summary import outcome
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.sources.recordings.track_writer import write_commands, write_track
from support.detectors import SEATS, Recordings, make, parts_of, scan_here
from support.lab import mocked_server, need_yamagi

SECONDS = 30


def player(rate=50, light=0, key=0, fires=0, held_s=0.5, snaps=False, forward=400, **columns):
    """Runs and turns gently. Once a second it adds `fires` to its buttons, and may snap round."""
    now = np.arange(SECONDS * rate) / rate
    commands, firing = np.zeros(len(now), INPUT), now % 1 < held_s
    degrees = 10 * now + 100 * snaps * np.floor(now)
    given = {"number": np.arange(len(now)), "msec": 1000 // rate, "lightlevel": light}
    given |= {"buttons": key | fires * firing, "forward": forward}
    for name, values in (given | {"yaw": degrees // DEGREES_PER_UNIT} | columns).items():
        commands[name] = np.resize(values, len(now)).astype(np.int64)
    ticks, samples = (now * 10).astype(np.int64), np.zeros(SECONDS * 10, SAMPLE)
    return Track("", 0, np.arange(len(samples)), samples, commands=commands, command_ticks=ticks)


def judged(commands, ticks):
    detector, nobody = make(ClientDetector), np.empty(0, np.intp)
    sent = {"command_rows": np.zeros(len(ticks), np.intp), "command_ticks": ticks}
    detector.observe(
        Play(nobody, nobody, np.empty(0, SAMPLE), [], SEATS, **sent, commands=commands)
    )
    return detector


def claims(track):
    return judged(track.commands, track.command_ticks).claims(0)


def with_commands(track, kept=slice(None), **columns):
    commands = track.commands.copy()
    for name, values in columns.items():
        commands[name] = values
    return replace(track, commands=commands[kept], command_ticks=track.command_ticks[kept])


def indexed(folder):
    with (folder / "index.csv").open() as index:
        for row in csv.DictReader(index):
            yield row, read_recording(folder / row["file"]).tracks[0]


RECORDINGS = Recordings(
    ClientDetector,
    guilty=lambda: player(fires=ATTACK, snaps=True),
    innocent=lambda: player(light=FULL_LIGHT, fires=ATTACK | ANY_KEY),
)

HONEST = {
    "a keyboard and mouse in the dark": {"key": ANY_KEY, "fires": ATTACK, "snaps": True},
    "a gamepad in the dark": {"fires": ATTACK | ANY_KEY},
    "sticks and the wheel in the dark": {"fires": ATTACK, "held_s": 0.0005},
    "a flick stick on a map without light": {"light": FULL_LIGHT, "snaps": True},
    "a touch screen": {"light": [40, 40, 41], "fires": ATTACK, "snaps": True},
    "a touch screen on a map without light": {"light": FULL_LIGHT, "fires": ATTACK},
    "+forward and +attack left on, minimised": {"light": 37, "fires": ATTACK, "held_s": 1},
    "a spectator who only looks round": {"light": 37, "forward": 0, "snaps": True},
    "a gamepad in the dark, turned by the game": {"snaps": True, "flags": DISTURBED},
    "the longest frames": {"msec": 250},
}


@pytest.mark.parametrize("rate", [4, 10, 20, 125, 1000])
@pytest.mark.parametrize("case", HONEST)
def test_honest_settings_give_no_finding_and_clear_nobody(case, rate):
    track = player(rate, **HONEST[case])
    detector = judged(track.commands, track.command_ticks)
    assert not detector.claims(0) and detector.examine(0).state == "undecided"


def test_a_turn_across_lost_commands_is_no_snap():
    track = player(snaps=True)
    assert claims(track) and not claims(with_commands(track, track.commands["number"] % 50 != 0))


@pytest.mark.parametrize(("msec", "doubted"), [(20, True), (251, False)])
def test_a_later_key_casts_doubt_on_all_but_an_overlong_command(msec, doubted):
    track = player(fires=ATTACK, msec=msec)
    assert not judged(track.commands, track.command_ticks).doubt(0)
    track.commands["buttons"][-1] = ANY_KEY
    assert bool(judged(track.commands, track.command_ticks).doubt(0)) == doubted


def test_the_empty_commands_of_a_server_hide_nothing():
    track = player(light=[136, 136, 0], msec=[20, 20, 0], fires=ATTACK)
    assert [claim.check for claim in claims(track)] == ["trigger"]


def test_commands_rebuilt_from_a_recorded_view_are_not_examined():
    track = player(forward=0, fires=ATTACK, snaps=True, msec=[255, 8, 8])
    detector = judged(track.commands, track.command_ticks)
    assert not detector.claims(0) and detector.examine(0).state == "not_examined"


@pytest.mark.parametrize(
    ("options", "reason", "moment"),
    [
        (
            {"msec": [20] * 99 + [251], "light": FULL_LIGHT},
            "sent a command of 251 ms; real clients stop at 250",
            (1.9, "sent a command of 251 ms"),
        ),
        (
            {"fires": ATTACK, "light": 136},
            "held the trigger 4 times with no key down, and always sent light level 136",
            (3.0, "held the trigger with no key down"),
        ),
        (
            {"fires": ATTACK | ANY_KEY, "held_s": 0.5, "yaw": [0] * 40 + [16384] * 50 + [0] * 10},
            "ran and snapped its view 8 times with no key down, and always sent light level 0",
            (7.8, "turned 90° in a command of 20 ms, with no key down"),
        ),
    ],
)
def test_each_check_says_what_was_sent(options, reason, moment):
    track = player(**options)
    detector = judged(track.commands, track.command_ticks)
    [claim], [moments] = detector.claims(0), parts_of(detector, 0, Moments)
    assert (claim.reason, claim.tick / 10, moments.moments[-1]) == (reason, moment[0], moment)
    assert parts_of(detector, 0, Sentence)


def test_scan_names_a_bot_and_a_real_client_can_still_be_summed_up_as_clean(tmp_path, capsys):
    def scanned(track):
        write_track(tmp_path / "a.csv", track)
        write_commands(tmp_path / "a.commands.csv", track)
        scan_here(tmp_path / "a.csv", "--json")
        return json.loads(capsys.readouterr().out)

    assert scanned(RECORDINGS.guilty())["verdict"] == "bot"
    record = scanned(RECORDINGS.innocent())
    examined = {"movement": {"state": "clear"}, "client": record["examined"]["client"]}
    assert outcome(record | {"verdict": "human", "examined": examined}).label == "nothing found"


def test_real_clients_give_no_finding_in_any_light(shared):
    for row, track in indexed(shared / "clients"):
        detector = judged(track.commands, track.command_ticks)
        assert not detector.claims(0) and detector.examine(0).state == "undecided", row["file"]
        for start_s in range(0, 150, 10):  # A sidecar may start at any time.
            later = track.command_ticks >= track.command_ticks[0] + 10 * start_s
            assert not claims(with_commands(track, later, lightlevel=0)), (row["file"], start_s)


def test_real_bots_are_found_within_a_minute(shared):
    for row, track in indexed(shared / "network_bots"):
        assert min(claim.tick for claim in claims(track)) - track.ticks[0] <= 600, row["file"]
        short_enough = with_commands(track, msec=np.minimum(track.commands["msec"], 250))
        assert claims(short_enough) or row["family"] == "tossbot", row["file"]


def test_on_the_real_server_it_finds_a_program_and_not_yamagi():
    def program(_):
        frames.append(len(frames))
        return [Command(forward=50, buttons=ATTACK * (frames[-1] % 4 < 2), lightlevel=0)]

    yamagi, frames = need_yamagi(), []
    with mocked_server(lockstep=False, arena=Arena()) as (server, sidecar):
        server.join("program", pilot=program)
        with YamagiClient(yamagi, server, "yamagi") as person:
            server.step_until(lambda: len(sidecar.samples("yamagi")))
            for _ in range(5):
                with person.holding("attack"):
                    server.step(3)
                with person.holding("forward"):
                    person.move_mouse(right=1500)
                    server.step(3)
        honest, scripted = sidecar.commands("yamagi"), sidecar.commands("program")

    assert {ANY_KEY, ANY_KEY | ATTACK} <= set(honest["buttons"].tolist())
    assert honest["lightlevel"][-1] == FULL_LIGHT
    assert not judged(honest, np.arange(len(honest))).claims(0)
    [claim] = judged(scripted, np.arange(len(scripted))).claims(0)
    assert claim.check == "trigger"
