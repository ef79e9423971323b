"""The match files that a sidecar writes."""

import os
import shutil
import zlib

import numpy as np
import pytest

from q2sentry.events import SAMPLE, Hit, State
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.store import matches
from support.game import Rig, bot_samples, in_event_loop

WATCHING = np.zeros(1, SAMPLE)
WATCHING["state"] = State.NOT_IN_PLAY
DAY_S = 86_400


def files_in(state):
    return sorted((state / "recordings").glob("*.q2match"))


def all_text(file):
    """Whatever any part of the file unpacks to."""
    data, text = file.read_bytes(), file.name.encode()
    for start in (at for at, byte in enumerate(data) if byte == 0x78):
        try:
            text += zlib.decompressobj().decompress(data[start:])
        except zlib.error:
            continue
    return data + text


@in_event_loop
async def test_each_level_has_one_private_file_with_everybody_and_no_address(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in(name="")
        game.join(0, "../../ann", bot_samples())
        game.join(1, "own", bot_samples(1), address="", server_bot=True)
        game.join(2, "watcher", WATCHING)
        await rig.run(15)
        game.tell(Hit(tick=game.tick, attacker=1, victim=2, weapon="railgun"))
        await rig.run(15)
        game.join(0, "next", bot_samples())
        await rig.run(5)
        game.next_level()  # The same map again.
        await rig.run(5)
        ids = [rig.player(name).id for name in ("../../ann", "own", "watcher", "next")]

    first, second = files_in(tmp_path)
    tracks = read_recording(first).tracks
    assert [(t.name, t.slot, t.owner, t.server_bot, len(t.ticks)) for t in tracks] == [
        ("../../ann", 0, 1, False, 300),
        ("own", 1, 1, True, 350),
        ("watcher", 2, 1, False, 350),
        ("next", 0, 2, False, 50),
    ]
    assert [track.visit.visitor for track in tracks] == ids
    played = bot_samples()[:300].copy()
    played["connection"] = 1
    assert tracks[0].samples.tobytes() == played.tobytes()
    assert [(hit.weapon, hit.victim) for _, hit in tracks[0].hits] == [("railgun", 2)]
    assert [len(track.ticks) for track in read_recording(second).tracks] == [50] * 3

    assert b"../../ann" in all_text(first)
    assert not any(text in all_text(first) for text in (b"203.0.113", b"127.0.0.1", b"127-0-0"))
    assert (first.stat().st_mode & 0o777, first.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@in_event_loop
async def test_a_level_where_nobody_plays_leaves_no_file(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "watcher", WATCHING)
        await rig.run(25)
    assert files_in(tmp_path) == []


@in_event_loop
async def test_a_crash_loses_seconds_and_the_level_goes_on_in_the_same_file(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "ann", bot_samples())
        await rig.run(38)
        [file] = files_in(tmp_path)
        with file.open("ab") as stream:
            stream.write(file.read_bytes()[:200])  # Half a block.
        os.utime(file, (0, rig.clock.wall()))
        assert len(read_recording(file).tracks[0].ticks) >= 280
        await rig.restart(crash=True)
        await rig.run(20)
    recording = read_recording(file)
    assert files_in(tmp_path) == [file] and not recording.warnings
    assert 460 <= len(recording.tracks[0].ticks) < 580


@in_event_loop
async def test_the_cap_and_the_days_erase_the_oldest_matches_and_nothing_else(tmp_path):
    folder = tmp_path / "recordings"
    theirs = [
        folder / "players/0a/20200101-000000_ann-1v1_0123456789.csv.gz",
        folder / "the final.q2match",
    ]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(100_000))
        os.utime(file, (0, 0))

    def own():
        return [file for file in files_in(tmp_path) if file not in theirs]

    async with Rig(tmp_path, record={"max_megabytes": 0.012}) as rig:
        game, began_at = rig.plug_in(), rig.clock.wall()
        for number in range(8):
            game.next_level()
            game.join(0, f"player{number}", bot_samples())
            await rig.run(40)
            assert sum(file.stat().st_size for file in own()) <= 12_000
            if number == 4:
                await rig.restart()
        names = {track.name for file in own() for track in read_recording(file).tracks}
        assert "player7" in names and "player0" not in names
        status = rig.sidecar.status()["matches"]
        assert status["files"] == len(own()) and began_at < status["oldest_at"] < rig.clock.wall()

        await rig.sidecar.recorder.flush()
        kept = own()
        for days, left in ((13.9, kept), (0.2, [])):
            rig.clock.seconds += days * DAY_S
            await rig.sidecar.recorder.flush()
            assert own() == left
        assert rig.sidecar.status()["matches"] == {"files": 0, "megabytes": 0, "oldest_at": None}
    assert all(file.exists() for file in theirs)


@in_event_loop
async def test_recording_waits_while_the_disk_is_nearly_full_and_says_so(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(total=10**11, free=19 * 10**8)
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "ann", bot_samples())
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: usage)
            await rig.run(21)
        assert files_in(tmp_path) == []
        assert "the disk is nearly full" in rig.sidecar.faults()["recorder"]
        assert rig.sidecar.dropped()["recorder_samples"] == 210
        assert len(rig.sidecar.recorder.source_for(rig.player("ann"))([]).actors[0].ticks) == 210
        await rig.run(10)
        assert len(files_in(tmp_path)) == 1 and not rig.sidecar.faults()["recorder"]


@pytest.mark.parametrize("why", ["rows", "hours"])
@in_event_loop
async def test_a_level_without_end_goes_on_in_further_files(tmp_path, monkeypatch, why):
    if why == "rows":
        monkeypatch.setitem(matches._FULL, "samples", 150)
    else:
        monkeypatch.setattr(matches, "_LONGEST_FILE_S", 25)
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "ann", bot_samples())
        await rig.run(60)
    parts = [read_recording(file).tracks[0].ticks for file in files_in(tmp_path)]
    assert len(parts) >= 3 and set(np.diff(np.concatenate(parts))) == {1}
    assert sum(map(len, parts)) == 600
