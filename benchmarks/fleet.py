"""Simulated game servers of 16 players each, speaking the wire format as plugins do."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import windows
from q2sentry.demo.cast import recorded_bot, simulated_aimbot, simulated_runner
from q2sentry.detectors.movement import MovementJudge
from q2sentry.detectors.movement.model_file import parse_model
from q2sentry.events import (
    ATTACK,
    DEGREES_PER_UNIT,
    INPUT,
    PLACED,
    SIGHT_SHIFT,
    Frame,
    Heartbeat,
    Hit,
    Inputs,
    Presence,
    Samples,
    Sight,
    State,
    Ticks,
)
from q2sentry.geometry import sixteen_bits
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.sender import Sender, input_frames
from q2sentry.store.models import model_loader

SEATS = 16
WINDOW_TICKS = 7000
TICKS_BETWEEN_HITS = 30
WEAPONS = ("railgun", "rocket_launcher", "chaingun", "super_shotgun", "machinegun", "hyperblaster")
_SERVERS_PER_BOT = 25
# A plugin follows each heartbeat with these.
_REPORTS = (wire.PluginDrops(()), wire.BansHeld(bytes(16), bytes(16), 0, cannot_save=False))
_MSEC = 8  # 125 commands a second.
_STEP = 12  # A mouse's, in 16-bit angles.


def _firsts(ticks: int) -> Ticks:
    """The number of each tick's first command, and of the one after the last."""
    return np.arange(ticks + 1) * 100 // _MSEC


def _frames(*, with_bot: bool) -> Samples:
    """A row for each tick, and a column for each seat."""
    plays = [simulated_runner("", seed).samples for seed in range(SEATS)]
    if with_bot:
        bot = recorded_bot().samples
        plays[0] = np.resize(bot[bot["state"] == State.PLAYING], len(plays[0]))
    frames = np.stack(plays, axis=1)
    frames["connection"] = np.arange(SEATS) + 1
    for axis in "xyz":
        frames[axis] = np.rint(8 * frames[axis]) / 8  # As the engine keeps them.
    for axis in ("yaw", "pitch"):
        frames[axis] = sixteen_bits(frames[axis]) * DEGREES_PER_UNIT
    frames["commands"] = np.diff(_firsts(len(frames)))[:, None]
    frames["claimed_ms"], frames["ping_ms"] = _MSEC * frames["commands"], 40
    frames[["eye_height", "half_width", "bottom", "top", "weapon"]] = 22, 16, -24, 32, b"railgun"
    sights = (Sight.ELSEWHERE, Sight.ON_VISIBLE, Sight.FOLLOWS_HIDDEN)
    seen = np.random.default_rng(0).choice(sights, frames.shape, p=(0.977, 0.02, 0.003))
    frames["flags"] |= seen.astype(np.uint8) << SIGHT_SHIFT
    return frames


FRAMES = {with_bot: _frames(with_bot=with_bot) for with_bot in (False, True)}


def _commands(frames: Samples) -> Inputs:
    """A row for each command on the way from one tick's sample to the next, and a column for each
    seat. The hand trembles, and clicks for each hit.
    """
    chance, firsts = np.random.default_rng(0), _firsts(len(frames))
    commands = np.zeros((firsts[-1], SEATS), INPUT)
    commands[["msec", "buttons", "forward", "flags"]] = _MSEC, 128, 400, PLACED
    commands["connection"] = frames["connection"][0]
    numbers = np.arange(len(commands))
    for seat, (own, samples) in enumerate(zip(commands.T, frames.T, strict=True)):
        for axis in "xyz":
            own[axis] = np.rint(8 * np.interp(numbers, firsts[1:] - 1, samples[axis])) / 8
        for axis in ("yaw", "pitch"):
            view = np.interp(numbers, firsts[1:] - 1, np.unwrap(samples[axis], period=360))
            counts = np.rint(view / DEGREES_PER_UNIT / _STEP + chance.normal(0, 1, len(own)))
            own[axis] = sixteen_bits(counts * _STEP * DEGREES_PER_UNIT)
        own["side"] = 400 * chance.integers(-1, 2, len(own))[numbers // 50]
        own["lightlevel"] = chance.integers(20, 120, len(own))[numbers // 10]
        for shot in firsts[(seat - 2) % TICKS_BETWEEN_HITS : -2 : TICKS_BETWEEN_HITS]:
            own["buttons"][shot : shot + 10] |= ATTACK
    return commands


COMMANDS = {with_bot: _commands(frames) for with_bot, frames in FRAMES.items()}


def _simulated_hit(chance: np.random.Generator) -> Hit:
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
    )


_chance = np.random.default_rng(0)
HITS = [_simulated_hit(_chance) for _ in range(2999)]
_AIMBOT = simulated_aimbot(simulated_runner("", 0), [simulated_runner("", 1)])
_AIMBOT_HITS = [each.hit for each in _AIMBOT.hits]


def has_bot(server: int) -> bool:
    """A recorded bot in the first seat, and a simulated aimbot in the second."""
    return server % _SERVERS_PER_BOT == _SERVERS_PER_BOT - 1


def head_start(server: int) -> int:
    """Ticks played before the measurement: a full window, and enough to stagger the verdicts."""
    return WINDOW_TICKS + server % windows.STAGGER_TICKS


def save_windows(folder: Path, servers: int) -> None:
    """For `windows.fill`: the window that each seat's head start would have left."""
    model = model_loader()("movement", parse_model)
    for with_bot, frames in FRAMES.items():
        judge, start = MovementJudge(model), 0
        for seat in range(SEATS):
            judge.open(seat)
        for server in range(min(servers, windows.STAGGER_TICKS)):
            if has_bot(server) != with_bot:
                continue
            ticks, start = np.arange(start, head_start(server)), head_start(server)
            rows = np.tile(np.arange(SEATS), len(ticks))
            judge.observe(rows, ticks.repeat(SEATS), frames[ticks % len(frames)].ravel())
            for seat in range(SEATS):
                windows.file_of(folder, server, seat).write_bytes(judge.export_row(seat))


class Server:
    def __init__(self, number: int, key: bytes, weapons: int = 1, *, commands: bool = True) -> None:
        """With no weapons, it sends only samples: no commands and no hits."""
        self._weapons = weapons
        self._sends_commands = commands and weapons > 0
        self.sender = Sender(key)
        self.tick = head_start(number)
        self._number = number
        self._frames = FRAMES[has_bot(number)]
        self._commands = COMMANDS[has_bot(number)]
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
            yield from (self._heartbeat(), *_REPORTS)
        yield from self._presences[self.tick % 20 : self.tick % 20 + 1]
        if self._sends_commands:
            first, end = (tick * 100 // _MSEC for tick in (self.tick, self.tick + 1))
            commands = self._commands.take(range(first, end), axis=0, mode="wrap")
            commands["number"] = np.arange(first, end)[:, None]
            yield from input_frames(self.tick, commands.ravel())
        yield Frame(self.tick, self._frames[self.tick % len(self._frames)].tobytes())
        seat = self.tick % TICKS_BETWEEN_HITS
        if self._weapons and seat < SEATS:
            hits = _AIMBOT_HITS if seat == 1 and has_bot(self._number) else HITS
            yield replace(
                hits[(self.tick + 101 * self._number) % len(hits)],
                tick=self.tick - 2,
                attacker=seat + 1,
                weapon=WEAPONS[self.tick // 31 % self._weapons],
                victim=(seat + 1) % SEATS + 1,
                first_command=(self.tick - 2) * 100 // _MSEC,
            )

    def _heartbeat(self) -> Heartbeat:
        name, clock_ms = b"%d" % self._number, 100 * self.tick
        return Heartbeat(self.tick, clock_ms, 3, 10, self._number, True, False, name, b"map")
