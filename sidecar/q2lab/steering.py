"""Steers a client along a recorded track, by ordinary input commands."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from q2lab.client import Client
from q2lab.protocol import Command
from q2sentry.base.errors import Q2SentryError
from q2sentry.events import TELEPORTED, TICKS_PER_SECOND, State, Track

# The game's ground physics.
_FRICTION, _STOP_SPEED = 6, 100


class TrackPilot:
    """Repeats the track's horizontal steps and view angles, life after life, for ever.

    It stays on the floor, and the game caps its speed at 300. Give it `Arena(half_width=4000)`.
    """

    def __init__(self, track: Track) -> None:
        self._lives = _lives(track)
        if not self._lives:
            raise Q2SentryError(f"the track of {track.name} has no play in it")
        self._life = self._step = 0
        self._turned_round = False

    def __call__(self, client: Client) -> Sequence[Command]:
        life = self._lives[self._life]
        if self._step == 0:
            # Each life starts where the last one ended. Half a turn keeps it away from the walls.
            self._turned_round = bool(life[:, :2].sum(axis=0) @ client.state.origin[:2] > 0)
        dx, dy, yaw, pitch = life[self._step].tolist()
        self._step += 1
        if self._step == len(life):
            self._life, self._step = (self._life + 1) % len(self._lives), 0

        velocity = complex(dx, dy) * TICKS_PER_SECOND
        if self._turned_round:
            velocity, yaw = -velocity, yaw + 180
        return [
            client.absolute(_command(complex(*client.state.velocity[:2]), velocity, yaw, pitch))
        ]


def _lives(track: Track) -> list[NDArray[np.float64]]:
    """Each unbroken run of play, as rows of x step, y step, yaw and pitch."""
    samples = track.samples
    playing = samples["state"] == State.PLAYING
    is_step = playing[:-1] & playing[1:] & (np.diff(track.ticks) == 1)
    is_step &= samples["flags"][1:] & TELEPORTED == 0
    columns = [
        np.diff(samples["x"]),
        np.diff(samples["y"]),
        samples["yaw"][1:],
        samples["pitch"][1:],
    ]
    rows = np.nan_to_num(np.column_stack(columns).astype(np.float64))
    runs = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(is_step)) + 1)
    return [rows[run] for run in runs if len(run) and is_step[run[0]]]


def _command(now: complex, wanted: complex, yaw: float, pitch: float) -> Command:
    """Inverts one 100 ms move: friction comes first, then a push of up to the speed wished for."""
    speed = abs(now)
    slowed = max(0, speed - max(speed, _STOP_SPEED) * _FRICTION / TICKS_PER_SECOND)
    coasting = now * slowed / speed if speed else 0j
    push = wanted - coasting
    if push:
        direction = push / abs(push)
        # Speed that it already has in that direction counts against the wish.
        push += direction * max(0, (coasting / direction).real)
    pitch = max(-89, min(89, (pitch + 180) % 360 - 180))
    in_view = push / complex(math.cos(math.radians(yaw)), math.sin(math.radians(yaw)))
    in_view *= min(1, 400 / max(abs(in_view), 1))
    forward = in_view.real / math.cos(math.radians(pitch / 3))
    return Command(yaw=yaw, pitch=pitch, forward=round(forward), side=round(-in_view.imag))
