"""Scripted cheats and innocents on the real q2ded, each for a minute of game time."""

import itertools

import pytest

from q2lab import Arena, Command, spawn_point
from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.speed import SpeedDetector
from support import shooters
from support.detectors import make
from support.lab import mocked_server
from support.shooters import INFINITE_AMMO, SPAWN_FARTHEST, Shooter, arm, bearing

CVARS = {"cheats": 1, "dmflags": SPAWN_FARTHEST | INFINITE_AMMO}
FRAMES = 600
PAD = (-200, 150, 24)
ARENA = Arena(
    entities=[
        spawn_point(200, 0, 180),
        spawn_point(-200, 0, 0),
        {"classname": "misc_teleporter", "origin": "-200 150 24", "target": "exit"},
        {"classname": "misc_teleporter_dest", "origin": "-200 0 24", "targetname": "exit"},
    ]
)


def hold_the_spot(client):
    """Walks back to the first spawn point after each knock."""
    x, y, _ = client.state.origin
    speed = min(300, round(6 * abs(complex(x - 200, y))))
    return [client.absolute(Command(yaw=bearing((x, y), (200, 0)), forward=speed))]


def pacing():
    """Crosses the line of fire every two seconds."""
    sides = itertools.cycle([200] * 20 + [-200] * 20)

    def pilot(client):
        yaw = bearing(client.state.origin, (200, next(sides)))
        return [client.absolute(Command(yaw=yaw, forward=100))]

    return pilot


def findings_about(*arguments, **options):
    return examined(*arguments, **options)[0]


def examined(
    script, weapon="blaster", frames=FRAMES, min_hits=10, target_pilot=hold_the_spot, **options
):
    with mocked_server(arena=ARENA, cvars=CVARS) as (server, sidecar):
        shooter, target = server.join("a"), server.join("b")
        server.step(5)
        if shooter.state.origin > target.state.origin:
            shooter, target = target, shooter
        target.command("give health 30000")
        arm(shooter, weapon)
        server.step(15)
        shooter.pilot = Shooter(script, target, **options)
        target.pilot = target_pilot
        server.step(frames)
        plays = sidecar.plays()

    hits = sum(len(play.hits) for play in plays)
    assert hits >= min_hits, "the script must land enough hits to be judged"
    claims = []
    for detector in (make(SpeedDetector, rows=2), make(AimDetector, rows=2)):
        for play in plays:
            detector.observe(play)
        claims += [*detector.claims(0), *detector.claims(1)]
    print(hits, "hits", *claims, sep="\n")
    return {claim.check for claim in claims}, {detector.examine(row) for row in (0, 1)}


CHEATS = {"snap": shooters.snapping, "snap_return": shooters.zbot, "trigger": shooters.triggerbot}


@pytest.mark.parametrize(("weapon", "msec"), [("blaster", 16), ("railgun", 8), ("shotgun", 50)])
@pytest.mark.parametrize("check", CHEATS)
def test_each_cheat_trips_its_check(check, weapon, msec):
    assert check in findings_about(CHEATS[check], weapon, msec=itertools.repeat(msec))


@pytest.mark.parametrize(
    ("check", "script"),
    [("snap", shooters.snapping), ("snap_return", shooters.zbot), ("trigger", shooters.ambush)],
)
def test_a_moving_target_is_no_cover(check, script):
    assert check in findings_about(script, "shotgun", target_pilot=pacing())


@pytest.mark.parametrize(("pull_ms", "checks"), [(None, set()), (600, {"grid"})])
def test_a_gentle_pull_shows_between_the_mouses_steps(pull_ms, checks):
    script = shooters.with_a_mouse(pull_ms)
    assert findings_about(script, frames=1200, target_pilot=pacing()) == checks


def test_a_triggerbot_that_waits_is_found():
    assert "delay" in findings_about(shooters.waiting_triggerbot, "shotgun")


CUTS = {
    "padded": lambda script: (shooters.padded(script, 40), {}),
    "long commands": lambda script: (shooters.with_long_commands(script), {}),
    "ten a second": lambda script: (script, {"msec": itertools.repeat(100)}),
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("check", ["snap", "snap_return"])
def test_how_commands_are_cut_hides_no_aimbot(check, cut):
    script, options = CUTS[cut](CHEATS[check])
    assert check in findings_about(script, "shotgun", frames=300, **options)


def test_padding_past_the_plugins_share_is_never_clear():
    script = shooters.padded(shooters.by_hand, 40, use=True)
    checks, states = examined(script, "shotgun", frames=300)
    assert not checks and any("commands were missing" in reason for _, reason in states)


def test_a_snap_split_over_three_commands_is_a_snap():
    assert "snap" in findings_about(shooters.split_snap, "machinegun", frames=300)


@pytest.mark.parametrize("clock", [1.25, 3])
def test_a_fast_clock_trips_the_speed_check(clock):
    assert findings_about(shooters.by_hand, clock=clock, frames=400) == {"speed"}


INNOCENTS = {
    "by hand": (shooters.by_hand, {"weapon": "railgun"}),
    "half-turn bind": (shooters.half_turn_bind, {}),
    "quarter-turn bind": (shooters.quarter_turn_bind, {"weapon": "shotgun", "frames": 300}),
    "centerview": (shooters.centerview, {"weapon": "railgun", "frames": 400}),
    "very high sensitivity": (shooters.high_sensitivity, {"weapon": "machinegun"}),
    "trembling mouse": (shooters.trembling, {}),
    "timed clicks": (shooters.timed_clicks, {}),
    "tapping": (shooters.tapping, {"weapon": "machinegun"}),
    "keyboard": (shooters.keyboard, {"weapon": "shotgun"}),
    "view forced by teleporters": (shooters.teleporting(PAD), {"weapon": "machinegun"}),
    "respawns": (shooters.respawning, {"frames": 900}),
    "stalls": (shooters.by_hand, {"stalls": {*range(100, 200), *range(350, 450)}}),
    "fast flicks at a moving target": (
        shooters.high_sensitivity,
        {"weapon": "shotgun", "target_pilot": pacing(), "frames": 1200},
    ),
    "trembling at a moving target": (
        shooters.trembling,
        {"weapon": "machinegun", "target_pilot": pacing(), "msec": itertools.repeat(8)},
    ),
    "swinging frame rate": (shooters.high_sensitivity, {"msec": shooters.swinging_fps()}),
}


@pytest.mark.parametrize("innocent", INNOCENTS)
def test_innocents_trip_nothing(innocent):
    script, options = INNOCENTS[innocent]
    assert findings_about(script, **options) == set()
