"""Hits and kills in mods that differ from baseq2, played by the scripted harness."""

import pytest

from q2sentry.events import KILLED, Hit
from support.fake_game import frames

STOCK = ["#w_blaster.md2", "#w_sshotgun.md2", "#w_bfg.md2"]
ACTION = ["#w_mk23.md2", "#w_sniper.md2"]
HEALTH, FRAGS = 1, 14


@pytest.fixture
def duel(start):
    """Entity 1 is a network client, 2 the victim and 3 a bot."""

    def duel(held_models, **options):
        game, sidecar = start(**options)
        game.run(*(f"sv model 0 {path}" for path in held_models), "sv bot 3 bot")
        game.join(0, "shooter")
        game.join(1, "victim")
        frames(game, sidecar, "sv body 2 99 0 0 0", f"sv stat 2 {HEALTH} 300", count=6)
        return game, sidecar

    return duel


@pytest.mark.parametrize(
    ("models", "shooter", "held", "in_view", "names"),
    [
        pytest.param(STOCK, 3, 2, "v_blast", ["super_shotgun"], id="a bot's stale view"),
        pytest.param(STOCK, 3, 3, "v_blast", [], id="a bot's BFG"),
        pytest.param(STOCK, 3, 2, "v_bfg", ["super_shotgun"], id="a bot's former BFG"),
        pytest.param(STOCK, 3, 0, "v_rail", ["railgun"], id="no held model"),
        pytest.param(STOCK, 3, 200, "v_rail", ["railgun"], id="no such held model"),
        pytest.param(STOCK, 1, 1, "v_plasma", ["v_plasma"], id="a borrowed held model"),
        pytest.param(ACTION, 1, 1, "v_blast", ["mk23"], id="Action's pistol"),
        pytest.param(ACTION, 1, 2, None, ["sniper"], id="through a scope"),
    ],
)
def test_weapons_are_named(duel, models, shooter, held, in_view, names):
    game, sidecar = duel(models)
    path = f"models/weapons/{in_view}/tris.md2" if in_view else ""
    frames(game, sidecar, f"sv gun {shooter} {held} {path}", f"sv wound {shooter} 2 1", count=3)
    assert [hit.weapon for hit in sidecar.all(Hit)] == names


@pytest.mark.parametrize(("api", "extra"), [(3, 0), (4, 0), (4, 1), (3302, 0)])
def test_a_heavy_wound_and_its_damage_are_seen_under_every_api(duel, api, extra):
    game, sidecar = duel(STOCK, api=api, extra=extra)
    frames(game, sidecar, "sv wound 1 2 42", f"sv stat 2 {HEALTH} 270", count=3)
    assert [(hit.attacker, hit.damage) for hit in sidecar.all(Hit)] == [
        (sidecar.player("shooter").connection, 30)
    ]


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize(
    ("before", "losses", "damage"),
    [
        pytest.param(0, [10, 8, 6], 50, id="a wound"),
        pytest.param(10, [18, 14, 12], 50, id="a wound on top of another"),
        pytest.param(0, [9, 0, 0], 9, id="a vest"),
        pytest.param(10, [17, 6, 5], 9, id="a vest while bleeding"),
    ],
)
def test_actions_damage_is_told_from_the_bleeding(duel, fps, before, losses, damage):
    """Health falls once a tick, and above 10 Hz mostly in another frame than the hit's."""
    game, sidecar = duel(ACTION, fps=fps)
    health = 300
    for tick, loss in enumerate([before, *losses]):
        health -= loss
        frames(game, sidecar, *["sv wound 1 2 1"] * (tick == 1), count=fps // 10 - 1)
        frames(game, sidecar, f"sv stat 2 {HEALTH} {health}")
    assert [hit.damage for hit in sidecar.all(Hit)] == [damage]


def test_a_victim_who_leaves_at_once_still_shows_the_damage(duel):
    game, sidecar = duel(STOCK)
    frames(game, sidecar, "sv wound 1 2 1", f"sv stat 2 {HEALTH} 200")
    frames(game, sidecar, "drop 1", count=2)
    assert [hit.damage for hit in sidecar.all(Hit)] == [100]


DIES, SCORES = "sv pm_type 2 2", f"sv stat 1 {FRAGS} 1"


@pytest.mark.parametrize(
    ("ticks", "kills"),
    [
        pytest.param([[DIES, SCORES]], 1, id="a kill"),
        pytest.param([[DIES], [SCORES], [f"sv stat 1 {FRAGS} 2"]], 1, id="a late score"),
        pytest.param([[DIES], [], [SCORES]], 0, id="a suicide"),
        pytest.param([[DIES, f"sv stat 2 {FRAGS} 1"]], 0, id="a jumper's own record"),
        pytest.param([["sv solid 1 0"], [DIES, SCORES]], 0, id="a chase camera's frags"),
    ],
)
def test_a_kill_is_marked_even_where_no_hit_is_seen(duel, ticks, kills):
    game, sidecar = duel(STOCK)
    for lines in ticks:
        frames(game, sidecar, "think 0 1", "think 1 1", *lines)
    assert (sidecar.samples("victim")["flags"] & KILLED > 0).sum() == kills
