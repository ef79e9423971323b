import random
import threading
import time

import numpy as np

from q2sentry.engine.records import exhibit
from q2sentry.service.run import CHECKPOINT_EVERY_S
from support.evening import flag_a_bot, live_game
from support.game import FLAGGED_WITHIN_S, Rig, bot_samples, in_event_loop
from support.sidecar import BOT_TRACKS, SidecarProcess, wait_for


@in_event_loop
async def test_after_a_crash_windows_resume_from_the_last_checkpoint(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        for _ in range(45):  # Until the window has slid, and old chunks are gone.
            await rig.run(int(CHECKPOINT_EVERY_S))
            await rig.sidecar.save()
        saved = rig.record("bot")
        _, window = exhibit(rig.engine, rig.player("bot")).track()
        await rig.run(15)
        await rig.restart(crash=True)

        _, restored = exhibit(rig.engine, rig.player("bot")).track()
        assert np.array_equal(restored["x"], window["x"])
        assert not rig.record("bot")["alerting"]
        await rig.run(2)
        resumed = rig.record("bot")
        assert (resumed["id"], resumed["case"], resumed["alerting"]) == (saved["id"], 1, True)
        assert rig.accused(rig.case(1)).slot == 0
        assert 0 < resumed["live_s"] - saved["live_s"] <= 2


@in_event_loop
async def test_a_restart_does_not_hand_a_flag_to_whoever_reconnected(tmp_path):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "bot", bot_samples())
        await rig.run(FLAGGED_WITHIN_S)
        await rig.sidecar.save()
        watching = np.zeros(1, bot_samples().dtype)
        watching["state"] = 2
        game.join(0, "bot", watching)
        await rig.run(2)
        await rig.restart()
        await rig.run(2)
        assert (rig.record("bot")["connected"], rig.record("bot")["alerting"]) == (True, False)


@in_event_loop
async def test_one_damaged_window_costs_only_that_window(tmp_path, caplog):
    async with Rig(tmp_path) as rig:
        game = rig.plug_in()
        game.join(0, "one")
        game.join(1, "two")
        await rig.run(10)
        await rig.sidecar.save()
        damage = "UPDATE history SET chunk = x'00' WHERE player_id = ?"
        await rig.sidecar.database.write(lambda db: db.execute(damage, (rig.player("one").id,)))
        await rig.restart(crash=True)
        assert [rig.record(name)["window_s"] > 0 for name in ("one", "two")] == [False, True]
        assert "starts afresh" in caplog.text


def test_sigterm_loses_nothing(tmp_path):
    hits = [
        {"x": x, "y": y, "strength": s} for x, y, s in np.random.default_rng(0).random((600, 3))
    ]
    with SidecarProcess(tmp_path / "state") as sidecar:
        sidecar.cli("replay", *BOT_TRACKS, "--speed", 0)
        sidecar.request("POST", "/v1/hits", {"context": "golf", "hits": hits})
        before = sidecar.players()
        assert sidecar.stop() == 0
        sidecar.start()
        after = {player["id"]: player for player in sidecar.players()}
        for player in before:
            assert after[player["id"]] | {"case": None} == player | {"case": None}
        assert len(sidecar.get("/v1/cases")["cases"]) == 3
        _, answer = sidecar.request("POST", "/v1/hits", {"context": "golf", "hits": hits[:1]})
        assert not answer["ratings"][0]["learning"]


def test_kill_9_at_random_moments_loses_nothing_acknowledged(tmp_path):
    chance, allowed, decided = random.Random(9), set(), {}

    def keep_busy(case):
        try:
            while True:
                network = f"10.0.{len(allowed) // 250}.{len(allowed) % 250}/32"
                if sidecar.act("POST", "/v1/allowlist", {"network": network})[0] == 200:
                    allowed.add(network)
                if case not in decided:
                    decided[case] = sidecar.act("POST", f"/v1/cases/{case}/confirm")[1]["status"]
        except Exception:  # The kill has come, and it can break off a request in many ways.
            return

    with SidecarProcess(tmp_path / "state") as sidecar:
        cases = []
        for number in range(6):
            with live_game(sidecar) as game:
                cases.append(flag_a_bot(sidecar, game, name=f"bot{number}")["case"])
            admin = threading.Thread(target=keep_busy, args=cases[-1:])
            admin.start()
            if number == 1:  # However slow the machine, something is acknowledged.
                wait_for(lambda: decided)
            time.sleep(chance.uniform(0, 0.15) * (number > 0))
            sidecar.kill()
            admin.join()
            sidecar.start()
            kept = {case["id"]: case["status"] for case in sidecar.get("/v1/cases")["cases"]}
            assert sorted(kept) == cases
            assert decided.items() <= kept.items()
            assert allowed <= {
                entry["network"] for entry in sidecar.get("/v1/allowlist")["allowlist"]
            }
            assert sidecar.get(f"/v1/cases/{cases[-1]}")["evidence"]["exhibits"][0]["sections"]
        assert allowed
        assert decided
