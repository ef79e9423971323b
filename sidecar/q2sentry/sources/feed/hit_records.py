"""The HIT record of docs/wire.md."""

import struct

import numpy as np

from q2sentry.events import COMMAND, Hit, HitKind
from q2sentry.names import display_name

HIT = 16

_MAX_WEAPON_BYTES = 63
_FIELDS = {
    "tick": "I",
    "attacker": "I",
    "victim": "I",
    "kind": "B",
    "damage": "H",
    "x": "f",
    "y": "f",
    "distance": "f",
    "size_deg": "f",
    "crossing_deg_s": "f",
    "turn_deg": "f",
    "stray_presses": "I",
    "first_command": "I",
    "shot": "B",
}
# The fields, then the number of commands and the length of the weapon's name.
_HEAD = struct.Struct("<" + "".join(_FIELDS.values()) + "BB")


def decode_hit(payload: bytes) -> Hit:
    """Raises ValueError when the record is malformed."""
    if len(payload) < _HEAD.size:
        raise ValueError("a hit record is cut short")
    *values, count, weapon_bytes = _HEAD.unpack_from(payload)
    if not 0 < weapon_bytes <= _MAX_WEAPON_BYTES:
        raise ValueError(f"a hit's weapon must take 1 to {_MAX_WEAPON_BYTES} bytes")
    start = _HEAD.size + weapon_bytes
    end = start + count * COMMAND.itemsize
    if len(payload) < end:
        raise ValueError("a hit record is cut short")
    named = dict(zip(_FIELDS, values, strict=True))
    named["kind"] = HitKind(named["kind"])
    return Hit(
        **named,
        weapon=display_name(bytes(payload[_HEAD.size : start])),
        commands=np.frombuffer(bytes(payload[start:end]), COMMAND),
    )


def encode_hit(hit: Hit) -> bytes:
    weapon = hit.weapon.encode("ascii", "replace")[:_MAX_WEAPON_BYTES]
    values = (getattr(hit, name) for name in _FIELDS)
    return _HEAD.pack(*values, len(hit.commands), len(weapon)) + weapon + hit.commands.tobytes()
