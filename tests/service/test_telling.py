"""The Discord webhook, and q2pro's demos."""

import asyncio
import re

import pytest

from q2sentry.service import discord
from q2sentry.sources.feed import wire
from support.discord import TOKEN, MockDiscord
from support.evening import live_game
from support.game import ON_SPEED, SPEEDING, Rig, in_event_loop
from support.sidecar import SidecarProcess, wait_for


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(discord, "_PAUSES_S", (0,))


def posted_cases(mock):
    return [int(number) for number in re.findall(r"/cases/(\d+)", str(mock.messages))]


async def stored_notices(rig):
    query = "SELECT case_id FROM notices"
    return await rig.sidecar.database.read(lambda db: [row[0] for row in db.execute(query)])


async def post_all(rig):
    posting = asyncio.create_task(rig.sidecar.discord.run())
    async with asyncio.timeout(30):
        while await stored_notices(rig):
            await asyncio.sleep(0.01)
    posting.cancel()


async def open_a_case(rig, game, slot):
    game.join(slot, f"speeder{slot}", SPEEDING)
    await rig.run(5)


@in_event_loop
async def test_every_case_is_posted_once_in_spite_of_trouble_and_names_stay_inert(tmp_path):
    names = ["@everyone", "`**x**`", "<@1> \\", "[a](http://b.c)", " ", *map(str, range(35))]
    with MockDiscord(429, 502, 403, 401, 302, 400) as mock:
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
async def test_actions_are_posted_with_hostnames_and_without_addresses(tmp_path):
    league = {"Friday `League` @everyone": {"kick": {"automatic": "trial"}}}
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url, kick=ON_SPEED, servers=league) as rig:
            public, other = rig.plug_in("box:1", 1), rig.plug_in("box:2", 2)
            for game, hostname in ((public, b"Open House"), (other, b"Friday `League` @everyone")):
                game.heartbeat = lambda beat=game.heartbeat, h=hostname: beat()._replace(hostname=h)
            for game in (public, other):
                game.join(0, "`@here`", SPEEDING)
                await rig.play_out(15)
            await rig.casework.decide(1, "confirmed", "Ann from 198.51.100.9")
            await rig.ban("203.0.113.0/24", reason="like 2001:db8::1")
            await rig.sidecar.bans.lift("203.0.113.0/24", "Ann from 198.51.100.9")
            for slot in (1, 2):
                public.join(slot, f"speeder{slot}", SPEEDING)
            await rig.play_out(8)
            await rig.restart(crash=True)
            await rig.run(3)
            await post_all(rig)
    text = "\n".join(message["content"] for message in mock.messages)
    titles = [title for title in re.findall(r"\*\*(.+?):?\*\*", text) if "Case" not in title]
    assert titles == [
        *("Kicked", "Would have kicked", "Confirmed", "Banned", "Unbanned"),
        "Halted automatic kicking",
    ]
    assert re.search(r"Kicked.*server 'Open House'.*by `automatic kicking`\n/cases/1", text)
    assert re.search(r"Case 2.* on `Friday 'League' @everyone`", text)
    assert "players on 'Open House' are flagged" in text
    assert not re.search(r"box:|203\.0|198\.51|2001:", text)
    assert "@" not in re.sub(r"`[^`\n]+`", "", text)


@in_event_loop
async def test_a_notice_without_a_case_can_be_erased_and_does_not_wait_for_ever(tmp_path):
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            await rig.ban("192.0.2.1", reason="stale")
            rig.clock.seconds += 8 * 86_400
            await rig.ban("192.0.2.2", reason="Secretive")
            rig.sidecar.discord.erase(lambda text: text.replace("Secretive", "(erased)"))
            await rig.restart()
            await post_all(rig)
    [message] = mock.messages
    assert message["content"] == "**Banned:** `permanently: (erased)`, by `admin`\n/bans"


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
            await rig.restart()  # As after correcting the setting.
            await post_all(rig)
            assert posted_cases(mock) == [1]


@pytest.mark.parametrize("crash", [False, True])
@in_event_loop
async def test_notices_outlast_a_restart_and_are_posted_once(tmp_path, crash):
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            game = rig.plug_in()
            await open_a_case(rig, game, 0)
            await rig.casework.decide(1, "confirmed", "Ann")
            game.leave(0)
            await rig.run(1)
            game.join(0, "speeder0")
            await open_a_case(rig, game, 1)
            rig.clock.seconds += 3600
            for _ in range(2):
                await rig.restart(crash=crash)
                await post_all(rig)
    assert posted_cases(mock) == [1, 1, 1, 2]
    [message] = mock.messages
    assert re.search(r"Back again.*\(speed\)\. \(\d{4}-.* UTC\)", message["content"])


def test_a_case_that_was_shown_is_posted_after_kill_9(tmp_path):
    with (
        MockDiscord(None) as mock,
        SidecarProcess(tmp_path / "s", config=f'discord_webhook = "{mock.url}"') as sidecar,
    ):
        with live_game(sidecar) as game:
            game.join(0, "speeder", SPEEDING)
            game.hurry(5)
            wait_for(lambda: mock.requests)
        sidecar.kill()
        sidecar.start()
        wait_for(lambda: f"http://{sidecar.http}/cases/1" in str(mock.messages))


@pytest.mark.parametrize("restart", [False, True])
@in_event_loop
async def test_a_notice_goes_with_its_case(tmp_path, restart):
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url, retention={"evidence_days": 1}) as rig:
            game = rig.plug_in()
            await open_a_case(rig, game, 0)
            game.leave(0)
            await rig.run(1)
            rig.clock.seconds += 2 * 86_400
            await open_a_case(rig, rig.plug_in("other", 27911), 1)
            if restart:
                await rig.restart()
            await rig.casework.purge()
            await post_all(rig)
    assert posted_cases(mock) == [2]


@in_event_loop
async def test_a_notice_goes_with_its_case_after_the_webhook_is_unset_too(tmp_path):
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            await open_a_case(rig, rig.plug_in(), 0)
    async with Rig(tmp_path) as rig:
        assert await stored_notices(rig) == [1]
        rig.clock.seconds += 91 * 86_400
        await rig.casework.purge()
        assert await stored_notices(rig) == []


@in_event_loop
async def test_cases_from_before_the_webhook_was_set_are_not_posted(tmp_path):
    async with Rig(tmp_path) as rig:
        await open_a_case(rig, rig.plug_in(), 0)
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            await open_a_case(rig, rig.plug_in("other", 27911), 1)
            await post_all(rig)
    assert posted_cases(mock) == [2]


@in_event_loop
async def test_a_case_that_the_disk_refuses_is_posted_and_only_once(tmp_path):
    with MockDiscord() as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            database = rig.sidecar.database
            posting = asyncio.create_task(rig.sidecar.discord.run())
            await database.read(lambda db: db.execute("PRAGMA query_only = ON"))
            await open_a_case(rig, rig.plug_in(), 0)
            await until(lambda: mock.messages and not rig.sidecar.discord._waiting)
            posting.cancel()
            await database.read(lambda db: db.execute("PRAGMA query_only = OFF"))
            await rig.restart()
            assert (len(rig.cases()), await stored_notices(rig)) == (1, [])


@in_event_loop
async def test_what_is_given_up_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(discord, "_MOST_WAITING", 2)
    with MockDiscord(*[400] * 4) as mock:
        async with Rig(tmp_path, discord_webhook=mock.url) as rig:
            game = rig.plug_in()
            for slot in range(3):
                await open_a_case(rig, game, slot)
            await post_all(rig)
            await open_a_case(rig, game, 3)
            await post_all(rig)
            assert (posted_cases(mock), rig.sidecar.dropped()["webhook_messages"]) == ([4], 3)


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
