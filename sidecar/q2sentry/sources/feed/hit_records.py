"""The HIT record of docs/wire.md."""

import struct

import numpy as np

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.text import display_name
from q2sentry.events import COMMAND, Hit, HitKind
from q2sentry.sources.feed.envelope import MAX_BODY

HIT = 16

_MAX_BYTES = MAX_BODY - 3  # Less its type and length.
_MAX_WEAPON_BYTES = 63
_HEAD = struct.Struct("<IIIBH6fIIBBB")


def decode_hit(payload: bytes) -> Hit:
    """Raises ValueError when the record is malformed."""
    if len(payload) < _HEAD.size:
        raise ValueError("a hit record is cut short")
    tick, attacker, victim, kind, damage, *rest = _HEAD.unpack_from(payload)
    x, y, distance, size, crossing, turn, strays, first_command, shot, count, weapon_bytes = rest
    if not 0 < weapon_bytes <= _MAX_WEAPON_BYTES:
        raise ValueError(f"a hit's weapon must take 1 to {_MAX_WEAPON_BYTES} bytes")
    start = _HEAD.size + weapon_bytes
    if len(payload) < start + count * COMMAND.itemsize:
        raise ValueError("a hit record is cut short")
    return Hit(
        tick=tick,
        attacker=attacker,
        victim=victim,
        weapon=display_name(payload[_HEAD.size : start]),
        kind=HitKind(kind),
        damage=damage,
        x=x,
        y=y,
        distance=distance,
        size_deg=size,
        crossing_deg_s=crossing,
        turn_deg=turn,
        stray_presses=strays,
        first_command=first_command,
        shot=shot,
        commands=np.frombuffer(payload, COMMAND, count, start),
    )


def encode_hit(hit: Hit) -> bytes:
    weapon = hit.weapon.encode("ascii", "replace")[:_MAX_WEAPON_BYTES]
    if _HEAD.size + len(weapon) + hit.commands.nbytes > _MAX_BYTES:
        raise Q2SentryError(f"a hit with {len(hit.commands)} commands does not fit in a datagram")
    head = _HEAD.pack(
        *(hit.tick, hit.attacker, hit.victim, hit.kind, hit.damage),
        *(hit.x, hit.y, hit.distance, hit.size_deg, hit.crossing_deg_s, hit.turn_deg),
        *(hit.stray_presses, hit.first_command, hit.shot, len(hit.commands), len(weapon)),
    )
    return head + weapon + hit.commands.tobytes()
