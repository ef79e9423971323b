"""The event loop's longest stall with 1,000 players, left in peace and under costly requests."""

import json
import time

import numpy as np

from live_load import Ask, measure

_SERVERS, _SECONDS = 63, 20


def _pester(ask: Ask):
    """Fills the allowlist, and returns what to repeat: a post of hits that are all outliers."""
    for number in range(1000):
        ask("/v1/allowlist", json.dumps({"network": f"10.{number // 250}.{number % 250}.0/24"}))
    chance, started = np.random.default_rng(0), time.monotonic()

    def post() -> None:
        stronger = (0, 0, 5 * (time.monotonic() - started))
        points = (chance.normal(size=(1000, 3)) + stronger).tolist()
        hits = [{"x": x, "y": y, "strength": strength} for x, y, strength in points]
        ask("/v1/hits", json.dumps({"context": "abused", "nu": 0.5, "hits": hits}))

    post()  # The first fit imports scikit-learn.
    return post


def run() -> dict[str, float]:
    calm, abused = measure(_SERVERS, _SECONDS), measure(_SERVERS, _SECONDS, pester=_pester)
    return {
        "longest_stall_ms_abused": 1000 * abused.longest_stall_s,
        "stall_abused_to_calm": abused.longest_stall_s / calm.longest_stall_s,
        "loss_abused": abused.loss,
    }
