"""The Discord webhook, and q2pro's demos."""

import asyncio
import re

from q2sentry.service import discord
from q2sentry.sources.feed import wire
from support.discord import TOKEN, MockDiscord
from support.game import SPEEDING, Rig, in_event_loop


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@in_event_loop
async def test_every_case_is_posted_once_in_spite_of_trouble_and_names_stay_inert(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(discord, "_PAUSES_S", (0,))
    names = ["@everyone", "`**x**`", "<@1> \\", "[a](http://b.c)", " ", *map(str, range(35))]
    with MockDiscord(429, 502) as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            game = rig.plug_in()
            for slot, name in enumerate(names):
                game.join(slot, name, SPEEDING)
            await rig.run(5)
            posting = asyncio.create_task(rig.sidecar.discord.run())
            await until(lambda: "/cases/40" in str(mock.messages))
            await until(lambda: not rig.sidecar.discord.problem)
            posting.cancel()
    text = "\n".join(message["content"] for message in mock.messages)
    assert re.findall(r"/cases/(\d+)", text) == [str(n) for n in range(1, 41)]
    assert len(mock.messages) < 5
    assert rig.case(1).reason in text
    assert "203.0.113" not in text
    assert not re.search(r"[@<\[\\]|\*x", re.sub(r"`[^`\n]+`", "", text))
    assert all(message["allowed_mentions"] == {"parse": []} for message in mock.messages)


@in_event_loop
async def test_a_deleted_webhook_is_reported_and_not_asked_again(tmp_path, caplog):
    with MockDiscord(404) as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            rig.plug_in().join(0, "speeder", SPEEDING)
            await rig.run(5)
            await rig.sidecar.discord.run()
            assert "status 404" in str(rig.sidecar.problems())
            assert TOKEN not in f"{caplog.text} {rig.sidecar.status()} {rig.settings}"
            assert mock.requests == 1


@in_event_loop
async def test_a_webhook_that_hangs_holds_up_no_case(tmp_path):
    with MockDiscord(None) as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            posting, game = asyncio.create_task(rig.sidecar.discord.run()), rig.plug_in()
            for slot in range(2):
                game.join(slot, f"speeder{slot}", SPEEDING)
                await rig.run(5)
                await until(lambda: mock.requests)
            assert len(rig.cases()) == 2
            posting.cancel()


@in_event_loop
async def test_a_case_names_its_demo_only_if_the_server_recorded_one(tmp_path):
    async with Rig(tmp_path, record={"q2pro_demo_s": 60}) as rig:
        game = rig.plug_in()
        for slot in range(3):
            game.join(slot, f"speeder{slot}", SPEEDING)
        await rig.run(5)
        asked = {each for each in game.heard if isinstance(each, wire.RecordDemo)}
        assert sorted((each.case_id, each.seconds) for each in asked) == [(1, 60), (2, 60), (3, 60)]
        game.tell(wire.Demo(1, b"q2sentry-case1-5.mvd2"))
        game.tell(wire.Demo(2, b""))
        await rig.run(12)
        await rig.restart()
        assert [case.demo for case in rig.cases()] == ["q2sentry-case1-5.mvd2", None, None]
