"""The demo's map: a wide hall, with a wall, a gateway, pillars and crates in its middle."""

import functools

from q2sentry.demo.map_writer import Box, room_bsp, spawn_point
from q2sentry.sources.maps.bsp import read_walls
from q2sentry.sources.maps.walls import Walls

MAP_NAME = "arena"
HALF_WIDTH, HEIGHT = 4000, 448  # Wide enough for the recorded bot's route.
SPAWNS = [(x, y) for x in (-420, 420) for y in (-260, 260)]


def _block(x: int, y: int, half_x: int, half_y: int, top: int, bottom: int = 0) -> Box:
    return (x - half_x, y - half_y, bottom), (x + half_x, y + half_y, top)


BLOCKS = [
    *(_block(0, y, 24, 260, 192) for y in (-356, 356)),
    _block(0, 0, 24, 96, 192, bottom=136),
    *(_block(0, y, 40, 24, 224) for y in (-640, -120, 120, 640)),
    *(_block(x, y, 40, 40, HEIGHT) for x in (-704, 704) for y in (-576, 0, 576)),
    *(_block(x, y, 32, 32, 64) for x in (-128, 128) for y in (-448, 448)),
    *(_block(x, y, 288, 24, 256) for x in (-448, 448) for y in (-1280, 1280)),
    *(_block(x, y, 24, 288, 256) for x in (-1344, 1344) for y in (-448, 448)),
]
ENTITIES = [spawn_point(x, y) for x, y in SPAWNS]


def bsp() -> bytes:
    return room_bsp(HALF_WIDTH, HEIGHT, BLOCKS, ENTITIES)


@functools.cache
def walls() -> Walls:
    return read_walls(bsp())


def has_room_at(place: complex) -> bool:
    """For a player who stands on the floor."""
    return not any(
        low[2] == 0
        and low[0] - 16 < place.real < high[0] + 16
        and low[1] - 16 < place.imag < high[1] + 16
        for low, high in BLOCKS
    )
