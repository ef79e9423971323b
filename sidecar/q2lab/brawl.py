"""A simulated fighter, to keep a server busy. It is no model of a person or of a real bot."""

import math
import random
from collections.abc import Sequence

from q2lab.client import Client
from q2lab.protocol import ATTACK, Command

WEAPONS = (
    "machinegun",
    "super shotgun",
    "rocket launcher",
    "railgun",
    "chaingun",
    "hyperblaster",
    "shotgun",
    "grenade launcher",
)
_COMMAND_MSEC = (17, 17, 16, 17, 17, 16)  # One frame of a 60 fps client.


class Brawler:
    """Strafes and shoots at the nearest rival. It arms itself on a server with `cheats 1`."""

    def __init__(self, everybody: Sequence[Client], seed: int) -> None:
        self._everybody = everybody
        self._chance = random.Random(seed)
        self._weapon = WEAPONS[seed % len(WEAPONS)]
        self._armed_in_level = 0
        self._side = 200

    def __call__(self, client: Client) -> Sequence[Command]:
        if client.state.dead:
            self._armed_in_level = 0
            return [Command(msec=50), Command(msec=50, buttons=ATTACK)]  # A click respawns.
        if self._armed_in_level != client.levels_entered:
            self._armed_in_level = client.levels_entered
            for command in ("give weapons", "give ammo", f"use {self._weapon}"):
                client.command(command)
        if self._chance.random() < 0.1:
            self._side = -self._side
        yaw = self._bearing(client)
        return [
            client.absolute(
                Command(msec, yaw + self._chance.gauss(0, 3), 2, 60, self._side, buttons=ATTACK)
            )
            for msec in _COMMAND_MSEC
        ]

    def _bearing(self, client: Client) -> float:
        here = client.state.origin
        rivals = [
            other.state.origin
            for other in self._everybody
            if other is not client and other.in_game and not other.state.dead
        ]
        x, y, _ = min(rivals, key=lambda origin: math.dist(origin, here), default=(0, 0, 0))
        return math.degrees(math.atan2(y - here[1], x - here[0]))
