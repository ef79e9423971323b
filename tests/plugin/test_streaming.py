"""What the plugin says about players on the real q2ded."""

import numpy as np
import pytest

from q2lab import ATTACK, Arena, Command, spawn_point
from q2sentry.events import SAMPLE, TELEPORTED, Frame, Goodbye, Heartbeat, Leave, Presence, State
from support.lab import mocked_server


def circle(client):
    yaw = client.state.view_angles[1] + 9
    return [client.absolute(Command(msec=20, yaw=yaw, pitch=-10, forward=300))] * 5


@pytest.fixture
def lab():
    with mocked_server() as pair:
        yield pair


def test_samples_equal_what_the_engine_tells_the_player(lab):
    server, sidecar = lab
    runner = server.join("runner", circle, address="127.0.0.7")
    seen = []
    for _ in range(50):
        server.step()
        seen.append(runner.state)

    samples = sidecar.samples("runner")[-50:]
    assert [tuple(row) for row in samples[["x", "y", "z"]]] == [state.origin for state in seen]
    assert np.ptp(samples["x"]) > 100
    assert samples["yaw"] == pytest.approx([state.view_angles[1] for state in seen], abs=0.01)
    assert samples["pitch"] == pytest.approx(-10, abs=0.01)
    assert set(samples["state"]) == {State.PLAYING}
    assert set(samples["commands"]) == {5}
    assert samples["claimed_ms"].max() == 100
    assert sidecar.player("runner") == Presence(1, 0, False, b"127.0.0.7", b"runner")
    assert set(np.diff([block.tick for block in sidecar.all(Frame)])) == {1}


def test_heartbeats_describe_the_server_even_when_it_is_empty(lab):
    server, sidecar = lab
    server.step(30)
    beats = sidecar.all(Heartbeat)
    assert beats[-1][2:9] == (3, 10, server.port, True, False, b"lab", b"arena")
    assert max(np.diff([beat.tick for beat in beats])) <= 10
    assert [envelope.sequence for envelope in sidecar.envelopes] == list(
        range(1, len(sidecar.envelopes) + 1)
    )
    assert sidecar.envelopes[-1].nonce == sidecar.nonce


def test_rename_leave_and_a_new_owner_of_the_slot(lab):
    server, sidecar = lab
    first = server.join("first")
    first.change("second")
    server.step(3)
    assert sidecar.player("second").connection == sidecar.player("first").connection

    first.leave()
    server.step(30)
    assert sidecar.all(Leave) == [Leave(1)] * 3
    server.join("second")
    assert sidecar.player("second")[:2] == (2, 0)


def test_gamemap_keeps_the_connection_and_breaks_the_step(lab):
    server, sidecar = lab
    server.join("runner", circle)
    server.step(10)
    before = len(sidecar.samples("runner"))
    server.change_map()

    assert sidecar.all(Heartbeat)[-1].map_name == b"arena2"
    *loading, arrival = sidecar.samples("runner")[before:]
    assert {sample["state"] for sample in loading} == {State.NOT_IN_PLAY}
    assert (arrival["state"], arrival["flags"]) == (State.PLAYING, TELEPORTED)
    assert not sidecar.all(Leave)


def test_map_says_goodbye_and_starts_a_new_load(lab):
    server, sidecar = lab
    server.join("runner")
    server.change_map(reload=True)
    assert len(sidecar.all(Goodbye)) == 1
    assert len({envelope.load_id for envelope in sidecar.envelopes}) == 2
    assert sidecar.samples("runner")[-1]["state"] == State.PLAYING


def test_a_client_that_vanishes_while_loading_is_forgotten_and_a_slow_one_comes_back(lab):
    server, sidecar = lab
    slow = server.connect("slow")
    slow.slow_to_load = True
    server.step_until(lambda: sidecar.all(Leave), limit=700)
    slow.slow_to_load = False
    server.step_until(lambda: slow.in_game)
    assert sidecar.player("slow") == Presence(2, 0, False, b"127.0.0.1", b"slow")


def test_a_new_sidecar_hears_of_everybody_at_once(lab):
    server, sidecar = lab
    for name in "abc":
        server.join(name)
    server.step(25)
    sidecar.restart()
    server.step()
    sidecar.records.clear()
    server.step()
    assert sidecar.envelopes[-1].nonce == sidecar.nonce
    assert isinstance(sidecar.records[0], Heartbeat)
    assert [player.name for player in sidecar.all(Presence)] == [b"a", b"b", b"c"]


def test_free_flight_chasing_death_and_intermission_are_not_play():
    with mocked_server(cvars={"timelimit": 0.25}) as (server, sidecar):
        runner = server.join("runner", circle)
        watcher = server.join("watcher", circle, {"spectator": "1"})
        server.step(20)
        assert np.ptp(sidecar.samples("watcher")["x"][-15:]) > 50
        watcher.pilot = lambda _: [Command(buttons=ATTACK)]
        server.step(40)
        assert watcher.state.pm_type == 4
        assert watcher.state.view_angles[1] == pytest.approx(runner.state.view_angles[1], abs=10)

        runner.command("kill")
        server.step(5)
        assert sidecar.samples("runner")[-1]["state"] == State.DEAD
        runner.pilot = lambda _: [Command(buttons=ATTACK * (server.frames % 2))]
        server.step_until(lambda: not runner.state.dead)
        assert sidecar.samples("runner")[-1][["state", "flags"]].item() == (0, TELEPORTED)

        server.step_until(lambda: runner.state.pm_type == 4)
        assert sidecar.samples("runner")[-1]["state"] == State.NOT_IN_PLAY
        assert set(sidecar.samples("watcher")["state"]) == {State.NOT_IN_PLAY}


def test_a_stalled_client_leaves_play_after_a_second(lab):
    server, sidecar = lab
    runner = server.join("runner", circle)
    server.step(5)
    runner.pilot = lambda _: []
    server.step(15)
    assert list(sidecar.samples("runner")["state"][-15:]) == [0] * 10 + [2] * 5
    runner.pilot = circle
    server.step()
    assert sidecar.samples("runner")[-1]["state"] == State.PLAYING


def test_a_short_teleport_is_marked_and_running_is_not():
    pad = {"classname": "misc_teleporter", "origin": "200 0 16", "target": "exit"}
    exit_ = {"classname": "misc_teleporter_dest", "origin": "200 100 16", "targetname": "exit"}
    with mocked_server(arena=Arena(entities=[spawn_point(0, 0), pad, exit_])) as (server, sidecar):
        server.join("runner", lambda _: [Command(msec=20, forward=300)] * 5)
        server.step(20)
        samples = sidecar.samples("runner")[-20:]
        (marked,) = np.flatnonzero(samples["flags"])
        assert (samples["y"][marked - 1], samples["y"][marked]) == (0, 100)


@pytest.mark.parametrize(
    ("userinfo", "address"),
    [
        ({"ip": "10.0.0.1:1"}, b"127.0.0.1"),
        ({"ip": "10.0.0.1:1\\ip\\10.0.0.2:1"}, b"127.0.0.1"),
        ({"pad": "x" * 415, "ip": "1:1\\ip\\10.0.0.2:1"}, b""),
    ],
    ids=["one", "two", "no room for the engine's"],
)
def test_a_client_cannot_choose_its_address(lab, userinfo, address):
    server, sidecar = lab
    server.join("liar", userinfo=userinfo)
    assert sidecar.player("liar").address == address


def test_a_crowd_is_spread_over_datagrams():
    with mocked_server(cvars={"maxclients": 64}) as (server, sidecar):
        for number in range(60):
            server.join(f"player {number}")
        server.step(3)
        sidecar.records.clear()
        server.step()
        blocks = sidecar.all(Frame)
        assert [block.continued for block in blocks] == [True, True, True, False]
        assert sum(len(block.packed) for block in blocks) == 60 * SAMPLE.itemsize


def test_ctf_is_watched_too():
    with mocked_server(mod="ctf") as (server, sidecar):
        runner = server.join("runner", circle)
        server.step(3)
        assert sidecar.samples("runner")[-1]["state"] == State.NOT_IN_PLAY
        runner.command("team red")
        server.step(3)
        assert sidecar.samples("runner")[-1]["state"] == State.PLAYING


def test_heartbeats_follow_the_hostname(lab):
    server, sidecar = lab
    for hostname in ("Friday League", "x" * 100):
        server.console(f'set hostname "{hostname}"')
        server.step(20)
        assert sidecar.all(Heartbeat)[-1].hostname == hostname.encode()[:63]


def test_cvars_override_the_settings_file():
    with mocked_server(cvars={"q2sentry_name": "duel 1"}) as (server, sidecar):
        assert sidecar.all(Heartbeat)[-1].server_name == b"duel 1"
        server.console("set q2sentry_enable 0")
        server.change_map(reload=True)
        server.join("unseen")
        assert isinstance(sidecar.records[-1], Goodbye)
        assert "not watching" in server.console("sv q2sentry")
