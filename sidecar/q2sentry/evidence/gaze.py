"""Where a player looked from, and at what: at each input command, or else at each sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.events import (
    ATTACK,
    DEGREES_PER_UNIT,
    PLACED,
    TICKS_PER_SECOND,
    Inputs,
    Samples,
    State,
    Ticks,
    Track,
)
from q2sentry.geometry import Angles, Floats, as_angles, wrapped

Table = NDArray[np.int64]

TICK_MS = 1000 // TICKS_PER_SECOND
# The columns of a gaze. The others are shown as they stood BEHIND milliseconds earlier.
MS, EYE_X, EYE_Y, EYE_Z, YAW, PITCH, BEHIND = range(7)
STEPS_A_DEGREE = 100

MOST_LAG_TICKS, _PING_SLACK_MS = 5, 20
_STANDING_EYE = 22
_FARTHEST = 1 << 20
_FRAME_MS = 8  # Of faster commands, only those at and beside a shot are all kept.
_LONGEST_CLICK_MS = 300


class Gaze(NamedTuple):
    rows: Table  # In the order of time.
    shots: Table  # The rows at which they fired.
    fired_ms: dict[int, int]  # When each command that a hit names ran, by its number.


def true_views(commands: Inputs) -> Angles:
    yaw, pitch = (commands[axis] + commands[f"{axis}_offset"] for axis in ("yaw", "pitch"))
    return as_angles(yaw * np.float32(DEGREES_PER_UNIT), pitch * np.float32(DEGREES_PER_UNIT))


def _shown_at(ticks: Ticks, commands: Inputs, ping_ms: NDArray[np.integer[Any]]) -> Floats:
    """The server's frame that each command ran in, or an earlier one where the ping is long."""
    late_ms = ping_ms.astype(np.int64) - _PING_SLACK_MS
    lag = (late_ms // TICK_MS).clip(0, MOST_LAG_TICKS)
    return np.asarray(ticks - 1 - lag + commands["phase"] / 256)


def whole(values: Floats) -> Table:
    """Rounded, with something harmless in place of what is no number or is absurd."""
    return np.asarray(np.rint(np.nan_to_num(values).clip(-_FARTHEST, _FARTHEST)), np.int64)


def eyes_and_views(rows: Table) -> tuple[Floats, Angles]:
    views = (rows[:, YAW] + 1j * rows[:, PITCH]) / STEPS_A_DEGREE
    return rows[:, EYE_X : EYE_Z + 1].astype(np.float64), np.asarray(views, np.complex128)


def gaze_of(track: Track) -> Gaze:
    commanded, ticks_commanded = _of_commands(track)
    samples = track.samples
    wanted = (samples["state"] != State.NOT_IN_PLAY) & np.isfinite(samples["yaw"])
    wanted &= ~np.isin(track.ticks, ticks_commanded)
    ticks, samples = track.ticks[wanted], samples[wanted]
    views = samples["yaw"].astype(np.float64) + 1j * np.nan_to_num(samples["pitch"])
    sampled = _rows(ticks * TICK_MS, samples, _eye_heights(samples), views, 0)
    shots = sampled[np.isin(ticks, [shot.tick for shot in track.shots])]
    return together([commanded, Gaze(sampled, shots, {})])


def together(gazes: list[Gaze]) -> Gaze:
    rows, shots = (np.concatenate([gaze[table] for gaze in gazes]) for table in (0, 1))
    fired_ms = {number: ms for gaze in gazes for number, ms in gaze.fired_ms.items()}
    return Gaze(rows[np.argsort(rows[:, MS])], shots[np.argsort(shots[:, MS])], fired_ms)


def _of_commands(track: Track) -> tuple[Gaze, Ticks]:
    in_play = track.ticks[track.samples["state"] == State.PLAYING]
    usable = (track.commands["flags"] & PLACED > 0) & np.isin(track.command_ticks, in_play)
    ticks, commands = track.command_ticks[usable], track.commands[usable]
    if not len(ticks):
        nothing = np.empty((0, BEHIND + 1), np.int64)
        return Gaze(nothing, nothing, {}), ticks
    before = track.samples[(np.searchsorted(track.ticks, ticks) - 1).clip(0)]
    ms = _times(ticks, commands)
    named = np.isin(commands["number"], [hit.first_command + hit.shot for _, hit in track.hits])
    fires = _fires(ticks, ms, commands) | named

    # The others move smoothly, and at each shot stand where the server had them, so a hit hits.
    behind = ms - TICK_MS * _shown_at(ticks, commands, before["ping_ms"])
    anchors = fires if fires.any() else np.diff(ticks, append=ticks[-1] + 1) > 0
    behind = np.interp(ms, ms[anchors], behind[anchors])
    rows = _rows(ms, commands, _eye_heights(before), true_views(commands), behind)

    kept = np.diff(ms // _FRAME_MS, append=-1) != 0
    kept |= np.roll(fires, 1) | np.roll(fires, -1)
    kept = fires | kept & ~np.isin(ms, ms[fires])
    fired_ms = dict(zip(commands["number"][named].tolist(), ms[named].tolist(), strict=True))
    return Gaze(rows[kept], rows[fires], fired_ms), ticks


def _times(ticks: Ticks, commands: Inputs) -> Table:
    """When each ended. A tick's commands share out the time since the tick before."""
    ends = np.append(0, np.cumsum(commands["msec"].clip(1), dtype=np.int64))
    start, stop = (ends[np.searchsorted(ticks, ticks, side)] for side in ("left", "right"))
    return np.asarray(ticks * TICK_MS - (stop - ends[1:]) * TICK_MS // (stop - start))


def _fires(ticks: Ticks, ms: Table, commands: Inputs) -> NDArray[np.bool]:
    """A server does not tell of shots. So each press counts, and a held trigger once a tick."""
    attacking = commands["buttons"] & ATTACK > 0
    pressed = attacking & ~np.append(False, attacking[:-1])
    held = attacking & (ms - np.maximum.accumulate(ms * pressed) > _LONGEST_CLICK_MS)
    fires = np.flatnonzero(pressed | held)
    first_of_tick = np.zeros(len(ms), np.bool)
    first_of_tick[fires[np.diff(ticks[fires], prepend=-1) != 0]] = True
    return first_of_tick


def _eye_heights(samples: Samples) -> Floats:
    return np.where(samples["half_width"] > 0, samples["eye_height"], _STANDING_EYE)


def _rows(
    ms: Table, places: NDArray[np.void], eye_heights: Floats, views: Angles, behind: Floats | int
) -> Table:
    views = wrapped(views) * STEPS_A_DEGREE
    eyes = places["x"], places["y"], places["z"] + eye_heights
    rest = (*eyes, views.real, views.imag, np.broadcast_to(behind, len(ms)))
    return np.column_stack([ms, whole(np.column_stack(rest))])
