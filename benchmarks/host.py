"""The real sidecar in a process of its own, on one core, taking orders on standard input.

All it adds to `q2sentry serve` is a way to fill windows without waiting 700 s, and a stopwatch.
"""

import asyncio
import json
import logging
import os
import random
import sys
import time
from pathlib import Path

import numpy as np

import q2sentry.cli  # noqa: F401  `serve` holds it in memory too.
import windows
from processes import children, cpu_seconds, peak_bytes
from q2sentry.detectors.hits import HitDetector
from q2sentry.detectors.protocol import Play, SeatedHit
from q2sentry.events import SAMPLE, Hit
from q2sentry.ratings.context import HITS_KEPT
from q2sentry.service.run import running, tune_interpreter
from q2sentry.service.sidecar import Sidecar
from q2sentry.settings import Settings
from q2sentry.web.app import web_face


async def fill_windows(sidecar: Sidecar) -> None:
    for _ in windows.fill(sidecar.engine, sidecar.settings.state_dir):
        await asyncio.sleep(0)
    await sidecar.save()


async def fill_hits(sidecar: Sidecar) -> None:
    """As many hits as a server's context holds, and the fits that they make due."""
    draw = random.Random(0).random  # numpy's would add 2.5 MB that `serve` does not have.
    detector, roster = sidecar.engine.detector(HitDetector), sidecar.engine.roster
    nothing = np.empty(0, np.intp), np.empty(0, np.int64), np.empty(0, SAMPLE)
    for player in roster:
        hits = [
            SeatedHit(
                player.row,
                0,
                Hit(
                    tick=0,
                    attacker=1,
                    victim=2,
                    weapon="railgun",
                    x=draw(),
                    y=draw(),
                    distance=draw(),
                ),
            )
            for _ in range(HITS_KEPT // len(player.server.slots))
        ]
        detector.observe(Play(*nothing, hits, roster.by_row))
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
    async with running(settings, web_face) as started:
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
                "cpu_s": cpu_seconds(os.getpid()),
                "solver_bytes": max(map(peak_bytes, children(os.getpid())), default=0),
                "bytes": resident_pages * os.sysconf("SC_PAGESIZE"),
                "samples": sidecar.engine.used["samples"],
                "players": sum(player.connected for player in sidecar.engine.roster),
                "suspects": sum(bool(player.findings) for player in sidecar.engine.roster),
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
