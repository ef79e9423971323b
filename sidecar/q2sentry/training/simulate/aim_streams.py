"""Changes all of a person's input commands: other honest ways to play, and gentle assists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import lfilter

from q2sentry.detectors.aim.spans import TICK_MS, change, earlier, turns
from q2sentry.events import ATTACK, DEGREES_PER_UNIT, INPUT, Inputs, Track
from q2sentry.geometry import Angles, Mask, sixteen_bits, wrapped

_USUAL_STEP_DEG = 0.066  # Of a mouse with the game's own settings.
_CONE_DEG, _ROCKET_SPEED = 15, 650


@dataclass(frozen=True)
class Stream:
    """Each array has an entry per command. An honest change leaves `aim` as recorded."""

    ms: NDArray[np.int64]
    turn: Angles
    attack: Mask
    flags: NDArray[np.uint8]
    aim: NDArray[np.void]

    @classmethod
    def of(cls, track: Track) -> "Stream":
        assert track.aim is not None
        sent = track.commands
        ms, attack = np.cumsum(sent["msec"], dtype=np.int64), sent["buttons"] & ATTACK > 0
        return cls(ms, turns(sent).astype(complex), attack, sent["flags"], track.aim)

    @property
    def error(self) -> Angles:
        error = self.aim["yaw_error"] + 1j * self.aim["pitch_error"].astype(float)
        return np.asarray(np.where(self.aim["enemy"] > 0, error, 180))

    @property
    def in_fights(self) -> Mask:
        return np.asarray(maximum_filter1d(abs(self.error) < _CONE_DEG, 25))

    @property
    def step_deg(self) -> float:
        """The mouse's step, taken from the commonest small turn."""
        sizes = abs(self.turn.real)
        units = np.rint(sizes / DEGREES_PER_UNIT).astype(int)
        commonest = np.bincount(units[units > 1], minlength=3).argmax()
        alike = sizes[abs(units - commonest) <= 1]
        return float(alike.mean()) if commonest else _USUAL_STEP_DEG

    def commands(self) -> tuple[NDArray[np.int64], Inputs]:
        """With their ticks."""
        sent, view = np.zeros(len(self.ms), INPUT), np.cumsum(self.turn)
        sent["number"], sent["msec"] = np.arange(len(sent)), change(self.ms).clip(max=255)
        sent["buttons"], sent["flags"] = ATTACK * self.attack, self.flags
        sent["yaw"], sent["pitch"] = sixteen_bits(view.real), sixteen_bits(view.imag)
        return self.ms // round(TICK_MS), sent


StreamChange = Callable[[Stream, Generator], Stream]


def in_steps(turn: Angles, step_deg: float) -> Angles:
    return np.asarray(change(np.rint(np.cumsum(turn) / step_deg) * step_deg))


def _hand(stream: Stream) -> Angles:
    """The turns without the grain of the recorded mouse."""
    return np.asarray(gaussian_filter1d(stream.turn, 0.7))


def usual_mouse(stream: Stream, random: Generator) -> Stream:
    return replace(stream, turn=in_steps(_hand(stream), _USUAL_STEP_DEG))


def zooms(stream: Stream, random: Generator, by: float, same_path: bool = True) -> Stream:
    """A key lowers the sensitivity in fights. The hand makes up for that, or moves as before."""
    zoomed = in_steps(_hand(stream), stream.step_deg / by) if same_path else stream.turn / by
    return replace(stream, turn=np.where(stream.in_fights, zoomed, stream.turn))


def accelerated(stream: Stream, random: Generator, gain: float) -> Stream:
    """As q2pro's `m_accel`: each step is that share larger for each step in the command."""
    return replace(stream, turn=stream.turn * (1 + gain * abs(stream.turn) / stream.step_deg))


def filtered(stream: Stream, random: Generator, recursive: bool = False) -> Stream:
    """q2pro averages the last two readings, and Yamagi the reading and its own last result."""
    weights = ([0.5], [1, -0.5]) if recursive else ([0.5, 0.5], [1])
    return replace(stream, turn=lfilter(*weights, stream.turn))


def stick(stream: Stream, random: Generator, only_in_fights: bool = False) -> Stream:
    """A gamepad or a gyro. Some people take one up only to aim finely."""
    smooth = gaussian_filter1d(stream.turn, 2) + random.normal(0, 0.005, len(stream.ms))
    return replace(
        stream, turn=np.where(stream.in_fights | (not only_in_fights), smooth, stream.turn)
    )


def stick_and_mouse(stream: Stream, random: Generator) -> Stream:
    """Now and then a stick adds to the mouse, as where a gyro stands in for one."""
    thumb = gaussian_filter1d(random.normal(0, 1, (2, len(stream.ms))), 30)
    pushed = (abs(thumb) / thumb.std() - 1.3).clip(0) * np.sign(thumb)
    return replace(stream, turn=stream.turn + 0.3 * (pushed[0] + 1j * pushed[1]))


def drifts(stream: Stream, random: Generator) -> Stream:
    """A worn gamepad lies beside the mouse."""
    return replace(stream, turn=stream.turn + change(stream.ms) * (0.002 + 0.001j))


def turning_keys(stream: Stream, random: Generator) -> Stream:
    """They help the mouse towards the enemy, at the game's usual speed."""
    side = np.sign(stream.error.real) * stream.in_fights * (abs(stream.error.real) > 3)
    return replace(stream, turn=stream.turn + side * 0.14 * change(stream.ms))


def at_rate(stream: Stream, random: Generator, per_second: int) -> Stream:
    ms = np.arange(stream.ms[0], stream.ms[-1], 1000 / per_second).astype(np.int64)
    view = np.asarray(np.interp(ms, stream.ms, np.cumsum(stream.turn)), complex)
    turn = in_steps(change(view), stream.step_deg)
    rows = np.searchsorted(stream.ms, ms)
    clicked = change(np.cumsum(stream.attack)[rows]) > 0
    return Stream(ms, turn, stream.attack[rows] | clicked, stream.flags[rows], stream.aim[rows])


def clicks(stream: Stream, random: Generator, per_second: float) -> Stream:
    """Blind clicks, all through each fight."""
    gaps = random.normal(1, 0.15, int(stream.ms[-1] * per_second / 900) + 9).clip(0.4)
    halves = np.searchsorted(np.cumsum(np.repeat(gaps, 2)) * 500 / per_second, stream.ms)
    return replace(stream, attack=(halves % 2 == 0) & stream.in_fights)


def reacts(stream: Stream, random: Generator, ms: float, scatter_ms: float) -> Stream:
    """Clicks once for each meeting with an enemy, after a person's delay."""
    on = stream.aim["on_target"]
    meetings = stream.ms[on & ~earlier(on)]
    starts = np.sort(meetings + random.normal(ms, scatter_ms, len(meetings)))
    begun, over = (np.searchsorted(starts + late, stream.ms) for late in (0, 80))
    return replace(stream, attack=begun > over)


def waiting_trigger(stream: Stream, random: Generator, ms: float) -> Stream:
    """It fires once the crosshair has been on an enemy for that long, until it leaves them."""
    on = stream.aim["on_target"]
    since = np.maximum.accumulate(stream.ms * (on & ~earlier(on)))
    return replace(stream, attack=on & (stream.ms - since >= ms))


def pull(
    stream: Stream, random: Generator, ms: float, leads: bool = False, rounds: bool = False
) -> Stream:
    """Within its cone, it removes 63% of the error in every `ms`. What it did fades outside.

    With `leads` it aims where a rocket would meet the enemy, and with `rounds` in whole steps.
    """
    error, msec, step_deg = stream.error, change(stream.ms).clip(1), stream.step_deg
    near = abs(error) < _CONE_DEG
    if leads:
        drift = wrapped(change(error) + stream.turn) / msec * (near & earlier(near))
        flight_ms = 1000 * np.nan_to_num(stream.aim["distance"]) / _ROCKET_SPEED
        lead = gaussian_filter1d(drift.real, 8) * flight_ms
        error = error + lead.clip(-_CONE_DEG, _CONE_DEG)
    offset, pulls, returns = 0j, [], []
    for goal, pulling, length in zip(error.tolist(), near.tolist(), msec.tolist(), strict=True):
        pulls.append((goal - offset) * min(length / ms, 1) * pulling)
        returns.append(0 if pulling else -offset * min(length / 500, 1))
        offset += pulls[-1] + returns[-1]
    added = in_steps(np.array(pulls), step_deg) if rounds else np.array(pulls)
    aim, offsets = stream.aim.copy(), np.cumsum(np.add(pulls, returns))
    for prefix in ("", "drawn_"):
        aim[f"{prefix}yaw_error"] -= offsets.real
        aim[f"{prefix}pitch_error"] -= offsets.imag
    return replace(stream, turn=stream.turn + added, aim=aim)


def _both(first: StreamChange, second: StreamChange) -> StreamChange:
    return lambda stream, random: second(first(stream, random), random)


STREAM_HABITS: dict[str, StreamChange] = {
    "the game's usual sensitivity": usual_mouse,
    **{f"a zoom of {by:g} times": partial(zooms, by=by) for by in (1.3, 2, 3, 6)},
    "a zoom that slows the view": partial(zooms, by=2.5, same_path=False),
    "a zoom at the usual sensitivity": _both(usual_mouse, partial(zooms, by=4)),
    "slight acceleration": partial(accelerated, gain=0.01),
    "strong acceleration": partial(accelerated, gain=0.05),
    "q2pro's filter": filtered,
    "Yamagi's filter": partial(filtered, recursive=True),
    "zoom and acceleration": _both(partial(zooms, by=1.7), partial(accelerated, gain=0.02)),
    "zoom and a filter": _both(partial(zooms, by=1.5), filtered),
    "a gamepad": stick,
    "a gyro in fights": partial(stick, only_in_fights=True),
    "a stick beside the mouse": stick_and_mouse,
    "a drifting stick": drifts,
    "turning keys in fights": turning_keys,
    **{f"{n:,} commands a second": partial(at_rate, per_second=n) for n in (20, 30, 125, 1000)},
    **{f"{n} blind clicks a second": partial(clicks, per_second=n) for n in (3, 10)},
    "a reaction of 180 ± 20 ms": partial(reacts, ms=180, scatter_ms=20),
    "clicks timed to 60 ± 25 ms": partial(reacts, ms=60, scatter_ms=25),
}
STREAM_ASSISTS: dict[str, StreamChange] = {
    **{f"pull of {ms:,} ms": partial(pull, ms=ms) for ms in (80, 250, 600, 2000)},
    "pull of 250 ms, at the usual sensitivity": _both(usual_mouse, partial(pull, ms=250)),
    "pull of 250 ms for rockets": partial(pull, ms=250, leads=True),
    "pull of 250 ms, rounded to the grid": partial(pull, ms=250, rounds=True),
    **{f"trigger after {ms} ms": partial(waiting_trigger, ms=ms) for ms in (30, 60, 100, 150)},
}
