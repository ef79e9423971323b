"""A server that feeds us but is not really seen must not look healthy."""

import numpy as np
import pytest

from q2sentry.events import KILLED, Hit, State
from q2sentry.sources.feed import wire
from q2sentry.web.metrics import Metrics
from support.game import IDLE, SPEEDING, Rig, bot_samples, in_event_loop, person_samples


def changed(samples, **fields):
    samples = samples.copy()
    for name, value in ({"commands": 6, "claimed_ms": 100} | fields).items():
        samples[name] = value
    return samples


def twice_as_often(samples):
    dense = np.repeat(samples, 2)
    for axis in "xyz":
        dense[axis] = np.interp(np.arange(len(dense)) / 2, np.arange(len(samples)), samples[axis])
    return dense


def dying(flags=0):
    samples = changed(person_samples()[:100])
    samples["state"][-15:], samples["flags"][-15] = State.DEAD, flags
    return samples


EVENINGS = {
    "people": (lambda: [changed(person_samples(n)) for n in range(2)], None),
    "a chat relay alone": (lambda: [changed(IDLE, state=State.NOT_IN_PLAY)], None),
    "spectators of a game": (lambda: [changed(IDLE, state=state) for state in (0, 2, 2)], None),
    "one speeder": (lambda: [SPEEDING], None),
    "a misread player": (lambda: [changed(person_samples(), state=2)], "nobody_in_play"),
    "misread players": (lambda: [changed(IDLE, state=2)] * 2, "nobody_in_play"),
    "clients at 20 Hz": (lambda: [changed(IDLE, claimed_ms=50)], "sample_rate"),
    "clients at 5 Hz": (lambda: [changed(IDLE, claimed_ms=200)] * 2, "sample_rate"),
    "a mod's bots at 20 Hz": (lambda: [twice_as_often(bot_samples(2))], "sample_rate"),
    "deaths": (lambda: [dying()] * 2, "no_hits"),
}


@pytest.mark.parametrize("evening", EVENINGS)
@in_event_loop
async def test_each_kind_of_blindness_is_named(tmp_path, evening):
    players, cause = EVENINGS[evening]
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot, samples in enumerate(players()):
            game.join(slot, f"player{slot}", samples)
        await rig.run(200 if "bots" in evening else 130)
        status = rig.sidecar.status()
        assert status["servers"][0]["blind"] == ([cause] if cause else [])
        assert len(status["problems"]) == bool(cause)
        metrics = (await Metrics(rig.sidecar).scrape(None)).body.decode()
        assert (f'blind{{cause="{cause}",server="arena"}} 1' in metrics) == bool(cause)


@pytest.mark.parametrize("flags", [0, KILLED])
@in_event_loop
async def test_only_kills_count_where_the_plugin_marks_them_and_a_hit_ends_it(tmp_path, flags):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.tell(wire.PluginDrops((("bad_hit", 3),)))
        for slot in range(2):
            game.join(slot, f"player{slot}", dying(flags))
        await rig.run(70)
        assert ["kills but no hits" in each for each in rig.sidecar.problems()] == [True] * bool(
            flags
        )
        game.tell(Hit(tick=game.tick, attacker=1, victim=2, weapon="railgun"))
        game.tell(wire.PluginDrops((("bad_hit", 4),)))
        await rig.run(6)
        assert rig.sidecar.problems() == []
        assert rig.sidecar.feed.plugin_drops == {"bad_hit": 4}
