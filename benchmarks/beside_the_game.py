"""The CPU time of `q2sentry serve`, against that of the real q2ded for the same 16 players.

Two servers play at once, in real time, and only one has the plugin. The other is the baseline.
"""

import contextlib
import itertools
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import fleet
from processes import cpu_seconds
from q2lab import Arena, LabServer, find_q2ded
from q2lab.client import Client
from q2lab.engines import HOW_TO_GET
from q2lab.protocol import ATTACK, Command
from q2sentry.base.errors import Q2SentryError
from q2sentry.events import DEGREES_PER_UNIT

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.sidecar import SidecarProcess

_MSEC = 8
_WARM_UP_S = 60
_SECONDS = 150  # A multiple of the checkpoint and scrape periods.
_SCRAPE_EVERY_S = 15  # As in deploy/prometheus.
_GUNS = ("super shotgun", "machinegun", "rocket launcher", "chaingun")


class _Runner:
    """One of the fleet's simulated players, who sends each command in a packet of its own."""

    def __init__(self, seat: int) -> None:
        names = ["yaw", "forward", "side", "buttons"]
        self._commands = itertools.cycle(fleet.COMMANDS[False][:, seat][names].tolist())
        self._gun, self._armed, self._sent = _GUNS[seat % len(_GUNS)], False, 31 * seat

    def __call__(self, client: Client) -> Sequence[Command]:
        yaw, forward, side, buttons = next(self._commands)
        self._sent += 1
        if not client.state.dead and not self._armed:
            for order in ("give weapons", "give ammo", f"use {self._gun}"):
                client.command(order)
        self._armed = not client.state.dead
        firing = ATTACK * (self._sent % 250 < 100)
        return [Command(_MSEC, yaw * DEGREES_PER_UNIT, 0, forward, side, 0, buttons | firing)]


def run() -> dict[str, float]:
    if (q2ded := find_q2ded()) is None:
        raise Q2SentryError(f"this benchmark needs q2ded: {HOW_TO_GET}")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sidecar = stack.enter_context(SidecarProcess(folder / "state"))
        cvars, arena = {"maxclients": fleet.SEATS, "cheats": 1}, Arena(half_width=600)
        plain, watched = servers = [
            stack.enter_context(LabServer(q2ded, lockstep=False, arena=arena, cvars=cvars))
            for _ in range(2)
        ]
        watched.install_plugin(sidecar.state, sidecar.listen)
        for server in servers:
            server.start()
        plain.after_frame = watched.step
        for seat in range(fleet.SEATS):  # All at once would overflow the engine's messages.
            new = [server.connect(f"simulated {seat}") for server in servers]
            plain.step_until(lambda new=new: all(client.in_game for client in new), limit=100)
        clients = [*plain.clients, *watched.clients]
        for number, client in enumerate(clients):
            client.pilot = _Runner(number % fleet.SEATS)
        pids = (sidecar.process.pid, plain.pid, watched.pid)

        def readings() -> list[float]:
            return [*map(cpu_seconds, pids), sidecar.metric("q2sentry_hits_total")]

        _play(clients, _WARM_UP_S, lambda: None)
        before = readings()
        _play(clients, _SECONDS, lambda: sidecar.read("/metrics"))
        rates = [(b - a) / _SECONDS for a, b in zip(before, readings(), strict=True)]
        findings = sum(bool(player["findings"]) for player in sidecar.players())
        if not all(client.in_game for client in clients):
            raise Q2SentryError("a server dropped a player, so the figure would be wrong")
    own, game, game_with_plugin, hits = rates
    return {
        "sidecar_to_game_cpu": own / game,
        "sidecar_core_share": own,
        "game_core_share": game,
        "game_with_plugin_core_share": game_with_plugin,
        "suspects_beside_the_game": findings,
        "hits_per_player_second": hits / fleet.SEATS,
    }


def _play(clients: Sequence[Client], seconds: int, scrape) -> None:
    started = time.monotonic()
    for turn in range(1000 * seconds // _MSEC):
        for client in clients:
            client.listen()
            client.act()
        if turn % (1000 * _SCRAPE_EVERY_S // _MSEC) == 0:
            scrape()
        time.sleep(max(0, started + (turn + 1) * _MSEC / 1000 - time.monotonic()))
