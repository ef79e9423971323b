"""Match files, changed inside their checksums and compression, and files of commands."""

import struct
import zlib

from fuzz.fuzz_recordings import check_file, zipped
from fuzz.targets import Target, mutate
from support.matches import blocks_of, duel

_FRAME = struct.Struct("<4sHIII")
_BETWEEN = b"\f\f"
_COMMANDS = (
    "t,msec,buttons,pitch,yaw,forward,number,x\n0.1,8,1,-5,65535,400,7,1.5\n0.2,9,0,0,3,0,8,2\n"
)


def _made_up_matches():
    """Each block as its heading and its columns, unpacked."""
    parts = []
    for block in blocks_of(duel(4), ticks_each=20):
        split = _FRAME.size + _FRAME.unpack_from(block.data)[3]
        parts += [zlib.decompress(block.data[_FRAME.size : split])]
        parts += [zlib.decompressobj().decompress(block.data[split:])]
    return [_BETWEEN.join(parts), _BETWEEN.join(parts[:2])]


def _check_match(data, folder):
    parts, file = data.split(_BETWEEN), b""
    for heading, columns in zip(parts[::2], [*parts[1::2], b""], strict=False):
        head = zlib.compress(heading, 1)
        body = head + zlib.compress(columns, 1)
        file += _FRAME.pack(b"Q2SM", 1, len(body), len(head), zlib.crc32(body)) + body
    return check_file(file, folder)


def _check_commands(data, folder):
    track = "t,x,y,z\n0.1,0,0,0\n0.2,1,0,0\n"
    return check_file(zipped({"a.csv": track, "a.commands.csv": data}), folder)


def _mutate_digits(data, chance):
    """Mostly keeps the headings valid JSON."""
    digits = [at for at, byte in enumerate(data) if 48 <= byte <= 57]
    if not digits or chance.random() < 0.4:
        return mutate(data, chance)
    at = chance.choice(digits)
    return data[:at] + chance.choice([b"0", b"1", b"8", b"99", b"4294967295"]) + data[at + 1 :]


MATCHES = Target(_check_match, _made_up_matches, mutate=_mutate_digits)
COMMANDS = Target(_check_commands, lambda: [_COMMANDS.encode()], mutate=_mutate_digits)
