import itertools

import pytest

from q2sentry.moderation.refusals import Conflict
from support.game import FLAGGED_WITHIN_S, SPEEDING, Rig, bot_samples, in_event_loop, person_samples
from support.tracks import trusting_model

DAY_S = 86_400
HOME = "203.0.113.1"


async def next_evening(rig, game):
    for slot in list(game.seats):
        game.leave(slot)
    await rig.run(1)
    rig.clock.seconds += 700
    await rig.restart()
    await rig.run(2)


@in_event_loop
async def test_history_finds_names_addresses_and_their_cases(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "Speedy", SPEEDING, address=HOME)
        game.join(1, "100%_other", address="2001:db8::1")
        await rig.run(5)
        game.seats[0].name = b"innocent"
        await rig.run(3)
        assert rig.record("innocent")["earlier_names"] == ["Speedy"]
        await next_evening(rig, game)
        game.join(0, "housemate", address=HOME)
        await rig.run(1)

        async def search(*query):
            found = await rig.sidecar.history.search(*query)
            return found.names, found.total, [case.id for case in found.cases]

        everybody = ["housemate", "innocent", "Speedy"]
        assert await search(HOME) == await search("203.0.113.0/24") == (everybody, 3, [1])
        assert await search(HOME, 1, 1) == (["innocent"], 3, [1])
        assert await search("INNO") == (["innocent"], 1, [1])
        assert await search("%") == await search("2001:db8::2") == (["100%_other"], 1, [])
        around = rig.sidecar.history.around
        assert (await around(rig.player("housemate"), with_address=True)).names == everybody
        own = await around(rig.player("housemate"), with_address=False)
        assert ([(v.name, v.connected) for v in own.visits], own.cases) == (
            [("housemate", True)],
            [],
        )


@pytest.mark.parametrize("days", [0, 1])
@in_event_loop
async def test_an_erased_address_is_in_no_file_while_the_sidecar_runs(tmp_path, days):
    async with Rig(tmp_path, retention={"address_days": days}) as rig:
        game = rig.plug_in()
        game.join(0, "speeder", SPEEDING, address=HOME)
        await rig.run(5)
        await rig.during(rig.sidecar.bans.kick(rig.player("speeder"), "admin", 1))
        await rig.sidecar.save()
        assert (await rig.sidecar.history.search(HOME)).total == days
        rig.clock.seconds += 2 * DAY_S
        await rig.run(1)
        await rig.sidecar.save()
        await rig.casework.purge()
        assert (await rig.sidecar.history.search("")).total == 0
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("*.sqlite*"))
        assert HOME.encode() not in stored
        assert bytes([255, 255, 203, 0, 113, 1]) not in stored


@in_event_loop
async def test_a_confirmed_bot_that_comes_back_alerts_but_is_not_kicked_for_it(tmp_path):
    trusting_model(tmp_path)
    async with Rig(tmp_path, alert_on_detectors=["movement"]) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples(), address=HOME)
        await rig.run(FLAGGED_WITHIN_S)
        await rig.casework.decide(1, "confirmed", "admin")
        assert rig.record("bot")["confirmed_case"] is None
        await next_evening(rig, game)
        game.join(0, "bot", address=HOME)
        game.join(1, "housemate", address=HOME)
        game.join(2, "bot", address="203.0.113.2")
        await rig.run(2)
        back, *others = (rig.sidecar.record_of(player) for player in rig.engine.roster)
        assert (back["confirmed_case"], back["case"], back["alerting"]) == (1, 1, True)
        assert not any(each["confirmed_case"] or each["alerting"] for each in others)
        with pytest.raises(Conflict):
            rig.accused(rig.case(1))

        game.seats[0].samples = person_samples()
        await rig.run(200)
        assert rig.sidecar.comebacks.alerts() == []


@in_event_loop
async def test_two_cases_of_one_player_take_any_decisions_in_any_order(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for _ in range(2):
            game.join(0, "speeder", SPEEDING, address=HOME)
            await rig.run(5)
            await next_evening(rig, game)
        game.join(0, "speeder", address=HOME)
        await rig.run(1)
        for first, second in itertools.product(["dismissed", "confirmed", "open"], repeat=2):
            for case_id, status in [(1, "dismissed"), (2, "dismissed"), (2, first), (1, second)]:
                rig.clock.seconds += 0.01
                await rig.casework.decide(case_id, status, "admin")
            last, record = first if second == "open" else second, rig.record("speeder")
            assert record["dismissed"] == (last == "dismissed")
            assert bool(record["confirmed_case"]) == (last == "confirmed")
        await rig.restart()
        assert {(c.status, c.decided_at, c.decided_by) for c in rig.cases()} == {
            ("open", None, None)
        }
        assert (await rig.actions())[-1] == "reopened"


@pytest.mark.parametrize("restart", ["clean", "crash", "game"])
@in_event_loop
async def test_a_restart_is_not_called_a_reconnect(tmp_path, restart):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        if restart == "game":
            rig.reload(game)
        else:
            await rig.restart(crash=restart == "crash")
        await rig.run(2)
        assert "reconnect" not in str(rig.record("bot"))
        if restart == "game":
            with pytest.raises(Conflict, match="the game has restarted"):
                rig.accused(rig.case(1))
        else:
            assert rig.accused(rig.case(1)).slot == 0


@in_event_loop
async def test_a_player_who_keeps_renaming_is_found_by_the_latest_name(tmp_path):
    async with Rig(tmp_path) as rig:
        game, history = rig.plug_in(), rig.sidecar.history
        game.join(0, "first")
        await rig.run(10)
        for number in range(120):
            game.seats[0].name = b"name%d" % number
            await rig.run(2)
            if number % 50 == 0:
                await rig.sidecar.save()
        [visit] = (await history.search("name119")).visits
        assert (visit.connected, rig.record("name119")["earlier_names"][-1]) == (True, "name118")
        await rig.run(30)
        game.leave(0)
        await rig.run(1)
        found = await history.search(visit.player_id)
        assert (found.total, found.names[0], found.names[-1]) == (50, "name119", "first")
        assert found.visits[0].last_seen_at > visit.last_seen_at + 25
        assert rig.sidecar.dropped()["visits"] > 0
