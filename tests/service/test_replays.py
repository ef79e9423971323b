"""The replay of live play, which is cut from the match whether or not that is on disk."""

import json

import numpy as np
import pytest

from q2sentry.events import SAMPLE, Hit, State
from q2sentry.evidence.actors import ALIVE, DEAD, VIEW_UNKNOWN
from q2sentry.evidence.clips import MOST_ACTORS, cut
from q2sentry.service import replays
from support.game import Rig, in_event_loop

on_disk_or_not = pytest.mark.parametrize("enabled", [True, False])


class Arena:
    """Player n stands at y = 100 n, and x and yaw tell the tick."""

    def __init__(self, rig, players=2, **fields):
        self.rig, self.game = rig, rig.plug_in()
        for slot in range(players):
            self.seat(slot, f"p{slot + 1}", **fields)

    def seat(self, slot, name, **fields):
        samples = np.zeros(6000, SAMPLE)
        ticks = self.game.tick + np.arange(len(samples))
        samples["x"], samples["y"], samples["yaw"] = ticks, 100 * (slot + 1), -ticks
        for column, value in fields.items():
            samples[column] = value
        self.game.join(slot, name, samples)

    async def play(self, until):
        while self.game.tick < until:
            await self.rig.run(1)

    async def hit(self, tick, victim=2):
        await self.play(tick + 2)
        self.game.tell(Hit(tick=tick, attacker=1, victim=victim, weapon="railgun", distance=99))

    def replay(self, *moments, name="p1"):
        take = self.rig.sidecar.recorder.source_for(self.rig.player(name))(moments)
        return json.loads(json.dumps(cut(take, [(tick / 10, "look") for tick in moments])))


def poses(replay, actor=0):
    """By tick: x, y, yaw and kind."""
    table = np.cumsum(replay["actors"][actor]["steps"], axis=1, dtype=int).T.tolist()
    return {tick: rest[:4] for tick, *rest in table}


@on_disk_or_not
@in_event_loop
async def test_moments_minutes_apart_are_each_whole_and_true(tmp_path, enabled):
    async with Rig(tmp_path, record={"enabled": enabled}) as rig:
        arena, moments = Arena(rig), (103, 1203, 3003)
        for tick in moments:
            await arena.hit(tick)
        await arena.play(3050)
        replay = arena.replay(*moments)
    assert [each["kept"] for each in replay["moments"]] == [True] * 3
    for actor in (0, 1):
        shown = poses(replay, actor)
        assert all(set(range(tick - 40, tick + 45)) <= shown.keys() for tick in moments)
        assert all(pose == [t, 100 * (actor + 1), -t % 360, ALIVE] for t, pose in shown.items())
    assert replay["fire"] == [[tick, 0, "railgun", True, 1, 99, None] for tick in moments]
    assert bool(list(tmp_path.rglob("*.q2match"))) is enabled


@in_event_loop
async def test_a_restart_loses_no_moment_even_of_an_earlier_level(tmp_path):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig)
        await arena.hit(103)
        await arena.play(200)
        arena.game.next_level()
        await arena.play(300)
        await rig.restart()
        await arena.play(800)
        replay = arena.replay(103)
    assert replay["fire"] == [[103, 0, "railgun", True, 1, 99, None]]
    assert set(range(63, 153)) <= poses(replay).keys()


@on_disk_or_not
@in_event_loop
async def test_a_moment_that_is_gone_says_so(tmp_path, monkeypatch, enabled):
    monkeypatch.setattr(replays, "_MOST_BYTES_IN_MEMORY", 2000)
    async with Rig(tmp_path, record={"enabled": enabled}) as rig:
        arena = Arena(rig)
        await arena.play(400)
        for file in tmp_path.rglob("*.q2match"):
            file.unlink()
        await arena.play(900)
        assert [each["kept"] for each in arena.replay(103, 880)["moments"]] == [False, True]


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"state": State.DEAD}, DEAD),
        ({"yaw": np.nan}, VIEW_UNKNOWN),
        ({"x": 1e30, "yaw": 1e30}, ALIVE),
    ],
)
@in_event_loop
async def test_odd_samples(tmp_path, fields, kind):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig, players=1, **fields)
        arena.seat(1, "p2")
        await arena.play(150)
        assert {pose[3] for pose in poses(arena.replay()).values()} == {kind}


@in_event_loop
async def test_a_spectator_has_no_replay(tmp_path):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig, state=State.NOT_IN_PLAY)
        await arena.play(50)
        replay = arena.replay(20)
    assert (replay["scenes"], replay["moments"][0]["kept"]) == ([], False)


@in_event_loop
async def test_a_crowd_is_cut_to_the_victims_and_the_nearest_and_a_leaver_stays_in_it(tmp_path):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig, players=40)
        await arena.hit(20, victim=40)
        await arena.play(40)
        arena.game.leave(39)
        await arena.play(150)
        names = [actor["name"] for actor in arena.replay()["actors"]]
    assert names == ["p1", "p40", *(f"p{n}" for n in range(2, MOST_ACTORS))]


@in_event_loop
async def test_a_slots_next_owner_shows_nothing_of_the_last(tmp_path):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig)
        await arena.hit(20)
        await arena.play(40)
        arena.seat(0, "newcomer")
        arrived = arena.game.tick
        await arena.play(70)
        replay = arena.replay(name="newcomer")
    assert (min(poses(replay)), replay["fire"]) == (arrived, [])


@in_event_loop
async def test_a_visitor_who_reconnects_keeps_their_moments(tmp_path):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig)
        await arena.hit(20)
        await arena.play(40)
        arena.game.leave(0)
        await arena.play(90)
        arena.seat(0, "p1")
        await arena.play(150)
        replay = arena.replay(20)
    assert [actor["name"] for actor in replay["actors"]] == ["p1", "p2"]
    assert replay["moments"][0]["enemy"] == 1 and len(replay["scenes"]) == 2


@in_event_loop
async def test_the_floor_is_of_the_latest_map_alone(tmp_path):
    async with Rig(tmp_path) as rig:
        arena = Arena(rig, players=1, y=-4800)
        await arena.play(100)
        arena.game.seats[0].samples["y"] = 480
        arena.game.next_level()
        await arena.play(200)
        assert set(np.cumsum(arena.replay()["floor"][1])) == {10}
