import asyncio
import ipaddress
import random
import sys

import pytest

from q2sentry.moderation.allowlist import Allowance, Allowlist
from q2sentry.moderation.networks import NetworkMap, is_wide, parse_network
from q2sentry.moderation.refusals import Conflict, NotFound, Unconfirmed
from q2sentry.service import kicks
from support.game import IDLE, ON_SPEED, SPEEDING, Rig, in_event_loop

HOME = "203.0.113.1"


async def household(rig, samples=SPEEDING):
    game = rig.plug_in()
    game.join(0, "cheat", samples, address=HOME)
    game.join(1, "housemate", address=HOME)
    game.join(2, "neighbour", address="203.0.113.2")
    await rig.run(5)
    return game


@pytest.mark.parametrize(
    ("target", "stay"),
    [
        ("cheat", {1, 2}),
        ("CHEAT", {1, 2}),
        ("1", {1, 2}),
        ("case 1", {1, 2}),
        (HOME, {2}),
        ("203.0.113.9/24", set()),
    ],
)
@in_event_loop
async def test_a_ban_removes_whom_its_preview_names(tmp_path, target, stay):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        preview = await rig.sidecar.bans.preview(target)
        assert "housemate" in {visit["name"] for visit in preview["visits"]}
        assert rig.banned() == {}
        done = await rig.ban(target, reason="speed")
        assert (done["kicked"], done["ends_at"]) == (preview["would_kick"], None)
        await rig.restart(crash=True)
        game.join(5, "new name", address=HOME)
        await rig.play_out(4)
        assert set(game.seats) == stay

        await rig.sidecar.bans.lift(target, "admin")
        game.join(5, "new name", address=HOME)
        await rig.play_out(2)
        assert 5 in game.seats


@pytest.mark.parametrize("by", ["name", "id", "case"])
@in_event_loop
async def test_somebody_long_gone_can_be_banned(tmp_path, by):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        target = {"name": "cheat", "id": rig.player("cheat").id, "case": "#1"}[by]
        game.leave(0)
        game.join(3, "cheater's friend")
        await rig.run(2)
        rig.engine.roster.forget(rig.player("cheat"))
        assert (await rig.ban(target, 60))["name"] == "cheat"
        game.join(0, "cheat", address=HOME)
        await rig.play_out(2)
        assert (list(rig.banned()), set(game.seats)) == ([HOME], {1, 2, 3})


@in_event_loop
async def test_a_cases_ban_lets_an_unflagged_connection_finish_but_not_return(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.join(0, "cheat", address=HOME)
        await rig.run(1)
        assert (await rig.ban("1"))["kicked"] == []
        game = rig.reload(game)
        await rig.play_out(3)
        assert set(game.seats) == {1, 2}


@in_event_loop
async def test_the_allowlist_beats_a_ban_for_as_long_as_it_holds(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await rig.sidecar.allowlist.add(HOME, "", "admin")
        with pytest.raises(Conflict, match="allowlist"):
            await rig.ban("cheat")
        await rig.ban("203.0.113.0/24")
        assert set(game.seats) == {0, 1}
        with pytest.raises(NotFound, match=r"part of 203\.0\.113\.0/24"):
            await rig.sidecar.bans.lift(HOME, "admin")
        await rig.sidecar.allowlist.remove(HOME, "admin")
        await rig.play_out(2)
        assert not game.seats


@in_event_loop
async def test_a_kick_never_shortens_a_ban(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await rig.ban("cheat")
        await rig.during(rig.sidecar.bans.kick(rig.player("housemate"), "admin", 5))
        game.join(1, "housemate", address=HOME)
        await rig.play_out(2)
        assert (rig.banned(), set(game.seats)) == ({HOME: None}, {2})


@in_event_loop
async def test_a_kick_that_is_answered_late_never_shortens_a_newer_ban(tmp_path, monkeypatch):
    monkeypatch.setattr(kicks, "_WAIT_S", 0.25)
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.obeys_kicks = False
        with pytest.raises(Unconfirmed):
            await rig.during(rig.sidecar.bans.kick(rig.player("cheat"), "admin", 5))
        await rig.ban(HOME)
        game.obeys_kicks = True
        await rig.play_out(10)
        game.join(1, "housemate", address=HOME)
        await rig.play_out(2)
        assert (rig.banned(), set(game.seats)) == ({HOME: None}, {2})


@in_event_loop
async def test_two_from_one_address_who_are_kicked_at_once_both_stay_out(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED | {"ban_minutes": 60}) as rig:
        game = rig.plug_in()
        for slot in range(4):
            game.join(slot, f"player{slot}", SPEEDING if slot < 2 else IDLE, address=HOME)
        await rig.play_out(20)
        game = rig.reload(game)
        for slot in range(2):
            game.join(slot, f"player{slot}", address=HOME)
        await rig.play_out(3)
        assert set(game.seats) == {2, 3}


@pytest.mark.parametrize("how", ["kick", "ban", "ban after they left"])
@in_event_loop
async def test_a_second_ban_leaves_the_pass_of_a_housemate_who_is_away(tmp_path, how):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.join(3, "accomplice", address=HOME)
        await rig.run(1)
        await rig.ban("cheat", 1)
        game.leave(1)
        if how == "ban after they left":
            game.leave(3)
        await rig.run(1)
        if how == "kick":
            await rig.during(rig.sidecar.bans.kick(rig.player("accomplice"), "admin", 5))
        else:
            await rig.ban("accomplice", 5)
        for slot, name in [(0, "cheat"), (1, "housemate"), (3, "accomplice")]:
            game.join(slot, name, address=HOME)
        await rig.play_out(2)
        assert (rig.banned(), set(game.seats)) == ({HOME: 298}, {1, 2})


@in_event_loop
async def test_a_new_name_that_is_taken_for_a_housemate_does_not_get_their_pass(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await rig.ban("cheat")
        for _ in range(2):
            game.join(1, "housemate", address=HOME)
            await rig.play_out(10)
        housemate = rig.player("housemate")
        game.join(1, "new name", address=HOME)
        await rig.play_out(3)
        assert (rig.player("new name"), set(game.seats)) == (housemate, {2})


@in_event_loop
async def test_a_ban_spares_nobody_who_had_already_left(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.leave(1)
        await rig.run(1)
        await rig.ban("cheat")
        game.join(1, "housemate", address=HOME)
        await rig.play_out(3)
        assert set(game.seats) == {2}


@in_event_loop
async def test_an_ipv6_ban_covers_the_subscribers_network(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        await rig.ban("2001:db8:0:1::5")
        game.join(0, "same", address="2001:db8:0:1::6")
        game.join(1, "other", address="2001:db8:0:2::5")
        await rig.play_out(2)
        assert set(game.seats) == {1}
        await rig.sidecar.bans.lift("2001:db8:0:1::5", "admin")
        assert rig.banned() == {}


@in_event_loop
async def test_an_ipv6_network_holds_no_ipv4_player(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        preview = await rig.sidecar.bans.preview("::1")
        assert (preview["address"], preview["visits"], preview["would_kick"]) == ("::/64", [], [])
        await rig.ban("::1")
        await rig.sidecar.allowlist.add("::/0", "", "admin", confirm=True)
        assert not rig.record("cheat")["allowlisted"]
        await rig.sidecar.allowlist.remove("::/0", "admin")
        await rig.play_out(2)
        assert len(game.seats) == 3


@pytest.mark.parametrize("network", ["0.0.0.0/0", "198.51.100.7/2", "::/0", "::ffff:0:0/96"])
@in_event_loop
async def test_a_wide_network_must_be_confirmed(tmp_path, network):
    async with Rig(tmp_path) as rig:
        for act in (
            lambda **given: rig.import_bans(f"addban {network}", **given),
            lambda **given: rig.ban(network, **given),
            lambda **given: rig.sidecar.allowlist.add(network, "", "admin", **given),
        ):
            if rig.banned():
                await rig.sidecar.bans.lift(network, "admin")
            before = await rig.actions()
            with pytest.raises(Conflict, match="confirm it"):
                await act()
            assert await rig.actions() == before
            await act(confirm=True)
            assert len(rig.banned()) + len(rig.sidecar.allowlist.entries) == 1


def test_a_lan_or_a_providers_block_needs_no_confirming():
    usual = ["10.0.0.0/8", "127.0.0.0/8", "fd00::/8", "203.0.0.0/16", "2001:db8::/48"]
    assert not any(is_wide(parse_network(each)) for each in usual)


def test_a_look_up_finds_what_a_scan_would():
    dice, table = random.Random(1), NetworkMap()
    networks = {
        ipaddress.ip_network((dice.getrandbits(12), dice.randint(20, 32)), strict=False)
        for _ in range(300)
    }
    for network in networks:
        table.put(network, network)
    for network in dice.sample(sorted(networks), 100):
        table.remove(network)
        networks.remove(network)
    for address in (ipaddress.ip_address(dice.getrandbits(13)) for _ in range(300)):
        assert set(table.covering(str(address))) == {n for n in networks if address in n}
    assert table.covering("::1") == table.covering("") == []


def test_a_full_allowlist_takes_no_more_steps_to_ask_than_a_short_one():
    def steps(entries):
        networks = (f"10.{number // 250}.{number % 250}.0/24" for number in range(entries))
        allowlist, taken = Allowlist(Allowance(each, "", 0, "") for each in networks), []
        assert allowlist.covers("10.0.0.9") and not allowlist.covers("203.0.113.9")
        sys.setprofile(lambda *event: taken.append(event))
        try:
            allowlist.covers("203.0.113.9")
        finally:
            sys.setprofile(None)
        return len(taken)

    assert steps(1000) == steps(1)


@in_event_loop
async def test_a_kick_that_a_stalled_game_carries_out_late_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(kicks, "_WAIT_S", 0.25)
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        rig.plugins.clear()
        with pytest.raises(Unconfirmed):
            await rig.sidecar.bans.kick(rig.player("cheat"), "admin", 5)
        await rig.run(15)
        rig.plugins.append(game)
        await rig.play_out(3)
        assert (await rig.actions())[1:] == ["kick unconfirmed", "banned", "kicked"]
        assert (list(rig.banned()), set(game.seats)) == ([HOME], {1, 2})


@in_event_loop
async def test_resuming_while_most_are_still_flagged_is_refused_with_the_reason(tmp_path):
    async with Rig(tmp_path, kick={"automatic": True, "on_detectors": ["speed"]}) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, f"speeder{slot}", SPEEDING)
        await rig.run(6)
        with pytest.raises(Conflict, match="2 of 2 players on 'arena' are still flagged"):
            await rig.sidecar.automatic_kicks.resume("arena", "admin")
        await rig.casework.decide(1, "dismissed", "admin")
        await rig.sidecar.automatic_kicks.resume("arena", "admin")
        await rig.run(2)
        assert not rig.sidecar.policy.halted


@pytest.mark.parametrize("target", ["cheat", "case 1", HOME, f"{HOME}:27901"])
@in_event_loop
async def test_changing_a_ban_keeps_its_name_case_reason_and_housemates(tmp_path, target):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await rig.ban("case 1", 60, "too fast")
        longer = await rig.ban(target)
        assert (longer["ends_at"], longer["name"], longer["case_id"]) == (None, "cheat", 1)
        assert (longer["reason"], set(game.seats)) == ("too fast", {1, 2})

        before = await rig.actions()
        with pytest.raises(Conflict, match=r"banned permanently, by admin\. This shortens"):
            await rig.ban(target, 1440)
        assert (rig.banned(), await rig.actions()) == ({HOME: None}, before)
        assert (await rig.ban(target, reason="aim", keep_end=True))["reason"] == "aim"
        await rig.ban(target, 1440, confirm=True)
        await rig.restart(crash=True)
        [ban] = rig.sidecar.bans.records()
        assert (ban["seconds_left"], ban["reason"], ban["case_id"]) == (86_400, "aim", 1)

        await rig.sidecar.bans.lift(HOME, "another admin")
        with pytest.raises(Conflict, match="no longer banned"):
            await rig.ban(target, keep_end=True)


@in_event_loop
async def test_of_two_bans_at_once_the_shorter_does_not_win(tmp_path):
    async with Rig(tmp_path) as rig:
        bans = [rig.sidecar.bans.ban(HOME, minutes, "", "admin") for minutes in (None, 5)]
        _, second = await asyncio.gather(*bans, return_exceptions=True)
        assert ("shortens" in str(second), rig.banned()) == (True, {HOME: None})


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("how", ["reconnect", "new name", "map"])
@in_event_loop
async def test_a_cases_ban_shows_who_is_there_now_and_can_remove_them(tmp_path, how, at_once):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.seats[0].samples = IDLE
        name = "innocent" if how == "new name" else "cheat"
        if how == "map":
            game = rig.reload(game)
        else:
            game.join(0, name, address=HOME)
        await rig.run(2)
        there = {p["name"]: p for p in (await rig.sidecar.bans.preview("case 1"))["would_stay"]}
        hints = {name: p["same_player"] or p["came_after_case"] for name, p in there.items()}
        assert hints == {name: True, "housemate": False}
        with pytest.raises(NotFound, match="has the id"):
            await rig.ban("case 1", remove=[rig.player("neighbour").id])
        if not at_once:
            assert len((await rig.ban("case 1"))["still_playing"]) == 2
        done = await rig.ban("case 1", remove=[there[name]["id"]])
        assert [player["name"] for player in done["kicked"]] == [name]
        game.join(0, name, address=HOME)
        await rig.play_out(2)
        assert set(game.seats) == {1, 2}


@pytest.mark.parametrize(
    ("address", "network"), [(HOME, "203.0.113.0/24"), ("2001:db8:0:1::5", "2001:db8::/48")]
)
@in_event_loop
async def test_the_ban_that_covers_an_address_is_found_and_named(tmp_path, address, network):
    def addresses(records):
        return [ban["address"] for ban in records]

    async with Rig(tmp_path) as rig:
        bans = rig.sidecar.bans
        await rig.ban(network)
        await rig.ban("192.0.2.1")
        assert addresses(bans.records(address)) == [network]
        assert addresses((await bans.preview(address))["bans"]) == [network]
        with pytest.raises(NotFound, match=f"as part of {network}"):
            await bans.lift(address, "admin")
        await rig.ban(address)
        assert len(bans.records(address)) == len(bans.records(network)) == 2
        assert addresses((await bans.lift(address, "admin"))["still_banned"]) == [network]


@pytest.mark.parametrize("lift", [True, False])
@pytest.mark.parametrize("target", ["case 1", "cheat", HOME, "a kick"])
@in_event_loop
async def test_dismissing_a_case_asks_about_its_ban(tmp_path, target, lift):
    async with Rig(tmp_path) as rig:
        await household(rig)
        if target == "a kick":
            await rig.during(rig.sidecar.bans.kick(rig.player("cheat"), "admin", 60, 1))
        else:
            await rig.ban(target)
        with pytest.raises(Conflict, match=f"case 1 has a ban: {HOME}"):
            await rig.sidecar.bans.dismiss(1, "admin")
        assert rig.case(1).status == "open"
        done = await rig.sidecar.bans.dismiss(1, "admin", lift=lift)
        assert (len(done["lifted"]), len(done["still_banned"])) == (lift, not lift)
        await rig.restart(crash=True)
        assert (rig.case(1).status, HOME in rig.banned()) == ("dismissed", not lift)
