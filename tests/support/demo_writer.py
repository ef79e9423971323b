"""Writes small demos of simulated players. It shares no code with the readers."""

import math
import struct
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Pose:
    x: float = 0
    y: float = 0
    z: float = 24
    yaw: float = 0
    pitch: float = 0
    speed_x: float = 0
    speed_y: float = 0
    move_type: int = 0
    move_flags: int = 0
    model: int = 255  # 0 leaves the body out, and HIDDEN sends it without a model.
    solid: int = 8290
    animation: int = 0
    skin: int = 0
    event: int = 0
    health: int = 100
    gun: int = 0


HIDDEN = 256
_NOTHING = Pose(z=0, model=0, solid=0)


def circling(seconds, slot=0, **changes):
    """Runs round a circle at 300 units a second, looking ahead."""
    angle = 0.75 * seconds + slot
    pose = Pose(
        x=400 * math.cos(angle),
        y=400 * math.sin(angle),
        yaw=(math.degrees(angle) + 90) % 360,
        pitch=-30,
        speed_x=-300 * math.sin(angle),
        speed_y=300 * math.cos(angle),
        animation=40 + int(seconds * 10 + 1e-6) % 6,
    )
    return replace(pose, **changes)


def _turns(degrees, steps):
    return round(degrees * steps / 360) % steps


class _Writer:
    extended = large_maps = fog = False
    mod = b""
    models = ()  # From index 2.

    def _config_string(self, index, text):
        return struct.pack("<H", index) + text + b"\0"

    def _name(self, slot, name):
        index = (12862 if self.extended else 1312) + slot
        return self._config_string(
            index, name + b"\\male/grunt" * (b"\\" not in name) if name else b""
        )

    def _strings(self, names, max_clients):
        texts = (b"%d" % max_clients, b"-12345", b"", b"maps/Arena.bsp", *self.models)
        first = 60 if self.extended else 30
        strings = [self._config_string(index, text) for index, text in enumerate(texts, first)]
        strings.append(self._config_string(8255 if self.extended else 289, b"misc/silencer.wav"))
        return [*strings, *(self._name(slot, name) for slot, name in names.items())]

    def flash(self, slot, code):
        return self._effect(struct.pack("<BHB", 1, slot + 1, code))

    def blood(self, point, surface=52):
        return self._effect(b"\x03\x01" + self._point(point) + bytes([surface]))

    def trail(self, start, end):
        return self._effect(b"\x03\x03" + self._point(start) + self._point(end))

    def explosion(self, point):
        return self._effect(b"\x03\x07" + self._point(point))

    def _effect(self, message):
        return message

    def _point(self, point):
        return self._coordinates(Pose(z=0), Pose(*point), "x", "y", "z")

    def _coordinates(self, old, new, *names):
        data = b""
        for name in names:
            before, after = (round(getattr(pose, name) * 8) for pose in (old, new))
            if not self.large_maps:
                data += struct.pack("<h", after)
            elif abs(after - before) < 1 << 14:
                data += struct.pack("<h", (after - before) * 2)
            else:
                data += (after * 2 + 1).to_bytes(3, "little", signed=True)
        return data

    def _player_fields(self, fields, fog_bit):
        """`fields` are by flag bit, in their order in the message."""
        if self.fog:
            fields |= {15: b"", fog_bit: b"\xc1rgb" + b"\x02\0" + b"\x03\0\0"}
        bits = sum(1 << bit for bit in fields)
        return bits.to_bytes(3 if self.fog else 2, "little") + b"".join(fields.values())

    def _stats(self, pose):
        changed = b"\x83\x01" if self.large_maps else b"\x83\0\0\0"
        return changed + struct.pack("<3h", 7, pose.health, 7)

    def _entity(self, number, old, new):
        fields = {}
        if new.model != old.model:
            fields[11] = bytes([new.model & 0xFF])
        if new.animation != old.animation:
            fields[4] = bytes([new.animation])
        if new.skin != old.skin:
            fields[16] = bytes([new.skin])
        for bit, axis in ((0, "x"), (1, "y"), (9, "z")):
            if getattr(old, axis) != getattr(new, axis):
                fields[bit] = self._coordinates(old, new, axis)
        fields[10] = bytes([_turns(new.pitch / 3, 256)])
        fields[2] = bytes([_turns(new.yaw, 256)])
        fields[26] = b"\x01\xc0va" if self.extended else b"\x01"
        if new.event:
            fields[5] = bytes([new.event])
        if new.solid != old.solid:
            fields[27] = struct.pack("<I" if self.extended else "<H", new.solid)
        bits = sum(1 << bit for bit in fields) | 0x808180
        return struct.pack("<IH", bits, number) + b"".join(fields.values())

    def _removal(self, number):
        return bytes([64, number])


class Dm2Writer(_Writer):
    def __init__(self, protocol=34, own_slot=0, server_record=False):
        self.protocol, self.own_slot, self.server_record = protocol, own_slot, server_record
        self.extended, self.large_maps, self.fog = (protocol >= p for p in (3434, 3435, 3436))
        self.blocks = []

    def level(self, names, max_clients=8):
        own, kind = (-1, 2) if self.server_record else (self.own_slot, 1)
        data = struct.pack("<BiiB", 12, self.protocol, 1, kind) + self.mod + b"\0"
        data += struct.pack("<h", own) + b"Arena\0"
        self.blocks.append(data + b"".join(b"\x0d" + s for s in self._strings(names, max_clients)))
        self._sent, self._number = {}, 0
        return self

    def name(self, slot, name):
        self.blocks.append(b"\x0d" + self._name(slot, name))

    def frame(self, poses, number=None, base=None, after=b""):
        """Written as changes to the frame `base`, which by default is the one before."""
        base = base or self._number or -1
        self._number = self._number + 1 if number is None else number
        old = {} if self.server_record else self._sent.get(base, {})
        self._sent[self._number] = poses
        data = struct.pack("<Bi", 20, self._number)
        if not self.server_record:
            data += struct.pack("<i", base) + bytes(self.protocol > 26) + b"\x01\xff\x11"
            data += self._view(*(side.get(self.own_slot, _NOTHING) for side in (old, poses)))
        data += b"\x12"
        for slot in sorted(old.keys() | poses.keys()):
            before, now = old.get(slot, _NOTHING), poses.get(slot, _NOTHING)
            if not now.model:
                data += self._removal(slot + 1) if before.model else b""
            elif now != replace(before, event=0):
                data += self._entity(slot + 1, before if before.model else _NOTHING, now)
        item = self._entity(300, _NOTHING, Pose(model=7, x=self._number % 100))
        self.blocks.append(data + item + b"\0\0" + after)

    def _view(self, old, new):
        fields = {0: bytes([new.move_type])}
        if (old.x, old.y, old.z) != (new.x, new.y, new.z):
            fields[1] = self._coordinates(old, new, "x", "y", "z")
        fields[2] = self._coordinates(old, new, "speed_x", "speed_y") + bytes(2)
        fields[4] = new.move_flags.to_bytes(1 + self.large_maps, "little")
        fields[8] = struct.pack("<3H", _turns(new.pitch, 65536), _turns(new.yaw, 65536), 0)
        fields[12] = new.gun.to_bytes(1 + self.extended, "little")
        return self._player_fields(fields, 16) + self._stats(new)

    def bytes(self):
        data = b"".join(struct.pack("<i", len(block)) + block for block in self.blocks)
        return data if self.server_record else data + b"\xff\xff\xff\xff"


class Mvd2Writer(_Writer):
    def __init__(self, version=2010, dummy=7):
        self.version, self.dummy = version, dummy
        self.extended, self.large_maps, self.fog = (version >= v for v in (2011, 2012, 2013))
        self.blocks = []

    def level(self, names, max_clients=8):
        """The first frame then completes this block."""
        flags = 4 * self.extended + 8 * self.large_maps
        data = struct.pack("<BiH", 4 if self.large_maps else 4 | flags << 5, 37, self.version)
        data += struct.pack("<H", flags) * self.large_maps
        data += bytes(4) + self.mod + struct.pack("<Bh", 0, self.dummy)
        data += b"".join(self._strings(names, max_clients))
        self._opening = data + struct.pack("<H", 13630 if self.extended else 2080)
        self._views, self._bodies, self._last = {}, {}, {}
        return self

    def name(self, slot, name):
        self.blocks.append(b"\x05" + self._name(slot, name))

    def silenced_shot(self, slot):
        return struct.pack("<BBBH", 16, 0, 1, (slot + 1) << 3 | 1)

    def _effect(self, message):
        return struct.pack("<BBH", 12, len(message), 1) + message

    def frame(self, poses, after=b""):
        views = bodies = b""
        for slot in sorted(self._last.keys() | poses.keys()):
            now = poses.get(slot, _NOTHING)
            if slot not in poses:
                views += bytes([slot]) + b"\0\x80" + b"\x01" * self.fog
            elif now != self._last.get(slot):
                views += bytes([slot]) + self._view(self._views.get(slot, _NOTHING), now)
                self._views[slot] = now
            if not now.model:
                bodies += self._removal(slot + 1)
            elif now != self._last.get(slot):
                bodies += self._entity(slot + 1, self._bodies.get(slot, _NOTHING), now)
                self._bodies[slot] = now
        self.blocks.append(self._opening + b"\0" + views + b"\xff" + bodies + b"\0\0" + after)
        self._opening, self._last = b"\x06", poses

    def _view(self, old, new):
        fields = {
            0: bytes([new.move_type]),
            1: self._coordinates(old, new, "x", "y"),
            2: self._coordinates(old, new, "z"),
            4: struct.pack("<2H", _turns(new.pitch, 65536), _turns(new.yaw, 65536)),
            9: new.gun.to_bytes(1 + self.extended, "little"),
            14: b"",
        }
        return self._player_fields(fields, 17) + self._stats(new)

    def bytes(self):
        return b"MVD2" + b"".join(struct.pack("<H", len(b)) + b for b in self.blocks) + b"\0\0"


VARIANTS = {
    **{f"dm2-{p}": lambda p=p: Dm2Writer(p) for p in (26, 31, 34, 3434, 3435, 3436)},
    "serverrecord": lambda: Dm2Writer(server_record=True),
    **{f"mvd2-{v}": lambda v=v: Mvd2Writer(v) for v in range(2009, 2014)},
}


def duel(writer=None, frames=50, rate=10):
    """Adds a level on which alpha and beta circle, and returns the writer."""
    writer = (writer or Mvd2Writer()).level({0: b"alpha", 1: b"beta"})
    for frame in range(frames):
        writer.frame({slot: circling(frame / rate, slot) for slot in (0, 1)})
    return writer


def shoot_out(writer):
    """Adds a level on which alpha hits beta with a slug, bullets, a bolt and a rocket."""
    wound = (284, 0, 38)
    effects = {
        10: writer.blood(wound) + writer.trail((0, 0, 38), (900, 0, 38)) + writer.flash(0, 6),
        12: writer.blood(wound) + writer.blood((284, 8, 38)) + writer.flash(0, 5 | 128),
        14: writer.flash(0, 0),
        17: writer.blood(wound),
        20: writer.flash(0, 7),
        24: writer.blood((250, 0, 38), surface=0) + writer.explosion((237, 0, 38)),
        26: writer.flash(0, 8),
    }
    writer.level({0: b"alpha", 1: b"beta"})
    for frame in range(30):
        health = 100 - 10 * sum(frame >= hurt for hurt in (10, 12, 17, 24))
        poses = {0: Pose(yaw=0 if frame > 8 else 40), 1: Pose(x=300, yaw=180, health=health)}
        writer.frame(poses, after=effects.get(frame, b""))
    return writer
