import gzip
import struct
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz.fuzz_matches import MATCHES
from q2sentry.events import BASIC_SAMPLE, INPUT, SAMPLE, ReportedHit, with_columns
from q2sentry.scan.playthrough import standing_alone
from q2sentry.sources.recordings.errors import LimitError, RecordingError
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.matches import Block, Member, blocks
from q2sentry.sources.recordings.matches.blocks import Stored
from q2sentry.sources.recordings.reading import read_recording
from support.matches import MATCH, blocks_of, duel, write_match

DUEL = duel(30)
BLOCKS = [block.data for block in blocks_of(DUEL)]
WHOLE = b"".join(BLOCKS)
MEMBER = Member(0, 0, "p", "a" * 10, 1, False)


@pytest.fixture
def read(tmp_path):
    def read(data, name="game.q2match"):
        (tmp_path / name).write_bytes(data)
        return read_recording(tmp_path / name)

    return read


def contents(track):
    tables = (track.ticks, track.samples, track.command_ticks, track.commands)
    who = (track.name, track.slot, track.connection, track.visit, track.match, track.map_checksum)
    return who, [table.tolist() for table in tables], [hit_record(each) for each in track.hits]


def reframed(data, change):
    """The block with another heading, and a checksum that fits."""
    _, version, _, head_size, _ = struct.unpack_from("<4sHIII", data)
    head = zlib.compress(change(zlib.decompress(data[18 : 18 + head_size])))
    body = head + data[18 + head_size :]
    return struct.pack("<4sHIII", b"Q2SM", version, len(body), len(head), zlib.crc32(body)) + body


def test_a_match_comes_back_whole_also_when_packed_or_renamed(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        archive.writestr("last night", WHOLE)
    for recording in (
        read(WHOLE),
        read(gzip.compress(WHOLE), "game.q2match.gz"),
        read_recording(tmp_path / "sent.zip"),
    ):
        assert list(map(contents, recording.tracks)) == list(map(contents, DUEL))
        assert not recording.warnings


@given(st.sampled_from(["samples", "commands"]), st.integers(1, 40), st.integers(0, 2**32))
def test_any_rows_come_back_bit_for_bit(table, count, seed):
    columns = blocks.TABLES[table]
    rows = np.frombuffer(
        np.random.default_rng(seed).bytes(count * columns.itemsize), columns
    ).copy()
    rows["connection"] = 3
    stored = Block(MATCH, table, np.arange(count) + seed // 2, rows).encode()
    back = Stored.parse(stored.data).decode()
    assert back.rows.tobytes() == rows.tobytes()
    assert back.ticks.tolist() == list(range(seed // 2, seed // 2 + count))


def test_a_new_column_is_recorded_with_no_more_code_and_an_old_file_lacks_it(read):
    [snapper, _] = DUEL
    member = MEMBER._replace(connection=1)
    later = with_columns(snapper.samples, np.dtype([*SAMPLE.descr, ("health", "<i2")]))
    later["health"] = np.arange(len(later))
    stored = Block(MATCH, "samples", snapper.ticks, later, [member]).encode()
    assert read(stored.data).tracks[0].samples.tolist() == snapper.samples.tolist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(blocks.TABLES, "samples", later.dtype)
        assert stored.decode().rows.tolist() == later.tolist()

    earlier = with_columns(snapper.samples, BASIC_SAMPLE)
    [track] = read(Block(MATCH, "samples", snapper.ticks, earlier, [member]).encode().data).tracks
    assert track.samples.tolist() == with_columns(earlier, SAMPLE).tolist()


@pytest.mark.parametrize("lost", [1, 17, len(BLOCKS[-1]) - 3])
def test_a_file_cut_short_keeps_its_whole_blocks(read, lost):
    recording = read(WHOLE[:-lost])
    assert (len(recording.tracks[0].ticks), len(recording.tracks[0].commands)) == (300, 1000)
    assert "is cut short; read 5 whole block(s)" in recording.warnings[0]


def test_a_damaged_block_costs_only_itself(read):
    damaged = bytearray(BLOCKS[2])
    damaged[40] ^= 1
    recording = read(b"".join([*BLOCKS[:2], damaged, *BLOCKS[3:]]))
    assert recording.tracks[1].ticks.tolist() == [*range(100), *range(200, 300)]
    assert "block 3 (its checksum is wrong)" in recording.warnings[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (WHOLE[:30], "is cut short"),
        (b"", "is empty"),
        (WHOLE[:4] + b"\2" + WHOLE[5:], "of format 2, and this q2sentry reads 1; upgrade"),
    ],
)
def test_a_file_without_a_block_that_we_read_is_refused_with_the_cause(read, data, cause):
    with pytest.raises(RecordingError, match=cause):
        read(data)


def test_a_small_file_cannot_ask_for_many_rows(read):
    with pytest.raises(LimitError, match="one for each byte"):
        read(reframed(BLOCKS[0], lambda head: head.replace(b'"rows":200', b'"rows":1999999')))


def test_players_who_stand_still_for_an_hour_pass_no_limit(read):
    count = 36_000 * 13
    idle = np.zeros(count, INPUT)
    idle["number"], idle["msec"] = np.arange(count), 8
    samples = Block(MATCH, "samples", np.arange(36_000), np.zeros(36_000, SAMPLE), [MEMBER])
    commands = Block(MATCH, "commands", np.arange(count) // 13, idle).encode().data
    assert len(read(samples.encode().data + 2 * commands).tracks[0].commands) >= count


@given(st.integers(0, 5), st.integers(0, 2000), st.integers(0, 4), st.binary(max_size=4))
def test_any_heading_gives_tracks_or_a_clear_error(tmp_path_factory, which, at, removed, inserted):
    def change(head):
        place = at % len(head)
        return (
            head[:place]
            + bytes(b"0129-,.<|Sfu"[b % 12] for b in inserted)
            + head[place + removed :]
        )

    file = tmp_path_factory.getbasetemp() / "any.q2match"
    file.write_bytes(
        b"".join([*BLOCKS[:which], reframed(BLOCKS[which], change), *BLOCKS[which + 1 :]])
    )
    try:
        tracks = read_recording(file).tracks
    except LimitError:
        return
    assert sum(len(track.ticks) for track in tracks) >= 400
    assert all((np.diff(track.ticks) > 0).all() for track in tracks)


def test_files_joined_end_to_end_are_levels(read, tmp_path):
    second = write_match(tmp_path / "2", duel(5, MATCH._replace(level=2), first_tick=300))
    tracks = read(WHOLE + second.read_bytes()).tracks
    assert [(t.level, t.connection, len(t.ticks)) for t in tracks] == [
        (1, 1, 300),
        (1, 2, 300),
        (2, 1, 50),
        (2, 2, 50),
    ]


def test_hits_get_their_commands_from_the_tables_and_lose_them_with_the_victims_samples():
    snapper, runner = DUEL
    hits = [hit for _, hit in standing_alone(DUEL)[0].hits]
    assert [(len(hit.commands), hit.shot, hit.stray_presses) for hit in hits] == [(26, 15, 0)] * 14
    for hit in hits:
        before, at_shot = hit.commands[hit.shot - 1 : hit.shot + 1]
        assert (at_shot["yaw_error"], at_shot["pitch_error"], at_shot["flags"] & 7) == (0, 0, 3)
        assert abs(before["yaw_error"]) > 8000 and before["flags"] == 0

    kept = runner.ticks != 28
    gappy = replace(runner, ticks=runner.ticks[kept], samples=runner.samples[kept])
    flags = [hit.commands["flags"] for _, hit in standing_alone([snapper, gappy])[0].hits]
    assert [bool((each & 4).any()) for each in flags[:3]] == [False, True, False]


def test_a_hit_covers_the_same_time_at_a_thousand_commands_a_second():
    snapper, runner = DUEL
    commands = snapper.commands.repeat(20)
    commands["msec"], commands["number"] = 1, np.arange(len(commands))
    hits = [(at, replace(hit, first_command=20 * hit.first_command)) for at, hit in snapper.hits]
    quick = replace(
        snapper,
        commands=commands,
        command_ticks=snapper.command_ticks.repeat(20),
        hits=[ReportedHit(*each) for each in hits],
    )
    for _, hit in standing_alone([quick, runner])[0].hits:
        assert len(hit.commands) <= 101 and hit.commands["flags"][hit.shot] & 3 == 3
        assert 290 <= hit.commands["msec"][1 : hit.shot + 1].sum() <= 310


def test_mutated_matches_are_read_or_refused(tmp_path):
    assert MATCHES.outcomes(300, tmp_path).keys() >= {"read", "read with a warning", "refused"}
