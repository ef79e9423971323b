"""The bytes of network protocol 34, as far as a client needs them that draws nothing."""

import binascii
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

Vector = tuple[float, float, float]

ATTACK = 1  # In Command.buttons.
STAT_HEALTH, STAT_AMMO, STAT_ARMOR, STAT_FRAGS = 1, 3, 5, 14
PM_NORMAL, PM_SPECTATOR, PM_DEAD, PM_GIB, PM_FREEZE = range(5)

_DEGREES_PER_UNIT = 360 / 65536
_CLC_MOVE = 2


@dataclass(frozen=True)
class Command:
    """One input command. The server adds the player's `delta_angles` to get the view."""

    msec: int = 100
    yaw: float = 0
    pitch: float = 0  # Positive looks down.
    forward: int = 0  # The speed wished for; the game caps it at 300.
    side: int = 0  # Positive is to the right.
    up: int = 0  # 10 or more jumps, and negative crouches.
    buttons: int = 0
    lightlevel: int = 150  # What a real client reports on the arena, which has no light data.


@dataclass(frozen=True)
class PlayerState:
    pm_type: int = PM_NORMAL
    origin: Vector = (0, 0, 0)
    velocity: Vector = (0, 0, 0)
    pm_flags: int = 0
    delta_angles: Vector = (0, 0, 0)  # Pitch, yaw and roll in degrees, as is the view.
    view_angles: Vector = (0, 0, 0)
    gun_index: int = 0
    stats: tuple[int, ...] = (0,) * 32

    @property
    def health(self) -> int:
        return self.stats[STAT_HEALTH]

    @property
    def armor(self) -> int:
        return self.stats[STAT_ARMOR]

    @property
    def dead(self) -> bool:
        return self.pm_type in (PM_DEAD, PM_GIB)


class Reader:
    def __init__(self, message: bytes) -> None:
        self._message, self._offset = message, 0

    def __bool__(self) -> bool:
        return self._offset < len(self._message)

    def take(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from("<" + layout, self._message, self._offset)
        self._offset += struct.calcsize("<" + layout)
        return values

    def byte(self) -> int:
        return self.take("B")[0]

    def string(self) -> bytes:
        end = self._message.index(0, self._offset)
        text, self._offset = self._message[self._offset : end], end + 1
        return text


# In the order of the message: the flag's bit, the layout, and the field with its scale, if kept.
_STATE_FIELDS: tuple[tuple[int, str, str | None, float], ...] = (
    (0, "B", "pm_type", 1),
    (1, "3h", "origin", 1 / 8),
    (2, "3h", "velocity", 1 / 8),
    (3, "B", None, 1),
    (4, "B", "pm_flags", 1),
    (5, "h", None, 1),
    (6, "3h", "delta_angles", _DEGREES_PER_UNIT),
    (7, "3b", None, 1),
    (8, "3h", "view_angles", _DEGREES_PER_UNIT),
    (9, "3b", None, 1),
    (12, "B", "gun_index", 1),
    (13, "7b", None, 1),
    (10, "4B", None, 1),
    (11, "B", None, 1),
    (14, "B", None, 1),
)


def read_player_state(reader: Reader, base: PlayerState) -> PlayerState:
    (present,) = reader.take("H")
    changes: dict[str, Any] = {}
    for bit, layout, name, scale in _STATE_FIELDS:
        if present >> bit & 1:
            values = reader.take(layout)
            if name:
                changes[name] = tuple(v * scale for v in values) if len(values) > 1 else values[0]
    if changed := reader.take("I")[0]:
        changes["stats"] = tuple(
            reader.take("h")[0] if changed >> index & 1 else old
            for index, old in enumerate(base.stats)
        )
    return replace(base, **changes)


def has_known_salt(sequence: int) -> bool:
    """A move's checksum is salted from a table in the engine. For these numbers, with zeros."""
    return sequence % 1020 >= 960


def next_known_salt(sequence: int) -> int:
    """The start of the next run of such numbers."""
    return (sequence + 60) // 1020 * 1020 + 960


def move_message(last_frame: int, commands: Sequence[Command]) -> bytes:
    """Up to three commands. The server runs one more than the number of packets it has missed."""
    body = struct.pack("<i", last_frame) + bytes(3) * (3 - len(commands))
    for command in commands:
        pitch, yaw = (round(a / _DEGREES_PER_UNIT) & 0xFFFF for a in (command.pitch, command.yaw))
        moves = (command.forward, command.side, command.up)
        every_field_but_roll_and_impulse = 0x7B
        body += struct.pack(
            "<B2H3h3B",
            every_field_but_roll_and_impulse,
            *(pitch, yaw, *moves, command.buttons, command.msec, command.lightlevel),
        )
    salted = body[:60] + bytes(4)
    checksum = (binascii.crc_hqx(salted, 0xFFFF) ^ sum(salted)) & 0xFF
    return bytes([_CLC_MOVE, checksum]) + body
