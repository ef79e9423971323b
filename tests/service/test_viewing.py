"""Only an admin may see play from the last minute of a running level."""

import json
import re

import pytest

from q2sentry.base.addresses import Endpoint
from q2sentry.events import Goodbye, Hit
from q2sentry.sources.feed.stand_in import StandIn
from support.game import Game, Rig, bot_samples, in_event_loop, person_samples
from support.sidecar import SidecarProcess, wait_for


def last_tick_in(details):
    """Of anything that tells where somebody was. A path has no times, so it counts as now."""
    if any(part["part"] == "path" for parts in details["sections"].values() for part in parts):
        return details["as_of"][1]
    if not (footage := details["footage"]):
        return 0
    tables = [footage[name] for name in ("aim", "spread", "ordinary_spread")]
    ends = [sum(steps[0]) for steps in tables + [actor["steps"] for actor in footage["actors"]]]
    ends.append(sum(footage["gaze"][0]) / 100)
    return max([*ends, *(each[0] for each in footage["fire"])], default=0)


async def a_case(rig):
    game = rig.plug_in()
    game.join(0, "bot", bot_samples())
    game.join(1, "enemy", person_samples())
    while not rig.cases():
        game.tell(Hit(tick=game.tick, attacker=1, victim=2, weapon="railgun"))
        await rig.run(1)
    return game, rig.cases()[0], rig.sidecar.viewing


@in_event_loop
async def test_a_reader_sees_a_player_and_a_case_a_minute_late(tmp_path):
    async with Rig(tmp_path) as rig:
        game, case, viewing = await a_case(rig)
        opened_at = game.tick
        [fresh, *_] = await viewing.case(case, admin=False)
        assert last_tick_in(fresh) == 0 and fresh["footage"]["floor"] == [[], []]
        assert len((await viewing.track(case, admin=False))[0]) == 0
        assert last_tick_in((await viewing.case(case, admin=True))[0]) >= opened_at - 10

        await rig.run(100)
        whole = await viewing.case(case, admin=True)
        shown = await viewing.case(case, admin=False)
        assert shown[0] == whole[0] and len(shown) > 1
        assert max(map(last_tick_in, shown)) <= game.tick - 600
        tracks = [(await viewing.track(case, admin=admin))[1] for admin in (True, False)]
        assert 0 < len(tracks[1]) <= game.tick - 600 < len(tracks[0])
        assert tracks[0].tobytes().startswith(tracks[1].tobytes())
        for name in ("bot", "enemy"):
            late, now = [await viewing.player(rig.player(name), admin=a) for a in (False, True)]
            assert 0 < last_tick_in(late) <= game.tick - 600 < last_tick_in(now)


@pytest.mark.parametrize("then", ["gamemap", "map", "quit", "restart"])
@in_event_loop
async def test_it_is_all_shown_once_the_level_is_over_and_not_after_a_restart(tmp_path, then):
    async with Rig(tmp_path) as rig:
        game, case, _ = await a_case(rig)
        if then == "gamemap":
            game.next_level()
        elif then == "map":
            rig.reload(game)
        elif then == "quit":
            game.tell(Goodbye())
        else:
            await rig.restart()
        if then in ("gamemap", "quit"):
            rig.feed([(each, (game.host, game.sender.load_id)) for each in game.datagrams()])
        [shown, *_] = await rig.sidecar.viewing.case(case, admin=False)
        assert (last_tick_in(shown) == 0) is (then == "restart")


@in_event_loop
async def test_a_reader_sees_a_whole_match_up_to_a_minute_ago(tmp_path):
    async with Rig(tmp_path) as rig:
        game, _, viewing = await a_case(rig)
        await rig.run(100)
        archive, visitor = rig.sidecar.recorder.archive, rig.player("enemy").id
        [stay] = archive.stays_of(visitor)

        async def last_tick(admin):
            part = await viewing.part(archive, visitor, stay, 0, admin=admin)
            return last_tick_in({"sections": {}, "footage": part.footage})

        assert game.tick - 620 < await last_tick(False) <= game.tick - 600 < await last_tick(True)
        game.next_level()
        await rig.run(1)
        assert await last_tick(False) == stay.last_tick


def test_no_route_gives_a_reader_the_last_minute(tmp_path):
    with SidecarProcess(tmp_path / "state") as sidecar:
        game, enemy = Game(), person_samples().copy()
        enemy["x"] = 31337
        game.join(0, "bot", bot_samples())
        game.join(1, "enemy", enemy)
        with StandIn(Endpoint.parse(sidecar.listen), sidecar.state.key(), "live") as server:
            game.play_through(server, 55)
            player = wait_for(lambda: (p := sidecar.player("bot")) and p["case"] and p)
            case, reader = player["case"], sidecar.state.secret(sidecar.state.read_token_file)
            for path in (
                f"/players/{player['id']}",
                f"/v1/players/{player['id']}",
                f"/cases/{case}",
                f"/cases/{case}/report",
                f"/v1/cases/{case}",
            ):
                status, answer = sidecar.request("GET", path, token=reader)
                assert status == 200 and "31337" not in json.dumps(answer), path
                assert "31337" in json.dumps(sidecar.get(path)), path
            matches = f"/players/{player['id']}/matches"
            [match] = wait_for(lambda: re.findall(r"/matches(/\w+-\d+)", sidecar.read(matches)[1]))
            assert "31337" in sidecar.get(matches + match)
            status, late = sidecar.read(matches + match)
            assert status == 200 and "31337" not in late and "only an admin can watch" in late
            said = sidecar.request("GET", f"/cases/{case}", token=reader)[1]
            assert "only an admin can watch its last minute" in said
