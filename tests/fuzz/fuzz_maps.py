"""Feeds mutated maps and .pak archives to their readers, and traces through what they accept.

    python tests/fuzz/fuzz_maps.py [--seconds N] [--seed N] [REAL_MAP...]

It stops at the first stray exception, Python warning, hang or memory blow-up, and keeps that input.
"""

import argparse
import random
import resource
import signal
import struct
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fuzz.fuzz_recordings import mutate
from q2sentry.sources.maps import MapFolder
from q2sentry.sources.maps.bsp import checksum
from q2sentry.sources.maps.errors import MapError
from support.walls import ROOM, pak

CPU_SECONDS_EACH = 10
MEMORY_BYTES = 1 << 30
_LINES = np.random.default_rng(0).uniform(-1500, 1500, (2, 64, 3))
_WORDS = [0, 1, 2, 7, -1, -2, -9, 1 << 16, 0x7F7FFFFF, 0x7F800001, 0x7FFFFFFF, -(1 << 31)]


def next_input(seeds, chance):
    """A file's name and bytes, and the checksum of the map that went into it."""
    data = bytearray(chance.choice(seeds))
    for _ in range(chance.choice((0, 1, 1, 4))):  # Aimed at the header and the lumps that are read.
        start, size = struct.unpack_from("<2I", data, 8 + 8 * chance.choice((1, 4, 8, 13)))
        if chance.random() < 0.2 or size < 4 or start + size > len(data):
            start, size = 0, 160
        struct.pack_into("<i", data, start + 4 * chance.randrange(size // 4), chance.choice(_WORDS))
    data = mutate(data, chance) if chance.random() < 0.5 else bytes(data)
    if chance.random() < 0.6:
        return "room.bsp", data, checksum(data)
    archive = pak({"pics/a.pcx": b"picture", "maps/room.bsp": data})
    return "pak0.pak", archive[:-200] + mutate(archive[-200:], chance), checksum(data)


def check(path, wanted_checksum):
    """Returns how the file fared. Raises if a promise is broken."""
    with warnings.catch_warnings(action="error"):
        maps = MapFolder(path)
        assert all(line.isprintable() for line in maps.warnings)
        try:
            walls = maps.walls("room", wanted_checksum)
        except MapError as error:
            assert str(error).isprintable()
            return "refused"
        assert len(walls.block(*_LINES)) == len(_LINES[0])
    return "traced"


def _hang(*_):
    raise SystemExit(f"an input took more than {CPU_SECONDS_EACH} CPU-seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="CPU time to spend")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    seeds = [ROOM] * 8 + [file.read_bytes() for file in options.files]

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGVTALRM, _hang)
    chance, tally, slowest = random.Random(options.seed), Counter(), 0.0
    folder = Path(tempfile.mkdtemp(prefix="q2sentry-fuzz-"))
    print(f"An input that fails stays in {folder}", flush=True)
    while (start := time.process_time()) < options.seconds:
        name, data, wanted_checksum = next_input(seeds, chance)
        (folder / name).write_bytes(data)
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_EACH)
        tally[check(folder / name, wanted_checksum)] += 1
        (folder / name).unlink()
        slowest = max(slowest, time.process_time() - start)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    folder.rmdir()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{tally.total()} inputs: {dict(tally)}; slowest {slowest:.2f} s; peak {peak} MiB")


if __name__ == "__main__":
    main()
