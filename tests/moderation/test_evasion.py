"""Who may be a banned player come back."""

import csv
import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

from q2sentry.moderation.habits import HabitMeter, Habits
from q2sentry.moderation.likeness import Identity, Wanted, WantedList, hint
from q2sentry.sources.recordings.reading import read_recording
from support.game import ON_SPEED, SPEEDING, Rig, in_event_loop, mouse_commands

DAY_S = 86_400
ODD, DEFAULTS = Habits(29.23, 125), Habits(12.01, 62)
NAME, NETWORK = "the same name", "the same network"
STEP, RATE = "the same mouse step", "the same command rate"


@pytest.mark.parametrize(
    ("banned", "newcomer", "reasons"),
    [
        (("Speedy", "203.0.113.7"), ("[speedy]", "203.0.113.8"), [NAME, NETWORK]),
        (("Speedy", "203.0.113.7"), ("Speedy", "100.64.0.1"), [NAME]),
        (
            ("Speedy", "2001:db8:0:1::1"),
            ("Speedy2", "2001:db8:0:2::1"),
            ["a similar name", NETWORK],
        ),
        (("Speedy", "203.0.113.7", ODD), ("Bob", "203.0.113.8", ODD), [NETWORK, STEP, RATE]),
        (("Speedy", "203.0.113.7"), ("Speedy2", "100.64.0.1"), None),
        (("Speedy", "203.0.113.7", DEFAULTS), ("Bob", "203.0.113.8", DEFAULTS), None),
        (("Speedy", "203.0.113.7", ODD), ("Bob", "100.64.0.1", ODD), None),
        (("Speedy", "203.0.113.7", ODD), ("Bob", "203.0.113.7", Habits(20.02, 125)), None),
        (("Player", "203.0.113.7"), ("Player", "203.0.113.8"), None),
        (("unnamed", "203.0.113.7"), ("unnamed1", "203.0.113.8"), None),
    ],
)
def test_what_is_enough_for_a_hint(banned, newcomer, reasons):
    wanted, who = Wanted("a", banned[0], 2, 0, (Identity("a", *banned),)), Identity("b", *newcomer)
    found = hint(who, wanted, math.inf)
    assert (found and found.reasons) == reasons
    assert not reasons or WantedList([wanted]).near(who) == [wanted]


def test_the_mouse_step_of_real_clients(shared):
    with (shared / "clients" / "index.csv").open() as index:
        honest = [row for row in csv.DictReader(index) if row["truth"] == "honest"]
    for row in honest:
        [track] = read_recording(shared / "clients" / row["file"]).tracks
        meter, rows = HabitMeter(1), np.zeros(len(track.commands), np.intp)
        meter.observe(SimpleNamespace(command_rows=rows, commands=track.commands))
        given = re.search(r"(?<!\w)sensitivity ([\d.]+)", row["settings"])
        step = float(given[1] if given else 3) * 0.022 * 65536 / 360
        off_the_grid = re.search("m_accel|m_filter|joy_", row["settings"])
        expected = None if off_the_grid else pytest.approx(step, rel=0.002)
        assert meter.of(0).mouse_step == expected, row["file"]


async def banned_cheat(rig, **seat):
    game, told = rig.plug_in(), []
    game.join(0, "Speedy", SPEEDING, "203.0.113.7", **seat)
    await rig.run(15)
    await rig.ban("case 1")
    await rig.run(2)
    rig.sidecar.evasion.tell = lambda player, _, said: told.append((player.name, said))
    return game, told


def hints(rig, name):
    return [(each["case_id"], each["reasons"]) for each in rig.record(name)["may_be"]]


@in_event_loop
async def test_a_banned_player_on_the_next_address_is_told_of_once_and_never_kicked(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED | {"sustained_s": 20}) as rig:
        game, told = await banned_cheat(rig)
        game.join(0, "Speedy", address="203.0.113.8")
        game.join(1, "neighbour", address="203.0.113.9")
        await rig.run(3)
        game = rig.reload(game)
        await rig.play_out(40)
        assert (hints(rig, "Speedy"), hints(rig, "neighbour")) == ([(1, [NAME, NETWORK])], [])
        [(name, said)] = told
        assert name == "Speedy" and "may be the player of case 1" in said and "203." not in said
        assert sorted(game.seats) == [0, 1]

        await rig.restart()
        await rig.run(15)
        assert hints(rig, "Speedy") and (await rig.actions()).count("saw a likeness") == 1
        await rig.sidecar.bans.dismiss(1, "admin", lift=True)
        await rig.run(1)
        assert not hints(rig, "Speedy")


@in_event_loop
async def test_habits_show_through_a_new_name_and_expire_with_the_address(tmp_path):
    async def hints_on_newcomers(first):
        for slot, (name, settings) in enumerate({"odd": (7.3, 12), "usual": (3, 6)}.items()):
            commands = mouse_commands(*settings, seed=first + slot)
            game.join(
                slot, f"{name}{first}", address=f"203.0.113.{first + slot}", commands=commands
            )
        await rig.run(25)
        return [hints(rig, f"{name}{first}") for name in ("odd", "usual")]

    async def days_pass(days):
        for slot in list(game.seats):
            game.leave(slot)
        await rig.run(1)
        rig.clock.seconds += days * DAY_S
        await rig.run(1)
        await rig.restart()
        await rig.sidecar.purge()

    async with Rig(tmp_path, retention={"address_days": 5}) as rig:
        game, _ = await banned_cheat(rig, commands=mouse_commands(7.3, 12))
        await days_pass(4)
        assert await hints_on_newcomers(20) == [[(1, [NETWORK, STEP, RATE])], []]
        await days_pass(6)
        assert not await rig.sidecar.database.read(
            lambda database: database.execute("SELECT * FROM habits").fetchall()
        )
        assert await hints_on_newcomers(30) == [[], []] and rig.banned()


@in_event_loop
async def test_a_regular_whose_name_the_cheat_copied_gets_no_hint(tmp_path):
    async with Rig(tmp_path) as rig:
        elsewhere = rig.plug_in("other", 27911)
        elsewhere.join(0, "Speedy", address="100.64.0.1")
        await rig.run(2)
        elsewhere.leave(0)
        await rig.run(1)
        rig.clock.seconds += DAY_S
        game, told = await banned_cheat(rig)
        game.join(0, "Speedy", address="100.64.0.1")
        await rig.run(12)
        assert not hints(rig, "Speedy") and not told


@in_event_loop
async def test_a_ban_without_a_case_and_what_an_admin_links_and_unlinks(tmp_path):
    async def link(one, other, same):
        both = [await rig.sidecar.records.find(each) for each in (one, other)]
        await rig.sidecar.evasion.link(*both, "admin", same=same)

    async def visit(name, address):
        game.join(0, name, address=address)
        await rig.run(2)
        return rig.player(name).id

    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        rude = await visit("Rude", "203.0.113.7")
        await rig.ban("Rude")
        namesake = await visit("Rude", "100.64.0.1")
        assert hints(rig, "Rude") == [(None, [NAME])]
        await link(namesake, rude, same=False)
        assert not hints(rig, "Rude")

        alias = await visit("Polite", "192.0.2.1")
        await link(alias, rude, same=True)
        await rig.run(11)
        assert hints(rig, "Polite") == [(None, ["an admin has linked them"])] and game.seats
        game.leave(0)
        await rig.run(1)
        rig.clock.seconds += DAY_S
        await rig.run(1)
        await rig.restart()
        await rig.run(2)
        await visit("Rude", "100.64.0.1")
        assert not hints(rig, "Rude")
        await visit("Polite", "192.0.2.2")
        assert hints(rig, "Polite") == [(None, [NAME, NETWORK])]
        await link(alias, rude, same=False)
        assert not hints(rig, "Polite") and not await rig.sidecar.evasion.linked(rude)
