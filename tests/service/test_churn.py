"""Simulated comings and goings, with the clock turned forward between them."""

import gc
import re
import sys

from q2sentry.web.metrics import Metrics
from support.game import IDLE, Rig, bot_samples, in_event_loop


async def series(rig):
    text = (await Metrics(rig.sidecar).scrape(None)).body.decode()
    return set(re.findall(r"^(q2sentry_\S+) ", text, re.M))


@in_event_loop
async def test_series_stay_bounded_over_10_000_reconnects_and_renames(tmp_path):
    async with Rig(tmp_path, limits={"players": 500}) as rig:
        game, scrapes = rig.plug_in(), []
        for number in range(10_000):
            game.join(
                number % 16, f"visitor{number}", address=f"10.0.{number // 250}.{number % 250}"
            )
            if number % 16 == 15:
                game.seats[3].name = b"renamed%d" % number
                await rig.run(1)
            if number % 400 == 15:
                scrapes.append(await series(rig))
        seen = set().union(*scrapes)
        assert seen == scrapes[0]
        assert len(rig.engine.roster.by_id) == 500
        assert not any("visitor" in name or "10.0." in name for name in seen)


@in_event_loop
async def test_a_scrape_of_many_series_names_each_once(tmp_path):
    async with Rig(tmp_path) as rig:
        for number in range(3):
            game = rig.plug_in(f"server{number}", port=number)
            for slot in range(700):
                game.join(slot, "idler", address="")
        await rig.run(1)
        text = (await Metrics(rig.sidecar).scrape(None)).body.decode()
    lines = [line for line in text.splitlines() if "q2sentry_player_flagged" in line]
    assert len(lines) == len(set(lines)) == 2 + 2100


@in_event_loop
async def test_a_week_of_churn_leaves_memory_series_and_disk_bounded(tmp_path, caplog):
    caplog.set_level("ERROR", "q2sentry")  # pytest would keep every line.
    days = []
    settings = {
        "record": {"enabled": True, "max_megabytes": 0.3},
        "retention": {"address_days": 1, "evidence_days": 2},
        "forget_server_hours": 12,
    }
    async with Rig(tmp_path, **settings) as rig:
        for evening in range(7 * 4):
            # One server reloads under its old name, and one is never seen again.
            rig.plugins.clear()
            games = [rig.plug_in("regular"), rig.plug_in(f"passing{evening}", port=2)]
            games[0].join(8, f"bot{evening}", bot_samples())
            for visit in range(15):
                for game in games:
                    address = f"10.{evening}.{visit}.1"
                    game.join(visit % 8, f"p{evening}-{visit}", IDLE, address)
                await rig.run(7)
            await rig.sidecar.save()
            await rig.sidecar.recorder.flush()
            for _ in range(2):  # The first ends everybody's stay, the second forgets them.
                rig.plugins.clear()
                rig.clock.seconds += 3 * 3600
                await rig.run(1)
            await rig.sidecar.save()
            await rig.casework.purge()
            if evening % 4 == 3:
                gc.collect()
                await rig.sidecar.database.read(
                    lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                )
                disk = sum(f.stat().st_size for f in tmp_path.rglob("*") if f.is_file())
                days.append((sys.getallocatedblocks(), len(await series(rig)), disk))
        assert rig.casework.findings_made["movement"] >= 20
    # By the third day, retention and the recorder's cap have taken hold.
    (early_objects, early_series, early_disk), (objects, all_series, disk) = days[2], days[-1]
    assert objects - early_objects < 2000  # 480 players came and went in between.
    assert all_series == early_series
    assert disk < 1.2 * early_disk
