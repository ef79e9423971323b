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


async def ban(rig, target, minutes=None, reason="", **options):
    return await rig.during(rig.sidecar.banning.ban(target, minutes, reason, "admin", **options))


def banned(rig):
    return {each["address"]: each["seconds_left"] for each in rig.sidecar.access.ban_records()}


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
        ("CH", {1, 2}),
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
        preview = await rig.sidecar.banning.preview(target)
        assert "housemate" in {visit["name"] for visit in preview["visits"]}
        assert banned(rig) == {}
        done = await ban(rig, target, reason="speed")
        assert (done["kicked"], done["ends_at"]) == (preview["would_kick"], None)
        await rig.restart(crash=True)
        game.join(5, "new name", address=HOME)
        await rig.play_out(4)
        assert set(game.seats) == stay

        await rig.sidecar.banning.unban(target.replace("CH", "CHEAT"), "admin")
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
        assert (await ban(rig, target, 60))["name"] == "cheat"
        game.join(0, "cheat", address=HOME)
        await rig.play_out(2)
        assert (list(banned(rig)), set(game.seats)) == ([HOME], {1, 2, 3})


@in_event_loop
async def test_a_name_from_two_addresses_bans_nobody(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.join(3, "cheat")
        game.join(4, "99")
        await rig.run(1)
        with pytest.raises(Conflict, match="fits 2 players"):
            await ban(rig, "cheat")
        with pytest.raises(NotFound):
            await ban(rig, "99")
        rig.plugins.clear()
        await rig.run(640)
        with pytest.raises(Conflict, match="Give the address"):
            await ban(rig, "cheat")


@in_event_loop
async def test_a_cases_ban_lets_an_unflagged_connection_finish_but_not_return(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.join(0, "cheat", address=HOME)
        await rig.run(1)
        assert (await ban(rig, "1"))["kicked"] == []
        game = rig.reload(game)
        await rig.play_out(3)
        assert set(game.seats) == {1, 2}


@in_event_loop
async def test_the_allowlist_beats_a_ban_for_as_long_as_it_holds(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await rig.sidecar.access.allow(HOME, "", "admin")
        with pytest.raises(Conflict, match="allowlist"):
            await ban(rig, "cheat")
        await ban(rig, "203.0.113.0/24")
        assert set(game.seats) == {0, 1}
        with pytest.raises(NotFound, match=r"part of 203\.0\.113\.0/24"):
            await rig.sidecar.banning.unban(HOME, "admin")
        await rig.sidecar.access.disallow(HOME, "admin")
        await rig.play_out(2)
        assert not game.seats


@in_event_loop
async def test_a_kick_never_shortens_a_ban(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await ban(rig, "cheat")
        await rig.during(rig.sidecar.kicker.kick(rig.player("housemate"), "admin", 5))
        game.join(1, "housemate", address=HOME)
        await rig.play_out(2)
        assert (banned(rig), set(game.seats)) == ({HOME: None}, {2})


@in_event_loop
async def test_a_kick_that_is_answered_late_never_shortens_a_newer_ban(tmp_path, monkeypatch):
    monkeypatch.setattr(kicks, "_WAIT_S", 0.25)
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        game.obeys_kicks = False
        with pytest.raises(Unconfirmed):
            await rig.during(rig.sidecar.kicker.kick(rig.player("cheat"), "admin", 5))
        await ban(rig, HOME)
        game.obeys_kicks = True
        await rig.play_out(10)
        game.join(1, "housemate", address=HOME)
        await rig.play_out(2)
        assert (banned(rig), set(game.seats)) == ({HOME: None}, {2})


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
        await ban(rig, "cheat", 1)
        game.leave(1)
        if how == "ban after they left":
            game.leave(3)
        await rig.run(1)
        if how == "kick":
            await rig.during(rig.sidecar.kicker.kick(rig.player("accomplice"), "admin", 5))
        else:
            await ban(rig, "accomplice", 5)
        for slot, name in [(0, "cheat"), (1, "housemate"), (3, "accomplice")]:
            game.join(slot, name, address=HOME)
        await rig.play_out(2)
        assert (banned(rig), set(game.seats)) == ({HOME: 298}, {1, 2})


@in_event_loop
async def test_a_new_name_that_is_taken_for_a_housemate_does_not_get_their_pass(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        await ban(rig, "cheat")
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
        await ban(rig, "cheat")
        game.join(1, "housemate", address=HOME)
        await rig.play_out(3)
        assert set(game.seats) == {2}


@in_event_loop
async def test_an_ipv6_ban_covers_the_subscribers_network(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        await ban(rig, "2001:db8:0:1::5")
        game.join(0, "same", address="2001:db8:0:1::6")
        game.join(1, "other", address="2001:db8:0:2::5")
        await rig.play_out(2)
        assert set(game.seats) == {1}
        await rig.sidecar.banning.unban("2001:db8:0:1::5", "admin")
        assert banned(rig) == {}


@in_event_loop
async def test_an_ipv6_network_holds_no_ipv4_player(tmp_path):
    async with Rig(tmp_path) as rig:
        game = await household(rig)
        preview = await rig.sidecar.banning.preview("::1")
        assert (preview["address"], preview["visits"], preview["would_kick"]) == ("::/64", [], [])
        await ban(rig, "::1")
        await rig.sidecar.access.allow("::/0", "", "admin", confirm=True)
        assert not rig.record("cheat")["allowlisted"]
        await rig.sidecar.access.disallow("::/0", "admin")
        await rig.play_out(2)
        assert len(game.seats) == 3


@pytest.mark.parametrize("network", ["0.0.0.0/0", "198.51.100.7/2", "::/0", "::ffff:0:0/96"])
@in_event_loop
async def test_a_wide_network_must_be_confirmed(tmp_path, network):
    async with Rig(tmp_path) as rig:
        access, banning = rig.sidecar.access, rig.sidecar.banning
        for act in (
            lambda **given: banning.take_in(f"addban {network}", "admin", **given),
            lambda **given: ban(rig, network, **given),
            lambda **given: access.allow(network, "", "admin", **given),
        ):
            before = await rig.actions()
            with pytest.raises(Conflict, match="confirm it"):
                await act()
            assert await rig.actions() == before
            await act(confirm=True)
        assert (len(access.bans), len(access.allowlist)) == (1, 1)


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
            await rig.sidecar.kicker.kick(rig.player("cheat"), "admin", 5)
        await rig.run(15)
        rig.plugins.append(game)
        await rig.play_out(3)
        assert (await rig.actions())[1:] == ["kick unconfirmed", "banned", "kicked"]
        assert (list(banned(rig)), set(game.seats)) == ([HOME], {1, 2})


@in_event_loop
async def test_resuming_while_most_are_still_flagged_is_refused_with_the_reason(tmp_path):
    async with Rig(tmp_path, kick={"automatic": True, "on_detectors": ["speed"]}) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, f"speeder{slot}", SPEEDING)
        await rig.run(6)
        with pytest.raises(Conflict, match="2 of 2 players on 'arena' are still flagged"):
            await rig.sidecar.enforcer.resume("arena", "admin")
        await rig.casework.decide(1, "dismissed", "admin")
        await rig.sidecar.enforcer.resume("arena", "admin")
        await rig.run(2)
        assert not rig.sidecar.policy.halted
