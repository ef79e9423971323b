"""What every fuzz target is made of. Quick tests use these too, without atheris."""

import random
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_TOKENS = [b"\0", b"\xff", b"\x80", b"\xff\xff\xff\x7f", bytes(4), b"\x0c", b"\x14", b"\x03"]
_TOKENS += [b",", b";", b'"', b"\n", b"\r", b"-", b".", b"nan", b"inf", b"e30", b"e-300", b"9" * 9]


def mutate(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 1, 2, 4, 16))):
        at, size = chance.randrange(len(data) + 1), chance.choice((1, 2, 4, 30, 300))
        source = chance.randrange(len(data) + 1)
        token = chance.choice(_TOKENS)
        # Most changes keep the length, or few inputs would get past the block framing.
        match chance.randrange(10):
            case 0:
                del data[at : at + size]
            case 1:
                data[at:at] = token * chance.choice((1, 1, 500))
            case 2:
                del data[at:]
            case 3:
                data[at : at + size] = data[source : source + size]
            case 4 | 5:
                data[at : at + len(token)] = token
            case _ if at < len(data):
                data[at] ^= chance.choice((1 << chance.randrange(8), chance.randrange(256)))
    return bytes(data)


class Target(NamedTuple):
    check: Callable[[bytes, Path], str]  # Says how an input fared. Raises at a broken promise.
    made_up: Callable[[], list[bytes]]
    real: Callable[[Path], list[bytes]] = lambda shared: []
    mutate: Callable[[bytes, random.Random], bytes] = mutate
    longest: int = 1 << 16

    def run(self, data, folder):
        with warnings.catch_warnings(action="error"):
            return self.check(data, folder)

    def outcomes(self, count, folder):
        """Of the same mutations of the made-up inputs every time."""
        seeds, chance = self.made_up(), random.Random(0)
        inputs = (self.mutate(chance.choice(seeds), chance) for _ in range(count))
        return Counter(self.run(data, folder) for data in inputs)
