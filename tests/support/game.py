"""A simulated game server, and a sidecar that runs on a clock the test turns."""

import asyncio
import functools
import itertools
from dataclasses import dataclass

import numpy as np

from q2sentry.base.clock import Clock
from q2sentry.events import INPUT, SAMPLE, Goodbye, Heartbeat, Leave, Presence
from q2sentry.moderation.book import accused
from q2sentry.service.sidecar import Sidecar
from q2sentry.settings import Settings
from q2sentry.sources.feed import wire
from q2sentry.sources.feed.sender import Sender, frames, input_frames
from q2sentry.sources.recordings.reading import read_recording
from support.sidecar import BOT_TRACKS
from support.tracks import simulated_person

KEY = bytes(range(32))
IDLE = np.zeros(1, SAMPLE)
SPEEDING = np.zeros(1, SAMPLE)
SPEEDING["commands"], SPEEDING["claimed_ms"] = 6, 300
ON_SPEED = {"automatic": True, "sustained_s": 5, "on_detectors": ["speed"]}
# Every track in tests/data/bots is flagged well within this.
FLAGGED_WITHIN_S = 150


@functools.cache
def bot_samples(which=0):
    """A real bot's recorded play."""
    return read_recording(BOT_TRACKS[which]).tracks[0].samples


@functools.cache
def person_samples(seed=0):
    """Simulated."""
    return simulated_person(800, seed).samples


def speeding(samples):
    samples = samples.copy()
    samples["commands"], samples["claimed_ms"] = 6, 300
    return samples


def mouse_commands(sensitivity=3.0, each_tick=6, seed=0):
    """Simulated: a minute of a hand on a plain mouse."""
    counts = np.random.default_rng(seed).normal(0, 6, 600 * each_tick).round()
    commands = np.zeros(len(counts), INPUT)
    commands["yaw"] = (counts.cumsum() * sensitivity * 0.022 * 65536 / 360).astype(np.int64)
    commands["msec"] = np.diff(np.arange(len(counts) + 1) * 100 // each_tick)
    return commands.reshape(600, each_tick)


def in_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


@dataclass
class Seat:
    connection: int
    name: bytes
    address: bytes
    samples: np.ndarray
    server_bot: bool
    played: int = 0
    commands: np.ndarray | None = None  # A row of them for each tick.


class Game:
    """Makes the records of one plugin load."""

    def __init__(self):
        self.seats = {}
        self._connections = itertools.count(1)
        self._news = []

    def join(self, slot, name, samples=IDLE, address=None, server_bot=False, commands=None):
        name = name if isinstance(name, bytes) else name.encode()
        address = f"203.0.113.{slot + 1}" if address is None else address
        self.seats[slot] = Seat(
            next(self._connections), name, address.encode(), samples, server_bot, 0, commands
        )

    def leave(self, slot, *, announced=True):
        seat = self.seats.pop(slot)
        if announced:
            self.tell(Leave(seat.connection))

    def tell(self, record):
        self._news.append(record)

    def presences(self, *, only_new=False):
        return [
            Presence(seat.connection, slot, seat.server_bot, seat.address, seat.name)
            for slot, seat in self.seats.items()
            if seat.played < 3 or not only_new
        ]

    def records(self, tick):
        records, self._news = self._news + self.presences(only_new=tick % 20 > 0), []
        samples = np.empty(len(self.seats), SAMPLE)
        for index, seat in enumerate(self.seats.values()):
            samples[index] = seat.samples[seat.played % len(seat.samples)]
            samples["connection"][index] = seat.connection
            if seat.commands is not None:
                sent = seat.commands[seat.played % len(seat.commands)].copy()
                sent["connection"] = seat.connection
                sent["number"] = seat.played * len(sent) + np.arange(len(sent))
                records += input_frames(tick, sent)
            seat.played += 1
        return records + frames(tick, samples)

    def play_through(self, stand_in, seconds):
        """Over a real socket."""
        for _ in range(round(10 * seconds)):
            stand_in.run_tick(self.records(stand_in.tick))
        stand_in.catch_up()


class Plugin(Game):
    def __init__(self, name="arena", port=27910, key=KEY, observing=True, host="127.0.0.1"):
        super().__init__()
        self.name, self.host, self.port, self.observing = name, host, port, observing
        self.sender = Sender(key)
        self.tick = 0
        self.level = 1
        self.heard = []
        self.obeys_kicks = True
        self._greeted = False

    def next_level(self):
        """What `gamemap` does: the load and its connections go on."""
        self.level += 1
        self._greeted = True

    def heartbeat(self):
        names = (self.name.encode(), b"box", self.level)
        clock_ms = 100 * self.tick
        return Heartbeat(self.tick, clock_ms, 3, 10, self.port, self.observing, False, *names)

    def datagrams(self):
        beat = [self.heartbeat()] if self.tick % 10 == 0 or self._greeted else []
        beat += self.presences() if self._greeted else []
        self._greeted = False
        records = beat + self.records(self.tick)
        self.tick += 1
        return self.sender.seal(records)

    def hear(self, datagram):
        nonce = self.sender.nonce
        for record in self.sender.hear(datagram):
            self.heard = [*self.heard[-99:], record]
            if isinstance(record, wire.Kick) and self.obeys_kicks:
                self._obey(record)
        self._greeted |= self.sender.nonce != nonce

    def _obey(self, kick):
        seat = self.seats.get(kick.slot)
        there = seat is not None and seat.connection == kick.connection
        outcome = wire.KickOutcome.KICKED if there else wire.KickOutcome.NOT_THERE
        self.tell(wire.KickResult(kick.kick_id, outcome))
        if there:
            self.leave(kick.slot)


class TurnedClock(Clock):
    def __init__(self):
        self.seconds, self.offset = 1000.0, 1.8e9
        super().__init__()

    def now(self):
        return self.seconds

    def wall(self):
        return self.seconds + self.offset


class Rig:
    """`async with Rig(folder, kick={"automatic": True}) as rig:`"""

    def __init__(self, folder, **settings):
        self.settings = Settings(state_dir=folder, **settings)
        self.clock = TurnedClock()
        self.plugins = []
        self.expects_faults = False
        self.network = lambda arrivals: arrivals

    async def __aenter__(self):
        self.sidecar = Sidecar(self.settings, KEY, self._reply, self.clock)
        self.engine, self.casework = self.sidecar.engine, self.sidecar.casework
        await self.sidecar.load()
        return self

    async def __aexit__(self, *_):
        await self.sidecar.close()
        assert self.expects_faults or not self.engine.detectors.problem

    async def restart(self, *, crash=False):
        if crash:
            self.sidecar.database.close()
        else:
            await self.sidecar.close()
        await self.__aenter__()

    def plug_in(self, *args, **kwargs):
        """A new plugin load, with its handshake done."""
        plugin = Plugin(*args, **kwargs)
        self.plugins.append(plugin)
        for _ in range(2):
            self.feed(self._sent_by(plugin))
        return plugin

    def reload(self, plugin, *, goodbye=True):
        """What `map` does: a new load, to which everybody reconnects. Returns it."""
        if goodbye:
            plugin.tell(Goodbye())
            seats, plugin.seats = plugin.seats, {}
            self.feed(self._sent_by(plugin))
            plugin.seats = seats
        self.plugins.remove(plugin)
        successor = self.plug_in(plugin.name, plugin.port, host=plugin.host)
        for slot, seat in plugin.seats.items():
            successor.join(slot, seat.name, seat.samples, seat.address.decode())
        return successor

    def feed(self, arrivals):
        self.sidecar.feed.digest(arrivals, self.clock.now())

    async def run(self, seconds):
        for _ in range(seconds):
            sent = [a for _ in range(10) for plugin in self.plugins for a in self._sent_by(plugin)]
            self.feed(self.network(sent))
            self.clock.seconds += 1
            await self.sidecar.each_second()
            await self.sidecar.recorder.write_if_due()
            while await self.casework.file_some():
                pass
            await self.sidecar.enforce()
            await self.sidecar.notice_returns()
            await asyncio.sleep(0)

    async def play_out(self, seconds):
        """Long enough for kicks under way to be answered and logged."""
        await self.run(seconds)
        await self.during(self.sidecar.kicker.settled())

    async def during(self, action):
        """Lets the game go on until the action is done."""
        task = asyncio.ensure_future(action)
        while not (await asyncio.wait([task], timeout=0.01))[0]:
            self.feed([arrival for plugin in self.plugins for arrival in self._sent_by(plugin)])
        return task.result()

    def player(self, name):
        return [player for player in self.engine.roster if player.name == name][-1]

    def case(self, case_id):
        return self.casework.book[case_id]

    def cases(self):
        return list(self.casework.book)

    def accused(self, case):
        return accused(self.case(case.id), self.engine.roster.by_id)

    async def ban(self, target, minutes=None, reason="", **options):
        return await self.during(self.sidecar.bans.ban(target, minutes, reason, "admin", **options))

    async def import_bans(self, text, **options):
        return await self.during(self.sidecar.bans.import_file(text.encode(), "admin", **options))

    def banned(self):
        """The seconds left, by address."""
        return {ban["address"]: ban["seconds_left"] for ban in self.sidecar.bans.records()}

    def record(self, name):
        return self.sidecar.record_of(self.player(name), with_address=True)

    async def actions(self):
        await self.sidecar.database.catch_up()
        return [entry.action for entry in reversed(await self.sidecar.audit.latest(1000))]

    def _sent_by(self, plugin):
        return [(datagram, (plugin.host, plugin.sender.load_id)) for datagram in plugin.datagrams()]

    def _reply(self, datagram, address):
        for plugin in self.plugins:
            if plugin.sender.load_id == address[1]:
                plugin.hear(datagram)
