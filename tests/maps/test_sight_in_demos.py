"""Line of sight in simulated, staged and real demos."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from q2sentry.detectors.sight import MOST_BY_PEOPLE, SightDetector
from q2sentry.events import Hit, ReportedHit, Sight, State, sight_of
from q2sentry.evidence.parts import Comparison
from q2sentry.scan.playthrough import Playthrough
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.maps.bsp import read_walls
from q2sentry.sources.maps.demos import with_sight
from q2sentry.sources.maps.following import mark_sights
from q2sentry.sources.recordings.reading import read_recording
from support.demo_writer import Pose
from support.detectors import make, parts_of
from support.needs import SHARED, missing
from support.sidecar import q2sentry
from support.walls import ROOM, aiming, demo, following, pacing, pak


@pytest.fixture
def tracks_of(tmp_path):
    def read(*arguments, **options):
        (tmp_path / "game.mvd2").write_bytes(demo(*arguments, **options))
        return read_recording(tmp_path / "game.mvd2").tracks

    return read


def share(tracks, sight):
    """Of the first player's samples."""
    return np.mean(sight_of(mark_sights(tracks, read_walls(ROOM))[0].samples) == sight)


def test_following_a_hidden_enemy_is_marked(tracks_of):
    assert share(tracks_of(following), Sight.FOLLOWS_HIDDEN) > 0.8


def in_the_open(tick):
    return aiming(pacing(tick, x=900), x=300), pacing(tick, x=900)


def showing_the_head(tick):
    enemy = replace(pacing(tick, x=60), z=440)
    return replace(aiming(enemy, x=-1000), pitch=-20.6), replace(enemy, z=415)


INNOCENTS = {
    "in the open": (in_the_open, Sight.ON_VISIBLE),
    "only the head shows": (showing_the_head, Sight.ON_VISIBLE),
    "stares at the wall": (lambda t: (aiming(Pose(x=300)), pacing(t, reach=40)), Sight.ELSEWHERE),
    "holds on a camper": (
        lambda t: (aiming(Pose(x=300), y=pacing(t).y), Pose(x=300, z=24)),
        Sight.ELSEWHERE,
    ),
    "enemy is dead": (lambda t: (following(t)[0], replace(pacing(t), move_type=2 * (t > 5))), 0),
}


@pytest.mark.parametrize("case", INNOCENTS)
def test_what_anybody_does_is_not(tracks_of, case):
    poses_at, usual = INNOCENTS[case]
    tracks = tracks_of(poses_at)
    assert share(tracks, Sight.FOLLOWS_HIDDEN) < 0.02
    assert share(tracks, usual) > 0.5


def test_teammates_do_not_count_nor_does_anybody_who_may_be_one(tracks_of):
    alike = tracks_of(following, skins=(b"male/red", b"female/red"))
    assert share(alike, Sight.UNKNOWN) == 1
    hits = [ReportedHit(5, Hit(tick=5, attacker=1, victim=0, weapon="railgun"))]
    rivals = [alike[0], replace(alike[1], hits=hits)]
    assert share(rivals, Sight.FOLLOWS_HIDDEN) > 0.8
    assert share([replace(track, team="red") for track in rivals], Sight.UNKNOWN) == 1
    assert share([replace(rivals[0], team="red"), rivals[1]], Sight.UNKNOWN) == 1
    assert share(tracks_of(following, mod=b"opentdm"), Sight.FOLLOWS_HIDDEN) > 0.8


def scan(*arguments):
    done = q2sentry("scan", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[0]), done.stderr


def test_scan_needs_the_map_and_its_exported_track_does_not(tmp_path):
    game, report = tmp_path / "game.mvd2", tmp_path / "report.html"
    game.write_bytes(demo(following))
    record, printed = scan(game, "--maps", tmp_path)
    assert record["examined"]["sight"]["state"] == "not_examined"
    assert f"sight was not examined: {tmp_path} has no arena.bsp" in printed

    table = q2sentry("scan", game, "--report", report).stdout
    assert "sight was not examined: no arena.bsp is near the demo" in table
    assert "Sight was not examined without the map arena." in report.read_text()

    (tmp_path / "pak0.pak").write_bytes(pak({"maps/arena.bsp": ROOM}))
    record, _ = scan(game, "--export", tmp_path / "out", "--report", report)
    [finding] = [each for each in record["findings"] if each["detector"] == "sight"]
    assert finding["check"] == "wall" and finding["moments"]
    assert "follows a hidden enemy for" in report.read_text()
    assert finding in scan(min((tmp_path / "out").glob("*.csv*")))[0]["findings"]


def judged(path):
    """Each examined player's track, whether they were found, and their most in any window."""
    if not path.exists():
        missing(path)
    tracks = with_sight(read_recording(path), path, MapSearch())[0].tracks
    detector = make(SightDetector)
    players = Playthrough([detector], len(tracks)).play(tracks)
    for track, player in zip(tracks, players, strict=True):
        for most in parts_of(detector, player.row, Comparison):
            yield track, bool(player.findings), most.value


def test_no_person_is_found_and_the_stated_range_is_theirs():
    demos = SHARED / "demos"
    matches = [demos / "action_teamplay_asylum_2022-03-17.mvd2.gz", *demos.glob("opentdm_*")]
    tracks, found, most = zip(*(each for path in matches for each in judged(path)), strict=True)
    hours = sum((track.samples["state"] == State.PLAYING).sum() for track in tracks) / 36000
    assert (len(tracks), round(hours, 1), any(found)) == (26, 2.0, False)
    assert round(10 * max(most)) == MOST_BY_PEOPLE


def test_in_the_staged_games_just_the_wallhacks_are_found():
    staged, names = SHARED / "staged", [f"game{number}.mvd2.gz" for number in (1, 2, 3)]
    found = {(name, t.slot): found for name in names for t, found, _ in judged(staged / name)}
    truth = csv.DictReader((staged / "truth.csv").read_text().splitlines())
    assert found == {
        (row["file"], int(row["slot"])): row["role"] == "wall"
        for row in truth
        if row["file"] in names
    }
