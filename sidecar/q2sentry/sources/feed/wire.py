"""The records inside a datagram, in both directions, as docs/wire.md describes them."""

import struct
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from q2sentry.events import (
    BASIC_SAMPLE,
    INPUT,
    SAMPLE,
    Event,
    Frame,
    Goodbye,
    Heartbeat,
    Hit,
    InputFrame,
    Leave,
    Presence,
)
from q2sentry.sources.feed.envelope import MAX_BODY, Drop, Rejected
from q2sentry.sources.feed.hit_records import HIT, decode_hit, encode_hit

MAX_TEXT = 63
MAX_NOTICE = 160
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
    "command_flood",
)

# q2pro gives IPv6 players addresses here, which strangers share, so they identify nobody.
_MADE_UP_NETWORK = b"198.51.100."

_RECORD = struct.Struct("<BH")
_HEARTBEAT = struct.Struct("<IQIHHB")
_LEVEL = struct.Struct("<I?i")
_BODIES = struct.Struct("<BB")  # Flags, and the bytes in each row.
_PLAYER = struct.Struct("<IHB")
_U32 = struct.Struct("<I")
_ROWS = struct.Struct("<IB")  # The tick, and the bytes in each row.
_U64 = struct.Struct("<Q")
_KICK_RESULT = struct.Struct("<IB")
_KICK = struct.Struct("<IHII")
_KICK_EXTRAS = struct.Struct("<QB")
_BANS_HELD = struct.Struct("<16s16sI?")
_BAN_LIST = struct.Struct("<16sII")
_RECORD_DEMO = struct.Struct("<QIH")
_DEMO = struct.Struct("<QB")
_VERDICT = struct.Struct("<IBI")
_FINDINGS = struct.Struct("<IB")

_BASIC_BYTES, _BODY_BYTES = BASIC_SAMPLE.itemsize, SAMPLE.itemsize - BASIC_SAMPLE.itemsize
_BASIC_PART, _BODY_PART = f"{_BASIC_BYTES}s{_BODY_BYTES}x", f"{_BODY_BYTES}s"

SAMPLES_PER_RECORD = (MAX_BODY - 2 * _RECORD.size - _U32.size - _BODIES.size) // SAMPLE.itemsize
COMMANDS_PER_RECORD = (MAX_BODY - _RECORD.size - _ROWS.size) // INPUT.itemsize
BAN_LIST_PART = MAX_BODY - _RECORD.size - _BAN_LIST.size
VERDICTS_PER_RECORD = (MAX_BODY - _RECORD.size) // _VERDICT.size


class Type(IntEnum):
    HEARTBEAT = 1
    PLAYER = 2
    LEAVE = 3
    SAMPLES = 4
    GOODBYE = 5
    KICK_RESULT = 6
    DROPS = 7
    BANS_HELD = 8
    DEMO = 9
    COMMANDS = 10
    BODIES = 11
    HELLO = 128
    KICK = 129
    VERDICTS = 130
    BAN_LIST = 131
    RECORD_DEMO = 132
    FINDINGS = 133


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
    last_valid_ms: int = 0  # On the clock of the plugin's heartbeats; 0 for no limit.
    notice: bytes = b""


class BansHeld(NamedTuple):
    held: bytes  # The ids of two lists, all zeros for none.
    arriving: bytes
    received: int
    cannot_save: bool


class BanListPart(NamedTuple):
    list_id: bytes
    total: int
    offset: int
    data: bytes


class RecordDemo(NamedTuple):
    case_id: int
    stamp: int
    seconds: int


class Demo(NamedTuple):
    case_id: int
    file_name: bytes  # Empty where the engine records none.


class Verdicts(NamedTuple):
    entries: tuple[tuple[int, int, int], ...]  # Connection, index in VERDICT_WORDS, live seconds.


class Findings(NamedTuple):
    connection: int
    summary: bytes


_Enforcement = BansHeld | BanListPart | RecordDemo | Demo
Record = Event | _Enforcement | KickResult | PluginDrops | Hello | Kick | Verdicts | Findings


def decode(body: bytes) -> list[Record]:
    return decode_counting(body)[0]


def decode_counting(body: bytes) -> tuple[list[Record], int]:
    """A datagram's records, and how many were dropped for what they hold.

    Raises `Rejected` where the records' lengths do not add up, as then none can be trusted.
    """
    records: list[Record] = []
    offset = dropped = 0
    end, head = len(body), _RECORD.size
    while offset < end:
        if (start := offset + head) > end:
            raise Rejected(Drop.MALFORMED)
        kind, length = _RECORD.unpack_from(body, offset)
        if (offset := start + length) > end:
            raise Rejected(Drop.MALFORMED)
        try:
            if decoder := _DECODERS.get(kind):
                records.append(decoder(body[start:offset]))
            elif kind == Type.BODIES:
                records[-1] = _with_bodies(records[-1], body[start:offset])
        except (struct.error, ValueError, IndexError):
            dropped += 1
    return records, dropped


def encode(record: Record) -> bytes:
    parts = _frame_payloads(record) if isinstance(record, Frame) else [_payload(record)]
    return b"".join(_RECORD.pack(kind, len(payload)) + payload for kind, payload in parts)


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
    beat = Heartbeat(tick, clock, api, rate, port, bool(flags & 1), bool(flags & 2), name, level)
    if len(rest := payload[_HEARTBEAT.size + 2 + len(name) + len(level) :]) < _LEVEL.size:
        return beat
    number, known, checksum = _LEVEL.unpack_from(rest)
    text = rest[_LEVEL.size :]
    hostname = text[1 : 1 + min(text[0], MAX_TEXT)] if text else b""
    return beat._replace(level=number, map_checksum=checksum if known else None, hostname=hostname)


def _presence(payload: bytes) -> Presence:
    connection, slot, flags = _PLAYER.unpack_from(payload)
    if slot >= MAX_SLOTS:
        raise ValueError("no engine has such a slot")
    address, name = _two_texts(payload, _PLAYER.size)
    if address.startswith(_MADE_UP_NETWORK):
        address = b""
    return tuple.__new__(Presence, (connection, slot, flags & 1 == 1, address, name))


def _frame(payload: bytes) -> Frame:
    packed = _resized(payload[_U32.size :], _BASIC_BYTES, SAMPLE.itemsize)
    return tuple.__new__(Frame, (_U32.unpack_from(payload)[0], packed, False))


def _with_bodies(frame: Record, payload: bytes) -> Frame:
    flags, width = _BODIES.unpack_from(payload)
    if not isinstance(frame, Frame):
        raise ValueError("bodies must follow their samples")
    count = len(frame.packed) // SAMPLE.itemsize
    more, parts = _resized(payload[_BODIES.size :], width, _BODY_BYTES), [b""] * (2 * count)
    parts[::2] = struct.unpack(_BASIC_PART * count, frame.packed)
    parts[1::2] = struct.unpack(_BODY_PART * count, more)
    return tuple.__new__(Frame, (frame.tick, b"".join(parts), flags & 1 == 1))


def _input_frame(payload: bytes) -> InputFrame:
    tick, width = _ROWS.unpack_from(payload)
    return tuple.__new__(InputFrame, (tick, _resized(payload[_ROWS.size :], width, INPUT.itemsize)))


def _resized(packed: bytes, width: int, wanted: int) -> bytes:
    """Rows of another release: columns that we do not know go, and those that it lacks are 0."""
    if not width or len(packed) % width:
        raise ValueError("a row is cut short")
    if width == wanted:
        return packed
    # For so few rows, this is several times as quick as numpy.
    row = f"{width}s" if width < wanted else f"{wanted}s{width - wanted}x"
    rows = struct.unpack(row * (len(packed) // width), packed)
    return bytes(max(wanted - width, 0)).join((*rows, b""))


def _drops(payload: bytes) -> PluginDrops:
    totals = (total for (total,) in _U64.iter_unpack(payload))
    return PluginDrops(tuple(zip(PLUGIN_DROP_REASONS, totals, strict=False)))


def _with_text(layout: struct.Struct, payload: bytes) -> tuple[int, bytes]:
    """A number, and the text whose length follows it."""
    number, length = layout.unpack_from(payload)
    if len(text := payload[layout.size :][:length]) < length:
        raise ValueError("a text is cut short")
    return number, text


def _kick(payload: bytes) -> Kick:
    kick, extras = Kick(*_KICK.unpack_from(payload)), payload[_KICK.size :]
    if len(extras) < _KICK_EXTRAS.size:
        return kick
    return Kick(*kick[:4], *_with_text(_KICK_EXTRAS, extras))


def _ban_list_part(payload: bytes) -> BanListPart:
    list_id, total, offset = _BAN_LIST.unpack_from(payload)
    return BanListPart(list_id, total, offset, payload[_BAN_LIST.size :])


_DECODERS: dict[int, Callable[[bytes], Record]] = {
    Type.HEARTBEAT: _heartbeat,
    Type.PLAYER: _presence,
    Type.LEAVE: lambda payload: Leave(*_U32.unpack_from(payload)),
    Type.SAMPLES: _frame,
    Type.COMMANDS: _input_frame,
    Type.GOODBYE: lambda _: Goodbye(),
    Type.KICK_RESULT: lambda payload: KickResult(*_KICK_RESULT.unpack_from(payload)),
    Type.DROPS: _drops,
    HIT: decode_hit,
    Type.HELLO: lambda payload: Hello(*_U64.unpack_from(payload)),
    Type.KICK: _kick,
    Type.BANS_HELD: lambda payload: BansHeld(*_BANS_HELD.unpack_from(payload)),
    Type.BAN_LIST: _ban_list_part,
    Type.RECORD_DEMO: lambda payload: RecordDemo(*_RECORD_DEMO.unpack_from(payload)),
    Type.DEMO: lambda payload: Demo(*_with_text(_DEMO, payload)),
    Type.VERDICTS: lambda payload: Verdicts(tuple(_VERDICT.iter_unpack(payload))),
    Type.FINDINGS: lambda payload: Findings(*_with_text(_FINDINGS, payload)),
}


def _texts(*texts: bytes) -> bytes:
    return b"".join(bytes([len(cut := text[:MAX_TEXT])]) + cut for text in texts)


def _frame_payloads(frame: Frame) -> Iterator[tuple[int, bytes]]:
    rows = np.frombuffer(frame.packed, np.uint8).reshape(-1, SAMPLE.itemsize)
    yield Type.SAMPLES, _U32.pack(frame.tick) + rows[:, :_BASIC_BYTES].tobytes()
    if (more := rows[:, _BASIC_BYTES:]).any() or frame.continued:
        yield Type.BODIES, _BODIES.pack(frame.continued, _BODY_BYTES) + more.tobytes()


def _payload(record: Record) -> tuple[int, bytes]:
    match record:
        case Hello():
            return Type.HELLO, _U64.pack(*record)
        case InputFrame():
            return Type.COMMANDS, _ROWS.pack(record.tick, INPUT.itemsize) + record.packed
        case Presence():
            return Type.PLAYER, _PLAYER.pack(*record[:3]) + _texts(record.address, record.name)
        case Heartbeat():
            fields = _HEARTBEAT.pack(*record[:5], record.observing | record.replay << 1)
            fields += _texts(record.server_name, record.map_name)
            if (checksum := record.map_checksum) is not None or record.level or record.hostname:
                fields += _LEVEL.pack(record.level, checksum is not None, checksum or 0)
                fields += _texts(record.hostname) if record.hostname else b""
            return Type.HEARTBEAT, fields
        case Leave():
            return Type.LEAVE, _U32.pack(*record)
        case Goodbye():
            return Type.GOODBYE, b""
        case KickResult():
            return Type.KICK_RESULT, _KICK_RESULT.pack(*record)
        case PluginDrops():
            totals = (dict(record.counts).get(reason, 0) for reason in PLUGIN_DROP_REASONS)
            return Type.DROPS, b"".join(map(_U64.pack, totals))
        case Kick():
            notice = record.notice[:MAX_NOTICE]
            extras = _KICK_EXTRAS.pack(record.last_valid_ms, len(notice)) + notice
            return Type.KICK, _KICK.pack(*record[:4]) + (extras if any(record[4:]) else b"")
        case BansHeld():
            return Type.BANS_HELD, _BANS_HELD.pack(*record)
        case BanListPart():
            return Type.BAN_LIST, _BAN_LIST.pack(*record[:3]) + record.data
        case RecordDemo():
            return Type.RECORD_DEMO, _RECORD_DEMO.pack(*record)
        case Demo():
            return Type.DEMO, _U64.pack(record.case_id) + _texts(record.file_name)
        case Verdicts():
            return Type.VERDICTS, b"".join(_VERDICT.pack(*entry) for entry in record.entries)
        case Findings():
            return Type.FINDINGS, _U32.pack(record.connection) + _texts(record.summary)
        case Hit():
            return HIT, encode_hit(record)
        case _:
            raise ValueError(f"the wire has no record for a {type(record).__name__}")
