"""Hits from the stock mod on the real q2ded, against the health that its clients are sent."""

import json
import math
import random

import pytest

from q2lab import ATTACK, Arena, Command, spawn_point, stand_still
from q2sentry.events import Hit, HitKind
from support.lab import mocked_server, real_server
from support.shooters import (
    FORCE_RESPAWN,
    INFINITE_AMMO,
    NO_FALLING,
    SPAWN_FARTHEST,
    aim_at,
    arm,
    centre_of,
)
from support.sidecar import SidecarProcess, q2sentry, wait_for

CVARS = {"cheats": 1, "dmflags": NO_FALLING | SPAWN_FARTHEST | FORCE_RESPAWN | INFINITE_AMMO}
# The plugin's name, the game's, and the frames that some dozens of hits take.
WEAPONS = {
    "blaster": ("blaster", 700),
    "shotgun": ("shotgun", 700),
    "super_shotgun": ("super shotgun", 700),
    "machinegun": ("machinegun", 200),
    "chaingun": ("chaingun", 200),
    "grenade": ("grenades", 900),
    "grenade_launcher": ("grenade launcher", 700),
    "rocket_launcher": ("rocket launcher", 500),
    "hyperblaster": ("hyperblaster", 200),
    "railgun": ("railgun", 900),
}


def runner(seed):
    """Runs, jumps and crouches at random. Every other life begins with armour."""
    chance = random.Random(seed)
    move, was_dead = Command(msec=25), True

    def pilot(client):
        nonlocal move, was_dead
        if was_dead and not client.state.dead and chance.random() < 0.5:
            client.command("give armor")
        was_dead = client.state.dead
        if chance.random() < 0.15:
            up = chance.choice((0, 0, 0, 200, -200))
            move = Command(25, chance.uniform(0, 360), forward=chance.choice((0, 300)), up=up)
        return [move] * 4

    return pilot


def gunner(targets, seed):
    """Fires in bursts at the nearest target, living or dead, and often just misses."""
    chance = random.Random(seed)

    def pilot(client):
        here = client.state.origin
        target = min(targets, key=lambda each: math.dist(here, each.state.origin))
        yaw, pitch = aim_at(here, centre_of(target))
        command = Command(
            25,
            yaw + chance.gauss(0, 2),
            pitch + chance.gauss(0, 2),
            forward=300 * (math.dist(here, target.state.origin) > 100),
            buttons=ATTACK * (chance.random() < 0.8),
        )
        return [client.absolute(command)] * 4

    return pilot


def wounds_told_to(clients, server, sidecar, frames):
    """For each tick and connection in which a living player lost something: how much, if known."""
    wounds = {}
    for _ in range(frames):
        before = [client.state for client in clients.values()]
        server.step()
        for old, (connection, client) in zip(before, clients.items(), strict=True):
            new = client.state
            if old.dead:  # One can respawn and be hit in the same frame.
                if not new.dead and new.health < 100:
                    wounds[sidecar.tick, connection] = None
            elif new.health < old.health or new.armor < old.armor:
                loss = old.health + old.armor - new.health - new.armor
                clear = not new.dead and new.armor <= old.armor
                wounds[sidecar.tick, connection] = loss if clear else None
    return wounds


def fight(server, sidecar, weapons, frames):
    """Gunners who cannot die, against four runners. Returns the hits and the truth."""
    runners = [server.join(f"runner{seed}", runner(seed)) for seed in range(4)]
    gunners = [server.join(weapon) for weapon in weapons]
    for weapon, client in zip(weapons, gunners, strict=True):
        client.command("give health 30000")
        arm(client, WEAPONS[weapon][0])
    server.step(20)
    for seed, client in enumerate(gunners):
        client.pilot = gunner(runners, seed)
    victims = {sidecar.player(f"runner{n}").connection: each for n, each in enumerate(runners)}
    if len(gunners) > 1:
        victims |= {sidecar.player(w).connection: c for w, c in zip(weapons, gunners, strict=True)}
    truth = wounds_told_to(victims, server, sidecar, frames)
    last_tick = sidecar.tick
    server.step(3)
    return [hit for hit in sidecar.all(Hit) if hit.tick <= last_tick], truth


def precision_and_recall(hits, truth):
    found = {(hit.tick, hit.victim) for hit in hits}
    agreed = len(found & truth.keys())
    print(f"{len(truth)} wounds, {len(found)} found, {agreed} agree")
    return agreed / len(found), agreed / len(truth)


@pytest.mark.parametrize("weapon", WEAPONS)
def test_hits_are_the_wounds_that_victims_are_told_of(weapon):
    with mocked_server(arena=Arena(half_width=320), cvars=CVARS) as (server, sidecar):
        hits, truth = fight(server, sidecar, [weapon], WEAPONS[weapon][1])
        attacker = sidecar.player(weapon).connection
    assert len(truth) >= 25
    assert min(precision_and_recall(hits, truth)) >= 0.99
    assert {(hit.attacker, hit.weapon) for hit in hits} == {(attacker, weapon)}
    for key, loss in truth.items():
        together = [hit for hit in hits if (hit.tick, hit.victim) == key]
        # Only projectiles can land together; pellets are one hit.
        assert len(together) <= 1 or together[0].kind is not HitKind.INSTANT
        if loss and together:
            assert together[0].damage == loss // len(together)


def test_in_a_crossfire_each_hit_goes_to_the_holder_of_its_weapon():
    weapons = ["railgun", "hyperblaster", "super_shotgun", "machinegun"]
    with mocked_server(arena=Arena(half_width=320), cvars=CVARS) as (server, sidecar):
        hits, truth = fight(server, sidecar, weapons, 400)
        holders = {(sidecar.player(weapon).connection, weapon) for weapon in weapons}
    assert min(precision_and_recall(hits, truth)) >= 0.99
    assert {(hit.attacker, hit.weapon) for hit in hits} == holders


@pytest.fixture
def range_():
    """A shooter at the origin, and two targets in a row along the x axis."""
    arena = Arena(entities=[spawn_point(x, 0) for x in (0, 400, 800)])
    with mocked_server(arena=arena, cvars=CVARS) as (server, sidecar):
        clients = [server.join(name) for name in "abc"]
        server.step(10)
        clients.sort(key=lambda client: client.state.origin)
        for client in clients:
            client.command("give health 1000")
        yield server, sidecar, *clients


def shoot(server, shooter, weapon, point, frames=20):
    """One shot at a point, from a gun that has been still for a while."""
    yaw, pitch = aim_at(shooter.state.origin, point)
    arm(shooter, weapon)
    for buttons, count in ((0, 25), (ATTACK, 1), (0, frames)):
        command = shooter.absolute(Command(20, yaw, pitch, buttons=buttons))
        shooter.pilot = lambda _, command=command: [command] * 5
        server.step(count)


@pytest.mark.parametrize("frames_later", [0, 1])
def test_a_parting_shot_counts_live_and_in_the_match_file(tmp_path, frames_later):
    arena = Arena(entities=[spawn_point(x, 0) for x in (0, 400)])
    with SidecarProcess(tmp_path / "state") as sidecar:
        with real_server(sidecar.state, sidecar.listen, arena=arena, cvars=CVARS) as server:
            shooter, victim = server.join("shooter"), server.join("victim")
            server.step(10)
            shoot(server, shooter, "railgun", centre_of(victim), frames=frames_later)
            shooter.leave()
            server.step(5)
            assert victim.state.dead
            wait_for(lambda: (record := sidecar.player("shooter")) and not record["connected"])
        assert not any(sidecar.get("/v1/status")["dropped"].values())
        live = sidecar.player("shooter")

    scan = q2sentry("scan", "--json", sidecar.state.recordings)
    scanned = {each["name"]: each for each in map(json.loads, scan.stdout.splitlines())}
    assert live["hits"]["hits"] == 1 and scanned["shooter"]["hits"] == live["hits"]


def test_a_rail_through_two_players_is_two_hits_by_its_shooter(range_):
    server, sidecar, shooter, near, _ = range_
    shoot(server, shooter, "railgun", centre_of(near))
    first, second = sidecar.all(Hit)
    assert first.attacker == second.attacker not in (first.victim, second.victim)
    assert (first.distance, second.distance) == pytest.approx((400, 800), abs=2)
    assert (first.damage, second.damage) == (100, 100)
    assert first.size_deg == pytest.approx(2 * second.size_deg, rel=0.05)
    assert first.strength < second.strength
    assert (first.turn_deg, first.crossing_deg_s) == pytest.approx((0, 0), abs=0.01)


@pytest.mark.parametrize(("right", "up"), [(10, 14), (-8, -7)])
def test_the_place_on_the_victim_is_as_the_shooter_saw_it(range_, right, up):
    server, sidecar, shooter, near, _ = range_
    x, y, z = centre_of(near)
    muzzle_drop = 8  # Shots run parallel to the line of sight, this far below it.
    shoot(server, shooter, "railgun", (x, y - right, z + up + muzzle_drop))
    hit = sidecar.all(Hit)[0]
    assert (hit.x, hit.y) == pytest.approx((right / 16, up / 28), abs=0.06)


def test_a_turn_and_a_moving_target_are_measured(range_):
    server, sidecar, shooter, near, _ = range_
    shoot(server, shooter, "railgun", (0, 100, 46))  # A miss, 90° to the left.
    near.pilot = lambda client: [client.absolute(Command(yaw=90, forward=200))]
    server.step(4)
    command = Command(100, *aim_at(shooter.state.origin, centre_of(near)), buttons=ATTACK)
    shooter.pilot = lambda client: [client.absolute(command)]
    server.step(4)
    [hit] = sidecar.hits()
    assert hit.turn_deg == pytest.approx(90 - command.yaw, abs=1)
    assert hit.crossing_deg_s == pytest.approx(math.degrees(200 / 400), rel=0.1)
    assert hit.stray_presses == 1


def test_a_projectile_keeps_the_weapon_and_commands_of_its_shot(range_):
    server, sidecar, shooter, near, far = range_
    far.leave()
    near.pilot = lambda client: [client.absolute(Command(forward=300))]
    server.step(30)
    shoot(server, shooter, "rocket launcher", centre_of(near), frames=0)
    fired_at = sidecar.tick
    shooter.pilot = lambda _: [Command(20)] * 5
    shooter.command("use railgun")
    server.step(25)
    [hit] = sidecar.hits()
    assert (hit.weapon, hit.kind) == ("rocket_launcher", HitKind.PROJECTILE)
    assert hit.tick - fired_at > 12
    assert hit.commands["flags"][hit.shot - 1 : hit.shot + 1].tolist() == [10, 11]


def test_the_bfg_and_self_damage_are_left_out(range_):
    server, sidecar, shooter, near, _ = range_
    shoot(server, shooter, "rocket launcher", (10, 0, 0))
    shoot(server, shooter, "bfg10k", centre_of(near), frames=40)
    assert max(shooter.state.health, near.state.health) < 1000
    assert sidecar.all(Hit) == []


def test_a_corpse_is_left_out(range_):
    server, sidecar, shooter, near, far = range_
    server.console(f"set dmflags {INFINITE_AMMO}")
    far.leave()
    server.step(50)
    near.command("kill")
    server.step(5)
    x, y, _ = near.state.origin
    shoot(server, shooter, "railgun", (x, y, 16))
    assert near.state.health < -40
    assert sidecar.all(Hit) == []


def test_power_armour_that_takes_most_of_a_shot_is_still_one_hit(range_):
    server, sidecar, shooter, near, _ = range_
    for command in ("give cells", "give power shield", "use power shield", "give armor"):
        near.command(command)
    shoot(server, shooter, "machinegun", centre_of(near))
    assert near.state.health >= 999 and near.state.armor < 200
    assert [hit.weapon for hit in sidecar.all(Hit)] == ["machinegun"]


def test_hits_go_on_after_a_map_change_and_a_reload(range_):
    server, sidecar, *clients = range_
    for reload in (False, True):
        server.change_map(reload=reload)
        server.step(10)
        shooter, near, _ = sorted(clients, key=lambda client: client.state.origin)
        sidecar.records.clear()
        shoot(server, shooter, "blaster", centre_of(near))
        shooter.pilot = stand_still
        assert [(hit.weapon, hit.damage) for hit in sidecar.all(Hit)] == [("blaster", 15)]
