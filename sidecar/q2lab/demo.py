"""Puts the cast of `q2sentry demo` on the real server."""

import cmath
import contextlib
import functools
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from q2lab import (
    ATTACK,
    Arena,
    Client,
    Command,
    LabServer,
    Pilot,
    TrackPilot,
    find_q2ded,
    spawn_point,
)
from q2sentry.base.addresses import Endpoint
from q2sentry.base.state_dir import StateDir
from q2sentry.demo.cast import AIMBOT_NAME, FIRST_SHOT_TICK, TARGET_NAMES, TICKS_BETWEEN_SHOTS
from q2sentry.demo.games import SERVER_NAME, Game, RunTick
from q2sentry.events import Track

_INFINITE_AMMO = 8192


def find_real_game() -> Game | None:
    q2ded = find_q2ded() if shutil.which(os.environ.get("CC", "cc")) else None
    return functools.partial(_real_game, q2ded) if q2ded else None


@contextlib.contextmanager
def _real_game(
    q2ded: Path, tracks: Sequence[Track], state: StateDir, to: Endpoint
) -> Iterator[RunTick]:
    spawns = [spawn_point(x, y) for x in (-300, 300) for y in (-300, 300)]
    arena = Arena(half_width=4000, entities=spawns)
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
        aimbot.pilot = _Aimbot(aimbot.pilot, [clients[name] for name in TARGET_NAMES])
        yield server.step


class _Aimbot:
    """Simulated. It cuts a frame into commands, and turns the one that fires onto a target."""

    def __init__(self, runner: Pilot, targets: Sequence[Client]) -> None:
        self._runner = runner
        self._targets = targets
        self._ticks = 0

    def __call__(self, client: Client) -> Sequence[Command]:
        [move], self._ticks = self._runner(client), self._ticks + 1
        if self._ticks < FIRST_SHOT_TICK or self._ticks % TICKS_BETWEEN_SHOTS:
            return [move]
        here = complex(*client.state.origin[:2])
        way = min((complex(*each.state.origin[:2]) - here for each in self._targets), key=abs)
        yaw, pitch = math.degrees(cmath.phase(way)), math.degrees(math.atan2(18, abs(way)))
        own = replace(move, msec=10)
        fire = client.absolute(replace(own, yaw=yaw, pitch=pitch, buttons=ATTACK))
        return [*[own] * 5, fire, *[own] * 4]
