"""What is left of a visit the next morning, and what moderators add to it."""

import re

import pytest

from q2sentry.moderation.notes import fit_to_keep
from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.web.demo_scans import exhibits_of
from q2sentry.web.dossiers import dossier, evidence_on
from q2sentry.web.metrics import Metrics
from support.game import (
    ON_SPEED,
    SPEEDING,
    Rig,
    in_event_loop,
    person_samples,
    speeding,
)
from support.remains import holders
from support.sidecar import BOT_TRACKS

DAY_S = 86_400
ANN = "Ann from 192.0.2.200"


async def later(rig, days=0.5):
    """Long after everybody has left, on a sidecar that has restarted."""
    for plugin in rig.plugins:
        for slot in list(plugin.seats):
            plugin.leave(slot)
    await rig.run(1)
    rig.clock.seconds += days * DAY_S
    await rig.run(1)
    await rig.restart()
    await rig.sidecar.purge()
    assert not list(rig.engine.roster)


async def record_of(rig, player_id, admin=True):
    return await dossier(rig.sidecar, await rig.sidecar.records.find(player_id), admin=admin)


def hear(rig):
    told = []
    rig.sidecar.watches.tell = lambda player, _, said: told.append((player.name, said[:-1]))
    return told


@in_event_loop
async def test_a_visit_keeps_what_was_examined_and_its_matches(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "first", person_samples())
        game.join(1, "brief", person_samples(1))
        await rig.run(15)
        brief = rig.player("brief").id
        game.leave(1)
        await rig.run(1)
        game.next_level()
        game.seats[0].name = b"second"
        await rig.run(15)
        live = rig.record("second")
        await later(rig)

        record = await record_of(rig, live["id"])
        same = ("name", "address", "server", "examined", "findings", "live_s", "earlier_names")
        assert [record[key] for key in same] == [live[key] for key in same]
        assert live.keys() <= record.keys() and not record["connected"]
        assert record["last_seen_at"] - record["first_seen_at"] == pytest.approx(31, abs=1)
        files = sorted(file.name for file in (tmp_path / "recordings").iterdir())
        assert [(m["file"], m["kept"]) for m in record["matches"]] == [(f, True) for f in files]
        assert [m["file"] for m in (await record_of(rig, brief))["matches"]] == files[:1]
        assert live["address"] not in str(await record_of(rig, live["id"], admin=False))


@pytest.mark.parametrize("address_days", [0, 1])
@in_event_loop
async def test_a_finding_that_does_not_alert_outlasts_the_address(tmp_path, address_days):
    retention = {"address_days": address_days, "evidence_days": 3}
    async with Rig(tmp_path, actions={"speed": "show"}, retention=retention) as rig:
        game = rig.plug_in()
        game.join(0, "fast", speeding(person_samples()))
        game.join(1, "plain", person_samples(1))
        await rig.run(20)
        fast, plain = rig.record("fast"), rig.record("plain")
        assert fast["findings"] and not rig.cases()
        await later(rig, days=2)

        record = await record_of(rig, fast["id"])
        assert (record["findings"], record["address"]) == (fast["findings"], None)
        who = await rig.sidecar.records.find(fast["id"])
        shown = await evidence_on(rig.sidecar, who, admin=False)
        assert shown["sections"]["speed"] and shown["footage"]["scenes"]
        with pytest.raises(NotFound, match="retention"):
            await record_of(rig, plain["id"])
        assert not holders(tmp_path, fast["address"], plain["address"])
        await later(rig, days=2)
        with pytest.raises(NotFound):
            await record_of(rig, fast["id"])


@in_event_loop
async def test_a_crash_keeps_the_record_of_somebody_who_never_returns(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "ann", person_samples())
        await rig.run(5)
        await rig.sidecar.save()
        await rig.run(20)
        await rig.sidecar.save()
        live = rig.record("ann")
        rig.plugins.clear()
        await rig.restart(crash=True)
        await rig.sidecar.save()
        await later(rig)
        assert (await record_of(rig, live["id"]))["live_s"] == live["live_s"]


@in_event_loop
async def test_a_case_opened_the_next_morning_has_a_replay_and_takes_notes(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "ann", person_samples())
        game.join(1, "bob", person_samples(1))
        await rig.run(40)
        live = rig.record("ann")
        await later(rig)
        case = await rig.sidecar.accusations.by_hand(live["id"], "walls?", ANN)
        with pytest.raises(Conflict, match="already open"):
            await rig.sidecar.accusations.by_hand(live["id"], "walls?", ANN)
        await rig.sidecar.accusations.note(case, "looks clean", ANN)
        await later(rig, days=20)

        assert not list((tmp_path / "recordings").iterdir())
        case = rig.case(case.id)
        assert (case.name, case.address, case.origin) == ("ann", live["address"], "hand")
        [shown] = await rig.casework.exhibits(case)
        assert shown["player"]["examined"] == live["examined"]
        assert [actor["name"] for actor in shown["footage"]["actors"]] == ["ann", "bob"]
        record = await record_of(rig, live["id"], admin=False)
        assert [(n["author"], n["text"]) for n in record["notes"]] == [("Ann", "looks clean")]
        assert [match["kept"] for match in record["matches"]] == [False]
        assert "192.0.2.200" not in str([record, case.as_record(with_address=False)])


@pytest.mark.parametrize("decision", ["confirmed", "dismissed"])
@in_event_loop
async def test_a_case_opened_by_hand_neither_kicks_nor_teaches_nor_silences(tmp_path, decision):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        game = rig.plug_in()
        for slot, name in enumerate(("ann", "bob", "cat")):
            game.join(slot, name, person_samples(slot))
        await rig.run(15)
        case = await rig.sidecar.accusations.by_hand(rig.player("ann").id, "a bot", ANN)
        assert rig.accused(case) is rig.player("ann")
        await rig.casework.decide(case.id, decision, ANN)
        await rig.play_out(20)
        assert 0 in game.seats and not (tmp_path / "labelled").exists()
        assert not rig.record("ann")["confirmed_case"]

        rig.plugins[0].leave(0)
        await rig.run(1)
        game.join(0, "ann", SPEEDING)
        await rig.run(2)
        assert bool(rig.sidecar.comebacks.alerts()) == (decision == "confirmed")
        await rig.play_out(30)
        assert [(c.origin, len(c.findings)) for c in rig.cases()] == [("hand", 0), ("detector", 1)]
        assert 0 not in game.seats


@in_event_loop
async def test_a_dismissal_lasts_from_the_decision(tmp_path):
    async def is_silenced():
        game.join(0, "fast", SPEEDING)
        await rig.run(10)
        return rig.record("fast")["dismissed"]

    async with Rig(tmp_path, retention={"address_days": 30, "evidence_days": 40}) as rig:
        game = rig.plug_in()
        assert not await is_silenced()
        await later(rig, days=29)
        await rig.casework.decide(1, "dismissed", ANN)
        await later(rig, days=29)
        assert await is_silenced()
        assert not rig.case(1).has_evidence and not await rig.casework.exhibits(rig.case(1))
        await later(rig, days=2)
        assert not rig.cases()
        assert not await is_silenced()


@in_event_loop
async def test_a_watched_player_is_told_of_once_for_each_return(tmp_path):
    async with Rig(tmp_path) as rig:
        game, told = rig.plug_in(), hear(rig)
        game.join(0, "Shady", address="203.0.113.9")
        await rig.run(3)
        who = await rig.sidecar.records.find(rig.player("Shady").id)
        await rig.sidecar.watches.add(who, "odd rails", ANN)
        await rig.run(3)
        assert rig.record("Shady")["watched"] and not told
        await later(rig)

        told = hear(rig)
        game.join(0, "shady", address="203.0.113.9")
        game.join(1, "Shady", address="100.64.0.1")
        game.join(2, "stranger", address="203.0.113.10")
        await rig.run(3)
        game = rig.reload(game)
        await rig.run(3)
        assert sorted(told) == [
            ("Shady", "has the name of a watched player"),
            ("shady", "has the name and address of a watched player"),
        ]
        assert not rig.record("stranger")["watched"]
        scraped = await Metrics(rig.sidecar).scrape(None)
        assert re.search(rb"^q2sentry_server_watched_players\S+ 2.0$", scraped.body, re.M)
        await rig.restart()
        told = hear(rig)
        await rig.run(5)
        assert rig.record("shady")["watched"] and not told

        await later(rig, days=20)
        told = hear(rig)
        game.join(0, "new name", address="203.0.113.9")
        await rig.run(3)
        assert told == [("new name", "has the address of a watched player")]
        await later(rig, days=31)
        assert [watch.address for watch in rig.sidecar.watches.all.values()] == [""]
        await rig.sidecar.watches.remove(who.id, ANN)
        game.join(0, "Shady")
        await rig.run(3)
        assert not rig.record("Shady")["watched"]


@in_event_loop
async def test_a_case_from_a_scan_is_filed_once_and_teaches_nothing(tmp_path):

    async with Rig(tmp_path, kick={"automatic": True, "sustained_s": 5}) as rig:
        file, accusations = BOT_TRACKS[0], rig.sidecar.accusations
        exhibits = await exhibits_of(f"../{file.name}", file.read_bytes(), rig.settings)
        assert exhibits[0]["player"]["file"] == file.name
        with pytest.raises(NotFound, match="eraser"):
            await accusations.from_demo("hash", exhibits, "nobody", ANN)
        [case] = await accusations.from_demo("hash", exhibits, None, ANN)
        assert await accusations.from_demo("hash", exhibits, case.name, ANN) == [case]
        assert (case.origin, case.kind, case.address) == ("demo", "movement", "")
        assert not any(finding.own for finding in case.findings)

        game = rig.plug_in()
        game.join(0, case.name, person_samples())
        await rig.casework.decide(case.id, "confirmed", ANN)
        await rig.play_out(10)
        assert 0 in game.seats and not (tmp_path / "labelled").exists()
        await rig.restart()
        assert rig.cases()[0].findings == case.findings
        assert (await rig.casework.exhibits(case))[0]["footage"]["scenes"]


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        (" from 203.0.113.7:27901, at 12:30 ", "from (address):27901, at 12:30"),
        ("2001:db8::7 too\r\nand\x1b[2J", "(address) too\nand?[2J"),
    ],
)
def test_notes_keep_no_address(typed, kept):
    assert fit_to_keep(typed) == kept
