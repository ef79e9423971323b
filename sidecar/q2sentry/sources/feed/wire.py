"""The records inside a datagram, in both directions, as docs/wire.md describes them."""

import struct
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from q2sentry.events import SAMPLE, Event, Frame, Goodbye, Heartbeat, Hit, Leave, Presence, Shot
from q2sentry.sources.feed.envelope import MAX_BODY, Drop, Rejected
from q2sentry.sources.feed.hit_records import HIT, decode_hit, encode_hit

MAX_TEXT = 63
MAX_SLOTS = 1024
VERDICT_WORDS = ("undecided", "human", "bot")
# Why a plugin let something go, in the order of its record. The words are metric labels.
PLUGIN_DROP_REASONS = (
    "unsent",
    "refused",
    "bad_record",
    "no_slot",
    "bad_position",
    "leave_queue_full",
    "kick_queue_full",
    "hit_queue_full",
    "attacker_left",
    "bad_hit",
)

# q2pro gives IPv6 players addresses here, which strangers share. Older plugins pass them on.
_MADE_UP_NETWORK = b"198.51.100."

_RECORD = struct.Struct("<BH")
_HEARTBEAT = struct.Struct("<IQIHHB")
_PLAYER = struct.Struct("<IHB")
_U32 = struct.Struct("<I")
_U64 = struct.Struct("<Q")
_KICK_RESULT = struct.Struct("<IB")
_KICK = struct.Struct("<IHII")
_VERDICT = struct.Struct("<IBI")

SAMPLES_PER_RECORD = (MAX_BODY - _RECORD.size - _U32.size) // SAMPLE.itemsize
VERDICTS_PER_RECORD = (MAX_BODY - _RECORD.size) // _VERDICT.size


class Type(IntEnum):
    HEARTBEAT = 1
    PLAYER = 2
    LEAVE = 3
    SAMPLES = 4
    GOODBYE = 5
    KICK_RESULT = 6
    DROPS = 7
    HELLO = 128
    KICK = 129
    VERDICTS = 130


class KickOutcome(IntEnum):
    KICKED = 0
    NOT_THERE = 1
    EXPIRED = 2
    NOT_NOW = 3
    SERVER_BOT = 4
    STAYED = 5


class KickResult(NamedTuple):
    kick_id: int
    outcome: int


class PluginDrops(NamedTuple):
    counts: tuple[tuple[str, int], ...]  # Each of PLUGIN_DROP_REASONS, and its total in this load.


class Hello(NamedTuple):
    answers: int


class Kick(NamedTuple):
    kick_id: int
    slot: int
    connection: int
    last_valid_tick: int


class Verdicts(NamedTuple):
    entries: tuple[tuple[int, int, int], ...]  # Connection, index in VERDICT_WORDS, live seconds.


Record = Event | KickResult | PluginDrops | Hello | Kick | Verdicts


def decode(body: bytes) -> list[Record]:
    return decode_counting(body)[0]


def decode_counting(body: bytes) -> tuple[list[Record], int]:
    """A datagram's records, and how many were dropped for what they hold.

    Raises `Rejected` where the records' lengths do not add up, as then none can be trusted.
    """
    records = []
    offset = dropped = 0
    while offset < len(body):
        start = offset + _RECORD.size
        if start > len(body):
            raise Rejected(Drop.MALFORMED)
        kind, length = _RECORD.unpack_from(body, offset)
        offset = start + length
        if offset > len(body):
            raise Rejected(Drop.MALFORMED)
        if decoder := _DECODERS.get(kind):
            try:
                records.append(decoder(body[start:offset]))
            except (struct.error, ValueError):
                dropped += 1
    return records, dropped


def encode(record: Record) -> bytes:
    kind, payload = _payload(record)
    return _RECORD.pack(kind, len(payload)) + payload


def bodies(records: Iterable[Record]) -> Iterator[bytes]:
    """Packs records, in order, into as few datagram bodies as hold them."""
    body = b""
    for encoded in map(encode, records):
        if len(body) + len(encoded) > MAX_BODY:
            yield body
            body = b""
        body += encoded
    if body:
        yield body


def _two_texts(payload: bytes, offset: int) -> tuple[bytes, bytes]:
    try:
        middle = offset + 1 + payload[offset]
        end = middle + 1 + payload[middle]
    except IndexError:
        raise ValueError("a text is cut short") from None
    if end > len(payload) or payload[offset] > MAX_TEXT or payload[middle] > MAX_TEXT:
        raise ValueError("a text is too long")
    return payload[offset + 1 : middle], payload[middle + 1 : end]


def _heartbeat(payload: bytes) -> Heartbeat:
    tick, clock, api, rate, port, flags = _HEARTBEAT.unpack_from(payload)
    name, level = _two_texts(payload, _HEARTBEAT.size)
    return Heartbeat(tick, clock, api, rate, port, bool(flags & 1), bool(flags & 2), name, level)


def _presence(payload: bytes) -> Presence:
    connection, slot, flags = _PLAYER.unpack_from(payload)
    if slot >= MAX_SLOTS:
        raise ValueError("no engine has such a slot")
    address, name = _two_texts(payload, _PLAYER.size)
    if address.startswith(_MADE_UP_NETWORK):
        address = b""
    return Presence(connection, slot, bool(flags & 1), address, name)


def _frame(payload: bytes) -> Frame:
    if (len(payload) - _U32.size) % SAMPLE.itemsize:
        raise ValueError("a sample is cut short")
    return Frame(_U32.unpack_from(payload)[0], payload[_U32.size :])


def _drops(payload: bytes) -> PluginDrops:
    totals = (total for (total,) in _U64.iter_unpack(payload))
    return PluginDrops(tuple(zip(PLUGIN_DROP_REASONS, totals, strict=False)))


_DECODERS: dict[int, Callable[[bytes], Record]] = {
    Type.HEARTBEAT: _heartbeat,
    Type.PLAYER: _presence,
    Type.LEAVE: lambda payload: Leave(*_U32.unpack_from(payload)),
    Type.SAMPLES: _frame,
    Type.GOODBYE: lambda _: Goodbye(),
    Type.KICK_RESULT: lambda payload: KickResult(*_KICK_RESULT.unpack_from(payload)),
    Type.DROPS: _drops,
    HIT: decode_hit,
    Type.HELLO: lambda payload: Hello(*_U64.unpack_from(payload)),
    Type.KICK: lambda payload: Kick(*_KICK.unpack_from(payload)),
    Type.VERDICTS: lambda payload: Verdicts(tuple(_VERDICT.iter_unpack(payload))),
}


def _texts(*texts: bytes) -> bytes:
    return b"".join(bytes([len(cut := text[:MAX_TEXT])]) + cut for text in texts)


def _payload(record: Record) -> tuple[int, bytes]:
    match record:
        case Frame():
            return Type.SAMPLES, _U32.pack(record.tick) + record.packed
        case Presence():
            return Type.PLAYER, _PLAYER.pack(*record[:3]) + _texts(record.address, record.name)
        case Heartbeat():
            fields = _HEARTBEAT.pack(*record[:5], record.observing | record.replay << 1)
            return Type.HEARTBEAT, fields + _texts(record.server_name, record.map_name)
        case Leave():
            return Type.LEAVE, _U32.pack(*record)
        case Goodbye():
            return Type.GOODBYE, b""
        case KickResult():
            return Type.KICK_RESULT, _KICK_RESULT.pack(*record)
        case PluginDrops():
            totals = (dict(record.counts).get(reason, 0) for reason in PLUGIN_DROP_REASONS)
            return Type.DROPS, b"".join(map(_U64.pack, totals))
        case Hello():
            return Type.HELLO, _U64.pack(*record)
        case Kick():
            return Type.KICK, _KICK.pack(*record)
        case Verdicts():
            return Type.VERDICTS, b"".join(_VERDICT.pack(*entry) for entry in record.entries)
        case Hit():
            return HIT, encode_hit(record)
        case Shot():
            raise ValueError("the wire has no record for a shot")
