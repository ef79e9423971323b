"""The signed wrapper around records, as docs/wire.md describes it."""

import hashlib
import hmac
import struct
from enum import IntEnum, StrEnum
from typing import NamedTuple

MAGIC = b"Q2SY"
VERSION = 1
MAX_DATAGRAM = 1200
_HEADER = struct.Struct("<4sBBxxQQQ")
_MAC_BYTES = 16
_START, _EMPTY = MAGIC + bytes([VERSION]), _HEADER.size + _MAC_BYTES
MAX_BODY = MAX_DATAGRAM - _EMPTY


class Direction(IntEnum):
    FROM_PLUGIN = 0
    FROM_SIDECAR = 1


class Drop(StrEnum):
    """Why a datagram was not used. The values are metric labels."""

    MALFORMED = "malformed"
    WRONG_VERSION = "wrong_version"
    FORGED = "forged"
    REPLAYED = "replayed"
    STALE_NONCE = "stale_nonce"
    LATE = "late"
    TOO_MANY_SERVERS = "too_many_servers"
    QUEUE_FULL = "queue_full"
    KERNEL = "kernel"


class Rejected(Exception):
    def __init__(self, reason: Drop) -> None:
        super().__init__(reason.value)
        self.reason = reason


class Envelope(NamedTuple):
    load_id: int
    nonce: int
    sequence: int
    body: bytes


class Signer:
    def __init__(self, key: bytes) -> None:
        # Copying a keyed state saves hashing the key for every datagram.
        self._keyed = hashlib.blake2s(key=key, digest_size=_MAC_BYTES)

    def seal(self, direction: Direction, envelope: Envelope) -> bytes:
        if len(envelope.body) > MAX_BODY:
            raise ValueError(f"{len(envelope.body)} bytes of records do not fit in a datagram")
        signed = _HEADER.pack(MAGIC, VERSION, direction, *envelope[:3]) + envelope.body
        return signed + self._mac(signed)

    def open(self, direction: Direction, datagram: bytes) -> Envelope:
        if not (datagram.startswith(_START) and _EMPTY <= len(datagram) <= MAX_DATAGRAM):
            # Whatever its length, since another version may lay things out differently.
            foreign = datagram.startswith(MAGIC) and not _START.startswith(datagram[: len(_START)])
            raise Rejected(Drop.WRONG_VERSION if foreign else Drop.MALFORMED)
        signed = datagram[:-_MAC_BYTES]
        if not hmac.compare_digest(self._mac(signed), datagram[-_MAC_BYTES:]):
            raise Rejected(Drop.FORGED)
        _, _, sent_as, load_id, nonce, sequence = _HEADER.unpack_from(signed)
        if sent_as != direction:
            raise Rejected(Drop.REPLAYED)  # The reader's own datagram, sent back to it.
        # Twice as quick as calling the class.
        return tuple.__new__(Envelope, (load_id, nonce, sequence, signed[_HEADER.size :]))

    def _mac(self, signed: bytes) -> bytes:
        mac = self._keyed.copy()
        mac.update(signed)
        return mac.digest()
