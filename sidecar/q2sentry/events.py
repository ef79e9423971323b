"""The unit that every stage shares: one player at one tick of game time."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

TICKS_PER_SECOND = 10


class State(IntEnum):
    PLAYING = 0
    DEAD = 1
    NOT_IN_PLAY = 2


# Bits of a sample's `flags`.
TELEPORTED = 1  # No step leads here: a teleport, respawn or new map.

# Also the layout on the wire, so a datagram becomes samples without a loop.
SAMPLE = np.dtype(
    [
        ("connection", "<u4"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("z", "<f4"),
        ("yaw", "<f4"),  # Degrees in any range; NaN where unknown.
        ("pitch", "<f4"),
        ("state", "u1"),
        ("flags", "u1"),
        ("commands", "<u2"),  # Input commands since the last tick; 0 in recordings.
        ("claimed_ms", "<u2"),  # The movement time that those commands claimed.
        ("ping_ms", "<u2"),
    ]
)

Samples = NDArray[np.void]
Ticks = NDArray[np.int64]
# A row is the small integer under which each stage keeps one player's state.
Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Track:
    """One player's samples. Ticks rise strictly; a missing tick is a lost sample."""

    name: str
    slot: int
    ticks: Ticks
    samples: Samples
    level: int = 0  # 1, 2, ... where the file holds several levels.
    owner: int = 1  # 2, 3, ... for the slot's later owners.
    # Why this player must not be judged, such as being seen only in part.
    caveat: str | None = None
