"""The two pictures without which a real client does not start."""

import struct

_GREYS = bytes(level for level in range(256) for _ in range(3))


def required_pictures() -> dict[str, bytes]:
    """By path in a game folder. Stand-ins for the other pictures would crash Yamagi."""
    return {"pics/colormap.pcx": _pcx(256, 320), "pics/conchars.pcx": _pcx(128, 128)}


def _pcx(width: int, height: int) -> bytes:
    """All of one colour, which as a byte under 0xC0 needs no run-length code."""
    header = struct.pack(
        "<4B6H49xB2H58x", 10, 5, 1, 8, 0, 0, width - 1, height - 1, 0, 0, 1, width, 1
    )
    return header + b"\x40" * (width * height) + b"\x0c" + _GREYS
