"""Decodes `.dm2` messages: a client's view of a game, or the entities that `serverrecord` saw."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from q2sentry.sources.recordings.demos import entity_state as entity
from q2sentry.sources.recordings.demos import player_state as player
from q2sentry.sources.recordings.demos.effects import skip_sound, skip_temporary_entity
from q2sentry.sources.recordings.demos.fields import Dialect, after_string
from q2sentry.sources.recordings.demos.level import Level
from q2sentry.sources.recordings.errors import RecordingError, UnsupportedError
from q2sentry.sources.recordings.limits import Budget

SERVER_DATA = 12
_TEMPORARY_ENTITY, _SOUND, _CONFIG_STRING, _BASELINE, _DOWNLOAD = 3, 9, 13, 14, 16
_PLAYER_STATE, _ENTITIES, _FRAME, _SETTING = 17, 18, 20, 24
# Messages of no interest: their bytes, and whether a string follows.
_SKIPPED = {1: (3, False), 2: (3, False), 4: (0, True), 5: (512, False), 6: (0, False)}
_SKIPPED |= {7: (0, False), 8: (0, False), 10: (1, True), 11: (0, True), 15: (0, True)}

# r1q2 and q2pro speak 35 and 36 on the network, but write their demos in these.
_DIALECTS = {
    34: Dialect(),
    3434: Dialect(extended=True),
    3435: Dialect(extended=True, large_maps=True),
    3436: Dialect(extended=True, large_maps=True, fog=True),
}
_SERVER_RECORD = 2
_FRAME_RATE_SETTING = 1
_FRAMES_KEPT = 32


class _Frame(NamedTuple):
    number: int
    view: Sequence[int]
    bodies: dict[int, Sequence[int]]  # Of client slots only.


_NO_FRAME = _Frame(-1, player.BLANK, {})


def dialect_of(protocol: int) -> Dialect:
    if protocol not in _DIALECTS:
        raise UnsupportedError(
            f"demo protocol {protocol} is not supported (34 and 3434 to 3436 are)"
        )
    return _DIALECTS[protocol]


class Dm2Decoder:
    def __init__(self, budget: Budget) -> None:
        self.levels: list[Level] = []
        self.warnings: dict[str, int] = {}
        self._budget = budget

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
                at = skip_sound(data, at, self._level.dialect)
            elif kind == _TEMPORARY_ENTITY:
                end = skip_temporary_entity(data, at, self._level.dialect)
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
        return at

    def _warn(self, template: str) -> None:
        self.warnings[template] = self.warnings.get(template, 0) + 1

    def _server_data(self, data: bytes, at: int) -> int:
        protocol, kind = struct.unpack_from("<i4xB", data, at)
        dialect = dialect_of(protocol)
        at = after_string(data, at + 9)
        self._own_slot: int = struct.unpack_from("<h", data, at)[0]
        self._budget.spend_track()
        self._level: Level = Level(dialect, self._budget, sees_everybody=kind == _SERVER_RECORD)
        self.levels.append(self._level)
        self._entities = entity.decoder_for(dialect)
        self._baselines: dict[int, Sequence[int]] = {}
        self._recent = [_NO_FRAME] * _FRAMES_KEPT
        self._renumbering = 0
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
        frames = self._level.frames
        behind = frames[-1] - number - self._renumbering if frames else -1
        if 0 <= behind < _FRAMES_KEPT:
            return False
        if behind >= 0:  # Spliced demos count from the start again. Leave a gap at the seam.
            self._renumbering += behind + _FRAMES_KEPT
        self._level.begin_frame(number + self._renumbering)
        return True

    def _frame(self, data: bytes, at: int) -> int:
        number, base_number, area_bytes = struct.unpack_from("<iixB", data, at)
        base = self._recent[base_number % _FRAMES_KEPT] if base_number > 0 else _NO_FRAME
        view = list(base.view)
        at = _expect(_PLAYER_STATE, data, at + 10 + area_bytes)
        at = player.read_client_state(data, at, view, self._level.dialect)
        bodies = dict(base.bodies)
        at = self._changed_bodies(data, _expect(_ENTITIES, data, at), bodies)

        if base_number > 0 and base.number != base_number:
            self._warn("left out {} frame(s) that build on a frame which the demo lacks")
            return at
        self._recent[number % _FRAMES_KEPT] = _Frame(number, view, bodies)
        if self._begin_frame(number):
            own = self._own_slot + 1
            if 0 < own <= self._level.max_clients:
                self._level.see_player(self._own_slot, view, bodies.get(own))
            for other, body in bodies.items():
                if other != own:
                    self._level.see_body(other, body)
        # An event lasts one frame, though no later frame takes it back.
        for other, body in bodies.items():
            if body[entity.EVENT]:
                bodies[other] = [*body[: entity.EVENT], 0]
        return at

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


def _expect(kind: int, data: bytes, at: int) -> int:
    if data[at] != kind:
        raise RecordingError(f"a frame holds message {data[at]} where {kind} belongs")
    return at + 1
