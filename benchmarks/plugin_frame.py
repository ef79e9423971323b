"""What the plugin adds to a frame of the real q2ded while 32 players fight, at 125 fps each.

stopwatch.c stands on both sides of the plugin, and times its own share and the stopwatch's within
one run. The same seeded game is played a few times, and each frame counts with its median, which
leaves out the moments when another process had the core.
"""

import dataclasses
import itertools
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from q2lab import Arena, Brawler, LabServer, find_q2ded
from q2lab.client import Client, Pilot
from q2lab.engines import HOW_TO_GET
from q2lab.protocol import Command
from q2sentry.base.bundled import bundled
from q2sentry.base.errors import Q2SentryError
from q2sentry.base.state_dir import StateDir
from q2sentry.events import Heartbeat, Hit
from q2sentry.install import build_plugin, install
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.envelope import Direction, Signer

PLAYERS = 32
FRAMES = 300
PLAYS = 5
FRAME_NS = 100e6


class Sidecar:
    """Answers as a real one would, and counts records."""

    def __init__(self, key: bytes) -> None:
        self.seen: Counter[type] = Counter()
        self._signer = Signer(key)
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.setblocking(False)

    def poll(self) -> None:
        while True:
            try:
                datagram, plugin = self.socket.recvfrom(2048)
            except BlockingIOError:
                return
            envelope = self._signer.open(Direction.FROM_PLUGIN, datagram)
            kinds = [type(record) for record in wire.decode(envelope.body)]
            self.seen.update(kinds)
            if Heartbeat in kinds:
                hello = envelope._replace(nonce=1, body=wire.encode(wire.Hello(envelope.sequence)))
                self.socket.sendto(self._signer.seal(Direction.FROM_SIDECAR, hello), plugin)


def at_125_fps(pilot: Pilot) -> Pilot:
    """The same play, cut into commands of 8 ms."""
    counts = itertools.cycle((12, 13))

    def finer(client: Client) -> list[Command]:
        coarse, count = pilot(client), next(counts)
        return [dataclasses.replace(coarse[n * len(coarse) // count], msec=8) for n in range(count)]

    return finer


def play(q2ded: Path, builds: Path) -> tuple[NDArray[np.float64], int]:
    """The stopwatch's row for each frame, and the number of hits reported."""
    state = StateDir(builds / "state")
    sidecar = Sidecar(state.key(create=True))
    cvars = {"maxclients": PLAYERS, "cheats": 1}
    with sidecar.socket, LabServer(q2ded, arena=Arena(half_width=600), cvars=cvars) as server:
        stopwatch = Path(shutil.copy(builds / "stopwatch.so", server.home))
        to, built = f"127.0.0.1:{sidecar.socket.getsockname()[1]}", builds / "plugin.so"
        done = install(server.game_dir, state, real_library=stopwatch, to=to, built=built)
        plugin, times = done.plugins[0].rename(server.game_dir / "plugin.so"), server.home / "times"
        done.plugins[0].symlink_to(stopwatch)
        paths = {"PLUGIN": plugin, "MOD": server.real_library, "OUTPUT": times}
        server.start({f"STOPWATCH_{name}": str(path) for name, path in paths.items()})
        server.after_frame = sidecar.poll
        for seed in range(PLAYERS):
            server.join(f"fighter {seed}", at_125_fps(Brawler(server.clients, seed)))
        sidecar.seen.clear()
        server.step(FRAMES)
        if not all(client.in_game for client in server.clients):
            raise Q2SentryError("the server dropped a fighter, so the figure would be too low")
        return np.loadtxt(times)[-FRAMES:], sidecar.seen[Hit]


def run() -> dict[str, float]:
    q2ded = find_q2ded()
    if q2ded is None:
        raise Q2SentryError(f"this benchmark needs q2ded: {HOW_TO_GET}")
    with tempfile.TemporaryDirectory() as folder:
        builds = Path(folder)
        build_plugin(builds / "plugin.so")
        source = Path(__file__).with_name("stopwatch.c")
        flags = ["-O2", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{bundled('server_plugin')}"]
        subprocess.run(["cc", *flags, "-o", builds / "stopwatch.so", source, "-ldl"], check=True)
        plays = [play(q2ded, builds) for _ in range(PLAYS)]
    plugin, stopwatch, mod = np.transpose([times for times, _ in plays], (2, 0, 1))
    added = np.median(plugin - stopwatch, axis=0)
    return {
        "plugin_frame_share": float(added.mean() / FRAME_NS),
        "plugin_frame_share_p99": float(np.quantile(added, 0.99) / FRAME_NS),
        "plugin_to_mod_time": float(added.mean() / np.median(mod - stopwatch, axis=0).mean()),
        "plugin_hits_per_frame": plays[0][1] / FRAMES,
    }


if __name__ == "__main__":
    for key, value in run().items():
        print(f"{key}: {value:.3g}")
