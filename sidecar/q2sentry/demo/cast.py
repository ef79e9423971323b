"""The demo's players. None is a person, and their names say so."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from q2sentry.events import (
    ATTACK,
    COMMAND,
    DEGREES_PER_UNIT,
    ON_TARGET,
    SAMPLE,
    Hit,
    ReportedHit,
    Track,
)
from q2sentry.sources.recordings.reading import read_recording

BOT_NAME = "recorded-bot"
AIMBOT_NAME = "simulated-aimbot"
TARGET_NAMES = ("simulated-1", "simulated-2")
FIRST_SHOT_TICK, TICKS_BETWEEN_SHOTS = 600, 45
_TICKS = 7200  # More than a window, so that going round again is not flagged as a loop.
_ROAMING_UNITS = 900
_COMMANDS, _FIRING_COMMAND = 30, 18


def cast() -> list[Track]:
    bot = recorded_bot()
    middle = complex(bot.samples["x"].mean(), bot.samples["y"].mean())
    targets = [simulated_runner(name, seed, middle) for seed, name in enumerate(TARGET_NAMES, 1)]
    return [*targets, bot, simulated_aimbot(simulated_runner(AIMBOT_NAME, 3, middle), targets)]


def recorded_bot() -> Track:
    """Five minutes of a real JABot, recorded for this project: no script tuned until it trips."""
    [bot] = read_recording(Path(__file__).with_name("jabot.csv.gz")).tracks
    return replace(bot, name=BOT_NAME)


def simulated_runner(name: str, seed: int, middle: complex = 0j) -> Track:
    """Sweeps the view about as a hand does, leans into each turn, and stays near the others."""
    chance = np.random.default_rng(seed)

    def drift(ticks: int, size: float) -> np.ndarray:
        smooth = np.convolve(chance.normal(size=_TICKS), np.hanning(ticks), "same")
        return np.asarray(size * smooth / smooth.std())

    turning = np.radians(drift(9, 14) * np.exp(drift(30, 0.5)))
    leaning, step = np.radians(drift(20, 35)), np.clip(28 + drift(15, 8), 0, None)
    samples, place, yaw, heading = np.zeros(_TICKS, SAMPLE), middle, 0.0, 0.0
    for tick in range(_TICKS):
        home = (middle - place) / _ROAMING_UNITS / np.exp(1j * yaw)
        yaw += turning[tick] + 0.1 * min(abs(home) ** 2, 1) * np.angle(home)
        heading += 0.7 * (yaw + leaning[tick] - heading)
        place += step[tick] * np.exp(1j * heading)
        samples[["x", "y", "yaw"]][tick] = place.real, place.imag, math.degrees(yaw) % 360
    samples["pitch"] = drift(15, 8)
    return Track(name, 0, np.arange(_TICKS), samples)


def simulated_aimbot(runner: Track, targets: list[Track]) -> Track:
    """As ZBot does it: the one command that fires is turned onto the nearest target."""
    hits = []
    for tick in range(FIRST_SHOT_TICK, _TICKS - 2, TICKS_BETWEEN_SHOTS):
        own = runner.samples[tick]
        ways = [
            complex(each.samples["x"][tick] - own["x"], each.samples["y"][tick] - own["y"])
            for each in targets
        ]
        way = min(ways, key=abs)
        errors = np.full(_COMMANDS, (np.angle(way, deg=True) - own["yaw"] + 180) % 360 - 180)
        errors[_FIRING_COMMAND] = 0
        commands = np.zeros(_COMMANDS, COMMAND)
        commands["msec"], commands["flags"][_FIRING_COMMAND] = 16, ATTACK | ON_TARGET
        commands["yaw_error"] = (errors / DEGREES_PER_UNIT).astype(int)
        commands["yaw"] = ((np.angle(way, deg=True) - errors) / DEGREES_PER_UNIT).astype(int)
        hit = Hit(
            tick=tick,
            attacker=0,
            victim=ways.index(way) + 1,  # The targets are the first to connect.
            weapon="railgun",
            distance=abs(way),
            damage=100,
            size_deg=math.degrees(2 * math.atan2(21, abs(way))),
            first_command=6 * tick,
            shot=_FIRING_COMMAND,
            commands=commands,
        )
        hits.append(ReportedHit(tick + 2, hit))
    return replace(runner, hits=hits)
