"""Feeds mutated demos, tracks and archives to the readers.

    python tests/fuzz/fuzz_recordings.py [--seconds N] [--seed N] [REAL_FILE...]

It stops at the first stray exception, Python warning, hang or memory blow-up, and keeps that input.
"""

import argparse
import gzip
import io
import json
import random
import resource
import signal
import sys
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from q2sentry.events import COMMAND, Hit, ReportedHit
from q2sentry.sources.recordings import RecordingError, find_recordings, read_each
from q2sentry.sources.recordings.hit_lines import hit_record
from support.demo_writer import VARIANTS, Dm2Writer, duel, shoot_out

CPU_SECONDS_EACH = 10
MEMORY_BYTES = 1 << 30
SEED_BYTES = 24_000
_TOKENS = [b"\0", b"\xff", b"\x80", b"\xff\xff\xff\x7f", bytes(4), b"\x0c", b"\x14", b"\x03"]
_TOKENS += [b",", b";", b'"', b"\n", b"\r", b"-", b".", b"nan", b"inf", b"e30", b"e-300", b"9" * 9]


def made_up_seeds():
    demos = [duel(duel(make(), 12), 6).bytes() for make in VARIANTS.values()]
    demos.append(duel(Dm2Writer(), 60, rate=40).bytes())
    demos += [shoot_out(make()).bytes() for make in VARIANTS.values()]
    rows = "".join(f"{i / 40},{i * 7.5},1,2,{i},0,0,{int(i == 9)}\n" for i in range(30))
    table = "t,x,y,z,yaw,pitch,state,teleport\n" + rows
    european = "Title\n" + table.replace(",", ";").replace(".", ",")
    hit = Hit(tick=5, attacker=1, victim=2, weapon="railgun", commands=np.ones(3, COMMAND))
    hits = 3 * (json.dumps(hit_record(ReportedHit(7, hit))) + "\n")
    texts = [text.encode() for text in (table, european, hits)]
    twins = zipped({"a.csv": table, "a.hits.jsonl": hits}, zipfile.ZIP_STORED)
    return [*demos, *texts, twins, table.replace(",", "\t").encode("utf-16")]


def mutate(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 1, 2, 4, 16))):
        at, size = chance.randrange(len(data) + 1), chance.choice((1, 2, 4, 30, 300))
        source = chance.randrange(len(data) + 1)
        token = chance.choice(_TOKENS)
        # Most changes keep the length, or few inputs would get past the block framing.
        match chance.randrange(10):
            case 0:
                del data[at : at + size]
            case 1:
                data[at:at] = token * chance.choice((1, 1, 500))
            case 2:
                del data[at:]
            case 3:
                data[at : at + size] = data[source : source + size]
            case 4 | 5:
                data[at : at + len(token)] = token
            case _ if at < len(data):
                data[at] ^= chance.choice((1 << chance.randrange(8), chance.randrange(256)))
    return bytes(data)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def next_input(seeds, chance):
    data = mutate(chance.choice(seeds), chance)
    while chance.random() < 0.15:
        if chance.random() < 0.5:
            data = gzip.compress(data, 1, mtime=0)
        else:
            data = zipped({"é.dm2": data, "b.txt": b"text"}, chance.choice((0, 8)))
        data = mutate(data, chance) if chance.random() < 0.6 else data
    return data


def check(path):
    """Returns how each recording in the file fared. Raises if a promise is broken."""
    outcomes = []
    with warnings.catch_warnings(action="error"):
        find_recordings([path.parent])
        for result in read_each(path):
            if isinstance(result, RecordingError):
                assert str(result).isprintable()
                outcomes.append("refused")
                continue
            for track in result.tracks:
                assert len(track.ticks) == len(track.samples)
                assert len(track.ticks) or track.hits
                assert (np.diff(track.ticks) > 0).all()
                assert all(np.isfinite(track.samples[axis]).all() for axis in "xyz")
                assert track.name.isprintable()
            outcomes.append("read with a warning" if result.warnings else "read")
    assert outcomes
    return outcomes


def _hang(*_):
    raise SystemExit(f"an input took more than {CPU_SECONDS_EACH} CPU-seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="CPU time to spend")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    seeds = made_up_seeds()
    for file in options.files:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
            seeds.append(stream.read(SEED_BYTES))

    signal.signal(signal.SIGVTALRM, _hang)
    chance, tally, slowest, inputs = random.Random(options.seed), Counter(), 0.0, 0
    path = Path(tempfile.mkdtemp(prefix="q2sentry-fuzz-")) / "input"
    print(f"An input that fails stays in {path}", flush=True)
    while (start := time.process_time()) < options.seconds:
        path.write_bytes(next_input(seeds, chance))
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_EACH)
        tally.update(check(path))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        assert peak < MEMORY_BYTES
        slowest, inputs = max(slowest, time.process_time() - start), inputs + 1
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    path.unlink()
    path.parent.rmdir()
    print(f"{inputs} inputs: {dict(tally)}; slowest {slowest:.2f} s; peak {peak >> 20} MiB")


if __name__ == "__main__":
    main()
