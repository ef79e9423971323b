"""The demo's players. None is a person, and their names say so."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from q2sentry.demo import cheats, room
from q2sentry.demo.cheats import ANY_KEY, COMMANDS_A_TICK, FIRING_COMMAND
from q2sentry.demo.map_writer import STANDING_HEIGHT
from q2sentry.events import (
    ATTACK,
    INPUT,
    PLACED,
    SAMPLE,
    Commands,
    Hit,
    ReportedHit,
    Samples,
    Track,
)
from q2sentry.geometry import (
    Angles,
    Floats,
    Mask,
    Sightlines,
    aimed_commands,
    sixteen_bits,
    wrapped,
)
from q2sentry.sources.maps.following import mark_sights
from q2sentry.sources.recordings.reading import read_recording

BOT_NAME = "recorded-bot"
AIMBOT_NAME = "simulated-aimbot"
WALLHACKER_NAME = "simulated-wallhack"
TARGET_NAMES = ("simulated-1", "simulated-2")
_TICKS = 7200  # More than a window, so that going round again is not flagged as a loop.
_CHEATING_TICKS = 2400
_SHOT = 3 * COMMANDS_A_TICK + FIRING_COMMAND  # Among the commands that a hit carries.
_ROAMING_UNITS = 700
_BOTS_MIDDLE = 2700j  # Its route is of another map, so it keeps clear of the blocks.


def cast() -> list[Track]:
    targets = [simulated_runner(name, seed) for seed, name in enumerate(TARGET_NAMES, 1)]
    aimbot = simulated_aimbot(simulated_runner(AIMBOT_NAME, 3), targets)
    return [*targets, recorded_bot(), aimbot, simulated_wallhacker(targets)]


def with_sights(tracks: list[Track]) -> list[Track]:
    """With what a plugin would say of each crosshair. Everybody is everybody's enemy."""
    rivals = [replace(track, slot=slot, team=track.name) for slot, track in enumerate(tracks)]
    return mark_sights(rivals, room.walls())


def recorded_bot() -> Track:
    """Five minutes of a real JABot, recorded for this project: no script tuned until it trips."""
    [bot] = read_recording(Path(__file__).with_name("jabot.csv.gz")).tracks
    samples = bot.samples.copy()
    samples["x"] += round(_BOTS_MIDDLE.real - samples["x"].mean())
    samples["y"] += round(_BOTS_MIDDLE.imag - samples["y"].mean())
    samples["z"] = STANDING_HEIGHT
    return replace(bot, name=BOT_NAME, samples=samples)


def simulated_runner(name: str, seed: int) -> Track:
    """Sweeps the view about as a hand does, leans into each turn, and stays near the others."""
    chance = np.random.default_rng(seed)

    def drift(ticks: int, size: float) -> np.ndarray:
        smooth = np.convolve(chance.normal(size=_TICKS), np.hanning(ticks), "same")
        return np.asarray(size * smooth / smooth.std())

    turning = np.radians(drift(9, 14) * np.exp(drift(30, 0.5)))
    leaning, step = np.radians(drift(20, 35)), np.clip(28 + drift(15, 8), 0, None)
    samples, place, yaw, heading = _standing(_TICKS), complex(*room.SPAWNS[seed % 4]), 0.0, 0.0
    for tick in range(_TICKS):
        home = -place / _ROAMING_UNITS / np.exp(1j * yaw)
        yaw += turning[tick] + 0.1 * min(abs(home) ** 2, 1) * np.angle(home)
        heading += 0.7 * (yaw + leaning[tick] - heading)
        way = step[tick] * np.exp(1j * heading)
        slides = (way, way.real, 1j * way.imag, 0)
        place += next(each for each in slides if room.has_room_at(place + each))
        samples[["x", "y", "yaw"]][tick] = place.real, place.imag, math.degrees(yaw) % 360
    samples["pitch"] = drift(15, 8)
    return Track(name, 0, np.arange(_TICKS), samples)


def simulated_aimbot(runner: Track, targets: list[Track]) -> Track:
    """As ZBot does it: the one command that fires is turned onto the nearest target."""
    own, enemies = _origins(runner), np.stack([_origins(each) for each in targets], axis=1)
    hand = runner.samples["yaw"][:_CHEATING_TICKS] + 1j * runner.samples["pitch"][:_CHEATING_TICKS]
    left = np.arange(COMMANDS_A_TICK)[::-1] / COMMANDS_A_TICK
    views = hand[:, None] - left * wrapped(np.diff(hand, prepend=hand[0]))[:, None]
    places = own[:, None] - left[:, None] * np.diff(own, axis=0, prepend=own[:1])[:, None]
    fires, hits = np.zeros(_CHEATING_TICKS, np.bool), []
    for tick in range(1, _CHEATING_TICKS - 3):
        origin, shown = places[tick, FIRING_COMMAND], enemies[tick - 1]
        if target := cheats.aimbots_target(tick, origin, shown):
            enemy, views[tick, FIRING_COMMAND] = target
            fires[tick], line = True, Sightlines(origin, shown[enemy])
            near = slice(tick - 3, tick + 3)
            aimed = Sightlines(places[near] + cheats.EYE, shown[enemy] + cheats.CENTRE)
            hit = Hit(
                tick=tick,
                attacker=0,
                victim=enemy + 1,  # The targets are the first to connect.
                weapon="railgun",
                distance=float(line.distance),
                damage=100,
                size_deg=float(line.size_deg),
                first_command=near.start * COMMANDS_A_TICK,
                shot=_SHOT,
                commands=_around_a_shot(aimed, views[near]),
            )
            hits.append(ReportedHit(tick + 3, hit))
    return replace(_with_commands(runner, places, views, fires), hits=hits)


def simulated_wallhacker(targets: list[Track]) -> Track:
    hand, origin = cheats.Wallhacker(), np.array([*room.SPAWNS[0], STANDING_HEIGHT], np.float64)
    enemies = np.stack([_origins(each) for each in targets], axis=1)
    played = [hand.tick(origin, enemies[max(tick - 1, 0)]) for tick in range(_CHEATING_TICKS)]
    views, fires = map(np.array, zip(*played, strict=True))
    samples = _standing(_CHEATING_TICKS)
    samples["x"], samples["y"] = origin[:2]
    samples["yaw"], samples["pitch"] = views[:, -1].real % 360, views[:, -1].imag
    track = Track(WALLHACKER_NAME, 0, np.arange(_CHEATING_TICKS), samples)
    return _with_commands(track, np.broadcast_to(origin, (*views.shape, 3)), views, fires)


def _around_a_shot(line: Sightlines, views: Angles) -> Commands:
    flags, under = ATTACK * (np.arange(views.size) == _SHOT), line.under(views).ravel()
    msec = np.full(views.size, 100 // COMMANDS_A_TICK)
    return aimed_commands(msec, flags, views.ravel(), line.error(views).ravel(), under, under)


def _standing(ticks: int) -> Samples:
    samples = np.zeros(ticks, SAMPLE)
    samples[["z", "eye_height", "half_width", "bottom", "top"]] = STANDING_HEIGHT, 22, 16, -24, 32
    return samples


def _origins(track: Track) -> Floats:
    return np.column_stack([track.samples[axis][:_CHEATING_TICKS] for axis in "xyz"]).astype(float)


def _with_commands(track: Track, places: Floats, views: Angles, fires: Mask) -> Track:
    """The tables have a row for each tick, and a column for each of its commands."""
    commands = np.zeros(views.shape, INPUT)
    commands["number"] = np.arange(views.size).reshape(views.shape)
    commands["msec"], commands["flags"] = 100 // COMMANDS_A_TICK, PLACED
    commands["yaw"], commands["pitch"] = sixteen_bits(views.real), sixteen_bits(views.imag)
    commands["x"], commands["y"], commands["z"] = np.moveaxis(places, -1, 0)
    commands["buttons"][fires, FIRING_COMMAND] = ATTACK | ANY_KEY
    ticks = np.arange(len(views)).repeat(COMMANDS_A_TICK)
    return replace(track, commands=commands.ravel(), command_ticks=ticks)
