"""A game's match files give the findings that it gave live."""

import json
import random

import pytest

from q2sentry.detectors.registry import DETECTORS
from support.game import SPEEDING, Rig, bot_samples, in_event_loop, person_samples, speeding
from support.hits import SNAP, hit
from support.sidecar import SidecarProcess, q2sentry, wait_for


async def play(rig):
    game = rig.plug_in()
    game.join(0, "bot", bot_samples())
    game.join(1, "speeder", speeding(person_samples()))
    game.join(2, "aimer", person_samples(1))
    game.join(3, "person", person_samples(2))
    for second in range(150):
        if second % 35 == 0:
            game.join(4, "hopper", bot_samples(1)[10 * second :])
        if second % 2:  # A plugin reports a hit a few frames after the shot.
            game.tell(hit(game.tick - 3, SNAP, attacker=game.seats[2].connection))
        if second == 100:
            game = rig.reload(game)
            game.seats[3].samples = SPEEDING
        if second == 60:
            game.next_level()
        await rig.run(1)
    return {player.id: rig.sidecar.record_of(player) for player in rig.engine.roster}


async def play_at_random(rig, chance):
    game = rig.plug_in()
    for _ in range(30):
        action = chance.choice(["join", "join", "join", "leave", "reload", "network", "restart"])
        slot = chance.randrange(3)
        if action in ("join", "leave") and slot in game.seats:
            game.leave(slot, announced=chance.random() < 0.8)
        if action == "join":
            samples = chance.choice([bot_samples, person_samples])(chance.randrange(3))
            samples = speeding(samples) if chance.random() < 0.4 else samples
            game.join(slot, chance.choice(["ann", "bob"]), samples, address="203.0.113.1")
        elif action == "reload":
            game = rig.reload(game, goodbye=chance.random() < 0.7)
        elif action == "leave":
            game.next_level()
        elif action == "network":
            rig.network = chance.choice([list, lambda sent: chance.sample(sent, len(sent) - 1)])
        elif action == "restart":
            await rig.restart()
        for _ in range(chance.randint(5, 15)):
            await rig.run(1)
            if 0 in game.seats and chance.random() < 0.5:
                game.tell(hit(game.tick - 3, SNAP, attacker=game.seats[0].connection))
    return {
        p.id: [each.as_record() for each in p.findings] for p in rig.engine.roster if p.findings
    }


@pytest.mark.parametrize("seed", [3, 4])
@in_event_loop
async def test_a_random_evening_gives_the_same_findings_in_the_same_order(tmp_path, seed):
    async with Rig(tmp_path) as rig:
        live = await play_at_random(rig, random.Random(seed))
    scanned = {}
    for line in q2sentry("scan", "--json", tmp_path / "recordings").stdout.splitlines():
        record = json.loads(line)
        for finding in record["findings"]:
            scanned.setdefault(record["id"], []).append(finding | {"since": None})
    assert live and scanned == live


@in_event_loop
async def test_scan_and_replay_find_what_was_found_live(tmp_path):
    async with Rig(tmp_path) as rig:
        live = await play(rig)
    found = {(each["detector"], each["check"]) for p in live.values() for each in p["findings"]}
    assert {("movement", "window"), ("speed", "speed"), ("aim", "snap")} <= found

    scan = q2sentry("scan", "--json", tmp_path / "recordings")
    assert scan.returncode == 0, scan.stderr
    scanned, last = {player_id: [] for player_id in live}, {}
    for record in map(json.loads, scan.stdout.splitlines()):
        scanned[record["id"]] += record["findings"]
        last[record["id"]] = record
    assert scanned == {player_id: record["findings"] for player_id, record in live.items()}
    for player_id, record in live.items():
        assert list(record["examined"]) == [detector.name for detector in DETECTORS]
        for key in ("verdict", "live_s", "score", "weapons", "aim"):
            assert last[player_id][key] == record[key]

    exported = tmp_path / "exported"
    assert q2sentry("scan", tmp_path / "recordings", "--export", exported).returncode == 0
    folders = {each.name for each in exported.iterdir()}
    assert folders == {f"{record['name']}_{player_id}" for player_id, record in live.items()}
    again = {player_id: [] for player_id in live}
    for record in map(json.loads, q2sentry("scan", "--json", exported).stdout.splitlines()):
        again[record["name"][-10:]] += record["findings"]
    assert again == scanned

    [hits, *_] = sorted(exported.glob("aimer_*/*.hits.jsonl.gz"))
    [speeder, *_] = sorted(exported.glob("speeder_*/*.csv.gz"))
    with SidecarProcess(tmp_path / "other") as sidecar:
        assert sidecar.cli("replay", hits, speeder, "--speed", 0).returncode == 0
        wait_for(
            lambda: {c["detector"] for c in sidecar.get("/v1/cases")["cases"]} == {"aim", "speed"}
        )
        assert sidecar.metric("q2sentry_hits_total") == 30
        [case] = [c for c in sidecar.get("/v1/cases")["cases"] if c["detector"] == "speed"]
        assert "<b>3 s</b>, above" in sidecar.get(f"/cases/{case['id']}")
