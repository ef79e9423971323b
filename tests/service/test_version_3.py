"""What version 3 stored and sent. Every later release must pass these on the same samples."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np

from q2sentry.events import INPUT, SAMPLE, Frame, Heartbeat, Hit, InputFrame
from q2sentry.service.accounts import Accounts
from q2sentry.settings import load_settings
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Signer
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.web.dossiers import dossier
from q2sentry.web.report import render_case
from support.game import Rig, in_event_loop

V3 = Path(__file__).parents[1] / "data" / "v3"
ANNS_TOKEN = "1740dd40fa52e556ae4f470a6364d5e57998f9fc8ee0de48b4aff5148cbe0fa4"
WALKER = "05b24a8561"


def test_the_plugins_datagrams():
    capture = json.loads((V3 / "wire.json").read_text())
    signer = Signer(bytes.fromhex(capture["key"]))
    opened = [signer.open(Direction.FROM_PLUGIN, bytes.fromhex(d)) for d in capture["from_plugin"]]
    last = {type(record): record for each in opened for record in wire.decode(each.body)}

    assert (last[Heartbeat].level, last[Heartbeat].hostname) == (1, b"noname")
    bodies = np.frombuffer(last[Frame].packed, SAMPLE)[["eye_height", "top", "weapon"]]
    assert bodies.tolist() == [(22, 32, b"blaster")] * 2
    commands = np.frombuffer(last[InputFrame].packed, INPUT)
    fields = ["connection", "number", "msec", "buttons", "yaw", "x"]
    assert commands[fields][-2:].tolist() == [(1, 58, 25, 1, 4836, 0), (2, 24, 100, 0, 0, 200)]
    assert (last[Hit].weapon, last[Hit].first_command) == ("blaster", 42)


def test_the_settings():
    settings = load_settings(V3 / "config.toml")
    table, league = settings.action_table(), settings.servers["League"]
    assert (table["speed"], table["aim.outlier"]) == ("kick", "show")
    assert (settings.kick.automatic, league.kick.automatic) == ("trial", False)
    assert (league.actions, settings.record.days) == ({"speed": "alert"}, 7)


def test_a_match_file():
    [file] = (V3 / "recordings").iterdir()
    recording = read_recording(file)
    bot, speeder, walker = recording.tracks
    assert (bot.name, speeder.name, walker.name) == ("bot", "speeder", "walker")
    assert (walker.visit, walker.map_name, recording.warnings) == ((WALKER, 1), "box", [])
    assert (len(walker.samples), len(walker.commands), len(walker.hits)) == (725, 6 * 725, 4)
    assert set(speeder.samples["claimed_ms"]) == {300}


@in_event_loop
async def test_the_database(tmp_path, caplog):
    stored = gzip.decompress((V3 / "q2sentry.sqlite.gz").read_bytes())
    (tmp_path / "q2sentry.sqlite").write_bytes(stored)
    shutil.copytree(V3 / "recordings", tmp_path / "recordings")
    rig, [match] = Rig(tmp_path), (tmp_path / "recordings").iterdir()
    os.utime(match, (rig.clock.wall(),) * 2)  # Git keeps no times, and an old match is erased.
    async with rig:
        sidecar = rig.sidecar
        assert [(c.name, c.detector, c.origin) for c in rig.cases()] == [
            ("speeder", "speed", "detector"),
            ("bot", "second_opinion", "detector"),
            ("walker", "manual", "hand"),
        ]
        for case in rig.cases():
            exhibits = await rig.casework.exhibits(case)
            assert exhibits[0]["footage"]["actors"] and case.name in render_case(case, exhibits)
        assert rig.banned() == {"203.0.113.1": None}

        record = await dossier(sidecar, await sidecar.records.find(WALKER), admin=True)
        assert [(note["author"], note["text"]) for note in record["notes"]] == [
            ("Ann", "looks clean")
        ]
        assert [match["kept"] for match in record["matches"]] == [True]
        assert (rig.record("walker")["watched"], rig.record("walker")["live_s"]) == (True, 72.5)

        accounts = Accounts(sidecar.audit, rig.clock)
        await sidecar.database.load(accounts.load)
        assert accounts.with_token(ANNS_TOKEN).role == "moderator"
    assert not [each for each in caplog.records if "migrations" not in each.name]
