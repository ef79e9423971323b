"""Gives players full windows without waiting 700 s.

They come from files, so that a measured process holds nothing of the simulation.
"""

from collections.abc import Iterator
from pathlib import Path

from q2sentry.detectors.movement import MovementDetector
from q2sentry.engine import Engine, Player

STAGGER_TICKS = 50  # Servers this far apart play alike.


def file_of(folder: Path, server: int, seat: int) -> Path:
    return folder / f"{server % STAGGER_TICKS}-{seat}.window"


def fill(engine: Engine, folder: Path) -> Iterator[Player]:
    """Yields each player once they have theirs."""
    movement = engine.detector(MovementDetector)
    for player in list(engine.roster):
        saved = file_of(folder, int(player.server.name), player.slot).read_bytes()
        movement.judge.import_row(player.row, [saved])
        yield player
