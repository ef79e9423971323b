"""Collects, frame by frame, who was seen where on one level. Both formats fill it."""

import math
import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.text import display_name
from q2sentry.events import State
from q2sentry.sources.recordings.demos import entity_state as entity
from q2sentry.sources.recordings.demos.effects import Effect
from q2sentry.sources.recordings.demos.fields import Dialect, after_string, word
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.limits import Budget

MAX_CLIENTS = 256
_MAX_NAME_BYTES = 63
_LONG_AGO = -2
_CHECKSUM = re.compile(rb"-?\d{1,10}")
_MAX_EFFECTS_A_FRAME = 512  # More than fit in what a server sends.

# `frame` is an index into the level's frames. `speed` is horizontal, and 0 where unknown.
SIGHTING = np.dtype(
    [
        *[(name, "<i4") for name in ("frame", "x", "y", "z")],
        *[(name, "<u2") for name in ("pitch", "yaw", "speed", "animation", "gun")],
        ("solid", "<i4"),
        ("vitality", "<i4"),  # Health and armour together; 0 where unknown.
        ("state", "u1"),
        ("teleport", "u1"),
        ("bodiless", "?"),
        ("followed", "?"),  # The recorder's chase camera is with this body.
    ]
)
_pack_sighting = struct.Struct("<4i5H2i4B").pack

_TELEPORT_EVENTS = (6, 7)
_HELD_AFTER_TELEPORT, _CARRIED = 32, 64
_FROZEN = 4  # The movement type of a chase camera, and of an intermission.
_CHASE_REACH = 100 * 8  # In eighths of a unit. Cameras trail by 30 to 50 units.
DEATH_FRAMES = range(173, 198)
_PLAYING, _NOT_IN_PLAY = State.PLAYING, State.NOT_IN_PLAY  # An enum is slow to look into.
_STATE_BY_MOVE_TYPE = {0: State.PLAYING, 2: State.DEAD, 3: State.DEAD}


@dataclass
class Occupant:
    """One owner of a slot."""

    slot: int
    name: str
    by_body: bool  # Seen from outside: there is no player state.
    sightings: bytearray = field(default_factory=bytearray)
    last_frame: int = _LONG_AGO
    was_held: bool = False
    skins: dict[bytes, int] = field(default_factory=lambda: defaultdict(int))  # By frames of play.

    @property
    def skin(self) -> str:
        return display_name(max(self.skins, key=self.skins.__getitem__))

    def rows(self) -> NDArray[np.void]:
        return np.frombuffer(self.sightings, SIGHTING)


def is_whole(body: Sequence[int]) -> bool:
    """q2pro sends no model for the player through whose eyes the recorder looks."""
    model = body[entity.MODEL]
    return model == entity.PLAYER_MODEL or (not model and body[entity.SOLID] != 0)


class Level:
    def __init__(self, dialect: Dialect, budget: Budget, *, sees_everybody: bool) -> None:
        self.dialect = dialect
        self.sees_everybody = sees_everybody  # A client is only sent those who are near it.
        self.budget = budget
        self.max_clients = MAX_CLIENTS
        self.stated_rate: float | None = None
        self.may_hide_losses = False
        self.frames = array("q")
        self.occupants: list[Occupant] = []
        self.effects: dict[int, list[Effect]] = {}  # By index of frame.
        self.models: dict[int, str] = {}
        self.silencer: int | None = None
        self.mod = b""
        self.map_checksum: int | None = None
        self._skins: dict[int, bytes] = {}
        self._current: dict[int, Occupant] = {}
        self._names: dict[int, str] = {}
        self._vacated: set[int] = set()
        self._camera: tuple[int, int, int] | None = None  # Where the recorder is, while chasing.
        self._camera_has_gun = False

    def read_config_string(self, data: bytes, at: int) -> int:
        index, end = word(data, at), after_string(data, at + 2)
        text = data[at + 2 : end - 1]
        slot = index - self.dialect.first_player_string
        if index >= self.dialect.string_count:
            raise RecordingError(f"configstring {index} is out of range")
        if index == self.dialect.max_clients_string and text.isdigit():
            self.max_clients = min(int(text[:4]), MAX_CLIENTS)
        elif index == self.dialect.checksum_string and _CHECKSUM.fullmatch(text):
            self.map_checksum = (int(text) + (1 << 31)) % (1 << 32) - (1 << 31)
        elif index in (models := self.dialect.model_strings):
            self.models[index - models.start] = display_name(text[:_MAX_NAME_BYTES]).lower()
        elif text == b"misc/silencer.wav":  # Action's silenced guns make no flash.
            self.silencer = index - self.dialect.model_strings.stop
        elif 0 <= slot < MAX_CLIENTS and not text:
            self._vacated.add(slot)  # The name stays: the body may linger for a frame.
        elif 0 <= slot < MAX_CLIENTS:
            name, _, skin = text.partition(b"\\")
            self._names[slot] = display_name(name[:_MAX_NAME_BYTES])
            self._skins[slot] = skin[:_MAX_NAME_BYTES].lower()
            if slot in self._vacated and slot in self._current:
                self._current[slot].last_frame = _LONG_AGO
            self._vacated.discard(slot)
        return end

    def begin_frame(self, number: int) -> None:
        self.budget.spend_samples(1)
        self.frames.append(number)

    def see_effects(self, effects: list[Effect]) -> None:
        """They belong to the latest frame."""
        if effects and self.frames:
            self.budget.spend_effects(len(effects))
            known = self.effects.setdefault(len(self.frames) - 1, [])
            known += effects[: _MAX_EFFECTS_A_FRAME - len(known)]
        effects.clear()

    def see_player(self, slot: int, view: Sequence[int], body: Sequence[int] | None) -> None:
        """A player state, and the entity of the same slot if that is in the frame."""
        x, y, z, pitch, yaw, move_type, move_flags, speed_x, speed_y, gun, health, armour = view
        state = _STATE_BY_MOVE_TYPE.get(move_type, _NOT_IN_PLAY)
        body = body or entity.BLANK
        # Some mods leave a chase camera the ordinary movement type, and only stop its prediction.
        carried = state is _PLAYING and move_flags & _CARRIED and not body[entity.SOLID]
        if carried:
            state = State.NOT_IN_PLAY
        self._camera = (x, y, z) if carried or move_type == _FROZEN else None
        self._camera_has_gun = gun > 0
        occupant = self._occupant(slot, self._names.get(slot, ""), by_body=False)
        if state is _PLAYING:
            occupant.skins[self._skins.get(slot, b"")] += 1
        held = move_flags & _HELD_AFTER_TELEPORT > 0
        teleport = body[entity.EVENT] in _TELEPORT_EVENTS or (held and not occupant.was_held)
        occupant.was_held = held
        speed = int(math.hypot(speed_x, speed_y)) if speed_x or speed_y else 0
        occupant.sightings += _pack_sighting(
            occupant.last_frame,
            x,
            y,
            z,
            pitch,
            yaw,
            speed if speed < 0xFFFF else 0xFFFF,
            body[entity.FRAME],
            gun,
            body[entity.SOLID],
            health + armour,
            state,
            teleport,
            not body[entity.MODEL],
            False,
        )

    def see_body(self, number: int, body: Sequence[int]) -> None:
        """An entity that may be a player's, where the demo has no player state for it."""
        slot = number - 1
        followed = self._camera is not None and math.dist(self._camera, body[:3]) < _CHASE_REACH
        # Where the living are not solid, the gun in view tells a watched player from their gibs.
        whole = is_whole(body) or (followed and self._camera_has_gun and not body[entity.MODEL])
        # Some mods' living players are not solid. Beyond the clients, only that tells a bot.
        solid = body[entity.SOLID] or (slot < self.max_clients and slot in self._names)
        alive = whole and solid and body[entity.FRAME] not in DEATH_FRAMES
        if not alive and slot not in self._current:
            return  # A corpse, or something else in a player's shape.
        # Bots that live above the last client borrow a name through their skin.
        named_as = slot if slot < self.max_clients else body[entity.SKIN] & 0xFF
        name = self._names.get(named_as, "") if alive else self._current[slot].name
        occupant = self._occupant(slot, name, by_body=True)
        if alive:
            occupant.skins[self._skins.get(named_as, b"")] += 1
        # A body leans by a third of the view's pitch.
        pitch = ((body[entity.PITCH] ^ 0x8000) - 0x8000) * 3 & 0xFFFF
        occupant.sightings += _pack_sighting(
            occupant.last_frame,
            *body[:3],
            pitch,
            body[entity.YAW],
            0,
            body[entity.FRAME],
            0,
            body[entity.SOLID],
            0,
            State.PLAYING if alive else State.DEAD,
            body[entity.EVENT] in _TELEPORT_EVENTS,
            False,
            followed,
        )

    def _occupant(self, slot: int, name: str, *, by_body: bool) -> Occupant:
        """A new name after an absence is a new owner. Without one, it is the same player's."""
        self.budget.spend_samples(1)
        frame = len(self.frames) - 1
        occupant = self._current.get(slot)
        if not occupant or (occupant.name not in (name, "") and occupant.last_frame < frame - 1):
            self.budget.spend_track()
            occupant = self._current[slot] = Occupant(slot, name, by_body)
            self.occupants.append(occupant)
        occupant.name, occupant.last_frame = name, frame
        return occupant
