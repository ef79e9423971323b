"""Fuzzes one of the plugin's parsers with clang's libFuzzer, for ten minutes and in 1 GiB.

    python tests/fuzz/run_plugin.py TARGET FOLDER [LIBFUZZER_FLAG...]

An input that fails stays in FOLDER, as does the corpus.
"""

import argparse
import os
import socket
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from q2sentry.install.mod_folder import ModFolder
from q2sentry.moderation.networks import number
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.ban_list import ID_SIZE, NEVER, Entry, Kind, pack
from support.fake_game import HARNESS, LINUX_LIBRARIES, PLUGIN_SOURCES

ENTRIES = [
    Entry(Kind.BAN, 120, number("203.0.113.0"), NEVER, b"Banned"),
    Entry(Kind.BAN, 33, number("2001:db8::"), 2**33, b"For a while"),
    Entry(Kind.PASS, 128, number("203.0.113.7"), 0, b"x"),
    Entry(Kind.ALLOWED, 128, number("2001:db8::1")),
]
LISTS = [pack(ENTRIES[:count]) for count in range(len(ENTRIES) + 1)]
RECORDS = [
    wire.Kick(1, 0, 1, 2**32 - 1, 2**63, b"Bye"),
    wire.Verdicts(((1, 2, 30), (2, 0, 1))),
    wire.Findings(1, b"aim: snap"),
    wire.RecordDemo(7, 1, 1),
    *(wire.BanListPart(each[:ID_SIZE], len(each), 0, each) for each in LISTS),
]
# The harness's function, and its seeds. Their first byte asks for a HELLO and a frame.
TARGETS = {
    "wire": ("take_datagram", [b"\x11" + wire.encode(record) for record in RECORDS]),
    "bans": ("take_saved_bans", [bytes(ID_SIZE) + each[ID_SIZE:] for each in LISTS]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    options, flags = parser.parse_known_args()
    function, seeds = TARGETS[options.target]
    corpus = options.folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (corpus / f"seed-{index}").write_bytes(seed)
    ModFolder(options.folder).write_key(bytes(32), None)

    build = ["-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    build += [f"-DLIBFUZZER={function}", HARNESS / "fuzz_commands.c", *PLUGIN_SOURCES.glob("*.c")]
    build += [*(PLUGIN_SOURCES / "compile_flags.txt").read_text().split(), f"-I{PLUGIN_SOURCES}"]
    fuzzer = options.folder.resolve() / "fuzzer"
    subprocess.run(["clang", *build, "-o", fuzzer, *LINUX_LIBRARIES], check=True)
    defaults = ["-max_total_time=600", "-rss_limit_mb=1024", "-max_len=4096"]
    defaults += ["-print_final_stats=1", f"-artifact_prefix={options.folder}/"]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        places = {"FUZZ_FOLDER": options.folder, "FUZZ_SINK": f"127.0.0.1:{sink.getsockname()[1]}"}
        return subprocess.call([fuzzer, *defaults, *flags, corpus], env=os.environ | places)


if __name__ == "__main__":
    sys.exit(main())
