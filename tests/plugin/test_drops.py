"""Whatever the plugin lets go is counted, on its console and to the sidecar."""

import itertools
import re

import pytest

from q2sentry.events import Goodbye, Hit, Leave
from q2sentry.sources.feed import wire
from support.fake_game import PLUGIN_SOURCES, frames


def dropped(game, sidecar):
    frames(game, sidecar, count=11)
    counts = {why: total for why, total in sidecar.all(wire.PluginDrops)[-1].counts if total}
    console = game.run("sv q2sentry")
    for why, total in counts.items():
        assert f" {total} {why}" in console
    return counts


def add_bots(game, sidecar, entities):
    for entity in entities:
        game.run(f"sv bot {entity} b{entity}", f"sv body {entity} {50 * entity} 0 0 0")
    frames(game, sidecar)


def test_plugin_and_sidecar_list_the_same_reasons_in_the_same_order():
    names = re.findall(r"DROP_(\w+),", (PLUGIN_SOURCES / "drops.h").read_text())[:-1]
    words = dict(re.findall(r'\[DROP_(\w+)\] = "(\w+)"', (PLUGIN_SOURCES / "drops.c").read_text()))
    assert tuple(words[name] for name in names) == wire.PLUGIN_DROP_REASONS


def test_every_hit_past_the_queue_is_counted(start):
    game, sidecar = start()
    add_bots(game, sidecar, range(1, 35))
    pairs = list(itertools.permutations(range(1, 35), 2))
    frames(game, sidecar, *(f"sv wound {by} {victim} 1" for by, victim in pairs))
    assert dropped(game, sidecar) == {"hit_queue_full": len(pairs) - 1024}
    assert len(sidecar.all(Hit)) == 1024


def test_hits_that_still_wait_are_sent_at_shutdown(start):
    game, sidecar = start()
    add_bots(game, sidecar, [1, 2, 3])
    frames(game, sidecar, "sv wound 1 2 1")
    game.run("sv wound 3 1 1", "unload")
    sidecar.poll()
    assert [hit.attacker for hit in sidecar.all(Hit)] == [1, 3]
    assert sidecar.records[-1] == Goodbye()
    assert not any(total for _, total in sidecar.all(wire.PluginDrops)[-1].counts)


@pytest.mark.parametrize("ticks_later", range(4))
@pytest.mark.parametrize("going", ["drop 0", "connect 0 \\name\\newcomer"])
def test_a_last_hit_comes_ahead_of_its_attackers_leave(start, going, ticks_later):
    game, sidecar = start()
    game.join(0, "leaver")
    game.run("sv body 1 0 0 0 0")
    add_bots(game, sidecar, [2, 3])
    game.run("sv wound 2 3 1", "sv wound 1 2 1")
    for _ in range(ticks_later):
        frames(game, sidecar)
    game.run(going)
    assert dropped(game, sidecar) == {}

    before_leave = sidecar.records[: sidecar.records.index(Leave(1))]
    early = [each.attacker for each in before_leave if isinstance(each, Hit)]
    assert early == ([2, 1] if ticks_later > 2 else [1])  # The others' hits wait their time.
    assert sorted(hit.attacker for hit in sidecar.all(Hit)) == [1, 2]


@pytest.mark.parametrize("slot_taken", [False, True])
def test_a_rocket_that_lands_after_its_owner_has_left_is_nobodys(start, slot_taken):
    game, sidecar = start()
    game.join(0, "leaver")
    add_bots(game, sidecar, [2])
    game.run("sv launch 30 1", "drop 0")
    if slot_taken:
        game.join(0, "newcomer")
    frames(game, sidecar, "sv wound 30 2 1")
    assert dropped(game, sidecar) == {"attacker_left": 1}
    assert not sidecar.all(Hit)


def test_what_a_mod_gets_wrong_is_counted(start):
    game, sidecar = start()
    add_bots(game, sidecar, [1, 2])
    frames(game, sidecar, "sv bot 1090 far", "sv body 1 inf 0 0 0", "sv wound 1 2 1", count=2)
    game.run("sv remove 1090", "sv body 1 0 0 0 0")
    assert dropped(game, sidecar) == {"no_slot": 2, "bad_position": 2, "bad_hit": 1}


def test_floods_and_bad_commands_are_counted_until_the_next_load(start):
    game, sidecar = start()
    frames(game, sidecar)
    game.run(*["connect 0 \\name\\flapper"] * 1030)
    sidecar.send_datagram(b"noise")
    sidecar.send_datagram(sidecar.seal(body=b"\x81\x01\x00x"))
    for first in range(0, 520, 65):
        sidecar.send(*(wire.Kick(number, 5, 5, 99) for number in range(first, first + 65)))
    assert dropped(game, sidecar) == {
        "refused": 1,
        "bad_record": 1,
        "leave_queue_full": 1029 - 1024,
        "kick_queue_full": 520 - 512,
    }
    game.run("unload")
    game.start()
    assert "0 refused\nslot" in game.run("sv q2sentry")
