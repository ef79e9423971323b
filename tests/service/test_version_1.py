"""What version 1 stored and sent. Every later release must pass these on the same samples."""

import gzip
import json
import tomllib
from pathlib import Path

import numpy as np

from q2sentry.events import SAMPLE, Frame, Goodbye, Heartbeat, Hit, Leave, Presence
from q2sentry.settings import load_settings
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Signer
from q2sentry.web.report import render_case
from support.game import Rig, in_event_loop

V1 = Path(__file__).parents[1] / "data" / "v1"


def captured(side, direction):
    capture = json.loads((V1 / "wire.json").read_text())
    signer = Signer(bytes.fromhex(capture["key"]))
    bodies = [signer.open(direction, bytes.fromhex(datagram)).body for datagram in capture[side]]
    return {type(record): record for body in bodies for record in wire.decode(body)}


def test_the_plugins_datagrams():
    last = captured("from_plugin", Direction.FROM_PLUGIN)
    assert last[Heartbeat][7:11] == (b"lab", b"arena", 0, None)
    assert last[Presence][2:4] == (False, b"127.0.0.1")
    assert np.frombuffer(last[Frame].packed, SAMPLE)["connection"].tolist() == [1]
    assert {last[Hit].attacker, last[Hit].victim} == {1, 2}
    assert last[wire.KickResult] == (7, wire.KickOutcome.KICKED)
    assert last[Leave] == (2,)
    assert Goodbye in last


def test_the_sidecars_datagrams():
    assert list(captured("from_sidecar", Direction.FROM_SIDECAR).values()) == [
        wire.Hello(1),
        wire.Verdicts(((1, 2, 60), (2, 0, 3))),
        wire.Kick(7, 1, 2, 100_000),
    ]


def test_the_settings():
    settings, stored = (
        load_settings(V1 / "config.toml"),
        tomllib.loads((V1 / "config.toml").read_text()),
    )
    del stored["alert_on_aim_findings"], stored["kick"]["on_aim_findings"]
    assert settings.model_dump(mode="json", exclude_unset=True, exclude={"actions"}) == stored
    table = settings.action_table()
    assert {name for name in table if table[name] == "kick"} == {"movement.window", "speed.speed"}
    assert (table["aim"], table["aim.snap"], table.get("aim.snap_return")) == (
        "alert",
        "show",
        None,
    )


@in_event_loop
async def test_the_database(tmp_path, caplog):
    stored = gzip.decompress((V1 / "q2sentry.sqlite.gz").read_bytes())
    (tmp_path / "q2sentry.sqlite").write_bytes(stored)
    async with Rig(tmp_path) as rig:
        sidecar, cases = rig.sidecar, rig.cases()
        assert [(c.name, c.status) for c in cases] == [("first", "open"), ("second", "dismissed")]
        [exhibit] = await rig.casework.exhibits(rig.case(1))
        _, samples = await rig.casework.track(rig.case(1))
        assert len(samples) == 10 * exhibit["player"]["live_s"]
        assert "Path from above" in render_case(rig.case(1), [exhibit])
        assert (await rig.actions())[-3:] == ["dismissed", "allowed", "banned"]
        assert sidecar.allowlist.covers("198.51.100.7")
        assert sidecar.bans.records_on("192.0.2.1")
        assert sidecar.policy.halted == {"arena"}
        first = rig.record("first")
        assert (first["verdict"], first["case"], first["hits"]["hits"]) == ("bot", 1, 1)
        assert first["window_s"] > 50
        assert not sidecar.posted_hits.rater.rate("golf", [(0, 0, 0)])[0].learning
    assert [record.name for record in caplog.records] == ["q2sentry.store.migrations.copies"]


@in_event_loop
async def test_aim_cases_twin_servers_and_a_ban_with_a_housemate(tmp_path):
    stored = gzip.decompress((V1 / "aim-cases.sqlite.gz").read_bytes())
    (tmp_path / "q2sentry.sqlite").write_bytes(stored)
    async with Rig(tmp_path) as rig:
        await rig.run(1)
        cases = [(case.name, case.kind, case.detector, case.status) for case in rig.cases()]
        assert cases == [
            ("speeder", "aim", "speed", "dismissed"),
            ("snapper", "aim", "aim", "open"),
        ]
        for case in rig.cases():
            assert rig.record(case.name)["aim"][0]["detail"] == case.reason
            page = render_case(case, await rig.casework.exhibits(case))
            assert page.lower().count(case.reason) >= 2
        assert rig.record("speeder")["dismissed"]
        assert [server.name for server in rig.engine.servers] == ["arena", "arena#2"]
        bans, now = rig.sidecar.bans.all, rig.clock.now()
        assert [bool(bans.against(rig.player(n), now)) for n in ("banned", "housemate")] == [
            True,
            False,
        ]
