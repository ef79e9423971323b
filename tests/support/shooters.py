"""Scripted players for the lab's server: cheats that the aim checks must catch, and innocents.

A script is a generator of input commands. It is simulated, and says nothing of how often real
people come near a check.
"""

import itertools
import math
import random
from dataclasses import replace

import numpy as np

from q2lab import ATTACK, Command
from q2sentry import events
from q2sentry.detectors.aim.spans import errors, turns

EYE_HEIGHT, CENTRE_HEIGHT = 22, 4
NO_FALLING, SPAWN_FARTHEST, FORCE_RESPAWN, INFINITE_AMMO = 8, 512, 1024, 8192  # dmflags


def arm(client, weapon):
    for command in ("give weapons", "give ammo", f"use {weapon}"):
        client.command(command)


def wrapped(degrees):
    return (degrees + 180) % 360 - 180


def bearing(origin, point):
    return math.degrees(math.atan2(point[1] - origin[1], point[0] - origin[0]))


def aim_at(origin, point):
    """The yaw and pitch from a standing player's eye to a point."""
    drop = origin[2] + EYE_HEIGHT - point[2]
    return bearing(origin, point), math.degrees(math.atan2(drop, math.dist(origin[:2], point[:2])))


def centre_of(client):
    x, y, z = client.state.origin
    return x, y, z + CENTRE_HEIGHT


def swinging_fps():
    """Command lengths that swing between 125 and 20 frames a second."""
    return (round(29 - 21 * math.cos(step / 12)) for step in itertools.count())


class Shooter:
    """A pilot that plays a script, sending as many commands as fit each frame."""

    def __init__(self, script, target, *, msec=None, clock=1.0, stalls=(), seed=0):
        self.random = random.Random(seed)
        self.client = None
        self.yaw = self.pitch = 0.0  # As sent: the game adds its own offset.
        self.target = target
        self.msec = msec or itertools.repeat(16)
        self._script = script(self)
        self._clock, self._stalls = clock, stalls
        self._frame = self._owed_ms = 0

    def __call__(self, client):
        self.client = client
        self._frame += 1
        self._owed_ms += 100 * self._clock
        commands, timed = [], 0
        # After a stall, the backlog arrives at five times the pace.
        while self._owed_ms > 0 and self._frame not in self._stalls and timed < 30:
            commands.append(next(self._script))
            self._owed_ms -= commands[-1].msec
            timed += commands[-1].msec > 0
        return commands

    def towards(self, point):
        pitch_offset, yaw_offset, _ = self.client.state.delta_angles
        yaw, pitch = aim_at(self.client.state.origin, point)
        return yaw - yaw_offset, pitch - pitch_offset

    def on_target(self):
        return self.towards(centre_of(self.target))

    def half_width_deg(self):
        distance = math.dist(self.client.state.origin, self.target.state.origin)
        return math.degrees(16 / distance)

    def sees_target(self):
        return abs(wrapped(self.on_target()[0] - self.yaw)) < self.half_width_deg()

    def command(self, *, fire=False, **moves):
        return Command(next(self.msec), self.yaw, self.pitch, buttons=ATTACK * fire, **moves)

    def rest(self, ms, *, fire=False, tremor=0.03, **moves):
        while ms > 0:
            self.yaw += self.random.gauss(0, tremor)
            command = self.command(fire=fire, **moves)
            ms -= command.msec
            yield command

    def flick(self, yaw, pitch, ms):
        """A hand's movement: it speeds up, then slows down (minimum jerk)."""
        start_yaw, start_pitch, turn = self.yaw, self.pitch, wrapped(yaw - self.yaw)
        elapsed = -self.random.uniform(0, 16)
        while elapsed < ms:
            msec = next(self.msec)
            elapsed += msec
            time = min(max(elapsed / ms, 0), 1)
            done = 10 * time**3 - 15 * time**4 + 6 * time**5
            self.yaw = start_yaw + turn * done
            self.pitch = start_pitch + (pitch - start_pitch) * done
            yield Command(msec, self.yaw, self.pitch)

    def look_away(self, ms=200):
        yaw, pitch = self.on_target()
        away = self.random.choice((-1, 1)) * self.random.uniform(25, 140)
        yield from self.flick(yaw + away, pitch + self.random.uniform(-8, 8), ms)


def snapping(me):
    while True:
        yield from me.look_away()
        yield from me.rest(me.random.uniform(900, 1500))
        me.yaw, me.pitch = me.on_target()
        yield from me.rest(me.random.choice((0, 30, 100)), tremor=0)
        yield from me.rest(250, fire=True, tremor=0)


def split_snap(me):
    """Takes three commands over it, so that no single one does the whole turn."""
    while True:
        yield from me.look_away()
        yield from me.rest(me.random.uniform(900, 1500))
        for left in (3, 2, 1):
            yaw, pitch = me.on_target()
            me.yaw += wrapped(yaw - me.yaw) / left
            me.pitch += (pitch - me.pitch) / left
            yield me.command()
        yield from me.rest(250, fire=True, tremor=0)


def zbot(me):
    while True:
        yield from me.look_away()
        yield from me.rest(me.random.uniform(900, 1500))
        own = me.yaw, me.pitch
        me.yaw, me.pitch = me.on_target()
        yield me.command(fire=True)
        me.yaw, me.pitch = own
        yield from me.rest(300)


def _sweeps(me, deg_per_ms, delay_ms):
    """Sweeps across the target and back, and fires `delay_ms()` after meeting it."""
    for side in itertools.cycle((1, -1)):
        yaw, pitch = me.on_target()
        yield from me.flick(yaw - side * 20, pitch, 200)
        yield from me.rest(700)
        fire_at = (20 - me.half_width_deg()) / deg_per_ms + delay_ms()
        elapsed = 0
        while elapsed < 40 / deg_per_ms:
            msec = next(me.msec)
            elapsed += msec
            me.yaw += side * deg_per_ms * msec
            yield Command(msec, me.yaw, me.pitch, buttons=ATTACK * (0 <= elapsed - fire_at < 90))


def triggerbot(me):
    """The hand sweeps, and the program fires whenever the crosshair is on the target."""
    for side in itertools.cycle((1, -1)):
        yaw, pitch = me.on_target()
        yield from me.flick(yaw - side * 20, pitch, 200)
        yield from me.rest(1000)
        while side * wrapped(me.yaw - yaw) < 20:
            msec = next(me.msec)
            me.yaw += side * 0.06 * msec
            yield Command(msec, me.yaw, me.pitch, buttons=ATTACK * me.sees_target())


def ambush(me):
    """Holds still, and the program fires whenever the target walks into the crosshair."""
    me.yaw, me.pitch = me.on_target()
    while True:
        yield me.command(fire=me.sees_target())


def waiting_triggerbot(me):
    """Sweeps at ever new speeds, and the program fires 100 ms after each meeting."""
    for side in itertools.cycle((1, -1)):
        yaw, pitch = me.on_target()
        yield from me.flick(yaw - side * 15, pitch, 200)
        yield from me.rest(300)
        speed, on_ms = me.random.uniform(0.02, 0.03), 0
        while side * wrapped(me.yaw - yaw) < 15:
            msec = next(me.msec)
            me.yaw += side * speed * msec
            on_ms = (on_ms + msec) * me.sees_target()
            yield Command(msec, me.yaw, me.pitch, buttons=ATTACK * (on_ms > 100))


def timed_clicks(me):
    """Sees the meeting coming and clicks for it, scattering by only 25 ms."""
    return _sweeps(me, 0.06, lambda: me.random.gauss(15, 25))


def tapping(me):
    """Sways across the target, and taps blindly about seven times a second."""
    ms = next_tap = 0
    yaw, me.pitch = me.on_target()
    while True:
        me.yaw = yaw + 3 * me.half_width_deg() * math.sin(ms / 150) + me.random.gauss(0, 0.1)
        if ms >= next_tap + 60:
            next_tap += me.random.uniform(110, 170)
        command = me.command(fire=ms >= next_tap)
        ms += command.msec
        yield command


def keyboard(me):
    """Turns at the engine's constant key speed, and fires in passing."""
    return _sweeps(me, 0.14, lambda: me.random.gauss(20, 40))


def by_hand(me, flick_ms=(150, 300)):
    """Flicks, misses by some percent, and mostly corrects before firing."""
    while True:
        yield from me.look_away(me.random.uniform(*flick_ms))
        yield from me.rest(me.random.uniform(500, 900))
        yaw, pitch = me.on_target()
        miss = wrapped(yaw - me.yaw) * me.random.gauss(0, 0.05)
        yield from me.flick(yaw + miss, pitch, me.random.uniform(*flick_ms))
        if me.random.random() < 0.6:
            yield from me.flick(yaw + me.random.gauss(0, 1), pitch, me.random.uniform(60, 150))
        yield from me.rest(me.random.uniform(0, 100))
        yield from me.rest(100, fire=True)


def high_sensitivity(me):
    """Up to 140° in a twentieth of a second."""
    return by_hand(me, flick_ms=(50, 110))


def trembling(me):
    """So sensitive that one count of the mouse is 3°, and every twitch returns exactly."""
    while True:
        yaw, me.pitch = me.on_target()
        for fire in [False] * 30 + [True] * 5:
            me.yaw = yaw + 3 * me.random.choice((-2, -1, 0, 0, 1, 2))
            yield me.command(fire=fire)


def half_turn_bind(me):
    """With the target dead behind: turns, fires, and turns back, each in one command."""
    while True:
        yaw, pitch = me.on_target()
        yield from me.flick(yaw + 180, pitch, 200)
        yield from me.rest(700, tremor=0)
        me.yaw += 180
        yield from me.rest(me.random.choice((1, 100)), fire=True, tremor=0)
        me.yaw += 180
        yield from me.rest(300, tremor=0)


def quarter_turn_bind(me):
    """With the target square to the side: turns 90° over one to three commands, and fires."""
    while True:
        yaw, pitch = me.on_target()
        yield from me.flick(yaw + 90 + me.random.gauss(0, 0.5), pitch, 200)
        yield from me.rest(700)
        for step in me.random.choice(([90], [45, 45], [30, 30, 30])):
            me.yaw -= step
            yield me.command()
        yield from me.rest(100, fire=True)


def centerview(me):
    """Looks down, levels the view with one key, and fires at somebody level with them."""
    while True:
        yield from me.flick(me.on_target()[0], me.pitch + me.random.choice((6, 30, 60)), 200)
        yield from me.rest(700)
        me.pitch = -me.client.state.delta_angles[0]
        yield from me.rest(me.random.choice((0, 30, 100)))
        yield from me.rest(100, fire=True)


def teleporting(pad):
    """Walks onto a teleporter, which turns the view onto the target, and fires on arrival."""

    def script(me):
        while True:
            yield from me.flick(me.towards(pad)[0], 0, 200)
            offsets = me.client.state.delta_angles
            while me.client.state.delta_angles == offsets:
                yield me.command(forward=300)
            yield from me.rest(200, fire=True)

    return script


def respawning(me):
    """Looks away, dies, comes back facing the target, and fires at once."""
    while True:
        yield from me.look_away()
        while not me.client.state.dead:
            me.client.command("kill")
            yield from me.rest(300)
        while me.client.state.dead:
            yield from me.rest(50, fire=True)
            yield from me.rest(50)
        yield from me.rest(700, fire=True)


def with_a_mouse(pull_ms=None, step=0.066):
    """Looks about and then follows the target loosely, in a mouse's whole steps. With `pull_ms`, an
    assist draws the view to the target on top."""

    def script(me):
        counts = pulled = pace = 0
        for aside in itertools.cycle([70] * 150 + [0] * 300):
            yaw, pitch = me.on_target()
            msec, error = next(me.msec), wrapped(yaw - step * counts - pulled)
            pace = 0.9 * pace + me.random.gauss(0, 1.5)
            counts += round(pace + (error + aside) / step * msec / 300)
            if pull_ms and abs(error) < 15:
                pulled += error * msec / pull_ms
            yield Command(msec, step * counts + pulled, pitch, buttons=ATTACK * (not aside))

    return script


def padded(script, copies, use=False):
    """Follows each command with copies that take no time. With `use`, every other presses that."""

    def with_copies(me):
        for command in script(me):
            yield command
            for number in range(copies):
                yield replace(command, msec=0, buttons=command.buttons | 2 * (use and number % 2))

    return with_copies


def with_long_commands(script):
    """Claims 250 ms for the command that fires, and for the one before."""

    def lying(me):
        for before, command, after in _threes(script(me)):
            long = not before.buttons and (command.buttons or after.buttons)
            yield replace(command, msec=250) if long else command

    return lying


def _threes(commands):
    for (before, command), (_, after) in itertools.pairwise(itertools.pairwise(commands)):
        yield before, command, after


def replaying(hits, pull_ms=None):
    """A real person's commands around each hit, turned so that the shot misses the target's middle
    by as much as theirs did. With `pull_ms`, an assist draws the view to the target on top."""

    def script(me):
        for hit in itertools.cycle(hits):
            scale = hit.distance / math.dist(me.client.state.origin, me.target.state.origin)
            hand = np.cumsum(turns(hit.commands), dtype=complex)
            hand -= hand[hit.shot] + errors(hit.commands)[hit.shot] * scale
            first = complex(*me.on_target()) + hand[0]
            yield from me.flick(first.real, first.imag, 300)
            yield from me.rest(500)
            target, pulled = complex(*me.on_target()), 0
            for (msec, flags), own in zip(
                hit.commands[["msec", "flags"]].tolist(), hand, strict=True
            ):
                if pull_ms:
                    pulled -= (own + pulled) * (1 - math.exp(-msec / pull_ms))
                view = target + own + pulled
                me.yaw, me.pitch = view.real, view.imag
                yield Command(msec, me.yaw, me.pitch, buttons=ATTACK * (flags & events.ATTACK))

    return script
