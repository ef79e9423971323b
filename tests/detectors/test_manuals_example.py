"""Runs the manual's detector as it is printed, with nothing but its line in the registry."""

import gzip
import json
import re

import numpy as np
import pytest

from q2sentry.detectors import registry
from q2sentry.events import INPUT
from q2sentry.sources.feed.sender import input_frames
from q2sentry.web.report import render_case
from support.detectors import scan_here
from support.game import Rig, in_event_loop
from support.needs import ROOT

PAGE = ROOT / "docs" / "architecture.md"
# Both send two commands a tick, which claim 100 ms. At these ticks the cheat's first is too long.
OVERLONG_AT = (15, 25, 35, 75, 85)
FINDING = {
    "detector": "overlong",
    "check": "msec",
    "reason": "sent 5 overlong commands",
    "moments": [1.5, 2.5, 3.5, 7.5, 8.5],
}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    [text], example = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL), {}
    assert not re.search(r"save|restore|json|def open", text)
    exec(text, example)
    monkeypatch.setattr(registry, "DETECTORS", (*registry.DETECTORS, example["OverlongDetector"]))


def msec_of(name, tick):
    return (251 if name == "cheat" and tick in OVERLONG_AT else 50, 50)


def send_commands(plugin):
    records = plugin.records

    def with_commands(tick):
        seats = plugin.seats.values()
        commands = np.zeros((len(seats), 2), INPUT)
        for own, seat in zip(commands, seats, strict=True):
            own["connection"], own["number"] = seat.connection, (2 * tick, 2 * tick + 1)
            own["msec"] = msec_of(seat.name.decode(), tick)
        *news, samples = records(tick)
        return [*news, *input_frames(tick, commands.ravel()), samples]

    plugin.records = with_commands


def only_finding(record):
    [finding] = record["findings"]
    return {key: finding[key] for key in FINDING}


@in_event_loop
async def test_live_across_a_restart(tmp_path):
    async with Rig(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "cheat")
        plugin.join(1, "honest")
        send_commands(plugin)
        await rig.run(4)
        before = [rig.record(name)["examined"]["overlong"] for name in ("cheat", "honest")]
        assert [each["state"] for each in before] == ["undecided", "clear"]

        await rig.restart()
        assert [rig.record(name)["examined"]["overlong"] for name in ("cheat", "honest")] == before
        await rig.run(6)
        assert only_finding(rig.record("cheat")) == FINDING
        assert rig.record("honest")["examined"]["overlong"]["state"] == "clear"

        await rig.restart()
        [case] = rig.cases()
        assert (case.name, case.detector) == ("cheat", "overlong")
        assert rig.player("cheat").standing == list(case.findings)
        page = render_case(case, await rig.casework.exhibits(case))
        assert "Sent 5 overlong commands" in page and "sends an overlong command" in page


def test_in_scan(tmp_path, capsys):
    def record_of(name, with_commands=True):
        track = "t,x,y,z\n" + "".join(f"{tick / 10},0,0,0\n" for tick in range(100))
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(track.encode()))
        rows = (f"{tick / 10},{ms},0,0,0\n" for tick in range(100) for ms in msec_of(name, tick))
        if with_commands:
            commands = "t,msec,buttons,pitch,yaw\n" + "".join(rows)
            (tmp_path / f"{name}.commands.csv.gz").write_bytes(gzip.compress(commands.encode()))
        assert scan_here(tmp_path / f"{name}.csv.gz", "--json") == 0
        return json.loads(capsys.readouterr().out)

    assert only_finding(record_of("cheat")) == FINDING
    clear = {"state": "clear", "reason": "none of 200 commands was overlong"}
    assert record_of("honest")["examined"]["overlong"] == clear
    assert record_of("bare", with_commands=False)["examined"]["overlong"]["state"] == "not_examined"
