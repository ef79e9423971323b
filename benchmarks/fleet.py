"""Simulated game servers of 16 players each, speaking the wire format as plugins do."""

import functools
from collections.abc import Iterator

import numpy as np

from q2sentry.demo.cast import recorded_bot, simulated_runner
from q2sentry.detectors.movement import Model, MovementDetector, MovementJudge
from q2sentry.engine import Engine, Player
from q2sentry.events import Frame, Heartbeat, Presence, Samples, State
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.sender import Sender

SEATS = 16
WINDOW_TICKS = 7000
_SERVERS_PER_BOT = 25


def _frames(*, with_bot: bool) -> Samples:
    """A row for each tick, and a column for each seat."""
    plays = [simulated_runner("", seed).samples for seed in range(SEATS)]
    if with_bot:
        bot = recorded_bot().samples
        plays[0] = np.resize(bot[bot["state"] == State.PLAYING], len(plays[0]))
    frames = np.stack(plays, axis=1)
    frames["connection"] = np.arange(SEATS) + 1
    frames["commands"], frames["claimed_ms"], frames["ping_ms"] = 6, 100, 40
    return frames


FRAMES = {with_bot: _frames(with_bot=with_bot) for with_bot in (False, True)}


def has_bot(server: int) -> bool:
    return server % _SERVERS_PER_BOT == _SERVERS_PER_BOT - 1


def head_start(server: int) -> int:
    """Ticks played before the measurement: a full window, and enough to stagger the verdicts."""
    return WINDOW_TICKS + server % 50


@functools.lru_cache(maxsize=2)
def _full_window(model: Model, *, with_bot: bool, ticks: int) -> list[bytes]:
    frames = np.resize(FRAMES[with_bot], (ticks, SEATS))
    judge = MovementJudge(model)
    for seat in range(SEATS):
        judge.open(seat)
    judge.observe(np.tile(np.arange(SEATS), ticks), np.arange(ticks).repeat(SEATS), frames.ravel())
    return [judge.export_row(seat) for seat in range(SEATS)]


def fill_windows(engine: Engine) -> Iterator[Player]:
    """Gives each player, as it is yielded, the window that their head start would have left."""
    movement = engine.detector(MovementDetector)
    for server in sorted(engine.servers, key=lambda server: head_start(int(server.name))):
        number = int(server.name)
        saved = _full_window(
            movement.judge.model, with_bot=has_bot(number), ticks=head_start(number)
        )
        for player in server.players():
            movement.restore(player.row, None, [saved[player.slot]])
            engine.review(player)
            yield player


class Server:
    def __init__(self, number: int, key: bytes) -> None:
        self.sender = Sender(key)
        self.tick = head_start(number)
        self._number = number
        self._frames = FRAMES[has_bot(number)]
        self._presences = [
            Presence(seat + 1, seat, False, b"203.0.113.%d" % seat, b"simulated%d" % seat)
            for seat in range(SEATS)
        ]

    def greeting(self) -> list[bytes]:
        return self.sender.seal([self._heartbeat(), *self._presences])

    def datagrams(self) -> list[bytes]:
        """The next tick's."""
        self.tick += 1
        return self.sender.seal(self._records())

    def _records(self) -> Iterator[wire.Record]:
        if self.tick % 10 == 0:
            yield self._heartbeat()
        yield from self._presences[self.tick % 20 : self.tick % 20 + 1]
        yield Frame(self.tick, self._frames[self.tick % len(self._frames)].tobytes())

    def _heartbeat(self) -> Heartbeat:
        name, clock_ms = b"%d" % self._number, 100 * self.tick
        return Heartbeat(self.tick, clock_ms, 3, 10, self._number, True, False, name, b"map")
