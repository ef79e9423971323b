"""What later play made of a finding is kept beside it, through leaving, restarts and appeals."""

import re

import numpy as np
import pytest

from q2sentry.engine.sureness import Level, sureness_of_player
from q2sentry.web.briefing import sureness_of_case
from q2sentry.web.report import render_case
from support.game import ON_SPEED, Rig, bot_samples, in_event_loop, person_samples, speeding
from support.hits import BY_HAND, SNAP, hit


def on_time(samples):
    samples = samples.copy()
    samples["commands"], samples["claimed_ms"] = 6, 100
    return samples


async def level(rig):
    case = rig.case(1)
    return sureness_of_case(case, await rig.casework.exhibits(case), None).level


async def shoot(rig, plugin, errors, count):
    for _ in range(count):
        plugin.tell(hit(plugin.tick - 2, errors))
        await rig.run(1)


async def bot_then_person(rig, plugin):
    plugin.join(0, "ann", np.concatenate([bot_samples()[:450], person_samples()]))
    await rig.run(150)


async def aimbot_then_hand(rig, plugin):
    plugin.join(0, "ann", person_samples())
    await rig.run(1)
    await shoot(rig, plugin, SNAP, 8)
    await rig.run(20)
    await shoot(rig, plugin, BY_HAND, 25)


async def fast_then_on_time(rig, plugin):
    plugin.join(
        0, "ann", np.concatenate([speeding(person_samples()[:50]), on_time(person_samples())])
    )
    await rig.run(70)


@pytest.mark.parametrize("play", [bot_then_person, aimbot_then_hand, fast_then_on_time])
@in_event_loop
async def test_a_lapse_is_for_good_and_comes_with_the_later_play(tmp_path, play):
    async with Rig(tmp_path) as rig:
        plugin = rig.plug_in()
        await play(rig, plugin)
        plugin.leave(0)
        await rig.run(1)
        await rig.restart()
        assert sureness_of_player(rig.record("ann")).level is Level.IN_DOUBT
        rig.clock.seconds += 3600
        await rig.run(1)
        await rig.restart(crash=True)
        assert not list(rig.engine.roster)

        [case] = rig.cases()
        exhibits = await rig.casework.exhibits(case)
        page = render_case(case, exhibits)
        assert "In doubt." in page and "Backed up" not in page and "does not clear them" in page
        assert "Later play that speaks for them" in page
        assert not re.search(r'class="badge bot"', page)
        [later] = [each for each in exhibits if each.get("lapsed")]
        assert later["footage"]["scenes"][0][0] > case.findings[-1].tick
        since = [each["since"] for each in case.as_record(with_address=False)["findings"]]
        assert {each["state"] for each in since} == {"lapsed"}


@in_event_loop
async def test_a_reconnect_ends_a_claim_but_speaks_for_nobody(tmp_path):
    async with Rig(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "ann", speeding(person_samples()))
        await rig.run(12)
        plugin.leave(0)
        plugin.join(0, "ann", on_time(person_samples()))
        await rig.run(90)
        assert not rig.player("ann").standing
        assert await level(rig) is sureness_of_player(rig.record("ann")).level is Level.BACKED_UP


@in_event_loop
async def test_an_aimbot_must_pause_for_longer_than_it_played_and_can_end_the_doubt(tmp_path):
    async with Rig(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "ann", person_samples())
        await rig.run(1)
        await shoot(rig, plugin, SNAP, 45)
        await shoot(rig, plugin, BY_HAND, 35)
        assert await level(rig) is Level.BACKED_UP
        await shoot(rig, plugin, BY_HAND, 25)
        assert await level(rig) is Level.IN_DOUBT
        await shoot(rig, plugin, SNAP, 15)
        assert await level(rig) is Level.BACKED_UP


@in_event_loop
async def test_a_fast_clock_must_keep_time_for_as_long_as_it_ran_ahead(tmp_path):
    async with Rig(tmp_path) as rig:
        plugin = rig.plug_in()
        plugin.join(0, "ann", speeding(person_samples()))
        await rig.run(90)
        plugin.seats[0].samples = on_time(person_samples())
        await rig.run(75)
        assert await level(rig) is Level.BACKED_UP
        await rig.run(30)
        assert await level(rig) is Level.IN_DOUBT


@in_event_loop
async def test_a_doubt_stops_no_kick(tmp_path):
    async with Rig(tmp_path, kick=ON_SPEED | {"sustained_s": 80}) as rig:
        plugin = rig.plug_in()
        await fast_then_on_time(rig, plugin)
        await rig.run(5)
        assert await level(rig) is Level.IN_DOUBT
        await rig.play_out(15)
        assert "kicked" in await rig.actions()
