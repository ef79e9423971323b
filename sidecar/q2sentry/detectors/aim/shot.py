"""A hit's commands in the terms that the checks think in: degrees and milliseconds."""

import numpy as np

from q2sentry.events import (
    ATTACK,
    DEGREES_PER_UNIT,
    DISTURBED,
    ON_EARLIER_TARGET,
    ON_TARGET,
    Hit,
)

# A bind turns about this far, whatever is there. A fight from both sides puts a target there.
HALF_TURN_DEG = 170.0
# Below 30 frames a second, a hand's whole flick or a well-timed click fits into one command.
SLOW_COMMAND_MS = 34
_CONTACT_BITS = (ON_TARGET, ON_EARLIER_TARGET)


class Shot:
    """Each list has an entry per command. `fired` is the last command before the gun went off."""

    def __init__(self, hit: Hit, stray_presses: int) -> None:
        commands = hit.commands
        self.fired = hit.shot
        self.stray_presses = stray_presses  # Since the last shot that was examined.
        flags: list[int] = commands["flags"].tolist()
        self.disturbed = any(each & DISTURBED for each in flags[: self.fired + 1])
        self.attacking = [bool(each & ATTACK) for each in flags]
        # The attacker saw the victim at one of two moments, or in between.
        self.contacts = [[bool(each & bit) for each in flags] for bit in _CONTACT_BITS]
        self.on_target = list(map(any, zip(*self.contacts, strict=True)))
        self.distance = hit.distance
        self.msec: list[int] = commands["msec"].tolist()
        self._yaw: list[int] = commands["yaw"].tolist()
        self._pitch: list[int] = commands["pitch"].tolist()
        # Differences of 16-bit angles wrap around by themselves.
        turns = np.hypot(np.diff(commands["yaw"]), np.diff(commands["pitch"]))
        self.turn: list[float] = [0.0, *(turns * DEGREES_PER_UNIT).tolist()]
        errors = np.hypot(commands["yaw_error"], commands["pitch_error"])
        self.error: list[float] = (errors * DEGREES_PER_UNIT).tolist()
        self._yaw_error: list[int] = commands["yaw_error"].tolist()

    def sideways_error(self, command: int) -> float:
        """Programs differ in how high they aim, but all aim at the middle from side to side."""
        return abs(self._yaw_error[command]) * DEGREES_PER_UNIT

    def apart(self, first: int, second: int) -> float:
        """The angle between two commands."""
        yaw, pitch = (_apart(axis[first], axis[second]) for axis in (self._yaw, self._pitch))
        return abs(complex(yaw, pitch))

    def is_half_turn(self, command: int) -> bool:
        return _apart(self._yaw[command - 1], self._yaw[command]) >= HALF_TURN_DEG

    def elapsed_ms(self, first: int, second: int) -> int:
        return sum(self.msec[first + 1 : second + 1])


def start_of_run(held: list[bool], command: int) -> int:
    """Where the unbroken run of true values that reaches `command` begins."""
    while command > 0 and held[command - 1]:
        command -= 1
    return command


def _apart(first: int, second: int) -> float:
    return abs((second - first + 32768) % 65536 - 32768) * DEGREES_PER_UNIT
