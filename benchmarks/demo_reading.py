"""Reading a ten-minute duel, against the csv module reading the same tracks as text."""

import csv
import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from q2sentry.events import TICKS_PER_SECOND
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.sources.recordings.track_writer import track_rows

ROOT = Path(__file__).resolve().parents[1]
REAL_DUEL = ROOT.parent / "shared/demos/opentdm_duel_q2dm1_2022-10-14.mvd2"
ROUNDS = 5


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        demo = duel_in(Path(folder))
        tracks = read_recording(demo).tracks
        text = "".join(track_rows(track.ticks, track.samples) for track in tracks)
        ours = baseline = float("inf")
        for _ in range(ROUNDS):
            ours = min(ours, _cpu_seconds(lambda: read_recording(demo)))
            baseline = min(baseline, _cpu_seconds(lambda: _parse_text(text)))
    seconds = max(len(track.ticks) for track in tracks) / TICKS_PER_SECOND
    return {
        "demo_seconds_per_cpu_second": seconds / ours,
        "demo_cost_over_csv": ours / baseline,
        "demo_is_real": float(demo == REAL_DUEL),
    }


def duel_in(folder: Path) -> Path:
    """Without the real duel, a simulated one, which has no shots and reads faster."""
    if REAL_DUEL.is_file():
        return REAL_DUEL
    sys.path.insert(0, str(ROOT / "tests"))
    from support.demo_writer import duel

    (folder / "duel.mvd2").write_bytes(duel(frames=6000).bytes())
    return folder / "duel.mvd2"


def _parse_text(text: str) -> list[list[float]]:
    return [list(map(float, row)) for row in csv.reader(io.StringIO(text))]


def _cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    print(run())
