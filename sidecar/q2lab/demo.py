"""Puts the cast of `q2sentry demo` on the real server."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from q2lab import (
    ATTACK,
    Arena,
    Client,
    Command,
    LabServer,
    Pilot,
    TrackPilot,
    find_q2ded,
)
from q2sentry.base.addresses import Endpoint
from q2sentry.base.state_dir import StateDir
from q2sentry.demo import cheats, room
from q2sentry.demo.cast import AIMBOT_NAME, TARGET_NAMES, WALLHACKER_NAME
from q2sentry.demo.games import SERVER_NAME, Game, RunTick
from q2sentry.events import Track
from q2sentry.geometry import Floats

_INFINITE_AMMO = 8192


def find_real_game() -> Game | None:
    q2ded = find_q2ded() if shutil.which(os.environ.get("CC", "cc")) else None
    return functools.partial(_real_game, q2ded) if q2ded else None


@contextlib.contextmanager
def _real_game(
    q2ded: Path, tracks: Sequence[Track], state: StateDir, to: Endpoint
) -> Iterator[RunTick]:
    arena = Arena(room.HALF_WIDTH, room.HEIGHT, room.ENTITIES, blocks=room.BLOCKS)
    with LabServer(q2ded, arena=arena, cvars={"cheats": 1, "dmflags": _INFINITE_AMMO}) as server:
        server.install_plugin(state, str(to), name=SERVER_NAME)
        server.start()
        clients = {
            track.name: server.join(track.name, TrackPilot(track), address=f"127.0.0.{number}")
            for number, track in enumerate(tracks, start=2)
        }
        for client in clients.values():
            client.command("give health 30000")
        aimbot = clients[AIMBOT_NAME]
        for command in ("give weapons", "give ammo", "use railgun"):
            aimbot.command(command)
        targets = [clients[name] for name in TARGET_NAMES]
        aimbot.pilot = _Aimbot(aimbot.pilot, targets)
        clients[WALLHACKER_NAME].pilot = functools.partial(_wallhack, cheats.Wallhacker(), targets)
        yield server.step


def _origins(clients: Sequence[Client]) -> Floats:
    return np.array([client.state.origin for client in clients], np.float64)


def _wallhack(hand: cheats.Wallhacker, targets: Sequence[Client], client: Client) -> list[Command]:
    views, fires = hand.tick(_origins([client])[0], _origins(targets))
    commands = [Command(msec=100 // len(views), yaw=view.real, pitch=view.imag) for view in views]
    if fires:
        commands[-1] = replace(commands[-1], buttons=ATTACK | cheats.ANY_KEY)
    return list(map(client.absolute, commands))


class _Aimbot:
    """Simulated. It cuts a frame into commands, and turns the one that fires onto a target."""

    def __init__(self, runner: Pilot, targets: Sequence[Client]) -> None:
        self._runner = runner
        self._targets = targets
        self._ticks = 0

    def __call__(self, client: Client) -> Sequence[Command]:
        [move], self._ticks = self._runner(client), self._ticks + 1
        target = cheats.aimbots_target(self._ticks, _origins([client])[0], _origins(self._targets))
        if not target:
            return [move]
        own, view = replace(move, msec=10), target[1]
        fire = replace(own, yaw=view.real, pitch=view.imag, buttons=ATTACK | cheats.ANY_KEY)
        return [own, client.absolute(fire), *[own] * 8]
