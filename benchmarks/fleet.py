"""Simulated game servers of 16 players each, speaking the wire format as plugins do."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from q2sentry.demo.cast import recorded_bot, simulated_runner
from q2sentry.detectors.movement import Model, MovementDetector, MovementJudge
from q2sentry.engine import Engine, Player
from q2sentry.events import (
    ATTACK,
    COMMAND,
    DEGREES_PER_UNIT,
    ON_EARLIER_TARGET,
    ON_TARGET,
    Frame,
    Heartbeat,
    Hit,
    Presence,
    Samples,
    State,
)
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.sender import Sender

SEATS = 16
WINDOW_TICKS = 7000
TICKS_BETWEEN_HITS = 30
WEAPONS = ("railgun", "rocket_launcher", "chaingun", "super_shotgun", "machinegun", "hyperblaster")
_SERVERS_PER_BOT = 25
_STAGGER_TICKS = 50
_COMMANDS, _SHOT = 32, 19  # What a plugin sends of a client at 60 frames a second.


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


def _simulated_hit(chance: np.random.Generator) -> Hit:
    """A hand that closes in on its target, trembles, and clicks a little after it gets there."""
    closing = np.exp(-np.arange(_COMMANDS) / chance.uniform(3, 8))
    tremble = chance.normal(0, 0.25, (2, _COMMANDS)).cumsum(axis=1) / 2
    errors = chance.normal(0, (8, 3))[:, None] * closing + tremble
    commands = np.zeros(_COMMANDS, COMMAND)
    commands["msec"] = 16
    commands["yaw_error"], commands["pitch_error"] = errors / DEGREES_PER_UNIT
    commands["yaw"], commands["pitch"] = -errors / DEGREES_PER_UNIT
    commands["flags"] = np.where(np.hypot(*errors) < 2.5, ON_TARGET | ON_EARLIER_TARGET, 0)
    commands["flags"][_SHOT : _SHOT + 5] |= ATTACK
    x, y = chance.uniform(-1, 1, 2).tolist()
    distance, crossing, turn = chance.exponential((400, 25, 10)).tolist()
    return Hit(
        tick=0,
        attacker=0,
        victim=1,
        weapon="",
        x=x,
        y=y,
        distance=100 + distance,
        size_deg=1800 / (100 + distance),
        crossing_deg_s=crossing,
        turn_deg=turn,
        shot=_SHOT,
        commands=commands,
    )


_chance = np.random.default_rng(0)
HITS = [_simulated_hit(_chance) for _ in range(2999)]


def has_bot(server: int) -> bool:
    return server % _SERVERS_PER_BOT == _SERVERS_PER_BOT - 1


def head_start(server: int) -> int:
    """Ticks played before the measurement: a full window, and enough to stagger the verdicts."""
    return WINDOW_TICKS + server % _STAGGER_TICKS


@functools.cache
def _full_windows(model: Model, ends: frozenset[int], *, with_bot: bool) -> dict[int, list[bytes]]:
    """Each seat's window, for each of those head starts."""
    judge, frames, windows, start = MovementJudge(model), FRAMES[with_bot], {}, 0
    for seat in range(SEATS):
        judge.open(seat)
    for end in sorted(ends):
        ticks = np.arange(start, end)
        rows = np.tile(np.arange(SEATS), len(ticks))
        judge.observe(rows, ticks.repeat(SEATS), frames[ticks % len(frames)].ravel())
        windows[end], start = [judge.export_row(seat) for seat in range(SEATS)], end
    return windows


def fill_windows(engine: Engine) -> Iterator[Player]:
    """Gives each player, as it is yielded, the window that their head start would have left."""
    movement = engine.detector(MovementDetector)
    ends = frozenset(head_start(int(server.name)) for server in engine.servers)
    for server in list(engine.servers):
        number = int(server.name)
        saved = _full_windows(movement.judge.model, ends, with_bot=has_bot(number))[
            head_start(number)
        ]
        for player in server.players():
            movement.restore(player.row, None, [saved[player.slot]])
            engine.review(player)
            yield player


class Server:
    def __init__(self, number: int, key: bytes, weapons: int = 1) -> None:
        """With no weapons, it sends no hits."""
        self._weapons = weapons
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
        seat = self.tick % TICKS_BETWEEN_HITS
        if self._weapons and seat < SEATS:
            yield replace(
                HITS[(self.tick + 101 * self._number) % len(HITS)],
                tick=self.tick - 2,
                attacker=seat + 1,
                weapon=WEAPONS[self.tick // 31 % self._weapons],
                first_command=6 * self.tick,
            )
        yield Frame(self.tick, self._frames[self.tick % len(self._frames)].tobytes())

    def _heartbeat(self) -> Heartbeat:
        name, clock_ms = b"%d" % self._number, 100 * self.tick
        return Heartbeat(self.tick, clock_ms, 3, 10, self._number, True, False, name, b"map")
