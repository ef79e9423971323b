"""What holds automatic kicking back, through restarts and outages too."""

import pytest

from q2sentry.events import Goodbye, State
from q2sentry.moderation.refusals import NotFound
from support.game import IDLE, ON_SPEED, SPEEDING, Rig, in_event_loop


async def kicks_a_speeder(rig, game):
    game.join(9, "speeder", SPEEDING)
    await rig.play_out(20)
    if stayed := 9 in game.seats:
        game.leave(9)
    return not stayed


async def halt(rig, game):
    await rig.run(2)
    for slot in range(2):
        game.join(slot, f"speeder{slot}", SPEEDING)
    await rig.play_out(10)
    for slot in range(2):
        game.leave(slot)
    await rig.run(1)
    assert len(rig.sidecar.policy.halted) == 1


@in_event_loop
async def test_nobody_is_kicked_without_the_database(tmp_path):
    (tmp_path / "q2sentry.sqlite").write_text("not a database " * 100)
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        assert not await kicks_a_speeder(rig, rig.plug_in())
        assert await rig.actions() == ["opened"]


@in_event_loop
async def test_spectators_and_the_servers_own_bots_do_not_keep_a_halt_off(tmp_path):
    watching = IDLE.copy()
    watching["state"] = State.NOT_IN_PLAY
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        game = rig.plug_in()
        for slot in (2, 3):
            game.join(slot, "spectator", watching)
            game.join(slot + 2, "house bot", address="", server_bot=True)
        await halt(rig, game)
        assert (await rig.actions())[-1] == "halted automatic kicking"


@in_event_loop
async def test_the_servers_own_bots_bring_no_halt_on_even_where_they_alert(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED, alert_on_server_bots=True) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, "house bot", SPEEDING, address="", server_bot=True)
        assert await kicks_a_speeder(rig, game)
        assert (len(rig.cases()), set(game.seats)) == (3, {0, 1})


@in_event_loop
async def test_an_allowlisted_cheat_does_not_use_up_the_cap(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED | {"max_per_hour": 1}) as rig:
        await rig.sidecar.allowlist.add("192.0.2.1", "", "admin")
        game = rig.plug_in()
        game.join(0, "regular", SPEEDING, address="192.0.2.1")
        for slot in (1, 2):
            game.join(slot, "idler")
        await rig.play_out(10)
        assert await kicks_a_speeder(rig, game)


@in_event_loop
async def test_a_shared_halt_and_a_resumption_both_outlast_a_crash(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        await halt(rig, rig.plug_in(port=1))
        rig.plug_in(port=2)
        await rig.run(1)
        await rig.sidecar.automatic_kicks.resume("arena", "admin")
        await rig.restart(crash=True)
        assert rig.sidecar.policy.halted == {"arena#2"}
        with pytest.raises(NotFound, match="not halted"):
            await rig.sidecar.automatic_kicks.resume("arena", "admin")


@pytest.mark.parametrize("crash", [False, True])
@in_event_loop
async def test_the_hourly_cap_holds_across_a_restart(tmp_path, crash):
    async with Rig(tmp_path, kick=ON_SPEED | {"max_per_hour": 1}) as rig:
        game, other = rig.plug_in(), rig.plug_in("duel", port=2)
        assert await kicks_a_speeder(rig, game)
        await rig.restart(crash=crash)
        assert not await kicks_a_speeder(rig, game)
        assert await kicks_a_speeder(rig, other)
        rig.clock.seconds += 3600
        await rig.restart(crash=crash)
        assert await kicks_a_speeder(rig, game)


@pytest.mark.parametrize("second_port", [1, 2])
@pytest.mark.parametrize("halted", [0, 1])
@pytest.mark.parametrize("sidecar_too", [False, True])
@in_event_loop
async def test_a_halt_stays_on_its_server_after_days_of_silence(
    tmp_path, sidecar_too, halted, second_port
):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        games = [rig.plug_in(port=1), rig.plug_in(port=second_port)]
        await halt(rig, games[halted])
        await rig.sidecar.save()
        rig.plugins.clear()
        rig.clock.seconds += 3 * 86_400
        if sidecar_too:
            await rig.restart(crash=True)
        await rig.run(2)
        games = [rig.plug_in(port=second_port), rig.plug_in(port=1)][::-1]
        assert not await kicks_a_speeder(rig, games[halted])


@pytest.mark.parametrize("change", [{"port": 2}, {"host": "127.0.0.2"}, {"name": "duel"}])
@pytest.mark.parametrize("goodbye", [False, True])
@in_event_loop
async def test_a_halt_follows_a_server_that_moves_or_takes_a_new_name(tmp_path, goodbye, change):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        game = rig.plug_in(port=1)
        await halt(rig, game)
        if goodbye:
            game.tell(Goodbye())
            await rig.run(1)
        rig.plugins.clear()
        assert not await kicks_a_speeder(rig, rig.plug_in(**{"port": 1} | change))


@in_event_loop
async def test_a_halt_follows_containers_that_trade_their_addresses(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        first, _ = rig.plug_in(host="127.0.0.2"), rig.plug_in(host="127.0.0.3")
        await halt(rig, first)
        rig.plugins.clear()
        await rig.run(60)
        first, _ = rig.plug_in(host="127.0.0.3"), rig.plug_in(host="127.0.0.2")
        assert not await kicks_a_speeder(rig, first)


@in_event_loop
async def test_a_halt_spreads_to_no_server_that_can_be_told_apart(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED) as rig:
        first, running = rig.plug_in(port=1), rig.plug_in(port=2)
        await halt(rig, first)
        rig.plug_in(port=3)
        other_name = rig.plug_in("duel", port=4)
        for game in (rig.reload(running), other_name):
            assert await kicks_a_speeder(rig, game)
        assert rig.sidecar.policy.halted == {"arena", "arena#3"}


@pytest.mark.parametrize("addresses", [["192.0.2.1"] * 2, ["2001:db8::1", "2001:db8::2"] * 2])
@in_event_loop
async def test_one_households_clients_bring_no_halt_on(tmp_path, addresses):
    async with Rig(tmp_path, kick=ON_SPEED | {"max_per_hour": 9}) as rig:
        game = rig.plug_in()
        game.join(9, "honest")
        for slot, address in enumerate(addresses):
            game.join(slot, f"speeder{slot}", SPEEDING, address)
        await rig.play_out(20)
        assert (rig.sidecar.policy.halted, set(game.seats)) == (set(), {9})
