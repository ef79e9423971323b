"""Rules for each server, and the trial that shows whom automatic kicking would remove."""

import pytest

from q2sentry.base.errors import Q2SentryError
from q2sentry.service.rules import rules_of
from q2sentry.settings import load_settings
from support.game import SPEEDING, Rig, in_event_loop

KICKS = {"speed": "kick"}
TRIAL = {"automatic": "trial", "sustained_s": 5}


def tried(rig):
    return [each["name"] for each in rig.sidecar.automatic_kicks.report()["would_have_kicked"]]


async def speeder_stays(rig, *games):
    for number, game in enumerate(games):
        game.join(9, f"speeder{number}", SPEEDING, f"192.0.2.{number}")
    await rig.play_out(15)
    return [9 in game.seats for game in games]


@pytest.mark.parametrize(
    "settings",
    [
        {"kick": {"automatic": True}, "servers": {"LEAGUE": {"kick": {"automatic": False}}}},
        {"kick": {"automatic": True}, "servers": {"league": {"actions": {"speed": "alert"}}}},
        {"kick": {"automatic": True}, "servers": {"league": {"kick": {"automatic": "trial"}}}},
        {"kick": {}, "servers": {"public": {"kick": {"automatic": True}}}},
    ],
)
@in_event_loop
async def test_a_league_never_kicks_while_the_public_server_does(tmp_path, settings):
    kick = settings["kick"] | {"sustained_s": 5, "ban_minutes": 1}
    async with Rig(tmp_path, actions=KICKS, kick=kick, servers=settings["servers"]) as rig:
        games = rig.plug_in("public", 1), rig.plug_in("league", 2), rig.plug_in("league", 3)
        assert await speeder_stays(rig, *games) == [False, True, True]
        assert (len(rig.cases()), list(rig.banned())) == (3, ["192.0.2.0"])
        assert rig.sidecar.automatic_kicks.problems() == []


@in_event_loop
async def test_a_server_can_only_show_what_the_others_alert_on(tmp_path):
    async with Rig(tmp_path, servers={"practice": {"actions": {"speed": "show"}}}) as rig:
        await speeder_stays(rig, rig.plug_in("practice", 1), rig.plug_in("public", 2))
        assert [case.server for case in rig.cases()] == ["public"]


@in_event_loop
async def test_a_misspelt_server_is_reported_where_it_would_be_kicked_on(tmp_path):
    servers = {"leage": {"kick": {"automatic": False}}}
    async with Rig(tmp_path, kick={"automatic": True}, servers=servers) as rig:
        rig.plug_in("league")
        await rig.run(1)
        [problem] = rig.sidecar.problems()
        assert "'leage', which has not been seen, while automatic kicking is on" in problem
        assert rig.sidecar.status()["kicking"] == "off for leage, and on elsewhere"


@in_event_loop
async def test_a_trial_names_just_those_whom_kicking_removes(tmp_path):
    async def evening(folder, mode):
        folder.mkdir()
        kick = TRIAL | {"automatic": mode, "max_per_hour": 3}
        async with Rig(folder, actions=KICKS, kick=kick) as rig:
            await rig.sidecar.allowlist.add("192.0.2.1", "", "admin")
            game = rig.plug_in()
            game.join(10, "honest")
            game.join(0, "regular", SPEEDING, "192.0.2.1")
            await rig.play_out(15)
            game.leave(0)
            # Left in the game by a trial, these would soon be most of the server.
            for slot in range(1, 5):
                game.join(slot, f"speeder{slot}", SPEEDING)
                await rig.play_out(15)
            gone = [f"speeder{slot}" for slot in range(1, 5) if slot not in game.seats]
            return gone, tried(rig)[::-1], rig.sidecar.status()["automatic_kicking"]

    three = ["speeder1", "speeder2", "speeder3"]
    assert await evening(tmp_path / "on", True) == (three, [], True)
    assert await evening(tmp_path / "trial", "trial") == ([], three, False)


@in_event_loop
async def test_a_trial_lists_a_case_once_with_its_decision_and_bans_nobody(tmp_path):
    async with Rig(tmp_path, actions=KICKS, kick=TRIAL | {"ban_minutes": 5}) as rig:
        game = rig.plug_in()
        assert await speeder_stays(rig, game) == [True]
        await rig.restart()
        await rig.play_out(15)
        await rig.casework.decide(1, "dismissed", "Ann")
        assert await rig.actions() == ["opened", "would have kicked", "dismissed"]
        decisions = rig.sidecar.automatic_kicks.report()["decisions"]
        assert (decisions, rig.banned()) == ({"confirmed": 0, "dismissed": 1, "open": 0}, {})


@in_event_loop
async def test_turning_it_on_after_a_trial_kicks_those_that_it_listed(tmp_path):
    async with Rig(tmp_path, actions=KICKS, kick=TRIAL | {"max_per_hour": 1}) as rig:
        game = rig.plug_in()
        await speeder_stays(rig, game)
        on = rig.settings.kick.model_copy(update={"automatic": True})
        rig.settings = rig.settings.model_copy(update={"kick": on})
        await rig.restart()
        await rig.play_out(15)
        assert (game.seats, tried(rig)) == ({}, ["speeder0"])


@in_event_loop
async def test_a_trial_says_once_that_it_would_have_halted_and_leaves_no_halt(tmp_path):
    async with Rig(tmp_path, actions=KICKS, kick=TRIAL) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, f"speeder{slot}", SPEEDING)
        await rig.play_out(20)
        assert (await rig.actions())[2:] == ["would have halted"]
        assert rig.sidecar.policy.halted == set()


def test_a_servers_table_overrides_only_what_it_names(tmp_path, monkeypatch):
    (file := tmp_path / "s.toml").write_text(
        'kick = { automatic = "trial", ban_minutes = 5 }\nactions.speed = "kick"\n'
        '[servers."box.example:27910"]\nkick.automatic = true\nactions.aim.snap = "kick"\n'
    )
    monkeypatch.setenv("Q2SENTRY_SERVERS__LEAGUE__KICK__AUTOMATIC", "false")
    rules = rules_of(load_settings(file))
    own = rules.by_server["box.example:27910"]
    assert (own.ban_minutes, set(own.kicks_for)) == (5, {*rules.kicks_for, "aim.snap"})
    assert rules.summary() == "on for box.example:27910, off for league, and on trial elsewhere"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('kick.automatic = "maybe"', 'kick.automatic: must be true, false or "trial"'),
        ('servers.a.actions.sped = "kick"', "servers.a.actions: no detector is called 'sped'"),
        ("servers.a.automatic = false", "servers.a.automatic: no such setting"),
        ("servers = { a = {}, A = {} }", "differ only in case"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, said):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(Q2SentryError, match=said):
        load_settings(tmp_path / "s.toml")
