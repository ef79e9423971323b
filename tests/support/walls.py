"""A room with a wall across it, as a map and in archives, and simulated play on both sides."""

import math
import struct

from q2lab import Arena
from q2sentry.sources.maps.bsp import checksum
from support.demo_writer import Mvd2Writer, Pose

# The wall leaves a gap at each end, for y beyond 900 either way.
SCREEN = (-16, -900, 0), (16, 900, 400)
ROOM = Arena(screen=SCREEN).bsp()


def pak(files):
    body, entries = b"", b""
    for name, data in files.items():
        entries += struct.pack("<56sII", name.encode(), 12 + len(body), len(data))
        body += data
    return struct.pack("<4sII", b"PACK", 12 + len(body), len(entries)) + body + entries


def pacing(tick, x=300, reach=400):
    """Up and down along the wall."""
    return Pose(x=x, y=reach * math.sin(0.075 * tick * 400 / reach), z=24)


def aiming(at, x=-300, y=0):
    yaw = math.degrees(math.atan2(at.y - y, at.x - x))
    pitch = math.degrees(math.atan2(18, math.hypot(at.y - y, at.x - x)))
    return Pose(x=x, y=y, z=24, yaw=yaw, pitch=pitch)


class _RoomDemo(Mvd2Writer):
    def _config_string(self, index, text):
        return super()._config_string(index, b"%d" % checksum(ROOM) if index == 31 else text)


def demo(poses_at, ticks=300, skins=(b"male/grunt", b"female/athena"), mod=b""):
    """A .mvd2 of the room, which it calls maps/Arena.bsp."""
    writer = _RoomDemo()
    writer.mod = mod
    writer.level({slot: b"p%d\\%s" % (slot, skin) for slot, skin in enumerate(skins)})
    for tick in range(ticks):
        writer.frame(dict(enumerate(poses_at(tick))))
    return writer.bytes()


def following(tick):
    return aiming(pacing(tick)), pacing(tick)
