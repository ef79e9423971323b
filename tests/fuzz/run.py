"""Fuzzes one parser with atheris, for ten minutes and in 1 GiB.

    pip install atheris
    python tests/fuzz/run.py TARGET FOLDER [--rounds N] [LIBFUZZER_FLAG...]

It stops at the first stray exception, Python warning, hang or memory blow-up, and keeps that input
in FOLDER. The corpus stays there too, so a second run carries on from the first.
"""

import argparse
import logging
import multiprocessing
import pkgutil
import random
import resource
import signal
import sys
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.needs import SHARED

TARGETS = {
    "maps": "fuzz_maps:MAPS",
    "meshes": "fuzz_maps:MESHES",
    "paks": "fuzz_maps:PAKS",
    "files": "fuzz_recordings:FILES",
    "matches": "fuzz_matches:MATCHES",
    "commands": "fuzz_matches:COMMANDS",
    "demo-hits": "fuzz_recordings:DEMO_HITS",
    "fights": "fuzz_recordings:FIGHTS",
    "ban-files": "fuzz_ban_files:BAN_FILES",
    "backups": "fuzz_backups:BACKUPS",
    "wire": "fuzz_wire:WIRE",
}
CPU_SECONDS_EACH = 10
MEMORY_MIB = 1024
ROUND_SECONDS = 100


def _hang(*_):
    raise SystemExit(f"an input took more than {CPU_SECONDS_EACH} CPU-seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=6, help=f"of {ROUND_SECONDS} s each")
    options, flags = parser.parse_known_args()
    with atheris.instrument_imports(include=["q2sentry"]):
        target = pkgutil.resolve_name(f"fuzz.{TARGETS[options.target]}")
    corpus, scratch = options.folder / "corpus", options.folder / "scratch"
    for folder in (corpus, scratch):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.made_up() + target.real(SHARED)):
        (corpus / f"seed-{number}").write_bytes(seed)

    def mutate(data, longest, seed):
        """libFuzzer knows which values the parser compared, and the target knows the format."""
        chance = random.Random(seed)
        if chance.random() < 0.4:
            return atheris.Mutate(data, longest)
        return target.mutate(data, chance)[:longest]

    def run(data):
        # In CPU time, since libFuzzer's own limit would blame an input for a busy machine.
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_EACH)
        target.run(data, scratch)
        for file in scratch.iterdir():  # Overwriting one would wait for the disk.
            file.unlink()

    def one_round():
        logging.disable()
        signal.signal(signal.SIGVTALRM, _hang)
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MIB << 20, MEMORY_MIB << 20))
        defaults = [f"-max_total_time={ROUND_SECONDS}", f"-rss_limit_mb={MEMORY_MIB}"]
        defaults += [f"-max_len={target.longest}", "-reduce_inputs=0", "-print_final_stats=1"]
        defaults += [f"-artifact_prefix={options.folder}/"]
        atheris.Setup([sys.argv[0], *defaults, *flags, str(corpus)], run, custom_mutator=mutate)
        atheris.Fuzz()

    # Each in a new process, since atheris leaks the result of every comparison of arrays.
    for _ in range(options.rounds):
        process = multiprocessing.get_context("fork").Process(target=one_round)
        process.start()
        process.join()
        if process.exitcode:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
