"""Plays a fleet against the real sidecar over loopback UDP, in real time, while scraping it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import fleet
from q2sentry.base.addresses import Endpoint, connect_udp
from q2sentry.base.state_dir import StateDir
from q2sentry.sources.feed.envelope import Direction, Signer

_SCRAPE_EVERY_S = 5
_SETTLE_S = 1.5  # Samples that still wait to be judged would hide a loss, or look like one.
_SLICES = 10  # Real servers do not tick in unison.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Ask = Callable[[str, str | None], bytes]  # A path, and a body to post.
Pester = Callable[[Ask], Callable[[], None]]


@dataclass(frozen=True)
class Load:
    players: int
    core_share: float
    loss: float
    longest_stall_s: float
    bytes_empty: int
    bytes_full: int
    solver_bytes: int

    @property
    def players_per_cpu_second(self) -> float:
        return self.players / self.core_share


class _Host:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.addresses = json.loads(process.stdout.readline())

    def order(self, order: str) -> dict[str, float]:
        print(order, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class _Players:
    def __init__(self, servers: int, key: bytes, link: socket.socket, weapons: int) -> None:
        self._servers = [fleet.Server(number, key, weapons) for number in range(servers)]
        self._by_load = {server.sender.load_id: server for server in self._servers}
        self._signer = Signer(key)
        self._link = link

    def greet(self) -> None:
        for server in self._servers:
            for datagram in server.greeting():
                self._link.send(datagram)
            self._hear()
            time.sleep(0.0005)
        time.sleep(0.3)
        self._hear()

    def play(self, seconds: int) -> int:
        """Returns the number of samples sent."""
        started = time.monotonic()
        for step in range(10 * seconds * _SLICES):
            for server in self._servers[step % _SLICES :: _SLICES]:
                for datagram in server.datagrams():
                    self._link.send(datagram)
            self._hear()
            time.sleep(max(0, started + (step + 1) / 10 / _SLICES - time.monotonic()))
        if time.monotonic() - started > 1.02 * seconds:
            raise SystemExit("the sender could not keep its pace, so this run proves nothing")
        return 10 * seconds * fleet.SEATS * len(self._servers)

    def _hear(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while datagram := self._link.recv(1200, socket.MSG_DONTWAIT):
                load_id = self._signer.open(Direction.FROM_SIDECAR, datagram).load_id
                self._by_load[load_id].sender.hear(datagram)


@contextlib.contextmanager
def _repeating(period_s: float, work) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(period_s):
            work()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def measure(servers: int, seconds: int, weapons: int = 1, pester: Pester | None = None) -> Load:
    """`pester` prepares some work on the HTTP side, which is then done once a second."""
    command = [sys.executable, str(Path(__file__).with_name("host.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*command, folder], env=environment, **pipes) as process,
    ):
        host, scrapes = _Host(process), []
        fleet.save_windows(Path(folder), servers)
        empty = host.order("report")

        state = StateDir(Path(folder))
        headers = {"Authorization": f"Bearer {state.secret(state.admin_token_file)}"}

        def ask(path: str, body: str | None = None) -> bytes:
            url = f"http://{host.addresses['http']}{path}"
            request = urllib.request.Request(url, body and body.encode(), headers)
            with _DIRECT.open(request) as response:
                return response.read()

        def scrape() -> None:
            scrapes.append(len(ask("/metrics")))

        pestering = pester(ask) if pester else lambda: None
        with connect_udp(Endpoint.parse(host.addresses["listen"])) as link:
            players = _Players(servers, state.key(), link, weapons)
            for _ in range(4):
                players.greet()
            with _repeating(2, players.greet):
                host.order("fill windows")
            players.play(3)
            time.sleep(_SETTLE_S)
            before = host.order("report")
            with _repeating(_SCRAPE_EVERY_S, scrape), _repeating(1, pestering):
                sent = players.play(seconds)
            time.sleep(_SETTLE_S)
            after = host.order("report")
        full = host.order("fill hits")
    cheats = sum(map(fleet.has_bot, range(servers))) * (2 if weapons else 1)
    as_cast = before["players"] == servers * fleet.SEATS and after["suspects"] <= cheats
    if after["errors"] or not as_cast or not scrapes:
        raise SystemExit(f"the sidecar did not run as it should: {after}")
    return Load(
        players=servers * fleet.SEATS,
        core_share=(after["cpu_s"] - before["cpu_s"]) / seconds,
        loss=1 - (after["samples"] - before["samples"]) / sent,
        longest_stall_s=after["longest_stall_s"],
        bytes_empty=int(empty["bytes"]),
        bytes_full=int(max(full["bytes"], after["bytes"])),
        solver_bytes=int(full["solver_bytes"]),
    )
