"""`q2sentry scan` of an hour's demo, against a program that only reads it. Both are processes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from demo_reading import REAL_DUEL, duel_in
from q2sentry.sources.recordings.demos.mvd2 import MAGIC

_LEVELS = 6
_ROUNDS = 3
_END = bytes(2)
_READ = """
import pathlib, sys
from q2sentry.sources.recordings.reading import read_recording
read_recording(pathlib.Path(sys.argv[1]))
"""


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        level = duel_in(Path(folder)).read_bytes().removeprefix(MAGIC).removesuffix(_END)
        (hour := Path(folder, "hour.mvd2")).write_bytes(MAGIC + _LEVELS * level + _END)
        scan = ["-m", "q2sentry", "scan", "--json", "--state-dir", folder, hour, "--maps"]
        jobs = {"read": ["-c", _READ, hour], "scan": [*scan, folder]}
        if REAL_DUEL.is_file():
            jobs["scan_with_map"] = [*scan, REAL_DUEL.parents[1] / "maps"]
        turns = [[_cpu_seconds(job) for job in jobs.values()] for _ in range(_ROUNDS)]
    read_s, *scans_s = map(min, zip(*turns, strict=True))
    ratios = zip(list(jobs)[1:], scans_s, strict=True)
    return {f"{name}_to_read": s / read_s for name, s in ratios} | {"scan_cpu_s": scans_s[0]}


def _cpu_seconds(arguments: list) -> float:
    before = os.times()
    done = subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = os.times()
    levels = {json.loads(line)["level"] for line in done.stdout.splitlines()}
    assert len(levels) == _LEVELS * ("scan" in arguments)
    return sum(after[2:4]) - sum(before[2:4])
