"""What a clip holds of a player's view, and how large it can get."""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest

from q2lab import Arena
from q2sentry.events import ATTACK, INPUT, PLACED
from q2sentry.evidence.clips import HIDDEN, SEEN, UNKNOWN, cut, shortened, unpacked, with_walls
from q2sentry.evidence.gaze import BEHIND, MS, YAW, gaze_of
from q2sentry.evidence.spread import CENTRE, middling
from q2sentry.evidence.takes import take_of
from q2sentry.sources.maps import MapSearch
from q2sentry.sources.recordings.reading import read_recording
from support.matches import MATCH, duel


def at_a_thousand_a_second(track):
    commands = np.zeros(100 * len(track.ticks), INPUT)
    commands["number"], commands["msec"], commands["flags"] = range(len(commands)), 1, PLACED
    return replace(track, commands=commands, command_ticks=track.ticks.repeat(100), hits=())


def test_a_snap_of_one_millisecond_survives_the_thinning_of_fast_commands():
    track = at_a_thousand_a_second(duel(10)[0])
    track.commands[["yaw", "yaw_offset", "buttons"]][5003] = 8192, 8192, ATTACK
    rows, [shot], _ = gaze_of(track)
    assert len(rows) < 1300 and (shot[MS], shot[YAW]) == (4904, 9000)
    assert rows[abs(rows[:, MS] - 4904) <= 1, YAW].tolist() == [0, 9000, 0]


@pytest.mark.parametrize(("ping_ms", "ticks_late"), [(30, 0), (250, 2)])
def test_at_a_shot_the_others_are_where_the_client_drew_them(ping_ms, ticks_late):
    snapper, _ = duel()
    snapper.samples["ping_ms"] = ping_ms
    first = gaze_of(snapper).shots[0]
    assert first[MS] - first[BEHIND] == 100 * (10 - 1 - ticks_late)


def test_a_friend_is_nobody_to_aim_at():
    tracks = duel()
    assert len(take_of(tracks[0], tracks).spread) == len(tracks[0].hits)
    for track in tracks:
        track.samples["team"] = 7
    assert len(take_of(tracks[0], tracks).spread) == 0


def test_one_or_two_others_are_not_taken_to_be_ordinary():
    aimbot, good, poor = (np.full((30, 3), off) for off in (0, 15, 40))
    assert len(middling([aimbot, poor, good[:5]])) == 0
    assert middling([poor, aimbot, good]) is good


@pytest.mark.parametrize(("wall_from", "seen"), [(284, HIDDEN), (-50, UNKNOWN)])
def test_a_namesake_map_whose_walls_the_player_stands_in_is_not_used(tmp_path, wall_from, seen):
    screen = (wall_from, -900, 0), (316, 900, 400)
    (tmp_path / "box.bsp").write_bytes(Arena(screen=screen).bsp())
    tracks = duel(match=MATCH._replace(map_checksum=None))
    clip = with_walls(cut(take_of(tracks[0], tracks), []), MapSearch(tmp_path).scenery)
    assert set(unpacked(clip["aim"])[1:, SEEN]) == {seen}
    assert ("mesh" in clip["levels"][0]) is (seen == HIDDEN)


def test_a_shortened_clip_has_no_later_view_shot_or_enemy():
    tracks = duel()
    clip = shortened(cut(take_of(tracks[0], tracks), [(3, "early"), (21, "late")]), 100)
    assert [(each["kept"], each["enemy"]) for each in clip["moments"]] == [(True, 1), (False, None)]
    assert sum(clip["gaze"][MS]) == 10_000 and sum(clip["spread"][0]) == 90


def test_the_staged_cheats_stand_apart_and_a_clip_stays_small(shared):
    tracks = read_recording(shared / "staged/game2.mvd2.gz").tracks
    find, centred, on_hidden = MapSearch(shared / "maps").scenery, {}, {}
    for track in tracks:
        take = take_of(track, tracks)
        clip = cut(take, [(seconds, "look") for seconds in range(0, 1000, 10)])
        assert len(zlib.compress(json.dumps(clip).encode(), 1)) < 200_000
        centred[track.name] = np.mean(np.hypot(*take.spread[:, 1:].T) <= CENTRE)
        on_hidden[track.name] = HIDDEN in unpacked(with_walls(clip, find)["aim"])[:, SEEN]
    lock, plain = centred["ivy"], max(centred["ginkgo"], centred["hazel"])
    assert lock > 0.35 and plain < 0.15 and all(on_hidden.values())
