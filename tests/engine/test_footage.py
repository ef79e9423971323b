"""What the replay keeps of live play, and how it is cut."""

import json

import numpy as np
import pytest

from q2sentry.engine import Engine
from q2sentry.engine.footage import HITS_KEPT, SPARSE_SECONDS, WHOLE_TICKS
from q2sentry.engine.replay import ALIVE, DEAD, MOST_ACTORS, VIEW_UNKNOWN, cut
from q2sentry.events import SAMPLE, Frame, Heartbeat, Hit, Leave, Presence, State


class Arena:
    """Player n stands at y = 100 n, and x and yaw tell the tick."""

    def __init__(self, players=2):
        self.engine = Engine([], 2, 64)
        self.tick, self.connections = 0, list(range(1, players + 1))
        self.beat(b"q2dm1")
        self.tell(*(Presence(n, n, False, b"", b"p%d" % n) for n in self.connections))

    def beat(self, level):
        self.tell(Heartbeat(self.tick, 0, 3, 10, 0, True, True, b"arena", level))

    def tell(self, *events):
        self.engine.take(1, "", events, now=0)

    def play(self, until, **fields):
        samples = np.zeros(len(self.connections), SAMPLE)
        samples["connection"], samples["y"] = self.connections, 100 * np.array(self.connections)
        while self.tick < until:
            self.tick += 1
            samples["x"], samples["yaw"] = self.tick, -self.tick
            for name, value in fields.items():
                samples[name] = value
            self.tell(Frame(self.tick, samples.tobytes()))

    def hit(self, tick, victim=2):
        self.play(tick + 2)
        self.tell(Hit(tick=tick, attacker=1, victim=victim, weapon="railgun", distance=99))

    def replay(self, *moments):
        self.engine.flush(0)
        take = self.engine.footage.take(self.engine.roster.by_connection[1, 1])
        return json.loads(json.dumps(cut(take(), [(tick / 10, "look") for tick in moments])))


def poses(replay, actor=0):
    """By tick: x, y, yaw and kind."""
    table = np.cumsum(replay["actors"][actor]["steps"], axis=1, dtype=int).T.tolist()
    return {tick: rest for tick, *rest in table}


def test_the_latest_play_is_whole_and_true():
    arena = Arena()
    arena.play(5003)
    replay = arena.replay(5003)
    for actor in (0, 1):
        shown = poses(replay, actor)
        assert len(shown) >= WHOLE_TICKS
        assert all(pose == [t, 100 * (actor + 1), -t % 360, ALIVE] for t, pose in shown.items())


def test_moments_minutes_apart_each_get_a_scene_and_one_too_old_says_so():
    arena = Arena()
    for tick in (103, 2003, 4003):
        arena.hit(tick)
    arena.play(1500 + 10 * SPARSE_SECONDS)
    replay = arena.replay(103, 700, 2003, 3005, 4003)

    assert [each["kept"] for each in replay["moments"]] == [True, False, True, True, True]
    assert len(replay["scenes"]) == 5  # With the latest play.
    own, victim = poses(replay), poses(replay, 1)
    for tick in (103, 2003, 4003):
        assert [own[t][2] for t in range(tick - 4, tick + 2)] == [
            -t % 360 for t in range(tick - 4, tick + 2)
        ]
        assert victim[tick][:2] == [tick, 200]
    assert {2970, 3000, 3050} <= own.keys() & victim.keys()
    assert replay["fire"] == [[tick, 0, "railgun", True, 1, 99] for tick in (103, 2003, 4003)]


def test_held_fire_does_not_push_older_hits_out():
    arena = Arena()
    arena.hit(10)
    for tick in range(100, 100 + 5 * HITS_KEPT):
        arena.hit(tick)
    assert arena.replay(10)["fire"][0][0] == 10


def test_lost_samples_are_not_filled_from_an_earlier_lap():
    arena = Arena()
    arena.play(1000)
    arena.tick += 50
    arena.play(1100)
    assert not poses(arena.replay()).keys() & range(1001, 1051)


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"state": State.DEAD}, DEAD),
        ({"yaw": np.nan}, VIEW_UNKNOWN),
        ({"x": 1e30, "yaw": 1e30}, ALIVE),
    ],
)
def test_odd_samples(fields, kind):
    arena = Arena()
    arena.play(5, **fields)
    assert {pose[3] for pose in poses(arena.replay()).values()} == {kind}


def test_a_spectator_has_no_replay():
    arena = Arena()
    arena.play(50, state=State.NOT_IN_PLAY)
    replay = arena.replay(20)
    assert (replay["scenes"], replay["moments"][0]["kept"]) == ([], False)


def test_a_crowd_is_cut_to_the_victims_and_the_nearest_and_a_leaver_stays_in_it():
    arena = Arena(players=40)
    arena.hit(20, victim=40)
    arena.tell(Leave(arena.connections.pop()))
    arena.play(60)
    names = [actor["name"] for actor in arena.replay()["actors"]]
    assert names == ["p1", "p40", *(f"p{n}" for n in range(2, MOST_ACTORS))]


def test_a_reused_row_shows_nothing_of_its_last_owner():
    arena = Arena()
    arena.hit(20)
    arena.tell(Leave(1))
    arena.engine.roster.forget(arena.engine.roster.by_connection[1, 1])
    arena.tell(Presence(1, 1, False, b"", b"newcomer"))
    arena.play(40)
    replay = arena.replay()
    assert (min(poses(replay)), replay["fire"]) == (23, [])


def test_the_floor_is_of_the_latest_map_alone():
    arena = Arena(players=1)
    arena.play(100, y=-4800)
    arena.tick += 1
    arena.beat(b"q2dm2")
    arena.play(200, y=480)
    assert set(np.cumsum(arena.replay()["floor"][1])) == {10}


def test_a_player_costs_about_6_kb():
    footage = Engine([], 1, 1).footage
    arrays = (footage._whole.cells, footage._sparse.cells, footage._hits)
    assert sum(array.nbytes for array in arrays) < 6144
