"""What happens in a game. An event does not say whether it came from a socket or a file.

A game is one load of the plugin, or one level of a recording. Its events come in order.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TICKS_PER_SECOND = 10


class State(IntEnum):
    PLAYING = 0
    DEAD = 1
    NOT_IN_PLAY = 2


# Bits of a sample's `flags`.
TELEPORTED = 1  # No step leads here: a teleport, respawn or new map.
KILLED = 2  # Has just died, and another player scored. Only a plugin says so, and no older one.


class Sight(IntEnum):
    """What the crosshair is doing, as two more bits of `flags`. docs/wire.md defines them."""

    UNKNOWN = 0  # The source knows no walls, or there is no enemy in play.
    ELSEWHERE = 1
    ON_VISIBLE = 2
    FOLLOWS_HIDDEN = 3


SIGHT_SHIFT = 2

# The wire's SAMPLES record, which cannot grow.
BASIC_SAMPLE = np.dtype(
    [
        ("connection", "<u4"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("z", "<f4"),
        ("yaw", "<f4"),  # Degrees in any range; NaN where unknown.
        ("pitch", "<f4"),
        ("state", "u1"),
        ("flags", "u1"),
        ("commands", "<u2"),  # Input commands since the last tick; 0 where unknown.
        ("claimed_ms", "<u2"),  # The movement time that those commands claimed.
        ("ping_ms", "<u2"),
    ]
)

# The table of samples. The columns below come in the BODIES record, and a new one goes last.
SAMPLE = np.dtype(
    [
        *BASIC_SAMPLE.descr,
        ("eye_height", "<f4"),  # Above z.
        ("half_width", "u1"),  # Of the box that shots can hit. 0 where these four are unknown.
        ("bottom", "i1"),  # Of that box, from z.
        ("top", "i1"),
        ("team", "<u2"),  # Players with the same number may be friends, unless it is 0.
        ("weapon", "S16"),
    ]
)
Samples = NDArray[np.void]
Ticks = NDArray[np.int64]
# A row is the small integer under which each detector keeps one player's state.
Rows = NDArray[np.intp]


def with_columns(table: NDArray[np.void], columns: np.dtype[np.void]) -> NDArray[np.void]:
    """A copy that has just those columns. Any that are new to it hold zeros, for unknown."""
    copy = np.zeros(len(table), columns)
    for name in set(columns.names or ()) & set(table.dtype.names or ()):
        copy[name] = table[name]
    return copy


def joined(tables: Sequence[NDArray[np.void]], columns: np.dtype[np.void]) -> NDArray[np.void]:
    """One after the other. numpy's own concatenate is slow with many columns."""
    packed = bytearray().join(np.ascontiguousarray(table).view(np.uint8).data for table in tables)
    return np.frombuffer(packed, columns)


def sight_of(samples: Samples) -> NDArray[np.uint8]:
    return np.asarray(samples["flags"] >> SIGHT_SHIFT & 3)


DEGREES_PER_UNIT = 360 / 65536  # The engine's 16-bit angles.

# Bits of a command's `flags`.
ATTACK = 1  # The trigger is held.
ON_TARGET = 2  # The crosshair is on the victim.
DISTURBED = 4  # The game moved the view, the attacker was out of play, or commands had stalled.
ON_EARLIER_TARGET = 8  # On where the victim was a tick before, which the attacker may have seen.

# Bits of an input command's `flags`, beside DISTURBED.
PLACED = 1  # The source knows the true view and the place. Otherwise those columns are zeros.

# The table of input commands, and its layout on the wire. A new column goes last.
INPUT = np.dtype(
    [
        ("connection", "<u4"),
        ("number", "<u4"),  # How many came before it. A gap means that some were lost.
        # As the client sent them.
        ("msec", "u1"),
        ("buttons", "u1"),  # ATTACK, 2 for use, and 128 for any key.
        ("pitch", "<i2"),
        ("yaw", "<i2"),
        ("forward", "<i2"),
        ("side", "<i2"),
        ("up", "<i2"),
        ("impulse", "u1"),
        ("lightlevel", "u1"),
        # What the game made of it.
        ("flags", "u1"),
        ("phase", "u1"),  # The 256ths of its tick that had run. Always 0 at ten frames a second.
        ("pitch_offset", "<i2"),  # Added to the angles above, these give the true view.
        ("yaw_offset", "<i2"),
        ("x", "<f4"),  # The player's place afterwards.
        ("y", "<f4"),
        ("z", "<f4"),
    ]
)
Inputs = NDArray[np.void]


# For each input command, the living enemy who was nearest to the crosshair, walls or not. The
# engine chooses them once in a tick.
AIM = np.dtype(
    [
        ("enemy", "<u4"),  # Their connection. 0 where none is known, and the rest is then NaN.
        ("yaw_error", "<f4"),  # The turn that would put the crosshair on their centre, in degrees.
        ("pitch_error", "<f4"),
        ("distance", "<f4"),
        ("on_target", "?"),
        # Those above go by the last frame that the client had, and these by what it drew.
        ("drawn_yaw_error", "<f4"),
        ("drawn_pitch_error", "<f4"),
        ("on_drawn", "?"),
    ]
)


def no_ticks() -> Ticks:
    return np.empty(0, np.int64)


def no_inputs() -> Inputs:
    return np.empty(0, INPUT)


# A command near a hit, with where the victim was. Also the layout on the wire.
COMMAND = np.dtype(
    [
        ("msec", "u1"),
        ("flags", "u1"),
        ("yaw", "<i2"),  # As the client sent them, so a view that the mod forces does not show.
        ("pitch", "<i2"),
        ("yaw_error", "<i2"),  # From the crosshair to the victim's centre.
        ("pitch_error", "<i2"),
    ]
)

Commands = NDArray[np.void]

_HIT_RANGES = {
    "x": (-1, 1),
    "y": (-1, 1),
    "distance": (0, 1e6),
    "damage": (0, 0xFFFF),
    "size_deg": (0.001, 180),
    "crossing_deg_s": (0, 1e6),
    "turn_deg": (0, 360),
}


class HitKind(IntEnum):
    INSTANT = 0
    PROJECTILE = 1
    SPLASH = 2


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Hit:
    """docs/wire.md defines the fields. Raises ValueError for one that is out of range."""

    tick: int
    attacker: int
    victim: int
    weapon: str
    kind: HitKind = HitKind.INSTANT
    x: float = 0.0
    y: float = 0.0
    distance: float = 0.0
    damage: int = 0
    size_deg: float = 180.0
    crossing_deg_s: float = 0.0
    turn_deg: float = 0.0
    stray_presses: int = 0
    # The number of the first of `commands`. Without them, that of the shot's own, or else 0.
    first_command: int = 0
    shot: int = 0
    commands: Commands = field(default_factory=lambda: np.empty(0, COMMAND))

    def __post_init__(self) -> None:
        for name, (low, high) in _HIT_RANGES.items():
            if not low <= getattr(self, name) <= high:  # NaN fails this too.
                raise ValueError(f"a hit's {name} must be between {low} and {high}")
        if not 0 <= self.shot < max(len(self.commands), 1):
            raise ValueError("a hit's shot must be one of its commands")

    @property
    def strength(self) -> float:
        """How hard the shot was, in bits: Fitts's index of difficulty.

        The hand had to cover a degree of its own unsteadiness, the target's drift during a
        200 ms reaction, and a share of the turn, which is mostly made without looking.
        The weights are not fitted.
        """
        reach_deg = 1 + 0.2 * self.crossing_deg_s + 0.25 * self.turn_deg
        return math.log2(1 + reach_deg / self.size_deg)


@dataclass(frozen=True, slots=True)
class Shot:
    """A gun went off. Only a demo tells of this."""

    tick: int
    attacker: int
    weapon: str
    count: int = 1  # Of bullets; a shotgun's pellets are one.
    traced: bool = True  # False where the source cannot tell whether it hit.


class Heartbeat(NamedTuple):
    """The game is running. Nothing that it says counts before its first heartbeat."""

    tick: int
    monotonic_ms: int
    game_api: int
    frames_per_second: int
    game_port: int
    observing: bool  # False where the plugin cannot read the mod.
    replay: bool  # Recorded or simulated players, and no game server.
    server_name: bytes
    map_name: bytes
    level: int = 0  # Rises with each level of a game, where the source tells.
    map_checksum: int | None = None  # As configstring 31 has it: signed, of 32 bits.
    hostname: bytes = b""  # What players know the server by.


class Presence(NamedTuple):
    """Who is in a slot. It is repeated, so it also tells of a rename."""

    connection: int
    slot: int
    server_bot: bool
    address: bytes
    name: bytes


class Leave(NamedTuple):
    connection: int


class Frame(NamedTuple):
    """Some or all of the players at one tick."""

    tick: int
    packed: bytes  # Of `SAMPLE`s. Left packed, since numpy only pays off across many frames.
    continued: bool = False  # More of this tick's samples follow.


class InputFrame(NamedTuple):
    """Some or all of the commands that a tick's samples count. It comes before those samples."""

    tick: int
    packed: bytes  # Of `INPUT`s.


class Goodbye(NamedTuple):
    """The game has ended."""


Event = Heartbeat | Presence | Leave | InputFrame | Frame | Shot | Hit | Goodbye


class ReportedHit(NamedTuple):
    after_tick: int  # The frame that it followed. A plugin waits for the commands after the shot.
    hit: Hit


class Visit(NamedTuple):
    """Marks the recordings that a sidecar took to be of one visitor."""

    visitor: str
    number: int  # Counts their connections. A restart of the sidecar splits one in two.


class Match(NamedTuple):
    """One level of one game, as a sidecar recorded it."""

    server: str  # Empty for one that is known only by its address.
    game: int
    level: int  # As its heartbeats have it.
    map_name: str
    map_checksum: int | None
    started_at: float  # When the sidecar first saw it, in Unix seconds.


@dataclass(frozen=True, eq=False)
class Track:
    """One connection in a recording. Ticks rise strictly; a missing tick is a lost sample."""

    name: str
    slot: int
    ticks: Ticks
    samples: Samples
    level: int = 0  # 1, 2, ... where the file holds several levels.
    owner: int = 1  # 2, 3, ... for the slot's later owners.
    # Why this player must not be judged, such as being seen only in part.
    caveat: str | None = None
    hits: Sequence[ReportedHit] = ()  # Their own, in order.
    commands: Inputs = field(default_factory=no_inputs)  # In the order of arrival.
    command_ticks: Ticks = field(default_factory=no_ticks)  # Of the samples that count them.
    # An `AIM` for each command's number, where the enemies have no tracks of their own: in a fight.
    aim: NDArray[np.void] | None = None
    visit: Visit | None = None
    map_name: str = ""
    map_checksum: int | None = None
    # These three are known only from a match file, where hits name players by connection.
    match: Match | None = None
    connection: int = 0
    server_bot: bool = False
    # The rest is known only from a demo, where hits and shots name players by slot.
    team: str = ""  # Empty where the game is not seen to have teams.
    skin: str = ""
    shots: Sequence[Shot] = ()
    frame_ticks: Ticks | None = None  # The tick of each frame of the level, which `seek` counts.
    frames_before: int = 0  # Of earlier levels, where `seek` counts those too.

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last tick of its samples, commands, shots and hits."""
        ends = [
            *self.ticks[:1],
            *self.ticks[-1:],
            *self.command_ticks[:1],
            *self.command_ticks[-1:],
        ]
        ends += [each.after_tick for each in self.hits] + [shot.tick for shot in self.shots]
        return int(min(ends, default=0)), int(max(ends, default=0))


def victims_among(tracks: Sequence[Track]) -> Callable[[Track, Hit], int | None]:
    """Gives the place among these tracks of the victim of an attacker's hit, if they are there."""
    known = defaultdict(list)
    for place, track in enumerate(tracks):
        known[track.match, track.connection if track.match else track.slot].append(place)
    arrivals = [track.span[0] for track in tracks]

    def victim_of(attacker: Track, hit: Hit) -> int | None:
        # A demo names a slot, which may have had several owners.
        arrived = [
            p for p in known.get((attacker.match, hit.victim), ()) if arrivals[p] <= hit.tick
        ]
        return arrived[-1] if arrived and tracks[arrived[-1]] is not attacker else None

    return victim_of
