"""Turns a fight into the samples and hits that the plugin would have sent of it.

One thing is better than live: the victim's place is where the screen showed it, not where the last
server frame had it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.text import display_name, printable
from q2sentry.events import (
    ATTACK,
    COMMAND,
    DEGREES_PER_UNIT,
    DISTURBED,
    ON_EARLIER_TARGET,
    ON_TARGET,
    SAMPLE,
    TICKS_PER_SECOND,
    Commands,
    Hit,
    HitKind,
    ReportedHit,
    State,
    Track,
)
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.fights.sightlines import Floats, Sightline, bodies, wrapped
from q2sentry.sources.recordings.fights.tables import Fight, read_tables
from q2sentry.sources.recordings.grid import rate_caveat, to_grid

# As in server_plugin/hit_record.c, hits.c and history.c.
_BEFORE_MS, _AFTER_MS = 300, 200
_MOST_BEFORE, _MOST_AFTER = 60, 40
_QUIET_TICKS, _HELD_QUIET_TICKS = 4, 5
_WAIT_TICKS = 2
_CROSSING_MS = 200
_STALL_MS = 300
# The rows of somebody who is killed end just before the shot.
_UNSEEN_MS = 50


def read_fight(folder: Path, warnings: list[str]) -> Track:
    return track_of(read_tables(folder, warnings), printable(folder.resolve().name), warnings)


def track_of(fight: Fight, name: str, warnings: list[str]) -> Track:
    if not len(fight.view["t"]):
        raise RecordingError("its view has no rows")
    seconds, rows = np.unique(fight.view["t"], return_index=True)
    samples = np.zeros(len(rows), SAMPLE)
    for column in ("x", "y", "z", "yaw", "pitch", "state"):
        samples[column] = fight.view[column][rows]
    ticks, samples = to_grid(seconds, samples)
    hits = [
        ReportedHit(int(np.clip(hit.tick + _WAIT_TICKS, ticks[0], ticks[-1])), hit)
        for hit in _Shooter(fight).hits()
    ]
    if lost := len(fight.hits["t"]) - len(hits):
        warnings.append(f"left out {lost} hit(s) outside the view's time, or on nobody known")
    return Track(name, 0, ticks, samples, caveat=rate_caveat(seconds), hits=hits)


class _Shooter:
    def __init__(self, fight: Fight) -> None:
        view = fight.view
        self._hits, self._bodies = fight.hits, bodies(fight.others)
        self._seconds = view["t"]
        self._ms = np.rint(view["t"] * 1000).astype(np.int64)
        self._eyes = np.column_stack([view[axis] for axis in "xyz"])
        self._views = view["yaw"] + 1j * view["pitch"]
        msec = np.diff(self._ms, prepend=self._ms[0] - _STALL_MS)
        attacking = view["attack"] == 1
        disturbed = (view["state"] != State.PLAYING) | (msec >= _STALL_MS)
        self._commands = np.zeros(len(msec), COMMAND)
        self._commands["msec"] = msec.clip(max=255)
        self._commands["flags"] = ATTACK * attacking | DISTURBED * disturbed
        self._commands["yaw"], self._commands["pitch"] = _units(view["yaw"]), _units(view["pitch"])
        self._presses = np.flatnonzero(attacking & np.diff(attacking, prepend=False) & ~disturbed)
        aimed = np.zeros(len(self._presses), np.bool_)
        for who in self._bodies:
            line = self._sightline(who, self._presses)
            aimed |= line.known & line.on_target
        self._strays = self._presses[~aimed]

    def hits(self) -> Iterator[Hit]:
        last_victim, last_tick, last_presses = None, 0, 0
        numbers = {who: number for number, who in enumerate(self._bodies, 1)}
        columns = (
            self._hits[name].tolist() for name in ("t", "victim", "weapon", "kind", "damage")
        )
        for seconds, victim, weapon, kind, damage in zip(*columns, strict=True):
            ms = round(seconds * 1000)
            shot = int(np.searchsorted(self._ms, ms, "right")) - 1
            if victim not in numbers or shot < 0 or ms - self._ms[shot] > _STALL_MS:
                continue
            tick = -(-ms * TICKS_PER_SECOND // 1000)
            presses = int(np.searchsorted(self._presses, shot, "right"))
            quiet = _HELD_QUIET_TICKS if presses == last_presses else _QUIET_TICKS
            first, commands, measures = self._aim(victim, shot)
            if victim == last_victim and tick - last_tick < quiet:
                commands = commands[:0]
            elif len(commands):
                last_victim, last_tick, last_presses = victim, tick, presses
            yield Hit(
                tick=tick,
                attacker=0,
                victim=numbers[victim],
                weapon=display_name(weapon.encode()) if weapon else "unknown",
                kind=HitKind(int(kind)),
                damage=int(np.clip(damage, 0, 0xFFFF)),
                stray_presses=int(np.searchsorted(self._strays, shot, "right")),
                first_command=first,
                shot=shot - first if len(commands) else 0,
                commands=commands,
                **measures,
            )

    def _aim(self, victim: float, shot: int) -> tuple[int, Commands, dict[str, Any]]:
        """The first command's number, the commands around the shot, and the hit's geometry."""
        ms = self._ms[shot]
        first = max(int(np.searchsorted(self._ms, ms - _BEFORE_MS)), shot - _MOST_BEFORE)
        last = min(int(np.searchsorted(self._ms, ms + _AFTER_MS)), shot + _MOST_AFTER)
        rows = slice(max(min(first, shot - 1), 0), last + 1)
        line, commands, at = self._sightline(victim, rows), self._commands[rows], shot - rows.start
        times, views = self._ms[rows], self._views[rows]

        seen = np.flatnonzero(line.known)
        known = line.known.copy()
        if len(earlier := seen[seen <= at]) and ms - times[earlier[-1]] <= _UNSEEN_MS:
            known[earlier[-1] : at + 1] = True
        start = int(np.flatnonzero(~known[: at + 1]).max(initial=-1)) + 1
        end = at + int(np.flatnonzero(~known[at:]).min(initial=len(known) - at))

        disturbed = np.flatnonzero(commands["flags"][: at + 1] & DISTURBED)
        steady = min(max(start, int(disturbed.max(initial=0))), at)
        lately = max(steady, int(np.searchsorted(times, ms - _CROSSING_MS)))
        bearings = views + line.error
        crossed, turned = abs(
            wrapped(np.array([bearings[at] - bearings[lately], views[at] - views[steady]]))
        )
        error, outline = line.error[at], line.outline[at]
        measures = {
            "x": float(np.clip(error.real / outline.real, -1, 1)),
            "y": float(np.clip(error.imag / outline.imag, -1, 1)),
            "distance": min(float(line.distance[at]), 1e6),
            "size_deg": max(float(line.size_deg[at]), 0.001),
            "crossing_deg_s": float(crossed * 1000 / max(ms - times[lately], 1)),
            "turn_deg": float(turned),
        }
        commands = commands.copy()
        commands["flags"][line.on_target] |= ON_TARGET | ON_EARLIER_TARGET
        commands["yaw_error"] = _units(line.error.real)
        commands["pitch_error"] = _units(line.error.imag)
        return rows.start + start, commands[start:end], measures

    def _sightline(self, who: float, rows: slice | NDArray[np.intp]) -> Sightline:
        return self._bodies[who].seen(self._seconds[rows], self._eyes[rows], self._views[rows])


def _units(degrees: Floats) -> NDArray[np.int16]:
    return np.rint(degrees / DEGREES_PER_UNIT).astype(np.int64).astype(np.int16)
