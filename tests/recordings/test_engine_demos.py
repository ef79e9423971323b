"""A demo that the real server writes during the test, against what its clients were told."""

import gzip

import numpy as np

from q2lab import Arena, Brawler, LabServer
from q2sentry.events import State
from q2sentry.sources.recordings.reading import read_recording
from support.lab import need_q2ded


def test_serverrecord_of_a_fight_matches_the_players_own_states(tmp_path):
    with LabServer(need_q2ded(), arena=Arena(half_width=300), cvars={"cheats": 1}) as server:
        server.start()
        clients = [server.join(f"fighter{n}", Brawler(server.clients, n)) for n in range(3)]
        server.console("serverrecord fight")
        told = []
        for _ in range(300):
            server.step()
            told.append([client.state for client in clients])
        server.console("serverstop")
        demo = next(server.home.rglob("fight.dm2")).read_bytes()
    (tmp_path / "fight").write_bytes(gzip.compress(demo))

    recording = read_recording(tmp_path / "fight")

    assert recording.warnings == []
    assert [track.name for track in recording.tracks] == ["fighter0", "fighter1", "fighter2"]
    assert any(State.DEAD in track.samples["state"] for track in recording.tracks)
    # Every death had its hit.
    hits = {(hit.victim, hit.tick) for track in recording.tracks for _, hit in track.hits}
    for track in recording.tracks:
        deaths = track.ticks[1:][np.diff(track.samples["state"].astype(int)) == State.DEAD]
        assert all({(track.slot, tick), (track.slot, tick - 1)} & hits for tick in deaths)
    for track in recording.tracks:
        playing = track.samples["state"] == State.PLAYING
        expected = [told[tick][track.slot] for tick in track.ticks[playing]]
        assert len(expected) > 100
        assert {state.pm_type for state in expected} == {0}
        assert track.samples[["x", "y", "z"]][playing].tolist() == [s.origin for s in expected]
