"""The demo's players. None is a person, and their names say so."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from q2sentry.events import SAMPLE, Track
from q2sentry.sources.recordings import read_recording

BOT_NAME = "recorded-bot"
_TICKS = 3000


def cast() -> list[Track]:
    idler = Track("simulated-idler", 0, np.arange(_TICKS), np.zeros(_TICKS, SAMPLE))
    runners = [simulated_runner(f"simulated-{number}", seed=number) for number in (1, 2)]
    return [*runners, recorded_bot(), idler]


def recorded_bot() -> Track:
    """Five minutes of a real JABot, recorded for this project: no script tuned until it trips."""
    [bot] = read_recording(Path(__file__).with_name("jabot.csv.gz")).tracks
    return replace(bot, name=BOT_NAME)


def simulated_runner(name: str, seed: int) -> Track:
    """Sweeps the view about as a hand does, and leans into each turn."""
    chance = np.random.default_rng(seed)

    def drift(ticks: int, size: float) -> np.ndarray:
        smooth = np.convolve(chance.normal(size=_TICKS), np.hanning(ticks), "same")
        return np.asarray(size * smooth / smooth.std())

    turning = drift(9, 14) * np.exp(drift(30, 0.5))
    yaw = np.cumsum(turning)
    heading = np.radians(np.convolve(yaw + drift(20, 35), np.ones(3) / 3, "same"))
    step = np.clip(28 + drift(15, 8), 0, None)
    samples = np.zeros(_TICKS, SAMPLE)
    samples["x"], samples["y"] = (
        np.cumsum(step * np.cos(heading)),
        np.cumsum(step * np.sin(heading)),
    )
    samples["yaw"], samples["pitch"] = yaw % 360, drift(15, 8)
    return Track(name, 0, np.arange(_TICKS), samples)
