"""The aim detector's share of a core, for 10,000 players who each hit every three seconds."""

import sys
import time
from pathlib import Path

import numpy as np

from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.protocol import Play, SeatedHit
from q2sentry.events import SAMPLE

PLAYERS, TICKS_BETWEEN_HITS, TICKS = 10_000, 30, 300


def run() -> dict[str, float]:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.detectors import make
    from support.hits import hit

    # Simulated: a wandering aim, with as many commands as 125 frames a second give.
    errors = np.random.default_rng(0).normal(0, 0.1, (PLAYERS, 64)).cumsum(axis=1).cumsum(axis=1)
    detector, nothing, spent_s = make(AimDetector), np.empty(0, np.intp), 0.0
    for tick in range(TICKS):
        rows = range(tick % TICKS_BETWEEN_HITS, PLAYERS, TICKS_BETWEEN_HITS)
        hits = [SeatedHit(row, tick, hit(tick, errors[row], shot=38)) for row in rows]
        started = time.process_time()
        detector.observe(Play(nothing, nothing, np.empty(0, SAMPLE), hits, {}))
        spent_s += time.process_time() - started
    return {"aim_core_share": spent_s / (TICKS / 10)}


if __name__ == "__main__":
    print(run())
