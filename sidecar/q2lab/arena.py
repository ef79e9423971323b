"""The lab's map: one room, with what a test puts in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from q2sentry.demo.map_writer import Box, Entity, room_bsp, spawn_point

__all__ = ["Arena", "spawn_point"]


@dataclass(frozen=True)
class Arena:
    half_width: int = 1024  # At most 4,000: the protocol's coordinates end at 4,096.
    height: int = 512
    # Items, teleporters and so on. Without a spawn point among them, the room gets a ring of 32.
    entities: Sequence[Entity] = ()
    screen: Box | None = None  # A wall to hide behind.
    blocks: Sequence[Box] = ()  # More of them.

    def bsp(self) -> bytes:
        entities = list(self.entities)
        if not any(entity["classname"] == "info_player_deathmatch" for entity in entities):
            radius = 0.7 * self.half_width
            for turn in (2 * math.pi * step / 32 for step in range(32)):
                x, y = radius * math.cos(turn), radius * math.sin(turn)
                entities.append(spawn_point(x, y, math.degrees(turn) + 180))
        blocks = [*filter(None, [self.screen]), *self.blocks]
        return room_bsp(self.half_width, self.height, blocks, entities)
