"""What version 2 stored. Every later release must pass these on the same samples."""

import gzip
from pathlib import Path

from q2sentry.sources.recordings.reading import read_recording
from q2sentry.web.report import render_case
from support.game import Rig, in_event_loop

V2 = Path(__file__).parents[1] / "data" / "v2"


@in_event_loop
async def test_the_database(tmp_path, caplog):
    stored = gzip.decompress((V2 / "q2sentry.sqlite.gz").read_bytes())
    (tmp_path / "q2sentry.sqlite").write_bytes(stored)
    async with Rig(tmp_path) as rig:
        sidecar = rig.sidecar
        assert [(c.name, c.detector, c.status, c.demo) for c in rig.cases()] == [
            ("speeder", "speed", "dismissed", None),
            ("bot", "movement", "confirmed", "q2sentry-case2-1800001055.mvd2"),
        ]
        for case in rig.cases():
            assert case.findings[0].reason == case.reason
            assert case.reason in render_case(case, await rig.casework.exhibits(case)).lower()
        assert len((await rig.casework.track(rig.case(2)))[0]) > 400

        bans = sidecar.bans.records()
        assert [(b["address"], b["ends_at"], b["reason"], b["case_id"]) for b in bans] == [
            ("203.0.113.1", None, "a bot", 2),
            ("192.0.2.0/24", 1_800_037_070, "", None),
        ]
        against, now = sidecar.bans.all.against, rig.clock.now()
        assert [bool(against(rig.player(n), now)) for n in ("bot", "housemate")] == [True, False]
        assert sidecar.allowlist.covers("192.0.2.7")
        assert set((await sidecar.history.search("2001:db8::7")).names) == {"speeder", "renamed"}
        assert (await rig.actions())[-3:] == ["banned", "kicked", "banned"]
        bot = rig.record("bot")
        assert (bot["verdict"], bot["live_s"], bot["hits"]["hits"]) == ("bot", 68.4, 7)
    assert [record.name for record in caplog.records] == ["q2sentry.store.migrations.copies"]


def test_a_recorded_track_with_its_hits():
    [track] = read_recording(next((V2 / "recording").glob("*.csv.gz"))).tracks
    assert (track.visit, len(track.hits)) == (("4a356c89d8", 1), 7)
    assert (track.samples["state"] == 0).sum() == 684
    assert all(len(reported.hit.commands) for reported in track.hits)
