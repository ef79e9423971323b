"""Shots, hits and teams in simulated demos. test_real_demos.py has the real ones."""

from collections import Counter

import numpy as np
import pytest

from q2sentry.events import ATTACK, DEGREES_PER_UNIT, DISTURBED, ON_TARGET, HitKind, Shot
from q2sentry.sources.recordings import limits
from q2sentry.sources.recordings.demos.teams import find_teams
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.reading import read_recording
from support.demo_writer import VARIANTS, Dm2Writer, Mvd2Writer, Pose, shoot_out

WOUND = (284, 0, 38)
STANDING = {0: Pose(), 1: Pose(x=300, yaw=180), 2: Pose(y=300, yaw=90)}


@pytest.fixture
def read(tmp_path):
    def read(writer):
        (tmp_path / "demo").write_bytes(writer.bytes())
        return read_recording(tmp_path / "demo").tracks

    return read


def scene(writer, effects, before=STANDING, after=None):
    """The effects come in frame 10, from which on the poses are `after`."""
    writer.level({slot: b"p%d" % slot for slot in before})
    for frame in range(15):
        poses = before | (after or {}) if frame >= 10 else before
        writer.frame(poses, after=effects * (frame == 10))
    return writer


def who_hit_whom(tracks):
    return [(track.slot, hit.victim, hit.weapon) for track in tracks for _, hit in track.hits]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_shots_and_hits(read, variant):
    alpha, beta = read(shoot_out(VARIANTS[variant]()))

    assert alpha.shots == [
        Shot(10, 0, "railgun"),
        Shot(12, 0, "chaingun", 3),
        Shot(14, 0, "blaster"),
        Shot(20, 0, "rocket_launcher"),
        Shot(26, 0, "grenade_launcher", traced=False),
    ]
    assert [(after, hit.tick, hit.victim, hit.weapon, hit.kind) for after, hit in alpha.hits] == [
        (12, 10, 1, "railgun", HitKind.INSTANT),
        (14, 12, 1, "chaingun", HitKind.INSTANT),
        (19, 17, 1, "blaster", HitKind.PROJECTILE),
        (26, 24, 1, "rocket_launcher", HitKind.SPLASH),
    ]
    assert {hit.damage for _, hit in alpha.hits} == {10 if "mvd2" in variant else 0}
    assert {len(hit.commands) for _, hit in alpha.hits} == {0 if "server" in variant else 6}
    assert (beta.shots, beta.hits, beta.map_name, beta.map_checksum) == ([], [], "arena", -12345)


def test_a_hit_is_measured_as_the_plugin_would(read):
    (_, slug), (_, bullets), *_ = read(shoot_out(Mvd2Writer()))[0].hits

    assert (slug.distance, slug.size_deg) == pytest.approx((300.5, 8.2), abs=0.1)
    assert (slug.turn_deg, slug.crossing_deg_s) == (pytest.approx(40, 0.01), 0)
    assert (slug.x, slug.y, bullets.x) == pytest.approx((0, 0.33, -0.26), abs=0.02)
    commands = slug.commands
    assert (slug.shot, bullets.first_command - slug.first_command) == (3, 2)
    assert set(commands["msec"]) == {100}
    assert commands["yaw"] * DEGREES_PER_UNIT == pytest.approx([40] * 2 + [0] * 4, abs=0.01)
    assert (commands["yaw_error"] == -commands["yaw"]).all()
    assert commands["pitch_error"] * DEGREES_PER_UNIT == pytest.approx(3.43, abs=0.01)
    assert np.flatnonzero(commands["flags"] & ATTACK).tolist() == [3, 5]
    assert np.flatnonzero(commands["flags"] & ON_TARGET).tolist() == [2, 3, 4, 5]
    assert not (commands["flags"] & DISTURBED).any()


def test_a_teleport_is_no_turn(read):
    w = Mvd2Writer()
    before = STANDING | {0: Pose(x=-900, yaw=90)}

    ((_, hit),) = read(scene(w, w.blood(WOUND) + w.flash(0, 1), before, {0: Pose()}))[0].hits

    assert (hit.turn_deg, hit.crossing_deg_s) == (0, 0)
    assert np.flatnonzero(hit.commands["flags"] & DISTURBED).tolist() == [3, 4]


def test_a_slug_goes_where_its_trail_does_and_not_where_the_view_is(read):
    w = Mvd2Writer()
    effects = w.blood((0, 284, 38)) + w.trail((0, 0, 38), (0, 900, 38)) + w.flash(0, 6)

    ((_, hit),) = read(scene(w, effects))[0].hits

    assert (hit.victim, hit.turn_deg) == (2, pytest.approx(90))


W = Mvd2Writer()
NO_HITS = {
    "a corpse": (W.blood((284, 0, 10)) + W.flash(0, 1), {1: Pose(x=300, move_type=2)}),
    "a fall": (W.blood(WOUND, surface=0) + W.flash(0, 1), {}),
    "a gun that points elsewhere": (W.blood(WOUND) + W.flash(2, 1), {}),
    "blood near somebody unhurt": (W.blood((270, 0, 38)) + W.flash(0, 1), {}),
    "a grenade": (W.blood(WOUND) + W.explosion((280, 0, 38)) + W.flash(0, 1), {}),
    "a respawn's flash": (W.blood(WOUND) + W.flash(0, 11), {}),
}


@pytest.mark.parametrize("case", NO_HITS)
def test_other_blood_is_no_hit(read, case):
    effects, poses = NO_HITS[case]

    assert who_hit_whom(read(scene(Mvd2Writer(), effects, STANDING | poses))) == []


def test_effects_may_precede_their_frame_or_be_out_of_order(read):
    w = scene(Mvd2Writer(), b"")
    w.blocks[10] = w.flash(0, 1) + w.blood(WOUND) + w.flash(2, 1) + w.blocks[10]

    tracks = read(w)

    assert (who_hit_whom(tracks), tracks[0].hits[0].hit.tick) == ([(0, 1, "machinegun")], 10)


def test_a_frame_that_came_twice_counts_once(read):
    w = shoot_out(Dm2Writer())
    w.blocks.insert(11, w.blocks[11])

    assert [shot.weapon for shot in read(w)[0].shots].count("railgun") == 1


def test_a_player_seen_in_part_has_no_shots(read):
    w = shoot_out(Dm2Writer(own_slot=1))
    for _ in range(90):
        w.frame({1: Pose(x=300)})

    alpha, _ = read(w)

    assert (bool(alpha.caveat), alpha.shots, alpha.hits) == (True, [], [])


@pytest.mark.parametrize(
    ("gun", "shot", "name"),
    [(2, W.flash(0, 1), "m4"), (0, W.flash(0, 14), "sniper"), (3, W.silenced_shot(0), "mp5")],
    ids=("one flash for all", "behind a scope", "silenced"),
)
@pytest.mark.parametrize("flash_lags", (0, 1))
def test_action_has_its_own_guns(read, gun, shot, name, flash_lags):
    w = Mvd2Writer()
    w.mod = b"action"
    w.models = (b"models/weapons/v_m4/tris.md2", b"models/weapons/v_machn/tris.md2")
    scene(w, w.blood(WOUND), STANDING | {0: Pose(gun=gun)}).blocks[10 + flash_lags] += shot

    tracks = read(w)

    assert (who_hit_whom(tracks), len(tracks[0].shots)) == ([(0, 1, name)], 1)


@pytest.mark.parametrize("limit", ["MAX_HITS", "MAX_EFFECTS"])
def test_shots_and_hits_have_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)

    with pytest.raises(RecordingError, match="more than the limit of 3"):
        read(shoot_out(Mvd2Writer()))


def test_a_team_mod_dresses_its_teams(read):
    w = Mvd2Writer()
    w.mod = b"OpenTDM"
    w.level({0: b"a\\male/grunt", 1: b"b\\female/athena", 2: b"c\\male/grunt"})
    for _ in range(5):
        w.frame(STANDING)

    assert [track.team for track in read(w)] == ["male/grunt", "female/athena", "male/grunt"]


def test_elsewhere_a_skin_is_a_team_only_if_its_wearers_spare_each_other():
    skins = {"a": "red", "b": "red", "c": "blue", "d": "blue"}

    assert find_teams(b"", skins, {"a": Counter(b=1, c=15, d=15)}) == skins
    assert find_teams(b"", skins, {"a": Counter(b=10, c=10, d=10)}) == {}
    assert find_teams(b"", skins, {"a": Counter(c=2)}) == {}
    flags = {"a": "male/ctf_r", "b": "female/ctf_r", "c": "male/ctf_b"}
    assert find_teams(b"", flags, {}) == {"a": "ctf_r", "b": "ctf_r", "c": "ctf_b"}
