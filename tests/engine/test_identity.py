"""Who is who, over simulated servers."""

import itertools
import random

import pytest

from q2sentry.moderation.refusals import Conflict
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Drop
from support.game import FLAGGED_WITHIN_S, Rig, bot_samples, in_event_loop, person_samples


@in_event_loop
async def test_a_returning_bot_keeps_id_and_window_but_earns_its_flag_again(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        before = rig.record("bot")
        assert before["alerting"]

        game.leave(0)
        await rig.run(60)
        assert not rig.record("bot")["connected"]
        game.join(5, "bot", bot_samples(), address=before["address"])
        await rig.run(2)
        after = rig.record("bot")
        assert (after["id"], after["slot"], after["alerting"]) == (before["id"], 5, False)
        assert after["live_s"] > before["live_s"]

        await rig.run(FLAGGED_WITHIN_S)
        assert rig.record("bot")["alerting"]
        assert list(rig.casework.book.by_id) == [before["case"]]


@in_event_loop
async def test_a_reload_keeps_the_server_and_its_players_even_without_a_goodbye(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "regular")
        await rig.run(10)
        before = rig.record("regular")
        rig.plugins.clear()
        rig.plug_in().join(0, "regular")
        await rig.run(10)
        assert [server.name for server in rig.engine.servers] == ["arena"]
        assert (rig.record("regular")["id"], rig.record("regular")["live_s"]) == (before["id"], 20)


@in_event_loop
async def test_only_the_same_address_and_name_within_ten_minutes_is_the_same_player(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "ann", address="203.0.113.1")
        game.join(1, "ann", address="203.0.113.1")
        await rig.run(1)
        game.leave(0)
        game.join(2, "ann", address="203.0.113.2")
        game.join(3, "bob", address="203.0.113.1")
        await rig.run(1)
        first_four = set(rig.engine.roster.by_id)
        assert len(first_four) == 4
        await rig.run(601)
        assert len(rig.engine.roster.by_id) == 3
        game.join(0, "ann", address="203.0.113.1")
        await rig.run(1)
        assert rig.player("ann").id not in first_four


@in_event_loop
async def test_a_lost_leave_heals_and_a_slots_new_owner_inherits_nothing(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        game.join(1, "quitter")
        await rig.run(FLAGGED_WITHIN_S)
        game.leave(0, announced=False)
        game.leave(1, announced=False)
        game.join(0, "newcomer", address="203.0.113.99")
        await rig.run(12)
        assert [player.name for player in rig.engine.roster if player.connected] == ["newcomer"]
        assert (rig.record("newcomer")["live_s"], rig.record("newcomer")["case"]) == (12, None)


@in_event_loop
async def test_two_servers_with_one_name_stay_apart(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.plug_in(port=1).join(0, "one")
        rig.plug_in(port=2).join(0, "two")
        await rig.run(3)
        assert [rig.record(name)["server"] for name in ("one", "two")] == ["arena", "arena#2"]


@in_event_loop
async def test_a_bot_is_flagged_through_loss_duplicates_and_reordering(tmp_path):
    chance = random.Random(2)

    def bad_network(arrivals):
        kept = [arrival for arrival in arrivals if chance.random() > 0.1]
        kept += chance.sample(kept, len(kept) // 5)
        return chance.sample(kept, len(kept))

    async with Rig(tmp_path) as rig:
        rig.plug_in().join(0, "bot", bot_samples())
        rig.network = bad_network
        await rig.run(2 * FLAGGED_WITHIN_S)
        assert rig.record("bot")["verdict"] == "bot"
        assert 0.05 < rig.sidecar.status()["servers"][0]["feed_loss"] < 0.15


@in_event_loop
async def test_past_the_limits_newcomers_are_refused_and_the_admin_is_told(tmp_path):
    async with Rig(tmp_path, limits={"servers": 1, "players": 2}) as rig:
        game = rig.plug_in()
        rig.plug_in("second", port=2)
        for slot in range(3):
            game.join(slot, f"player{slot}")
        await rig.run(3)
        assert [player.name for player in rig.engine.roster] == ["player0", "player1"]
        assert rig.sidecar.feed.dropped(Drop.TOO_MANY_SERVERS)
        problems = " ".join(rig.sidecar.problems())
        assert "limits.servers" in problems
        assert "limits.players" in problems

        game.leave(0)
        await rig.run(3)
        assert [player.name for player in rig.engine.roster] == ["player1", "player2"]


@in_event_loop
async def test_seeing_nothing_never_looks_healthy(tmp_path):
    async with Rig(tmp_path) as rig:
        assert "no game server" in rig.sidecar.problems()[0]
        rig.plug_in().join(0, "somebody")
        await rig.run(2)
        assert rig.sidecar.problems() == []
        rig.plugins.clear()
        rig.plug_in("rerelease", observing=False)
        rig.plug_in("stranger", key=bytes(32))
        await rig.run(40)
        problems = " ".join(rig.sidecar.problems())
        assert all(words in problems for words in ("silent", "cannot read", "wrong key"))
        assert not rig.record("somebody")["connected"]

        await rig.restart()
        assert "server 'arena' has been silent" in " ".join(rig.sidecar.problems())


@in_event_loop
async def test_the_plugin_is_told_each_verdict(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        game.join(1, "idler")
        await rig.run(FLAGGED_WITHIN_S)
        told = [record for record in game.heard if isinstance(record, wire.Verdicts)][-1]
        assert [wire.VERDICT_WORDS[word] for _, word, _ in told.entries] == ["bot", "undecided"]


@in_event_loop
async def test_containers_with_one_name_and_port_are_each_a_server(tmp_path):
    async with Rig(tmp_path) as rig:
        games = [rig.plug_in() for _ in range(3)]
        for game in games:
            game.join(0, "bot", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        names = ["arena", "arena#2", "arena#3"]
        assert sorted({case.server for case in rig.cases()}) == names
        assert rig.engine.used["samples"] == 3 * 10 * FLAGGED_WITHIN_S
        before = {player.id: player.server_name for player in rig.engine.roster}
        rig.reload(games[1], goodbye=False)
        await rig.run(5)
        rig.reload(games[0])
        await rig.run(5)
        assert {p.id: p.server_name for p in rig.engine.roster if p.connected} == before
        assert [server.name for server in rig.engine.servers] == names


async def hop(rig, game, samples, names, seconds=300):
    """Reconnects every 30 to 40 s, and returns the share of the last minute that alerted."""
    chance, played, alerted = random.Random(1), 0, []
    while played < seconds:
        game.join(0, next(names), samples[10 * played :], address="203.0.113.1")
        for _ in range(chance.randint(30, 40)):
            await rig.run(1)
            played += 1
            alerted.append(rig.sidecar.record_of(game_player(rig))["alerting"])
    return sum(alerted[-60:]) / 60


def game_player(rig):
    return next(player for player in rig.engine.roster if player.connected)


NAMES = {
    "one name": lambda: itertools.repeat("hopper"),
    "new names": lambda: map(str, itertools.count()),
}


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("which", range(3))
@in_event_loop
async def test_a_bot_that_keeps_reconnecting_alerts_but_is_never_kicked(tmp_path, which, names):
    # The second opinion is quick enough to flag most single visits, and would hide this check.
    kick = {"automatic": True, "sustained_s": 5}
    async with Rig(tmp_path, kick=kick, alert_on_detectors=["movement"]) as rig:
        game = rig.plug_in()
        assert await hop(rig, game, bot_samples(which), NAMES[names](), seconds=240) == 1
        [case] = [case for case in rig.cases() if case.detector == "movement"]
        assert "short visits" in case.reason
        assert len((await rig.casework.track(case))[0]) >= 450
        assert "kicked" not in await rig.actions()
        with pytest.raises(Conflict):
            rig.accused(case)


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("after_a_bot", [False, True])
@in_event_loop
async def test_a_person_who_keeps_reconnecting_raises_nothing(tmp_path, after_a_bot, names):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        if after_a_bot:
            game.join(0, "hopper", bot_samples(), address="203.0.113.1")
            await rig.run(300)
        before = rig.casework.findings_made.total()
        assert await hop(rig, game, person_samples(), NAMES[names](), seconds=200) == 0
        assert rig.casework.findings_made.total() == before
