"""A server that feeds us but is not really seen must not look healthy."""

import numpy as np
import pytest

from q2sentry.events import KILLED, Hit, State
from q2sentry.sources.recordings.reading import read_recording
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


def walking(speed):
    """In a wide circle."""
    samples, turn = np.repeat(IDLE, 2000), np.arange(2000) * speed / 10 / 500
    samples["x"], samples["y"] = 500 * np.cos(turn), 500 * np.sin(turn)
    return samples


def in_bursts(every):
    """A slow computer, or a line that delivers in bursts."""
    samples = np.repeat(IDLE, every)
    samples["commands"][0], samples["claimed_ms"][0] = 1, 100 * every
    return samples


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
    "a walker at 20 Hz": (lambda: [changed(walking(100), claimed_ms=50)], "sample_rate"),
    "a walker": (lambda: [changed(walking(200))], None),
    "a swimmer and a croucher": (lambda: [changed(walking(150)), changed(walking(100))], None),
    "slow computers": (lambda: [in_bursts(2), in_bursts(3)], None),
    "kills": (lambda: [dying(KILLED)] * 2, "no_hits"),
    "falls": (lambda: [dying()] * 2, None),
}


@pytest.mark.parametrize("evening", EVENINGS)
@in_event_loop
async def test_each_kind_of_blindness_is_named(tmp_path, evening):
    players, cause = EVENINGS[evening]
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot, samples in enumerate(players()):
            game.join(slot, f"player{slot}", samples)
        await rig.run(160 if "computers" in evening else 130)
        status = rig.sidecar.status()
        assert status["servers"][0]["blind"] == ([cause] if cause else [])
        assert len(status["problems"]) == bool(cause)
        metrics = (await Metrics(rig.sidecar).scrape(None)).body.decode()
        assert (f'blind{{cause="{cause}",server="arena"}} 1' in metrics) == bool(cause)


@pytest.mark.parametrize(
    ("samples", "ticks_per_real_second", "blind"),
    [
        (lambda: twice_as_often(bot_samples(2)), 20, True),
        (lambda: walking(50), 60, True),
        (lambda: walking(150), 10, False),
        (lambda: bot_samples(2), 20, False),
    ],
    ids=["at 20 Hz", "at 60 Hz", "slow", "with timescale 2"],
)
@in_event_loop
async def test_a_mods_bots_show_a_wrong_rate_only_with_the_servers_own_clock(
    tmp_path, samples, ticks_per_real_second, blind
):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        beat, tick_ms = game.heartbeat, 1000 // ticks_per_real_second
        game.heartbeat = lambda: beat()._replace(monotonic_ms=game.tick * tick_ms)
        game.join(0, "bot", samples(), server_bot=True)
        await rig.run(220)
        assert rig.sidecar.status()["servers"][0]["blind"] == ["sample_rate"] * blind


@in_event_loop
async def test_no_real_client_alone_makes_a_server_blind(tmp_path, shared):
    async with Rig(tmp_path) as rig:
        for port, file in enumerate(sorted(shared.glob("clients/*.commands.csv.gz"))):
            [track] = read_recording(file.with_name(file.name.replace(".commands", ""))).tracks
            assert track.samples["commands"].any()
            rig.plug_in(file.name, port).join(0, "alone", track.samples)
        await rig.run(135)
        assert {tuple(server["blind"]) for server in rig.sidecar.status()["servers"]} == {()}


@in_event_loop
async def test_a_hit_ends_the_blindness_to_hits(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        for slot in range(2):
            game.join(slot, f"player{slot}", dying(KILLED))
        await rig.run(70)
        assert "kills but no hits" in str(rig.sidecar.problems())
        game.tell(Hit(tick=game.tick, attacker=1, victim=2, weapon="railgun"))
        await rig.run(6)
        assert rig.sidecar.problems() == []
