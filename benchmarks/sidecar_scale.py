"""The sidecar with 10,000, 1,000 and 16 players, beside its baselines."""

import baselines
from live_load import measure

# A multiple of the checkpoint and scrape periods, so that each run pays its fair share of both.
_SECONDS = 60


def run() -> dict[str, float]:
    plain, bare = baselines.plain_players_per_cpu_second(), baselines.bare_players_per_cpu_second()
    large, medium, small = (measure(servers, _SECONDS) for servers in (625, 63, 1))
    return {
        "speedup": large.players_per_cpu_second / plain,
        "loss_at_10k": large.loss,
        "growth": medium.players_per_cpu_second / large.players_per_cpu_second,
        "kb_per_player": (large.bytes_full - large.bytes_empty) / large.players / 1000,
        "players_per_cpu_second": large.players_per_cpu_second,
        "baseline_players_per_cpu_second": plain,
        "cost_against_bare_receive": bare / large.players_per_cpu_second,
        "longest_stall_ms_at_10k": 1000 * large.longest_stall_s,
        "longest_stall_ms_at_16": 1000 * small.longest_stall_s,
        "core_share_at_10k": large.core_share,
        "core_share_at_16": small.core_share,
        "mb_at_16": small.bytes_full / 1e6,
    }
