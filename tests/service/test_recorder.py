import gzip
import json

import numpy as np

from q2sentry.events import SAMPLE, Hit, State
from q2sentry.sources.recordings.folders import find_recordings
from q2sentry.sources.recordings.reading import read_recording
from support.game import Rig, bot_samples, in_event_loop

WATCHING = np.zeros(1, SAMPLE)
WATCHING["state"] = State.NOT_IN_PLAY


@in_event_loop
async def test_tracks_and_hits_are_kept_by_person_with_no_address(tmp_path):
    async with Rig(tmp_path, record={"enabled": True}) as rig:
        game = rig.plug_in()
        game.join(0, "../../ann", bot_samples())
        game.join(1, "own", bot_samples(1), address="", server_bot=True)
        game.join(2, "watcher", WATCHING)
        await rig.run(15)
        await rig.sidecar.recorder.flush()
        game.tell(Hit(tick=game.tick, attacker=1, victim=2, weapon="railgun"))
        await rig.run(15)
        game.join(0, "renamed", bot_samples())
        await rig.run(5)

    folder = tmp_path / "recordings"
    first, second, own = find_recordings([folder]).files
    assert first.parent == second.parent
    assert (first.parts[-3], own.parts[-3]) == ("players", "server-bots")
    assert "203" not in first.parent.name
    [track] = read_recording(first).tracks
    for field in ("x", "y", "z", "yaw", "pitch", "state", "flags"):
        assert np.array_equal(track.samples[field], bot_samples()[field][:300])
    [hits] = folder.rglob("*.hits.jsonl.gz")
    assert json.loads(gzip.decompress(hits.read_bytes()))["weapon"] == "railgun"


@in_event_loop
async def test_the_cap_erases_the_oldest_recordings_and_nothing_else(tmp_path):
    theirs = tmp_path / "recordings/players/mine/keep.csv.gz"
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(bytes(100_000))
    async with Rig(tmp_path, record={"enabled": True, "max_megabytes": 0.03}) as rig:
        game = rig.plug_in()
        for number in range(12):
            game.join(0, f"player{number}", bot_samples())
            await rig.run(60)
            await rig.sidecar.recorder.flush()
            kept = set((tmp_path / "recordings").rglob("*.gz")) - {theirs}
            assert sum(file.stat().st_size for file in kept) <= 30_000
            if number == 6:
                await rig.restart()
    assert theirs.exists()
    assert any("player11" in file.name for file in kept)
    assert not any("player0" in file.name for file in kept)
