"""Runs every benchmark, or those named, and writes benchmarks/out/results.json."""

import importlib
import json
import operator
import os
import sys
from pathlib import Path

BENCHMARKS = (
    "sidecar_scale",
    "disk_writes",
    "start_up",
    "abuse",
    "beside_the_game",
    "plugin_frame",
    "hit_rating",
    "demo_reading",
    "demo_scanning",
)
TARGETS = {
    "speedup": (operator.ge, 20),
    "speedup_batched": (operator.ge, 4),
    "loss_at_2k": (operator.le, 0),
    "growth": (operator.le, 1.2),
    "plugin_frame_share": (operator.le, 0.002),
    "hit_speedup": (operator.ge, 5),
    "hit_batch_speedup": (operator.ge, 2),
    "written_mb_per_player_hour": (operator.le, 4),
    "written_mb_per_player_hour_without_commands": (operator.le, 0.78),
    "small_rss_mb": (operator.le, 100),
    "sidecar_to_game_cpu": (operator.le, 1),
    "scan_to_read": (operator.le, 3),
    "demo_seconds_per_cpu_second": (operator.ge, 1000),
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    # A baseline's idle threads would count against it as CPU time.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    results, all_ran = {}, True
    for name in names or BENCHMARKS:
        print(f"{name}:", flush=True)
        try:
            figures = importlib.import_module(name).run()
        except (Exception, SystemExit) as error:  # The others are still worth having.
            print(f"  not measured: {error!r}")
            all_ran = False
            continue
        for key, value in figures.items():
            print(f"  {key:<36}{value:>12.5g}  {_against_target(key, value)}", flush=True)
        results |= figures
    out = Path(__file__).parent / "out" / "results.json"
    out.parent.mkdir(exist_ok=True)
    out.write_text(json.dumps(results, indent=2) + "\n")
    print(f"Written to {out}")
    return 0 if all_ran else 1


def _against_target(key: str, value: float) -> str:
    if key not in TARGETS:
        return ""
    holds, target = TARGETS[key]
    bound = "at least" if holds is operator.ge else "at most"
    return f"{'meets' if holds(value, target) else 'MISSES'} {bound} {target}"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
