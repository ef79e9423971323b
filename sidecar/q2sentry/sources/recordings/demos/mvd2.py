"""Decodes q2pro's multi-view demos. They hold every player, at 10 Hz whatever the server's rate."""

import struct
from collections import defaultdict
from contextlib import suppress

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
from q2sentry.sources.recordings.demos.fields import Dialect, Values, after_string, word
from q2sentry.sources.recordings.demos.level import Level
from q2sentry.sources.recordings.errors import RecordingError, UnsupportedError
from q2sentry.sources.recordings.limits import Budget

MAGIC = b"MVD2"
_NOTHING, _SERVER_DATA, _CONFIG_STRING, _FRAME, _SOUND, _PRINT = 1, 4, 5, 6, 16, 17
# Messages passed on to players, by the bytes between their length and their content.
_RELAYED = {8: 1, 9: 1, 10: 0, 11: 2, 12: 2, 13: 0, 14: 2, 15: 2}
_TO_ONE_PLAYER = (8, 9)
_PROTOCOL, _VERSIONS = 37, range(2009, 2014)
_EXTENDED, _LARGE_MAPS = 4, 8
_END_OF_PLAYERS = 255


class Mvd2Decoder:
    def __init__(self, budget: Budget) -> None:
        self.levels: list[Level] = []
        self.warnings: dict[str, int] = {}
        self._budget = budget

    def decode(self, data: bytes) -> int:
        """Takes one block. Returns where its last message ended."""
        at = 0
        effects: list[Effect] = []  # They precede their frame or follow it, by q2pro's version.
        while at < len(data):
            extra, kind = data[at] >> 5, data[at] & 31
            at += 1
            if kind == _SERVER_DATA:
                at = self._server_data(data, at, extra)
            elif not self.levels:
                raise RecordingError("it does not start with the server's data")
            elif kind in _RELAYED:
                start = at + 1 + _RELAYED[kind]
                at = start + (extra << 8 | data[at])
                if kind not in _TO_ONE_PLAYER:
                    self._read_effects(data[start:at], effects)
            elif kind == _FRAME:
                at = self._frame(data, at)
            elif kind == _SOUND:
                level = self._level
                at = read_sound(data, at, level.dialect, level.silencer, effects, multi_view=True)
            elif kind == _CONFIG_STRING:
                at = self._level.read_config_string(data, at)
            elif kind == _PRINT:
                at = after_string(data, at + 1)
            elif kind != _NOTHING:
                raise RecordingError(f"unknown message {kind}")
        if effects:
            self._level.see_effects(effects)
        return at

    def _read_effects(self, data: bytes, effects: list[Effect]) -> None:
        """A mod may relay anything, so what cannot be read here is no damage."""
        at: int | None = 0
        with suppress(IndexError, struct.error):
            while at is not None and at < len(data):
                if data[at] == MUZZLE_FLASH:
                    at = read_flash(data, at + 1, effects)
                elif data[at] == TEMPORARY_ENTITY:
                    at = read_temporary_entity(data, at + 1, self._level.dialect, effects)
                else:
                    break

    def _server_data(self, data: bytes, at: int, flags: int) -> int:
        protocol, version = struct.unpack_from("<iH", data, at)
        if protocol != _PROTOCOL or version not in _VERSIONS:
            raise UnsupportedError(
                f"multi-view protocol {protocol} version {version} is not supported "
                "(37 versions 2009 to 2013 are)"
            )
        at += 6
        if version >= 2012:
            flags = word(data, at)
            at += 2
        extended = version >= 2011 and bool(flags & _EXTENDED)
        large_maps = extended and bool(flags & _LARGE_MAPS)
        dialect = Dialect(extended, large_maps, fog=large_maps and version >= 2013)
        mod, at = data[at + 4 : (end := after_string(data, at + 4)) - 1], end
        self._dummy = word(data, at)
        at += 2

        self._budget.spend_track()
        self._level: Level = Level(dialect, self._budget, sees_everybody=True)
        self._level.mod = mod.lower()
        self.levels.append(self._level)
        self._entities = entity.decoder_for(dialect, entity.BESIDE_A_VIEW)
        # A state outlives its removal: the slot's next change builds on it.
        self._views: dict[int, Values] = defaultdict(lambda: list(player.BLANK))
        self._bodies: dict[int, Values] = defaultdict(lambda: list(entity.BLANK))
        self._present: set[int] = set()
        self._visible: set[int] = set()
        while word(data, at) != dialect.string_count:
            at = self._level.read_config_string(data, at)
        return self._frame(data, at + 2)

    def _frame(self, data: bytes, at: int) -> int:
        at = self._changed_bodies(data, self._changed_views(data, at + 1 + data[at]))
        self._level.begin_frame(len(self._level.frames))
        for slot in self._present:
            body = self._bodies[slot]
            self._level.see_player(slot, self._views[slot], body if slot in self._visible else None)
            body[entity.EVENT] = 0
        return at

    def _changed_views(self, data: bytes, at: int) -> int:
        level, present = self._level, self._present
        while (slot := data[at]) != _END_OF_PLAYERS:
            if slot >= level.max_clients:
                raise RecordingError(f"slot {slot} is beyond the server's last")
            stays, at = player.read_mvd_state(data, at + 1, self._views[slot], level.dialect)
            if stays and slot != self._dummy:
                present.add(slot)
            else:
                present.discard(slot)
        return at + 1

    def _changed_bodies(self, data: bytes, at: int) -> int:
        entities, max_clients = self._entities, self._level.max_clients
        while True:
            number, bits, at = entities.header(data, at)
            if not number:
                return at
            if number > max_clients:
                at = entities.skip(data, at, bits)
            else:
                at = entities.read(data, at, bits, self._bodies[number - 1])
                if bits & entity.REMOVED:
                    self._visible.discard(number - 1)
                else:
                    self._visible.add(number - 1)
