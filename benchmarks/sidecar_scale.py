"""The sidecar with 2,000, 208 and 16 players, beside its baselines."""

import statistics

import baselines
from detection import Detection
from live_load import measure
from q2sentry.service.run import tune_interpreter

# A multiple of the checkpoint and scrape periods, so that each run pays its fair share of both.
_SECONDS = 50


def run() -> dict[str, float]:
    tune_interpreter()  # For the baselines too.
    # By turns, so that a machine whose speed drifts treats both alike.
    detections = [Detection(125, papers_alone=alone) for alone in (True, False)]
    turns = [
        (
            *(each.players_per_cpu_second() for each in detections),
            baselines.plain_players_per_cpu_second(8, 30, batched=False),
            baselines.plain_players_per_cpu_second(125, 15, batched=True),
        )
        for _ in range(3)
    ]
    del detections
    papers, own, plain, batched = map(statistics.median, zip(*turns, strict=True))
    large, medium, small = (measure(servers, _SECONDS) for servers in (125, 13, 1))
    return {
        "speedup": own / plain,
        "speedup_batched": papers / batched,
        "speedup_batched_every_detector": own / batched,
        "loss_at_2k": large.loss,
        "core_share_at_200": medium.core_share,
        "growth": medium.players_per_cpu_second / large.players_per_cpu_second,
        "kb_per_player": (large.bytes_full - large.bytes_empty) / large.players / 1000,
        "players_per_cpu_second": own,
        "baseline_players_per_cpu_second": plain,
        "batched_baseline_players_per_cpu_second": batched,
        "longest_stall_ms_at_2k": 1000 * large.longest_stall_s,
        "longest_stall_ms_at_16": 1000 * small.longest_stall_s,
        "core_share_at_2k": large.core_share,
        "core_share_at_16": small.core_share,
        "small_rss_mb": small.bytes_full / 1e6,
        "solver_peak_mb": small.solver_bytes / 1e6,
    }
