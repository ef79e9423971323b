import pytest

from q2sentry.moderation.refusals import Conflict, NotFound
from q2sentry.service import casework
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.store.models import load_model
from support.game import (
    FLAGGED_WITHIN_S,
    SPEEDING,
    Rig,
    bot_samples,
    in_event_loop,
    person_samples,
    speeding,
)
from support.tracks import judge_tracks

DAY_S = 86_400


async def flagged_bot(rig):
    game = rig.plug_in()
    game.join(0, "bot", bot_samples())
    await rig.run(FLAGGED_WITHIN_S)
    return game, rig.case(rig.record("bot")["case"])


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
        assert not list(rig.engine.roster)
        first, *rest = await rig.casework.exhibits(rig.case(case.id))
        [later] = [each for each in rest if each["later"]]
        assert first["player"]["live_s"] - first["finding"]["live_s"] < 1
        assert later["player"]["live_s"] == live_s
        assert load_model().identity in str(first["sections"]["movement"])
        assert {"ping_ms", "feed_loss", "hits", "aim"} <= first["player"].keys()
        assert case.address not in str([first, later])
        _, samples = await rig.casework.track(case)
        assert len(samples) > 10 * (live_s - 35)


@in_event_loop
async def test_evidence_grows_until_the_admin_has_decided_on_it(tmp_path):
    async def seen_s():
        return max(each["player"]["live_s"] for each in await rig.casework.exhibits(case))

    async with Rig(tmp_path) as rig:
        _, case = await flagged_bot(rig)
        await rig.run(5)
        decided_on_s = await seen_s()
        assert decided_on_s > rig.record("bot")["live_s"] - 3
        await rig.casework.decide(case.id, "confirmed", "admin")
        await rig.run(100)
        assert await seen_s() == decided_on_s


@in_event_loop
async def test_a_dismissal_silences_that_player_on_later_evenings_too(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        await rig.casework.decide(case.id, "dismissed", "admin")
        assert not rig.record("bot")["alerting"]
        game.leave(0)
        await rig.run(700)
        await rig.restart()
        game.join(0, "bot", bot_samples(), address=case.address)
        game.join(1, "copycat", bot_samples(), address="192.0.2.61")
        game.seats[1].name = b"bot"
        await rig.run(FLAGGED_WITHIN_S)
        records = {p.slot: rig.sidecar.record_of(p) for p in rig.engine.roster}
        assert [records[slot]["verdict"] for slot in (0, 1)] == ["bot", "bot"]
        assert [records[slot]["alerting"] for slot in (0, 1)] == [False, True]


@in_event_loop
async def test_a_decision_is_labelled_data_and_can_be_reversed(tmp_path):
    async with Rig(tmp_path) as rig:
        _, case = await flagged_bot(rig)
        await rig.casework.decide(case.id, "dismissed", "ann")
        assert labelled(tmp_path) == ["human"]
        await rig.casework.decide(case.id, "confirmed", "bob")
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
        assert rig.case(record["case"]).kind == "aim"
        assert 0 in game.seats
        await rig.casework.decide(record["case"], "confirmed", "admin")
        assert labelled(tmp_path) == []


@pytest.mark.parametrize(
    ("actions", "cases", "stays"),
    [
        ({"speed": "kick", "aim": "show"}, 1, False),
        ({"speed": "show", "speed.speed": "kick"}, 1, False),
        ({"aim.snap": "kick"}, 1, True),
        ({"speed": "kick", "speed.speed": "show"}, 0, True),
    ],
)
@in_event_loop
async def test_each_check_has_its_own_action(tmp_path, actions, cases, stays):
    async with Rig(tmp_path, actions=actions, kick={"automatic": True}) as rig:
        game = rig.plug_in()
        game.join(0, "speeder", SPEEDING)
        await rig.run(60)
        assert 0 in game.seats
        assert [finding["check"] for finding in rig.record("speeder")["aim"]] == ["speed"]
        await rig.run(60)
        assert (len(rig.casework.book.by_id), 0 in game.seats) == (cases, stays)


@pytest.mark.parametrize("wanted", [False, True])
@in_event_loop
async def test_the_servers_own_bots_are_scored_but_alert_only_on_request(tmp_path, wanted):
    async with Rig(tmp_path, alert_on_server_bots=wanted, kick={"automatic": True}) as rig:
        game = rig.plug_in()
        game.join(0, "own", bot_samples(), address="", server_bot=True)
        await rig.run(2 * FLAGGED_WITHIN_S)
        assert (rig.record("own")["verdict"], rig.record("own")["alerting"]) == ("bot", wanted)
        assert len(rig.casework.book.by_id) == wanted
        assert 0 in game.seats


@in_event_loop
async def test_a_case_never_kicks_somebody_else_in_the_same_house(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        assert rig.accused(case).slot == 0
        game.leave(0)
        game.join(0, "bot", address=case.address)
        await rig.run(70)
        with pytest.raises(Conflict, match="has not been flagged on their own play"):
            rig.accused(case)


@in_event_loop
async def test_addresses_and_then_evidence_pass_their_retention(tmp_path):
    async with Rig(tmp_path, retention={"address_days": 1, "evidence_days": 2}) as rig:
        game, case = await flagged_bot(rig)
        await rig.during(rig.sidecar.bans.kick(rig.player("bot"), "admin"))
        await rig.sidecar.save()
        rig.clock.seconds += 1.5 * DAY_S
        await rig.run(1)
        await rig.casework.purge()
        assert rig.case(case.id).address == ""
        await rig.restart()
        assert not any(case.address.encode() in f.read_bytes() for f in tmp_path.glob("*.sqlite*"))

        rig.clock.seconds += DAY_S
        await rig.casework.purge()
        with pytest.raises(NotFound, match="retention"):
            rig.case(case.id)
        await rig.restart()
        game.join(0, "another", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        assert rig.record("another")["case"] == case.id + 1


@pytest.mark.parametrize("jump_s", [400 * DAY_S, -400 * DAY_S])
@in_event_loop
async def test_a_clock_that_jumps_is_reported_and_costs_nothing(tmp_path, caplog, jump_s):
    async with Rig(tmp_path) as rig:
        _, case = await flagged_bot(rig)
        await rig.sidecar.bans.ban("192.0.2.61", 10, "", "admin")
        rig.clock.offset += jump_s
        await rig.run(5)
        await rig.casework.purge()
        assert "the system clock jumped" in caplog.text
        assert rig.record("bot")["alerting"]
        assert rig.case(case.id) == case
        assert [ban["seconds_left"] for ban in rig.sidecar.bans.records()] == [595]
        assert rig.sidecar.problems() == []


@in_event_loop
async def test_a_housemates_own_finding_does_not_hand_them_the_bots_case(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        game.join(0, "bot", speeding(person_samples()), address=case.address)
        await rig.run(20)
        assert [each.topic for each in rig.cases()] == ["movement", "speed"]
        with pytest.raises(Conflict, match="has not been flagged on their own play"):
            rig.accused(case)
        assert rig.accused(rig.cases()[1]).connected


@in_event_loop
async def test_a_dismissal_silences_only_its_own_detector(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "cheat", SPEEDING)
        await rig.run(5)
        await rig.casework.decide(1, "dismissed", "admin")
        assert rig.record("cheat")["dismissed"]
        assert labelled(tmp_path) == []
        game.seats[0].samples = speeding(bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        record = rig.record("cheat")
        assert (record["alerting"], record["dismissed"], record["case"]) == (True, False, 2)
        assert {f.topic for f in rig.casework.alerts(rig.player("cheat"))} == {"movement"}


@pytest.mark.parametrize("reconnects", [False, True])
@in_event_loop
async def test_a_case_still_shows_the_bot_after_a_person_takes_over(tmp_path, reconnects):
    async with Rig(tmp_path) as rig:
        game, case = await flagged_bot(rig)
        first = (await rig.casework.exhibits(case))[0]
        person = person_samples().copy()
        person["z"] = 3000  # Tells their samples from the bot's.
        if reconnects:
            game.join(0, "bot", address=case.address)
        game.seats[0].samples = person
        for _ in range(30):
            await rig.run(10)
            assert (await rig.casework.exhibits(case))[0] == first
        await rig.casework.decide(case.id, "confirmed", "admin")
    [track] = read_recording(next((tmp_path / "labelled").rglob("*.csv.gz"))).tracks
    assert len(track.samples) > 900
    assert track.samples["z"].max() < 3000


@in_event_loop
async def test_a_persons_play_before_the_bot_is_not_filed_as_the_bots(tmp_path):
    async with Rig(tmp_path) as rig:
        game, person = rig.plug_in(), person_samples().copy()
        person["z"] = 3000
        game.join(0, "bot", person)
        await rig.run(100)
        game.seats[0].samples = bot_samples()
        await rig.run(400)
        _, samples = await rig.casework.track(rig.case(1))
        assert len(samples) > 2000
        assert samples["z"].max() < 3000


@in_event_loop
async def test_200_players_flagged_just_before_a_reload_get_200_cases(tmp_path):
    async with Rig(tmp_path) as rig:
        games = [rig.plug_in(f"server{number}", port=number + 1) for number in range(25)]
        for number in range(200):
            games[number // 8].join(number % 8, f"bot{number}", bot_samples(2))
        while not any(f.detector == "movement" for p in rig.engine.roster for f in p.findings):
            # With no time to file any.
            rig.feed([arrival for game in 10 * games for arrival in rig._sent_by(game)])
        for game in games:
            rig.reload(game)
        await rig.run(1)
        cases = rig.cases()
        assert len({case.name for case in cases}) == len(cases) == 200
        exhibit, *_ = await rig.casework.exhibits(cases[-1])
        assert exhibit["player"]["verdict"] == "bot"


@in_event_loop
async def test_a_finding_that_a_crash_kept_from_its_case_is_filed_afterwards(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "speeder", SPEEDING)
        rig.feed([arrival for _ in range(50) for arrival in rig._sent_by(game)])
        await rig.sidecar.checkpoints.save()
        await rig.restart(crash=True)
        await rig.run(2)
        assert [case.detector for case in rig.cases()] == ["speed"]


@in_event_loop
async def test_at_the_limit_only_the_evidence_of_dismissed_cases_goes(tmp_path):
    async with Rig(tmp_path, limits={"cases": 3}) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, f"old{slot}", SPEEDING)
        await rig.run(5)
        await rig.casework.decide(1, "confirmed", "admin")
        await rig.casework.decide(2, "dismissed", "admin")
        assert rig.sidecar.problems() == []
        for slot in range(2, 6):
            game.join(slot, f"new{slot}", SPEEDING)
        await rig.run(5)
        await rig.casework.purge()
        await rig.restart()
        kept = [(case.status, bool(await rig.casework.exhibits(case))) for case in rig.cases()]
        assert kept == [("confirmed", True), ("dismissed", False), *[("open", True)] * 4]
        game.join(1, "old1", SPEEDING)
        await rig.run(5)
        assert rig.record("old1")["dismissed"]
        assert "limits.cases" in str(rig.sidecar.problems())
        assert "erased the evidence" in await rig.actions()


@in_event_loop
async def test_a_bot_has_one_case_and_one_dismissal_silences_every_movement_check(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "bot", bot_samples())
        while not rig.cases():
            await rig.run(1)
        await rig.casework.decide(1, "dismissed", "admin")
        await rig.run(60)
        [case] = rig.cases()
        assert case.detectors == {"second_opinion", "movement"}
        assert not rig.record("bot")["alerting"]


@pytest.mark.parametrize(
    ("every_s", "address"), [(4, "192.0.2.1"), (20, "192.0.2.1"), (3, "2001:db8::{}")]
)
@in_event_loop
async def test_a_cheat_who_keeps_reconnecting_under_new_names_has_one_case(
    tmp_path, every_s, address
):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for number in range(30):
            game.join(0, f"name{number}", SPEEDING, address.format(number))
            await rig.run(every_s)
        [case] = rig.cases()
        assert (len(case.findings), rig.record("name29")["case"]) == (30, 1)
        assert rig.accused(case).name == "name29"
        assert [each.id for each in (await rig.sidecar.history.search("name17")).cases] == [1]
        assert [player["name"] for player in (await rig.ban("case 1"))["kicked"]] == ["name29"]


@in_event_loop
async def test_housemates_who_played_together_or_for_long_have_their_own_cases(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "first", SPEEDING, "192.0.2.1")
        game.join(1, "beside", address="192.0.2.1")
        game.join(2, "for long", SPEEDING, "192.0.2.2")
        await rig.run(5)
        game.leave(0)
        game.seats[1].samples = SPEEDING
        await rig.run(100)
        game.join(2, "after", SPEEDING, "192.0.2.2")
        await rig.run(5)
        assert [case.name for case in rig.cases()] == ["first", "for long", "beside", "after"]


@in_event_loop
async def test_a_flood_of_cases_displaces_only_its_own_evidence(tmp_path, monkeypatch):
    monkeypatch.setattr(casework, "_MOST_CASES_PAST_THE_LIMIT", 3)
    async with Rig(tmp_path, limits={"cases": 3}) as rig:
        game = rig.plug_in()
        for number in range(30):
            real = number % 12 == 0
            address = f"192.{number}.2.1" if real else f"203.0.113.{number}"
            game.join(0, "real" if real else "flood", SPEEDING, address)
            await rig.run(4)
        await rig.restart()
        kept = [case.name for case in rig.cases() if await rig.casework.exhibits(case)]
        assert (len(rig.cases()), kept) == (30, ["real"] * 3 + ["flood"] * 3)
