"""The real sidecar in a process of its own, on one core, taking orders on standard input.

All it adds to `q2sentry serve` is a way to fill windows without waiting 700 s, and a stopwatch.
"""

import asyncio
import json
import logging
import os
import sys
import time
from pathlib import Path

import numpy as np

import fleet
from q2sentry.app.run import running, tune_interpreter
from q2sentry.app.sidecar import Sidecar
from q2sentry.events import Hit
from q2sentry.settings import Settings


async def fill_windows(sidecar: Sidecar) -> None:
    pipeline = sidecar.pipeline
    for player in fleet.fill_windows(pipeline):
        if pipeline.judge.verdict(player.row).earned:
            sidecar.desk.watch(player)
        await asyncio.sleep(0)
    await sidecar.save()


async def fill_hits(sidecar: Sidecar) -> None:
    """As many hits as a player's evidence holds, and the fits that they make due."""
    chance = np.random.default_rng(0)
    for player in sidecar.pipeline.roster:
        for x, y, distance in chance.random((40, 3)).tolist():
            hit = Hit(tick=0, attacker=1, victim=2, weapon="railgun", x=x, y=y, distance=distance)
            sidecar.pipeline.tally.observe(player.row, player.server.name, hit)
    await sidecar.game_hits.refit()


async def main(state_dir: Path) -> None:
    longest_stall_s = 0.0

    async def watch_the_loop() -> None:
        nonlocal longest_stall_s
        while True:
            asleep_at = time.perf_counter()
            await asyncio.sleep(0.05)
            longest_stall_s = max(longest_stall_s, time.perf_counter() - asleep_at - 0.05)

    settings = Settings.model_construct(
        state_dir=state_dir, listen="127.0.0.1:0", http="127.0.0.1:0"
    )
    async with running(settings) as started:
        tune_interpreter()
        sidecar, watcher = started.sidecar, asyncio.create_task(watch_the_loop())
        print(json.dumps({"listen": str(started.listen), "http": str(started.http)}), flush=True)
        while order := (await asyncio.to_thread(sys.stdin.readline)).strip():
            if order == "fill windows":
                await fill_windows(sidecar)
            elif order == "fill hits":
                await fill_hits(sidecar)
            resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
            reading = {
                "cpu_s": time.process_time(),
                "bytes": resident_pages * os.sysconf("SC_PAGESIZE"),
                "samples": sidecar.pipeline.samples_used,
                "players": sum(player.connected for player in sidecar.pipeline.roster),
                "longest_stall_s": longest_stall_s,
                "errors": sidecar.internal_errors,
            }
            longest_stall_s = 0.0
            print(json.dumps(reading), flush=True)
        watcher.cancel()
        os._exit(0)  # Its state is about to be thrown away, so a last checkpoint is wasted time.


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # Filling the hits stalls it, and servers then seem silent.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    asyncio.run(main(Path(sys.argv[1])))
