import asyncio

import pytest

from q2sentry.engine import Server
from q2sentry.moderation.policy import Candidate, Policy, Rules
from q2sentry.moderation.refusals import Conflict, Invalid, Unconfirmed
from q2sentry.service import kicks
from q2sentry.sources.feed import wire
from support.game import (
    FLAGGED_WITHIN_S,
    ON_SPEED,
    SPEEDING,
    Rig,
    bot_samples,
    in_event_loop,
    speeding,
)

AUTOMATIC = {"automatic": True, "sustained_s": 60}


@in_event_loop
async def test_by_default_nothing_is_done_and_nothing_is_claimed(tmp_path, caplog):
    caplog.set_level("DEBUG")
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        await rig.play_out(400)
        assert rig.record("bot")["alerting"]
        assert await rig.actions() == ["opened"]
        assert not any(isinstance(record, wire.Kick) for record in game.heard)
        assert "kick" not in caplog.text


@in_event_loop
async def test_a_kick_without_confirmation_is_not_called_one(tmp_path, monkeypatch):
    monkeypatch.setattr(kicks, "_WAIT_S", 0.5)
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.obeys_kicks = False
        game.join(0, "stubborn")
        await rig.run(1)
        with pytest.raises(Unconfirmed):
            await rig.during(rig.sidecar.bans.kick(rig.player("stubborn"), "admin", 5))
        assert await rig.actions() == ["kick unconfirmed"]
        assert rig.sidecar.bans.records() == []
        sent = [record for record in game.heard if isinstance(record, wire.Kick)]
        assert len(sent) > 1
        assert len(set(sent)) == 1


@in_event_loop
async def test_a_plain_kick_is_counted_and_bans_nobody(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "camper")
        await rig.run(1)
        await rig.during(rig.sidecar.bans.kick(rig.player("camper"), "admin", reason="camping"))
        assert (await rig.actions(), rig.sidecar.kicker.results) == (["kicked"], {"kicked": 1})
        [notice] = {each.notice for each in game.heard if isinstance(each, wire.Kick)}
        assert notice == b"You were kicked: camping"


@in_event_loop
async def test_a_kick_that_fails_is_tried_again_after_a_rest_and_no_sooner(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game._obey = lambda kick: game.tell(wire.KickResult(kick.kick_id, wire.KickOutcome.STAYED))
        game.join(0, "stubborn")
        await rig.run(1)
        await rig.during(rig.sidecar.bans.ban("stubborn", None, "", "admin"))
        for seconds, tries in [(4, 1), (3, 2)]:
            await rig.play_out(seconds)
            assert rig.sidecar.kicker.results == {"refused": tries}


@in_event_loop
async def test_a_newcomer_that_the_sidecar_has_not_seen_yet_stays(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "target")
        await rig.run(1)
        game.leave(0)
        game.join(0, "newcomer")
        with pytest.raises(Conflict, match="already left"):
            await rig.during(rig.sidecar.bans.kick(rig.player("target"), "admin"))
        assert game.seats[0].name == b"newcomer"


@in_event_loop
async def test_an_automatic_kick_waits_for_a_sustained_flag_and_the_ban_holds(tmp_path):
    async with Rig(tmp_path, kick=AUTOMATIC | {"ban_minutes": 10}) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples(), address="203.0.113.1")
        game.join(1, "housemate", address="203.0.113.1")
        await rig.play_out(FLAGGED_WITHIN_S + 70)
        record = rig.record("bot")
        assert not record["connected"]
        [flag] = [each for each in record["findings"] if each["detector"] == "movement"]
        assert 60 <= record["live_s"] - flag["live_s"] < 65
        assert await rig.actions() == ["opened", "banned", "kicked"]

        await rig.restart()
        await rig.run(2)
        game.join(0, "renamed", address="203.0.113.1")
        game.join(2, "stranger")
        await rig.play_out(3)
        assert set(game.seats) == {1, 2}

        await rig.run(600)
        game.join(0, "renamed", address="203.0.113.1")
        await rig.play_out(3)
        assert 0 in game.seats


@in_event_loop
async def test_an_automatic_kick_is_logged_under_the_case_that_led_to_it(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED | {"ban_minutes": 10}) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        game.seats[0].samples = speeding(bot_samples())
        await rig.play_out(20)
        assert [case.topic for case in rig.cases()] == ["movement", "speed"]
        [ban], [entry] = rig.sidecar.bans.all, await rig.sidecar.audit.latest(1)
        assert (entry.action, entry.case_id) == ("kicked", 2)
        assert (ban.case_id, ban.reason) == (2, rig.case(2).reason)


@in_event_loop
async def test_an_automatic_kick_waits_until_its_case_is_filed(tmp_path, monkeypatch):
    async with Rig(tmp_path, kick=AUTOMATIC | {"on_detectors": ["speed"]}) as rig:
        game = rig.plug_in()
        game.join(0, "speeder", SPEEDING)
        with monkeypatch.context() as busy:
            busy.setattr(rig.casework, "file_some", lambda: asyncio.sleep(0))
            await rig.play_out(70)
        assert game.seats
        await rig.play_out(2)
        assert await rig.actions() == ["opened", "kicked"]


@in_event_loop
async def test_an_allowlisted_player_is_reported_but_never_kicked_unlike_a_namesake(tmp_path):
    async with Rig(tmp_path, kick=AUTOMATIC) as rig:
        await rig.sidecar.allowlist.add("203.0.113.0/24", "", "admin")
        game = rig.plug_in()
        game.join(0, "regular", bot_samples(), address="::ffff:203.0.113.9")
        game.join(1, "regular", bot_samples(), address="192.0.2.61")
        for slot in (2, 3, 4):
            game.join(slot, f"idler{slot}")
        await rig.play_out(FLAGGED_WITHIN_S + 70)
        assert set(game.seats) == {0, 2, 3, 4}
        allowed = next(player for player in rig.engine.roster if player.slot == 0)
        assert rig.sidecar.record_of(allowed)["alerting"]
        with pytest.raises(Conflict, match="allowlist"):
            await rig.sidecar.bans.kick(allowed, "admin")
        with pytest.raises(Invalid, match="names cannot be allowed"):
            await rig.sidecar.allowlist.add("regular", "", "admin")


@in_event_loop
async def test_automatic_kicking_stops_itself_until_an_admin_resumes_it(tmp_path):
    async with Rig(tmp_path, kick=AUTOMATIC) as rig:
        game = rig.plug_in()
        for slot in range(3):
            game.join(slot, f"bot{slot}", bot_samples())
        game.join(3, "idler")
        await rig.play_out(FLAGGED_WITHIN_S + 70)
        assert len(game.seats) == 4
        assert "stopped itself" in str(rig.sidecar.problems())

        game.leave(1)
        game.leave(2)
        await rig.restart()
        await rig.play_out(70)
        assert set(game.seats) == {0, 3}
        await rig.sidecar.automatic_kicks.resume("arena", "admin")
        await rig.play_out(2)
        assert set(game.seats) == {3}


def test_the_rate_cap_is_per_server_and_hour():
    policy = Policy(Rules({}, automatic="on", max_per_hour=2))
    suspects = [Candidate(name, name, 100, kickable=True) for name in "abc"]
    assert policy.rule(Server("one", "one", 0), suspects, playing=16, now=0).kick == ["a", "b"]
    assert policy.rule(Server("one", "one", 0), suspects[2:], playing=14, now=3599).kick == []
    assert policy.rule(Server("two", "two", 0), suspects[2:], playing=14, now=3599).kick == ["c"]
    assert policy.rule(Server("one", "one", 0), suspects[2:], playing=14, now=3600).kick == ["c"]


@pytest.mark.parametrize("restart", [None, "clean", "crash"])
@in_event_loop
async def test_a_ban_spares_the_housemate_through_reloads(tmp_path, restart):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot, name in enumerate(["cheat", "housemate"]):
            game.join(slot, name, address="203.0.113.1")
        await rig.run(2)
        await rig.during(rig.sidecar.bans.kick(rig.player("cheat"), "admin", 60))
        if restart:
            await rig.restart(crash=restart == "crash")
            await rig.play_out(3)
        for _ in range(2):
            game = rig.reload(game)
            for slot, name in [(0, "cheat"), (2, "new name"), (3, "housemate")]:
                game.join(slot, name, address="203.0.113.1")
            await rig.play_out(5)
            assert set(game.seats) == {1}


@pytest.mark.parametrize("reloaded", [False, True])
@pytest.mark.parametrize("second_port", [1, 2])
@in_event_loop
async def test_a_halt_stays_on_its_server_whichever_is_heard_first(tmp_path, second_port, reloaded):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        first, second = rig.plug_in(port=1), rig.plug_in(port=second_port)
        await rig.run(2)
        for slot in range(2):
            first.join(slot, f"speeder{slot}", SPEEDING)
        await rig.play_out(10)
        assert rig.sidecar.policy.halted == {"arena"}
        first.leave(1)
        rig.plugins.reverse()
        await rig.restart(crash=True)
        if reloaded:
            rig.plugins.clear()
            second, first = rig.plug_in(port=second_port), rig.plug_in(port=1)
            first.join(0, "speeder0", SPEEDING)
        second.join(0, "other", SPEEDING)
        await rig.play_out(20)
        assert 0 in first.seats
        # Twins that both reloaded unseen cannot be told apart, so both stay halted.
        assert (0 in second.seats) == (reloaded and second_port == 1)


@in_event_loop
async def test_a_kick_that_a_restart_of_the_game_cuts_off_says_so(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.obeys_kicks = False
        game.join(0, "target")
        await rig.run(1)
        kick = asyncio.ensure_future(rig.sidecar.bans.kick(rig.player("target"), "admin"))
        await asyncio.sleep(0)
        game = rig.reload(game)
        with pytest.raises(Unconfirmed, match="the game restarted"):
            await rig.during(kick)
        await rig.play_out(2)
        assert 0 in game.seats
