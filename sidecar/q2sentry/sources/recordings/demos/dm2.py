"""Decodes `.dm2` messages: a client's view of a game, or the entities that `serverrecord` saw."""

import struct
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from q2sentry.sources.recordings.demos import entity_state as entity
from q2sentry.sources.recordings.demos import player_state as player
from q2sentry.sources.recordings.demos.effects import (
    MUZZLE_FLASH,
    TEMPORARY_ENTITY,
    Effect,
    read_flash,
    read_sound,
    read_temporary_entity,
)
from q2sentry.sources.recordings.demos.fields import Dialect, after_string
from q2sentry.sources.recordings.demos.level import DEATH_FRAMES, Level, is_whole
from q2sentry.sources.recordings.errors import RecordingError, UnsupportedError
from q2sentry.sources.recordings.limits import Budget

SERVER_DATA = 12
_SOUND, _CONFIG_STRING, _BASELINE, _DOWNLOAD = 9, 13, 14, 16
_PLAYER_STATE, _ENTITIES, _FRAME, _SETTING = 17, 18, 20, 24
# Messages of no interest: their bytes, and whether a string follows.
_SKIPPED = {2: (3, False), 4: (0, True), 5: (512, False), 6: (0, False)}
_SKIPPED |= {7: (0, False), 8: (0, False), 10: (1, True), 11: (0, True), 15: (0, True)}

# r1q2 and q2pro speak 35 and 36 on the network, but write their demos in these.
_DIALECTS = {
    **dict.fromkeys(range(26, 35), Dialect()),
    3434: Dialect(extended=True),
    3435: Dialect(extended=True, large_maps=True),
    3436: Dialect(extended=True, large_maps=True, fog=True),
}
_OLDEST = 26  # Its frames do not say how many the server held back.
_SERVER_RECORD = 2
_FRAME_RATE_SETTING = 1
_FRAMES_KEPT = 32
_EMBODIED = _WALKING, _DEAD, _GIBBED = 0, 2, 3
_UNKNOWN_SIZE = 1


class _Frame(NamedTuple):
    number: int
    view: Sequence[int]
    bodies: dict[int, Sequence[int]]  # Of client slots only.
    # After a missing frame: the bodies not heard of since, which may have left in it.
    stale: frozenset[int] | None = None


_NO_FRAME = _Frame(-1, player.BLANK, {})


def dialect_of(protocol: int) -> Dialect:
    if protocol not in _DIALECTS:
        raise UnsupportedError(
            f"demo protocol {protocol} is not supported (26 to 34 and 3434 to 3436 are)"
        )
    return _DIALECTS[protocol]


class Dm2Decoder:
    def __init__(self, budget: Budget) -> None:
        self.levels: list[Level] = []
        self.warnings: dict[str, int] = {}
        self._budget = budget
        self._effects: list[Effect] = []  # They follow their frame.
        self._repeating = False

    def decode(self, data: bytes) -> int:
        """Takes one block. Returns where its last message ended."""
        at = 0
        while at < len(data):
            kind = data[at]
            at += 1
            if kind == _FRAME:
                at = (self._server_frame if self._level.sees_everybody else self._frame)(data, at)
            elif kind in _SKIPPED:
                size, has_string = _SKIPPED[kind]
                at = after_string(data, at + size) if has_string else at + size
            elif kind == _SOUND:
                at = read_sound(data, at, self._level.dialect, self._level.silencer, self._effects)
            elif kind == MUZZLE_FLASH:
                at = read_flash(data, at, self._effects)
            elif kind == TEMPORARY_ENTITY:
                end = read_temporary_entity(data, at, self._level.dialect, self._effects)
                if end is None:
                    self._warn("skipped {} unknown effect(s), each with the rest of its block")
                at = end or len(data)
            elif kind == _CONFIG_STRING:
                at = self._level.read_config_string(data, at)
            elif kind == _BASELINE:
                at = self._baseline(data, at)
            elif kind == SERVER_DATA:
                at = self._server_data(data, at)
            elif kind == _DOWNLOAD:
                at += 3 + max(0, *struct.unpack_from("<h", data, at))
            elif kind == _SETTING:
                at = self._setting(data, at)
            else:
                raise RecordingError(f"unknown message {kind}")
        if self._effects:
            self._hand_over_effects()
        return at

    def _hand_over_effects(self) -> None:
        if self._repeating:
            self._effects.clear()
        self._level.see_effects(self._effects)

    def _warn(self, template: str) -> None:
        self.warnings[template] = self.warnings.get(template, 0) + 1

    def _server_data(self, data: bytes, at: int) -> int:
        protocol, kind = struct.unpack_from("<i4xB", data, at)
        dialect = dialect_of(protocol)
        mod, at = data[at + 9 : (end := after_string(data, at + 9)) - 1], end
        self._own_slot: int = struct.unpack_from("<h", data, at)[0]
        self._budget.spend_track()
        self._level: Level = Level(dialect, self._budget, sees_everybody=kind == _SERVER_RECORD)
        self._level.mod = mod.lower()
        self.levels.append(self._level)
        self._entities = entity.decoder_for(dialect)
        self._baselines: dict[int, Sequence[int]] = {}
        self._recent = [_NO_FRAME] * _FRAMES_KEPT
        self._latest = _NO_FRAME
        self._lacking: deque[int] = deque(maxlen=_FRAMES_KEPT)
        self._level.may_hide_losses = kind != _SERVER_RECORD
        self._renumbering = 0
        self._frame_header = struct.Struct("<iiB" if protocol == _OLDEST else "<iixB")
        return after_string(data, at + 2)

    def _setting(self, data: bytes, at: int) -> int:
        setting, value = struct.unpack_from("<ii", data, at)
        if setting == _FRAME_RATE_SETTING and 10 <= value <= 1000:
            self._level.stated_rate = 1000 / (1000 // value)  # Frames last whole milliseconds.
        return at + 8

    def _baseline(self, data: bytes, at: int) -> int:
        number, bits, at = self._entities.header(data, at)
        self._baselines[number] = body = list(entity.BLANK)
        return self._entities.read(data, at, bits, body)

    def _begin_frame(self, number: int) -> bool:
        """False for a frame that came twice or late."""
        if self._effects:
            self._hand_over_effects()
        frames = self._level.frames
        behind = frames[-1] - number - self._renumbering if frames else -1
        self._repeating = 0 <= behind < _FRAMES_KEPT
        if self._repeating:
            return False
        if behind >= 0:  # Spliced demos count from the start again. Leave a gap at the seam.
            self._renumbering += behind + _FRAMES_KEPT
        self._level.begin_frame(number + self._renumbering)
        return True

    def _frame(self, data: bytes, at: int) -> int:
        number, base_number, area_bytes = self._frame_header.unpack_from(data, at)
        base = self._base(base_number)
        view = list(base.view)
        at = _expect(_PLAYER_STATE, data, at + self._frame_header.size + area_bytes)
        at = player.read_client_state(data, at, view, self._level.dialect)
        bodies = dict(base.bodies)
        at = self._changed_bodies(data, _expect(_ENTITIES, data, at), bodies)

        own, stale = self._own_slot + 1, base.stale
        if stale is not None:
            stale = frozenset(other for other in stale if bodies.get(other) is base.bodies[other])
            _mend(view, bodies, base, own)
        self._recent[number % _FRAMES_KEPT] = frame = _Frame(number, view, bodies, stale)
        if self._begin_frame(number):
            self._latest = frame
            self._level.may_hide_losses &= base_number in (number - 1, -1, 0)
            if 0 < own <= self._level.max_clients:
                self._level.see_player(self._own_slot, view, bodies.get(own))
            for other, body in bodies.items():
                if other != own and other not in (stale or ()):
                    self._level.see_body(other, body)
        # An event lasts one frame, though no later frame takes it back.
        for other, body in bodies.items():
            if body[entity.EVENT]:
                bodies[other] = [*body[: entity.EVENT], 0]
        return at

    def _base(self, number: int) -> _Frame:
        """The frame that the next is written as changes to, or the best stand-in for it."""
        if number <= 0:
            return _NO_FRAME
        if (base := self._recent[number % _FRAMES_KEPT]).number == number:
            return base
        if number not in self._lacking:
            self._lacking.append(number)
            self._warn(
                "lacks {} frame(s) that later ones build on; their shots are lost, and whatever "
                "changed in them is out of date until it changes again"
            )
        return self._latest._replace(stale=frozenset(self._latest.bodies))

    def _changed_bodies(self, data: bytes, at: int, bodies: dict[int, Sequence[int]]) -> int:
        entities, max_clients = self._entities, self._level.max_clients
        while True:
            number, bits, at = entities.header(data, at)
            if not number:
                return at
            if bits & entity.REMOVED:
                bodies.pop(number, None)
            elif number > max_clients:
                at = entities.skip(data, at, bits)
            else:
                body = list(bodies.get(number) or self._baselines.get(number, entity.BLANK))
                body[entity.EVENT] = 0
                at = entities.read(data, at, bits, body)
                bodies[number] = body

    def _server_frame(self, data: bytes, at: int) -> int:
        """Every entity in full, and no player state."""
        wanted = self._begin_frame(struct.unpack_from("<i", data, at)[0])
        frames = self._level.frames
        if wanted and len(frames) > 1 and frames[-1] - frames[-2] > 1:  # No network is to blame.
            self._warn("lacks frames in {} place(s); the movement and shots in them are lost")
        at = _expect(_ENTITIES, data, at + 4)
        entities, max_clients = self._entities, self._level.max_clients
        bodies = {}
        while True:
            number, bits, at = entities.header(data, at)
            if not number:
                break
            if number <= max_clients or (
                bits & entity.HAS_MODEL and data[at] == entity.PLAYER_MODEL
            ):
                bodies[number] = body = list(entity.BLANK)
                at = entities.read(data, at, bits, body)
            else:
                at = entities.skip(data, at, bits)
        if wanted:
            for number, body in bodies.items():
                self._level.see_body(number, body)
        return at


def _mend(view: list[int], bodies: dict[int, Sequence[int]], base: _Frame, own: int) -> None:
    """An arrival, death or respawn is sent only once, but the body's next change betrays it."""
    for number, body in bodies.items():
        before = base.bodies.get(number)
        if before is None:
            came_alive, dying = not body[entity.MODEL], False
        elif number in (base.stale or ()) and body[entity.FRAME] != before[entity.FRAME]:
            dying = body[entity.FRAME] in DEATH_FRAMES
            was_dead = before[entity.FRAME] in DEATH_FRAMES or not is_whole(before)
            came_alive = was_dead and not dying and body[entity.FRAME] > 0
        else:
            continue
        if came_alive:
            bodies[number] = mended = list(body)
            mended[entity.MODEL] = entity.PLAYER_MODEL
            mended[entity.SOLID] = body[entity.SOLID] or _UNKNOWN_SIZE
        if number == own and (came_alive or dying) and view[player.MOVE_TYPE] in _EMBODIED:
            view[player.MOVE_TYPE] = _DEAD if dying else _WALKING


def _expect(kind: int, data: bytes, at: int) -> int:
    if data[at] != kind:
        raise RecordingError(f"a frame holds message {data[at]} where {kind} belongs")
    return at + 1
