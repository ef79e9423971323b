"""Every input command, and what else the sidecar needs to know where each player looked."""

import math
import random

import numpy as np
import pytest

from q2lab import ATTACK, Arena, Command, spawn_point
from q2sentry.events import DEGREES_PER_UNIT, DISTURBED, PLACED, Heartbeat, InputFrame
from q2sentry.sources.feed import wire
from support.fake_game import frames
from support.lab import mocked_server
from support.shooters import SPAWN_FARTHEST, aim_at, arm, centre_of


def test_commands_arrive_as_sent_with_the_true_view_and_place():
    chance, sent = random.Random(1), []

    def pilot(_):
        moves = [
            Command(
                chance.randint(1, 30),
                chance.uniform(-180, 180),
                chance.uniform(-100, 100),
                forward=chance.choice([0, 400]),
                side=chance.randint(-400, 400),
                up=chance.choice([0, -200]),
                buttons=chance.choice([0, ATTACK, 128]),
            )
            for _ in range(chance.randint(1, 9))
        ]
        sent.extend(moves)
        return moves

    with mocked_server(arena=Arena(entities=[spawn_point(0, 0, 135)])) as (server, sidecar):
        client = server.join("hand")
        server.step(5)
        before, client.pilot = len(sidecar.commands("hand")), pilot
        server.step(60)
        commands, samples = sidecar.commands("hand"), sidecar.samples("hand")

    assert commands["number"].tolist() == list(range(len(commands)))
    assert len(commands) == samples["commands"].sum() == before + len(sent)
    fields = ["msec", "buttons", "forward", "side", "up"]
    assert commands[fields][before:].tolist() == [
        tuple(getattr(c, f) for f in fields) for c in sent
    ]
    yaws = commands["yaw"][before:] * DEGREES_PER_UNIT
    assert yaws == pytest.approx([each.yaw for each in sent], abs=0.01)
    assert (commands["flags"][before:] == PLACED).all() and commands["flags"][0] & DISTURBED

    # A tick's last command leaves the player where the sample shows them.
    samples, last = samples[-60:], commands[np.cumsum(samples["commands"])[-60:] - 1]
    assert last[["x", "y", "z"]].tolist() == samples[["x", "y", "z"]].tolist()
    for axis in ("yaw", "pitch"):
        true_view = (last[axis] + last[f"{axis}_offset"]) * DEGREES_PER_UNIT
        assert true_view == pytest.approx(samples[axis], abs=0.001)
    assert set(last["yaw_offset"] * DEGREES_PER_UNIT) == {135}
    assert samples["pitch"].max() == pytest.approx(89, abs=0.01)  # Less than was sent.


def test_samples_show_the_eye_the_box_the_team_and_the_weapon():
    with mocked_server(cvars={"cheats": 1}) as (server, sidecar):
        tall, low = server.join("tall"), server.join("low", lambda _: [Command(up=-200)])
        arm(tall, "grenade launcher")
        server.step(20)
        columns = ["eye_height", "half_width", "bottom", "top", "team", "weapon"]
        assert sidecar.samples("tall")[columns][-1].item() == (
            22,
            16,
            -24,
            32,
            0,
            b"grenade_launcher",
        )
        assert sidecar.samples("low")[columns][-1].item() == (-2, 16, -24, 4, 0, b"blaster")
        server.console("set dmflags 64")  # Teams by skin, and both wear the same.
        server.step(2)
        assert sidecar.samples("tall")["team"][-1] == sidecar.samples("low")["team"][-1] > 0
        assert low.in_game


def test_the_engine_knows_where_the_nearest_enemy_is_at_every_command_without_a_shot():
    arena = Arena(entities=[spawn_point(0, 0), spawn_point(400, 300)])
    with mocked_server(arena=arena, cvars={"dmflags": SPAWN_FARTHEST}) as (server, sidecar):
        looker, other = server.join("looker"), server.join("other")
        server.step(15)
        yaw, pitch = aim_at(looker.state.origin, centre_of(other))
        turns = [0, 1, -12, 90]
        looker.pilot = lambda client: [client.absolute(Command(25, yaw + t, pitch)) for t in turns]
        server.step(3)
        play = sidecar.plays()[-1]
        aim = play.aim[play.commands["connection"] == sidecar.player("looker").connection][-4:]
        assert set(aim["enemy"]) == {sidecar.player("other").connection}
    assert aim["yaw_error"] == pytest.approx([-turn for turn in turns], abs=0.02)
    assert aim["pitch_error"] == pytest.approx([0] * 4, abs=0.02)
    assert aim["distance"] == pytest.approx([math.hypot(500, 18)] * 4, abs=0.1)
    assert aim["on_target"].tolist() == [True, True, False, False]


def test_a_flood_is_bounded_and_counted_and_costs_the_others_nothing(start):
    game, sidecar = start()
    for slot in range(8):
        game.join(slot, f"p{slot}")
    for _ in range(11):
        frames(game, sidecar, *(f"think {slot} 1 1999" for slot in range(7)), "think 7 1 99")
    assert sidecar.commands("p7")["number"].tolist() == list(range(1100))
    kept = [len(sidecar.commands(f"p{slot}")) for slot in range(7)]
    assert kept == [512 + 10 * 110] * 7
    assert sidecar.samples("p0")["commands"].sum() == 22_000
    frames(game, sidecar, count=10)
    assert dict(sidecar.all(wire.PluginDrops)[-1].counts)["command_flood"] == 7 * 22_000 - sum(kept)


def test_a_command_tells_how_much_of_its_tick_had_run(start):
    game, sidecar = start(fps=40)
    game.join(0, "quick")
    frames(game, sidecar, *["think 0 25", "frame"] * 8, count=0)
    assert sidecar.commands("quick")["phase"].tolist() == [0, 64, 128, 192] * 2
    assert [each.tick for each in sidecar.all(InputFrame)] == [0, 1]


def test_a_leavers_last_commands_do_not_pass_to_the_slots_next_owner(start):
    game, sidecar = start()
    game.join(0, "first")
    frames(game, sidecar, "think 0 10")
    game.run("think 0 11", "drop 0")
    game.join(0, "second")
    frames(game, sidecar, "think 0 12")
    assert sidecar.commands("first")["msec"].tolist() == [10]
    assert sidecar.commands("second")[["number", "msec"]].tolist() == [(0, 12)]


@pytest.mark.parametrize(
    ("features", "told", "checksum"),
    [
        (0, {31: "-1234567"}, -1234567),
        (0, {31: "4294967295"}, -1),
        (1 << 15, {31: "8", 61: "77"}, 77),
        (0, {31: "maps/q2dm1.bsp"}, None),
        (0, {}, None),
    ],
)
def test_heartbeats_count_levels_and_give_the_maps_checksum(start, features, told, checksum):
    game, sidecar = start()
    game.run(f"set sv_features {features}", f"set g_features {features}")
    frames(game, sidecar, *(f"set configstring{index} {text}" for index, text in told.items()))
    frames(game, sidecar, "level first")
    beats = sidecar.all(Heartbeat)
    assert [(each.map_name, each.level) for each in (beats[0], beats[-1])] == [
        (b"first", 1),
        (b"first", 2),
    ]
    assert beats[-1].map_checksum == checksum
