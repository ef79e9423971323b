import gzip
import struct
import tracemalloc

import numpy as np
import pytest

from q2sentry.events import State
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.reading import read_recording
from support.demo_writer import HIDDEN, VARIANTS, Dm2Writer, Mvd2Writer, Pose, circling, duel

every_variant = pytest.mark.parametrize("make", VARIANTS.values(), ids=VARIANTS)
both_formats = pytest.mark.parametrize("make", [Dm2Writer, Mvd2Writer])


@pytest.fixture
def read(tmp_path):
    def read(demo):
        (tmp_path / "demo").write_bytes(demo if isinstance(demo, bytes) else demo.bytes())
        return read_recording(tmp_path / "demo")

    return read


def play(writer, *stretches):
    """Each stretch is a number of frames and the pose of slot 0, or None where it is absent."""
    writer.level({0: b"alpha", 1: b"beta"})
    for frames, pose in stretches:
        for _ in range(frames):
            writer.frame({1: Pose()} | ({0: pose} if pose else {}))
    return writer


def states(track):
    return "".join(map(str, track.samples["state"]))


@every_variant
def test_every_variant_gives_the_path_that_was_written(read, make):
    recording = read(duel(make()))

    assert recording.warnings == []
    assert [(t.slot, t.name, t.level, t.owner, t.caveat) for t in recording.tracks] == [
        (0, "alpha", 0, 1, None),
        (1, "beta", 0, 1, None),
    ]
    for track in recording.tracks:
        poses = [circling(tick / 10, track.slot) for tick in range(50)]
        assert track.ticks.tolist() == list(range(50))
        assert track.samples[["x", "y", "z", "state", "flags"]].tolist() == [
            (round(pose.x * 8) / 8, round(pose.y * 8) / 8, 24, 0, 0) for pose in poses
        ]
        turn = (track.samples["yaw"] - [pose.yaw for pose in poses] + 180) % 360 - 180
        assert np.abs(turn).max() < 0.71
        assert track.samples["pitch"] == pytest.approx(-30, abs=0.5)


@pytest.mark.parametrize("variant", ["dm2-3435", "dm2-3436", "mvd2-2012", "mvd2-2013"])
def test_large_maps_reach_beyond_16_bits(read, variant):
    writer = play(VARIANTS[variant](), *[(1, Pose(x=x)) for x in (-90_000, -90_010, 200_000.5)])

    assert read(writer).tracks[0].samples["x"].tolist() == [-90_000, -90_010, 200_000.5]


@every_variant
def test_levels_are_numbered_and_empty_ones_do_not_count(read, make):
    tracks = read(duel(duel(make(), 20).level({}), 30)).tracks

    assert [(t.level, len(t.ticks)) for t in tracks] == [(1, 20), (1, 20), (2, 30), (2, 30)]


@pytest.mark.parametrize(
    ("rate", "server_record"),
    [(20, False), (40, False), (60, False), (62.5, False), (20, True), (40, True), (62.5, True)],
)
def test_an_unstated_frame_rate_is_worked_out(read, rate, server_record):
    fast = read(duel(Dm2Writer(server_record=server_record), int(10 * rate), rate)).tracks[0]
    plain = read(duel(Dm2Writer(), 100)).tracks[0]

    assert fast.ticks.tolist() == plain.ticks.tolist()
    assert fast.samples["x"] == pytest.approx(plain.samples["x"], abs=0.15)


def test_a_long_stall_is_not_taken_for_a_higher_frame_rate(read):
    writer = duel(Dm2Writer(), 100)
    for tick in range(200):
        writer.frame({0: circling(10, animation=40 + tick % 6)})

    assert len(read(writer).tracks[0].ticks) == 300


def test_a_stated_frame_rate_serves_where_nobody_moves(read):
    writer = play(Dm2Writer(), (200, Pose()))
    writer.blocks.insert(1, struct.pack("<Bii", 24, 1, 20))

    assert len(read(writer).tracks[0].ticks) == 100


def test_a_frame_builds_on_the_frame_that_it_names(read):
    writer = Dm2Writer().level({0: b"alpha"})
    for number, base, x in [(1, -1, 10), (2, 1, 20), (3, 1, 10), (6, 2, 20), (6, 2, 20)]:
        writer.frame({0: Pose(x=x)}, number, base)
    writer.frame({0: Pose(x=30)}, 1, base=-1)  # Late.

    recording = read(writer)

    assert recording.tracks[0].ticks.tolist() == [0, 1, 2, 5]
    assert recording.tracks[0].samples["x"].tolist() == [10, 20, 10, 20]
    assert recording.warnings == []


@pytest.mark.parametrize("lost", range(20))
def test_a_missing_block_costs_only_its_own_frame(read, lost):
    """It may hold the first frame, a death, a respawn, an arrival or a departure."""
    writer = Dm2Writer().level({0: b"alpha", 1: b"beta", 2: b"gamma"})
    for tick in range(24):
        dead = {"move_type": 2, "animation": 173 + tick} if 5 <= tick < 10 else {}
        other = 1 if tick < 14 else 2
        writer.frame({0: circling(tick / 10, **dead), other: circling(tick / 10, other)})

    def paths(recording, start):
        return {
            (track.slot, start + tick): sample[["x", "y", "state"]].item()
            for track in recording.tracks
            for tick, sample in zip(track.ticks, track.samples, strict=True)
        }

    whole = paths(read(writer), 0)
    del writer.blocks[1 + lost]
    recording = read(writer)

    assert paths(recording, lost == 0) == {at: whole[at] for at in whole if at[1] != lost}
    assert ["lacks 1 frame(s)" in line for line in recording.warnings] == [True]


def test_a_block_missing_from_a_serverrecord_is_a_gap_and_a_warning(read):
    writer = duel(Dm2Writer(server_record=True), 5)
    del writer.blocks[3]

    recording = read(writer)

    assert recording.tracks[0].ticks.tolist() == [0, 1, 3, 4]
    assert ["lacks frames in 1 place" in line for line in recording.warnings] == [True]


@pytest.mark.parametrize("body", [{}, {"animation": 67}], ids=["running", "in the air"])
def test_a_packet_that_q2pro_never_got_is_a_break(read, body):
    writer = Dm2Writer().level({0: b"alpha"})
    for tick in sorted(set(range(100)) - {20, 50, 51}):
        writer.frame({0: circling(tick / 10, **body)})

    assert np.flatnonzero(read(writer).tracks[0].samples["flags"]).tolist() == [20, 49]


@pytest.mark.parametrize("animated", [True, False])
def test_catching_up_after_lag_is_no_break(read, animated):
    writer = Dm2Writer().level({0: b"alpha"})
    for tick in range(100):
        late = tick - (tick % 20 == 10)
        writer.frame({0: circling(late / 10, animation=40 + tick % 6 if animated else 67)})

    assert not read(writer).tracks[0].samples["flags"].any()


def test_a_living_player_need_not_be_solid(read):
    tracks = read(play(Dm2Writer(own_slot=1), (9, Pose(solid=0)))).tracks

    assert states(tracks[0]) == "0" * 9


def test_frame_numbers_that_start_again_leave_a_gap(read):
    writer = Dm2Writer().level({0: b"alpha"})
    for number in (900, 901, 1, 2):
        writer.frame({0: Pose()}, number, base=-1)

    assert (np.diff(read(writer).tracks[0].ticks) == 1).tolist() == [True, False, True]


@both_formats
@pytest.mark.parametrize(
    ("pose", "state"),
    [
        (Pose(move_type=1, model=0), State.NOT_IN_PLAY),
        (Pose(move_type=2), State.DEAD),
        (Pose(move_type=3, model=9), State.DEAD),
        (Pose(move_type=4), State.NOT_IN_PLAY),
        (Pose(model=0), State.NOT_IN_PLAY),
    ],
    ids=["free flight", "dead", "gibbed", "chase or intermission", "bodiless observer"],
)
def test_only_play_counts_as_play(read, make, pose, state):
    track = read(play(make(), (5, Pose()), (3, pose), (5, Pose()))).tracks[0]

    assert states(track) == f"00000{state}{state}{state}00000"
    assert np.flatnonzero(track.samples["flags"]).tolist() == [8]


@pytest.mark.parametrize("camera", [{"move_type": 4}, {"move_flags": 64, "solid": 0}])
def test_a_chase_view_is_not_the_recorders_play(read, camera):
    writer = Dm2Writer().level({0: b"watcher", 1: b"watched"})
    for tick in range(50):
        writer.frame({0: circling(tick / 10, **camera), 1: circling(tick / 10)})

    assert [track.name for track in read(writer).tracks] == ["watched"]


@pytest.mark.parametrize("solid", [Pose.solid, 0])
def test_a_player_whose_eyes_are_looked_through_lives_and_dies(read, solid):
    writer = Dm2Writer().level({0: b"watcher", 1: b"watched"})
    for alive, animation in [(True, 40), (False, 180), (False, 0), (True, 40)]:
        body = Pose(model=HIDDEN, solid=solid * alive, animation=animation)
        for _ in range(4):
            writer.frame({0: Pose(move_type=4, model=0, gun=int(alive)), 1: body})

    assert [states(track) for track in read(writer).tracks] == ["0000111111110000"]


@pytest.mark.parametrize(("before", "seen", "after"), [(20, 300, 0), (900, 600, 900)])
def test_whoever_is_seen_for_all_of_their_stay_is_judged(read, before, seen, after):
    stretches = (before, None), (seen, Pose()), (after, None)

    assert read(play(Dm2Writer(own_slot=1), *stretches)).tracks[0].caveat is None


def test_a_spectator_who_changes_players_shows_each_while_following_them(read):
    writer = Dm2Writer().level({0: b"watcher", 1: b"first", 2: b"second"})
    for tick in range(400):
        followed = 1 + tick // 200
        poses = {0: Pose(x=1000 * followed - 40, move_type=4, model=0)}
        glimpse = 50 <= tick % 200 < 100
        writer.frame(poses | {n: Pose(x=1000 * n) for n in (1, 2) if n == followed or glimpse})

    first, second = read(writer).tracks

    assert (first.caveat, states(first)) == (None, "0" * 200 + "2" * 100)
    assert (second.caveat, states(second)) == (None, "2" * 150 + "0" * 200)


def test_the_dummy_and_a_spectator_who_flickers_are_left_out(read):
    writer = Mvd2Writer(dummy=7).level({0: b"alpha", 2: b"watcher"})
    for tick in range(20):
        writer.frame({0: Pose(), 7: Pose(), 2: Pose(move_type=0 if tick == 9 else 4)})

    assert [track.name for track in read(writer).tracks] == ["alpha"]


def test_a_player_whom_a_client_sees_in_part_has_a_caveat(read):
    tracks = read(play(Dm2Writer(own_slot=1), (30, Pose()), (35, None), (35, Pose()))).tracks

    assert [track.caveat for track in tracks] == [
        "seen only in part: in 65% of another player's demo",
        None,
    ]


@pytest.mark.parametrize("variant", ["mvd2-2010", "mvd2-2013", "serverrecord"])
def test_a_player_who_vanishes_from_a_full_view_is_out_of_play(read, variant):
    track = read(play(VARIANTS[variant](), (4, Pose()), (3, None), (4, Pose()))).tracks[0]

    assert (states(track), track.caveat) == ("00002220000", None)


@every_variant
def test_teleports_are_marked_with_or_without_an_event(read, make):
    stretches = (3, Pose()), (1, Pose(event=6)), (3, Pose()), (3, Pose(x=203)), (3, Pose(x=900))

    track = read(play(make(), *stretches)).tracks[0]

    assert np.flatnonzero(track.samples["flags"]).tolist() == [3, 10]  # 203 units is lag.


@pytest.mark.parametrize("gap", [0, 3])
def test_a_slots_next_owner_gets_a_track_but_a_new_name_does_not(read, gap):
    writer = play(Mvd2Writer(), (5, Pose()))
    for names, absence in [([b"renamed"], 0), ([b"", b"new\n\xe3omer"], gap)]:
        for _ in range(absence):
            writer.frame({})
        for name in names:
            writer.name(0, name)
        for _ in range(5):
            writer.frame({0: Pose()})

    assert [(t.name, t.owner, len(t.ticks)) for t in read(writer).tracks if t.slot == 0] == [
        ("renamed", 1, 10),
        ("new?comer", 2, 5),
    ]


def test_serverrecord_finds_bots_above_the_last_client_but_no_corpses(read):
    writer = Dm2Writer(server_record=True).level({3: b"bot"}, max_clients=4)
    for tick in range(6):
        bot = Pose(skin=3, animation=180 if tick > 3 else 0)
        writer.frame({5: Pose(animation=183, solid=0), 12: bot, 20: Pose(model=9)})

    assert [(t.slot, t.name, states(t)) for t in read(writer).tracks] == [(12, "bot", "000011")]


@pytest.mark.parametrize("protocol", [34, 3436])
def test_effects_are_stepped_over(read, protocol):
    position = b"\x01\x14\x14" * 3 if protocol > 34 else b"\x14" * 6
    messages = [
        b"\x03\x03" + 2 * position,
        b"\x03\x0a\x14" + position + b"\x14\x14",
        b"\x03\x28\x01\0\x14" + position + b"\x14" * 8,
        b"\x03\x28\xff\xff\x14" + position + b"\x14" * 4,
        b"\x09\x1f" + b"\x14" * 6 + position,
        b"\x0a\x02chat\0\x01\x14\x14\x14\x10\xff\xff\x14\x05" + b"\x14" * 512,
    ]
    writer = duel(Dm2Writer(protocol), 5)
    writer.blocks[3] = b"".join(messages) + writer.blocks[3]
    writer.blocks[4] += b"\x03\xc8unknown"

    recording = read(writer)

    assert len(recording.tracks[0].ticks) == 5
    assert ["1 unknown effect" in line for line in recording.warnings] == [True]


def test_long_relayed_messages_are_stepped_over(read):
    writer = duel(frames=5)
    writer.blocks[2] = bytes([8 | 2 << 5, 3, 0]) + b"\x06" * 515 + writer.blocks[2]

    assert len(read(writer).tracks[0].ticks) == 5


@every_variant
@pytest.mark.parametrize("packed", [False, True])
def test_a_demo_cut_short_gives_what_it_holds(read, make, packed):
    whole = duel(make(), 200).bytes()
    data = gzip.compress(whole) if packed else whole

    recording = read(data[: len(data) // 2 + 1])

    samples = recording.tracks[0].samples
    assert 60 < len(samples) < 110
    assert samples.tobytes() == read(whole).tracks[0].samples[: len(samples)].tobytes()
    assert ["is cut short" in line for line in recording.warnings] == [True]


def test_a_tail_of_zeros_is_a_cut(read):
    assert "cut short" in read(duel(Dm2Writer()).bytes()[:-4] + bytes(4096)).warnings[0]


def with_block(writer, block):
    duel(writer).blocks.insert(9, block)
    return writer.bytes()


@pytest.mark.parametrize(
    ("demo", "cause"),
    [
        (duel(Dm2Writer(2022)).bytes(), "demo protocol 2022 is not supported"),
        (duel(Dm2Writer(25)).bytes(), "demo protocol 25 is not supported"),
        (duel(Mvd2Writer(2014)).bytes(), "protocol 37 version 2014 is not supported"),
        (Dm2Writer().level({}).bytes(), "ends before its first frame"),
        (with_block(Dm2Writer(), b"\x63"), r"damaged in the block at byte \d+: unknown message 99"),
        (with_block(Mvd2Writer(), b"\x11\x02no end"), "does not fit its block"),
        (duel(Dm2Writer()).bytes()[:-4] + b"\0\0\0\x7f", "claims a length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_demo_is_refused_with_its_cause(read, demo, cause):
    with pytest.raises(RecordingError, match=cause):
        read(demo)


def test_levels_before_an_unsupported_one_are_kept(read):
    writer = duel(Dm2Writer())
    writer.protocol = 35

    recording = read(duel(writer))

    assert len(recording.tracks) == 2
    assert ["protocol 35" in line for line in recording.warnings] == [True]


def test_memory_does_not_follow_the_size_of_the_demo(tmp_path):
    writer = duel(Dm2Writer(), 400)
    writer.blocks[1:] = [block + b"\x04" + b"x" * 30_000 + b"\0" for block in writer.blocks[1:]]
    (tmp_path / "demo").write_bytes(writer.bytes())

    tracemalloc.start()
    try:
        tracks = read_recording(tmp_path / "demo").tracks
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert len(tracks[0].ticks) == 400
    assert peak < (tmp_path / "demo").stat().st_size / 4
