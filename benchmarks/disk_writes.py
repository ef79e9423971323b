"""What the sidecar writes for each player in an hour, on one server of 16 with hits.

Two hours are played on a turned clock, with every chore at its real interval. The second counts.
"""

import asyncio
import logging
import tempfile
from pathlib import Path

import fleet
from q2sentry.base.clock import Clock
from q2sentry.service.run import CHECKPOINT_EVERY_S, PURGE_EVERY_S
from q2sentry.service.sidecar import Sidecar
from q2sentry.settings import Settings

_KEY = bytes(32)
_HOUR_S = 3600


class _TurnedClock(Clock):
    seconds = 0.0

    def now(self) -> float:
        return self.seconds

    def wall(self) -> float:
        return self.seconds + 1.8e9


def run() -> dict[str, float]:
    logging.disable(logging.WARNING)
    return {
        "written_mb_per_player_hour": _mb_per_player(commands=True),
        "written_mb_per_player_hour_without_commands": _mb_per_player(commands=False),
    }


def _mb_per_player(*, commands: bool) -> float:
    game = fleet.Server(0, _KEY, len(fleet.WEAPONS), commands=commands)
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(_bytes_in_an_hour(game, Path(folder))) / fleet.SEATS / 1e6


async def _bytes_in_an_hour(game: fleet.Server, state_dir: Path) -> int:
    clock = _TurnedClock()
    settings = Settings.model_construct(state_dir=state_dir)
    sidecar = Sidecar(settings, _KEY, lambda reply, _: game.sender.hear(reply), clock)
    await sidecar.load()

    def send(datagrams: list[bytes]) -> None:
        sidecar.feed.digest([(each, ("127.0.0.1", 1)) for each in datagrams], clock.now())

    for _ in range(2):
        send(game.greeting())
    for second in range(1, 2 * _HOUR_S + 1):
        clock.seconds = second
        send([datagram for _ in range(10) for datagram in game.datagrams()])
        await sidecar.each_second()
        await sidecar.recorder.write_if_due()
        await sidecar.game_hits.refit_seldom(clock.now())
        await sidecar.casework.file_some()
        if second % CHECKPOINT_EVERY_S == 0:
            await sidecar.save()
        if second % PURGE_EVERY_S == 0:
            await sidecar.casework.purge()
        if second == _HOUR_S:
            before = _written()
    after = _written()
    assert sidecar.engine.used["hits"] >= 2 * _HOUR_S * (fleet.SEATS // 3)
    assert not any(player.findings for player in sidecar.engine.roster), "they stand for people"
    await sidecar.close()
    return max(after[key] - before[key] for key in after)


def _written() -> dict[str, int]:
    """What the process has handed to the kernel, and the whole pages that this dirtied."""
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return {key: int(counters[key]) for key in ("wchar", "write_bytes")}
