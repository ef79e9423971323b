import numpy as np
import pytest

from q2sentry.cases.refusals import Conflict, NotFound
from q2sentry.detectors.aim import CHECKS
from q2sentry.detectors.movement import judge_tracks
from q2sentry.events import SAMPLE
from q2sentry.sources.recordings import read_recording
from q2sentry.store.models import load_model
from support.game import FLAGGED_WITHIN_S, Rig, bot_samples, in_event_loop

DAY_S = 86_400
SPEEDING = np.zeros(1, SAMPLE)
SPEEDING["commands"], SPEEDING["claimed_ms"] = 6, 300


async def flagged_bot(rig):
    game = rig.plug_in()
    game.join(0, "bot", bot_samples())
    await rig.run(FLAGGED_WITHIN_S)
    return game, rig.desk.case(rig.record("bot")["case"])


def labelled(folder):
    return [file.parts[-3] for file in (folder / "labelled").rglob("*.csv.gz")]


@in_event_loop
async def test_evidence_outlasts_the_player_and_the_sidecar(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        live_s = rig.record("bot")["live_s"]
        game.leave(0)
        await rig.run(700)
        await rig.restart()
        assert not list(rig.pipeline.roster)
        evidence = await rig.desk.evidence(rig.desk.case(case.id))
        assert len(evidence.samples) == round(10 * live_s)
        assert evidence.details["movement"]["model"] == load_model().identity
        assert evidence.details["movement"]["scores"]
        assert {"ping_ms", "feed_loss", "hits", "aim"} <= evidence.details["player"].keys()
        assert case.address not in str(evidence.details)


@in_event_loop
async def test_evidence_grows_until_the_admin_has_decided_on_it(tmp_path):
    async def seen_s():
        evidence = await rig.desk.evidence(await rig.desk.bring_up_to_date(case))
        return evidence.details["player"]["live_s"]

    async with Rig(tmp_path) as rig:
        _, case = await flagged_bot(rig)
        await rig.run(5)
        decided_on_s = await seen_s()
        assert decided_on_s > rig.record("bot")["live_s"] - 3
        await rig.desk.decide(case.id, "confirmed", "admin")
        await rig.run(100)
        assert await seen_s() == decided_on_s


@in_event_loop
async def test_a_dismissal_silences_that_player_on_later_evenings_too(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        await rig.desk.decide(case.id, "dismissed", "admin")
        assert not rig.record("bot")["alerting"]
        game.leave(0)
        await rig.run(700)
        await rig.restart()
        game.join(0, "bot", bot_samples(), address=case.address)
        game.join(1, "copycat", bot_samples(), address="198.51.100.1")
        game.seats[1].name = b"bot"
        await rig.run(FLAGGED_WITHIN_S)
        records = {p.slot: rig.sidecar.record_of(p) for p in rig.pipeline.roster}
        assert [records[slot]["verdict"] for slot in (0, 1)] == ["bot", "bot"]
        assert [records[slot]["alerting"] for slot in (0, 1)] == [False, True]


@in_event_loop
async def test_a_decision_is_labelled_data_and_can_be_reversed(tmp_path):
    async with Rig(tmp_path) as rig:
        _, case = await flagged_bot(rig)
        await rig.desk.decide(case.id, "dismissed", "ann")
        assert labelled(tmp_path) == ["human"]
        await rig.desk.decide(case.id, "confirmed", "bob")
        assert labelled(tmp_path) == ["bot"]
        assert rig.record("bot")["alerting"]
        entries = await rig.sidecar.audit.latest(2)
        assert [(e.action, e.actor) for e in entries] == [
            ("confirmed", "bob"),
            ("dismissed", "ann"),
        ]
    tracks = read_recording(next((tmp_path / "labelled").rglob("*.csv.gz"))).tracks
    assert judge_tracks(load_model(), tracks).verdict(0).verdict == "bot"


@in_event_loop
async def test_an_aim_finding_opens_a_case_but_teaches_no_movement(tmp_path):
    async with Rig(tmp_path, kick={"automatic": True}) as rig:
        game = rig.plug_in()
        game.join(0, "speeder", SPEEDING)
        await rig.run(200)
        record = rig.record("speeder")
        assert (record["verdict"], record["alerting"]) == ("undecided", False)
        assert rig.desk.case(record["case"]).kind == "aim"
        assert 0 in game.seats
        await rig.desk.decide(record["case"], "confirmed", "admin")
        assert labelled(tmp_path) == []


@pytest.mark.parametrize(
    ("alert_on", "kick_on", "cases", "stays"),
    [(CHECKS, ["speed"], 1, False), (CHECKS, ["snap"], 1, True), (["snap"], ["speed"], 0, True)],
)
@in_event_loop
async def test_each_check_has_its_own_action(tmp_path, alert_on, kick_on, cases, stays):
    kick = {"automatic": True, "on_aim_findings": kick_on}
    async with Rig(tmp_path, alert_on_aim_findings=alert_on, kick=kick) as rig:
        game = rig.plug_in()
        game.join(0, "speeder", SPEEDING)
        await rig.run(60)
        assert 0 in game.seats
        assert [finding["check"] for finding in rig.record("speeder")["aim"]] == ["speed"]
        await rig.run(60)
        assert (len(rig.desk.cases), 0 in game.seats) == (cases, stays)


@pytest.mark.parametrize("wanted", [False, True])
@in_event_loop
async def test_the_servers_own_bots_are_scored_but_alert_only_on_request(tmp_path, wanted):
    async with Rig(tmp_path, alert_on_server_bots=wanted, kick={"automatic": True}) as rig:
        game = rig.plug_in()
        game.join(0, "own", bot_samples(), address="", server_bot=True)
        await rig.run(2 * FLAGGED_WITHIN_S)
        assert (rig.record("own")["verdict"], rig.record("own")["alerting"]) == ("bot", wanted)
        assert len(rig.desk.cases) == wanted
        assert 0 in game.seats


@in_event_loop
async def test_a_case_never_kicks_somebody_else_in_the_same_house(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        assert rig.desk.accused(case).slot == 0
        game.leave(0)
        game.join(0, "bot", address=case.address)
        await rig.run(70)
        with pytest.raises(Conflict, match="has not been flagged on their own play"):
            rig.desk.accused(case)


@in_event_loop
async def test_addresses_and_then_evidence_pass_their_retention(tmp_path):
    async with Rig(tmp_path, retention={"address_days": 1, "evidence_days": 2}) as rig:
        game, case = await flagged_bot(rig)
        await rig.during(rig.sidecar.kicker.kick(rig.player("bot"), "admin"))
        await rig.sidecar.save()
        rig.clock.seconds += 1.5 * DAY_S
        await rig.run(1)
        await rig.desk.purge()
        assert rig.desk.case(case.id).address == ""
        await rig.restart()
        assert not any(case.address.encode() in f.read_bytes() for f in tmp_path.glob("*.sqlite*"))

        rig.clock.seconds += DAY_S
        await rig.desk.purge()
        with pytest.raises(NotFound, match="retention"):
            rig.desk.case(case.id)
        await rig.restart()
        game.join(0, "another", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        assert rig.record("another")["case"] == case.id + 1


@pytest.mark.parametrize("jump_s", [400 * DAY_S, -400 * DAY_S])
@in_event_loop
async def test_a_clock_that_jumps_is_reported_and_costs_nothing(tmp_path, caplog, jump_s):
    async with Rig(tmp_path) as rig:
        _, case = await flagged_bot(rig)
        await rig.sidecar.bans.add("198.51.100.1", 10, "admin", None)
        rig.clock.offset += jump_s
        await rig.run(5)
        await rig.desk.purge()
        assert "the system clock jumped" in caplog.text
        assert rig.record("bot")["alerting"]
        assert rig.desk.case(case.id) == case
        assert rig.sidecar.bans.seconds_left() == {"198.51.100.1": 595}
        assert rig.sidecar.problems() == []
