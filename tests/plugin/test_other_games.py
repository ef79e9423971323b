"""Engines and mods that Debian does not ship, played by the scripted harness."""

import time
from pathlib import Path

import numpy as np
import pytest

from q2sentry.events import TELEPORTED, Event, Goodbye, Heartbeat, Hit, Leave, Presence, State
from q2sentry.sources.feed import wire
from support.fake_game import frames


@pytest.mark.parametrize(("api", "extra"), [(3, 0), (4, 0), (4, 1), (3302, 0)])
def test_every_layout_of_player_state_and_table_is_read(start, api, extra):
    game, sidecar = start(api, extra=extra)
    assert f"api {api}, extension 1, imports intact 1, hooked 1" in game.greeting
    game.join(2, "wide")
    frames(game, sidecar, "sv body 3 9000 -20 30.5 0", "sv state 3 0 -12 77 45", "think 2 16")
    assert sidecar.samples("wide")[-1].item()[:8] == (1, 9000, -20, 30.5, 77, -12, 0, TELEPORTED)
    assert sidecar.samples("wide")[-1]["ping_ms"] == 45
    assert sidecar.all(Heartbeat)[-1].game_api == api


@pytest.mark.parametrize("aqtion", [False, True], ids=["q2pro", "AQtion"])
def test_both_layouts_of_api_3302_are_told_apart(start, aqtion):
    game, sidecar = start(3302, aqtion=aqtion)
    game.join(0, "shooter")
    game.join(1, "victim")
    game.run("sv body 2 100 0 0 0", "sv state 1 0 -12 77 45", "sv stat 2 1 100", "sv stat 1 14 7")
    frames(game, sidecar, "think 0 16")
    assert sidecar.samples("shooter")[-1][["yaw", "pitch", "ping_ms"]].item() == (77, -12, 45)
    frames(game, sidecar, "sv wound 1 2 1", "sv stat 2 1 70", count=3)
    assert [hit.damage for hit in sidecar.all(Hit)] == [30]


def test_q2repros_first_table_is_not_called(start):
    game, sidecar = start(cvars={"as_q2repro": 1})
    game.join(0, "seen")
    frames(game, sidecar)
    assert len(sidecar.samples("seen")) == 1


def test_a_table_of_api_4_that_we_do_not_know_is_not_read(start):
    game, sidecar = start(4, extra=3)
    assert "not watching: the mod's table is not laid out" in game.greeting
    game.join(0, "unseen")
    game.run("think 0 16", "frame", "unload")
    sidecar.poll()
    assert sidecar.all(Heartbeat)[0].observing is False
    assert {type(record) for record in sidecar.all(Event)} == {Heartbeat, Goodbye}


def test_an_unknown_api_is_left_alone_and_the_sidecar_is_told(start):
    game, sidecar = start(api=2023)
    assert "api 2023, extension 1, imports intact 1, hooked 0" in game.greeting
    assert "not watching: the mod has game API 2023" in game.greeting
    game.join(0, "unseen")
    while not (sidecar.envelopes and sidecar.envelopes[-1].nonce == sidecar.nonce):
        frames(game, sidecar)
        time.sleep(0.05)
    assert {(r.game_api, r.observing, r.server_name) for r in sidecar.all(Event)} == {
        (2023, False, b"fake")
    }
    game.run("unload")
    sidecar.poll()
    assert sidecar.records[-1] == Goodbye()
    assert len(list(Path(f"/proc/{game.pid}/task").iterdir())) == 1


@pytest.mark.parametrize("fps", [20, 40, 60])
def test_a_teleport_between_ticks_is_not_missed(start, fps):
    game, sidecar = start(fps=fps)
    game.join(0, "fast")
    frames(game, sidecar, count=fps // 10)
    frames(game, sidecar, "sv event 1 6", "think 0 1", "think 0 1", count=2 * fps // 10)
    assert sidecar.samples("fast")[["flags", "commands"]].tolist() == [(1, 0), (1, 2), (0, 0)]
    assert sidecar.all(Heartbeat)[-1].frames_per_second == fps


@pytest.mark.parametrize("lacking", ["sv_features", "g_features"])
def test_sv_fps_counts_only_when_engine_and_mod_agree(start, lacking):
    game, sidecar = start(fps=40)
    game.join(0, "slow")
    frames(game, sidecar, f"set {lacking} 0", count=8)
    assert len(sidecar.samples("slow")) == 8


@pytest.mark.parametrize("fps", [10, 20, 25, 60, 100])
def test_r1q2_runs_at_sv_fps_without_announcing_it(start, fps):
    game, sidecar = start(cvars={"version": "R1Q2", "sv_features": 11, "sv_fps": fps})
    game.join(0, "fast")
    frames(game, sidecar, count=4 * fps)
    assert len(sidecar.samples("fast")) == 40
    assert sidecar.all(Heartbeat)[-1].frames_per_second == fps


@pytest.mark.parametrize(
    ("solid", "pm_type", "svflags", "state"),
    [
        pytest.param(1, 0, 0, State.PLAYING, id="can be walked through"),
        pytest.param(1, 0, 1, State.PLAYING, id="hidden in q2jump"),
        pytest.param(1, 1, 0, State.NOT_IN_PLAY, id="flying through walls"),
        pytest.param(1, 4, 0, State.NOT_IN_PLAY, id="watching a replay"),
        pytest.param(1, 2, 2, State.DEAD, id="dead in q2jump"),
        pytest.param(0, 2, 2, State.DEAD, id="dead in Action"),
        pytest.param(0, 0, 0, State.NOT_IN_PLAY, id="no body"),
        pytest.param(0, 2, 1, State.NOT_IN_PLAY, id="chasing the dead"),
        pytest.param(0, 2, 3, State.NOT_IN_PLAY, id="chasing the dead after dying"),
    ],
)
def test_who_is_in_play(start, solid, pm_type, svflags, state):
    game, sidecar = start()
    game.join(0, "player")
    game.run(f"sv solid 1 {solid}", f"sv pm_type 1 {pm_type}", f"sv svflags 1 {svflags}")
    frames(game, sidecar, "think 0 100")
    assert sidecar.samples("player")[-1][["state", "commands"]].item() == (state, 1)


def test_a_bot_that_can_be_walked_through_is_found(start):
    game, sidecar = start()
    frames(game, sidecar, "sv bot 2 Ghost", "sv solid 2 1")
    assert sidecar.samples("Ghost")["state"].tolist() == [State.PLAYING]


def test_time_claimed_while_the_server_stalls_is_not_held_against_the_client(start):
    game, sidecar = start()
    game.join(0, "honest")
    frames(game, sidecar)
    time.sleep(0.25)
    frames(game, sidecar, "think 0 250")
    assert sidecar.samples("honest")[-1]["claimed_ms"] <= 100
    time.sleep(0.25)
    frames(game, sidecar)
    frames(game, sidecar, "think 0 250")  # A tick after the stall.
    assert sidecar.samples("honest")[-1]["claimed_ms"] <= 100


def test_bots_inside_the_mod_are_found_named_and_not_kicked(start):
    game, sidecar = start()
    frames(game, sidecar, "sv bot 2 Grunt\\male/grunt", "sv state 2 0 5 60 0", count=15)
    assert sidecar.player("Grunt") == Presence(1, 1, True, b"", b"Grunt")
    assert sidecar.samples("Grunt")[-1][["yaw", "pitch", "state"]].item() == (60, 5, State.PLAYING)

    sidecar.send(wire.Kick(7, 1, 1, 1000))
    assert "queued" not in frames(game, sidecar)
    assert sidecar.all(wire.KickResult) == [(7, wire.KickOutcome.SERVER_BOT)]


def test_a_bot_above_maxclients_with_no_player_state_is_read_from_its_body(start):
    game, sidecar = start()
    frames(game, sidecar, "sv bot 40 Ice", "sv pm_type 40 2", "sv body 40 1 2 3 90")
    frames(game, sidecar, "sv body 40 30 2 3 nan")
    frames(game, sidecar, "sv body 40 900 2 3 90")
    frames(game, sidecar, "sv svflags 40 2")
    frames(game, sidecar, "sv body 40 nan 0 0 0")
    samples = sidecar.samples("Ice")
    assert sidecar.player("Ice").slot == 39
    assert samples[["state", "flags"]].tolist()[:4] == [(0, 1), (0, 0), (0, 1), (1, 0)]
    assert samples["yaw"][0] == 90
    assert np.isnan(samples["yaw"][1])
    assert samples[4][["x", "state"]].item() == (0, State.NOT_IN_PLAY)


def test_a_bot_keeps_its_connection_through_a_short_absence_only(start):
    game, sidecar = start()
    frames(game, sidecar, "sv bot 2 Grunt")
    frames(game, sidecar, "level second", count=20)
    frames(game, sidecar, "sv bot 2 Grunt")
    assert sidecar.samples("Grunt")["state"].tolist() == [0] + [2] * 20 + [0]

    frames(game, sidecar, "sv remove 2")
    frames(game, sidecar, "sv bot 2 Major")
    assert sidecar.player("Major").connection == 2
    frames(game, sidecar, "sv remove 2", count=110)
    assert {leave.connection for leave in sidecar.all(Leave)} == {1, 2}


def test_a_client_replaces_the_bot_in_its_slot(start):
    game, sidecar = start()
    frames(game, sidecar, "sv bot 1 Grunt")
    frames(game, sidecar, "connect 0 \\name\\person\\ip\\127.0.0.1:1", count=3)
    assert sidecar.all(Leave)[0].connection == 1
    assert sidecar.player("person")[:3] == (2, 0, False)
    assert set(sidecar.samples("person")["state"]) == {State.NOT_IN_PLAY}


def test_cameras_refused_clients_and_the_demo_recorder_are_not_players(start):
    game, sidecar = start()
    game.run("sv bot 20 camera", "sv solid 20 0", "connect 0 \\name\\banned\\ip\\127.0.0.1:1")
    frames(game, sidecar, "connect 7 \\name\\[MVDSPEC]\\ip\\loopback", "begin 7", count=25)
    assert {type(record) for record in sidecar.all(Event)} == {Heartbeat}


@pytest.mark.parametrize(
    ("written", "address"),
    [
        ("192.0.2.1:27901", b"192.0.2.1"),
        ("[2001:db8::1]:27901", b"2001:db8::1"),
        ("[fe80::1%eth0]:27901", b"fe80::1"),
        ("[::ffff:192.0.2.1]:27901", b"192.0.2.1"),
    ],
)
def test_addresses_come_from_q2pros_second_userinfo(start, written, address):
    game, sidecar = start()
    game.run("set sv_features 4096", "set g_features 4096")
    name = "n" * 200
    frames(game, sidecar, f"connect 0 \\name\\{name}\\ip\\10.0.0.1:1 \\challenge\\1\\ip\\{written}")
    assert sidecar.player(name[:63]).address == address


def test_a_kick_that_the_engine_ignores_is_not_reported_as_done(start):
    game, sidecar = start()
    game.join(0, "stubborn")
    frames(game, sidecar)
    sidecar.send(wire.Kick(1, 0, 1, 1000))
    assert "queued" in frames(game, sidecar, count=15)
    assert sidecar.all(wire.KickResult) == [(1, wire.KickOutcome.STAYED)]


def test_reloading_leaks_no_memory_and_no_descriptors(start):
    game, sidecar = start()
    descriptors = Path(f"/proc/{game.pid}/fd")
    before = len(list(descriptors.iterdir()))
    for _ in range(100):
        game.run("unload")
        game.start()
        game.join(0, "again")
        frames(game, sidecar)
    assert len(list(descriptors.iterdir())) == before
    assert len({envelope.load_id for envelope in sidecar.envelopes}) == 101
