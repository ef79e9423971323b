"""Turns a fight into the samples and hits that the plugin would have sent of it.

One thing is better than live: the victim's place is where the screen showed it, not where the last
server frame had it.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.base.text import display_name, printable
from q2sentry.events import (
    ATTACK,
    DISTURBED,
    INPUT,
    PLACED,
    SAMPLE,
    TICKS_PER_SECOND,
    Commands,
    Hit,
    HitKind,
    Inputs,
    ReportedHit,
    State,
    Ticks,
    Track,
)
from q2sentry.geometry import (
    Bursts,
    Mask,
    Sightlines,
    aimed_commands,
    around_shot,
    merged,
    sixteen_bits,
    wrapped,
)
from q2sentry.sources.recordings.errors import RecordingError
from q2sentry.sources.recordings.fights.bodies import aim_among, bodies
from q2sentry.sources.recordings.fights.tables import Fight, read_tables, rows_are_commands
from q2sentry.sources.recordings.grid import rate_caveat, to_grid

_TICK_MS = 1000 // TICKS_PER_SECOND
_WAIT_TICKS = 2
_CROSSING_MS = 200
_STALL_MS = 300
# The rows of somebody who is killed end just before the shot.
_UNSEEN_MS = 50


def read_fight(folder: Path, warnings: list[str]) -> Track:
    name, fight = printable(folder.resolve().name), read_tables(folder, warnings)
    return track_of(fight, name, warnings, rows_are_commands=rows_are_commands(folder))


def track_of(
    fight: Fight, name: str, warnings: list[str], *, rows_are_commands: bool = False
) -> Track:
    if not len(fight.view["t"]):
        raise RecordingError("its view has no rows")
    seconds, rows = np.unique(fight.view["t"], return_index=True)
    samples = np.zeros(len(rows), SAMPLE)
    for column in ("x", "y", "z", "yaw", "pitch", "state"):
        samples[column] = fight.view[column][rows]
    ticks, samples = to_grid(seconds, samples)
    shooter = _Shooter(fight)
    hits = [
        ReportedHit(int(np.clip(hit.tick + _WAIT_TICKS, ticks[0], ticks[-1])), hit)
        for hit in shooter.hits()
    ]
    if lost := len(fight.hits["t"]) - len(hits):
        warnings.append(f"left out {lost} hit(s) outside the view's time, or on nobody known")
    track = Track(name, 0, ticks, samples, caveat=rate_caveat(seconds), hits=hits)
    if not rows_are_commands:
        return track
    command_ticks, commands = shooter.inputs()
    command_ticks = command_ticks.clip(ticks[0], ticks[-1])
    return replace(track, commands=commands, command_ticks=command_ticks, aim=shooter.aim())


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
        self._msec, self._flags = msec, ATTACK * attacking | DISTURBED * disturbed
        self._presses = np.flatnonzero(attacking & np.diff(attacking, prepend=False) & ~disturbed)
        aimed = np.zeros(len(self._presses), np.bool_)
        for who in self._bodies:
            lines, known = self._sightlines(who, self._presses)
            aimed |= known & lines.under(self._views[self._presses])
        self._strays = self._presses[~aimed]

    def inputs(self) -> tuple[Ticks, Inputs]:
        """A fight does not record the keys for movement, so those columns stay 0."""
        commands = np.zeros(len(self._ms), INPUT)
        commands["number"], commands["msec"] = np.arange(len(commands)), self._msec.clip(max=255)
        commands["buttons"], commands["flags"] = (
            self._flags & ATTACK,
            self._flags & DISTURBED | PLACED,
        )
        commands["yaw"], commands["pitch"] = map(sixteen_bits, (self._views.real, self._views.imag))
        commands["x"], commands["y"], commands["z"] = self._eyes.T
        return -(-self._ms // _TICK_MS), commands

    def aim(self) -> NDArray[np.void]:
        return aim_among(self._bodies.values(), self._seconds, self._eyes, self._views)

    def hits(self) -> Iterator[Hit]:
        bursts = Bursts()
        numbers = {who: number for number, who in enumerate(self._bodies, 1)}
        columns = (
            self._hits[name].tolist() for name in ("t", "victim", "weapon", "kind", "damage")
        )
        for seconds, victim, weapon, kind, damage in zip(*columns, strict=True):
            ms = round(seconds * 1000)
            shot = int(np.searchsorted(self._ms, ms, "right")) - 1
            if victim not in numbers or shot < 0 or ms - self._ms[shot] > _STALL_MS:
                continue
            tick = -(-ms // _TICK_MS)
            presses = int(np.searchsorted(self._presses, shot, "right"))
            rows, commands, measures = self._aim(victim, shot)
            if bursts.repeats(victim, tick, presses):
                commands = commands[:0]
            elif len(commands):
                bursts.carried(victim, tick, presses)
            yield Hit(
                tick=tick,
                attacker=0,
                victim=numbers[victim],
                weapon=display_name(weapon.encode()) if weapon else "unknown",
                kind=HitKind(int(kind)),
                damage=int(np.clip(damage, 0, 0xFFFF)),
                stray_presses=int(np.searchsorted(self._strays, shot, "right")),
                first_command=int(rows[0]) if len(commands) else 0,
                shot=int(np.searchsorted(rows, shot)) if len(commands) else 0,
                commands=commands,
                **measures,
            )

    def _aim(self, victim: float, shot: int) -> tuple[NDArray[np.intp], Commands, dict[str, Any]]:
        """The rows around the shot in which the victim is known, their commands, and measures."""
        rows = around_shot(self._ms, shot)
        ms, at = self._ms[shot], int(np.searchsorted(rows, shot))
        times, views = self._ms[rows], self._views[rows]
        msec, flags = merged(self._msec, self._flags, rows)
        lines, known = self._sightlines(victim, rows)
        errors, on_target = lines.error(views), lines.under(views)

        seen = np.flatnonzero(known)
        if len(earlier := seen[seen <= at]) and ms - times[earlier[-1]] <= _UNSEEN_MS:
            known[earlier[-1] : at + 1] = True
        start = int(np.flatnonzero(~known[: at + 1]).max(initial=-1)) + 1
        end = at + int(np.flatnonzero(~known[at:]).min(initial=len(known) - at))

        disturbed = np.flatnonzero(flags[: at + 1] & DISTURBED)
        steady = min(max(start, int(disturbed.max(initial=0))), at)
        lately = max(steady, int(np.searchsorted(times, ms - _CROSSING_MS)))
        crossed, turned = abs(
            wrapped(
                np.array([lines.bearing[at] - lines.bearing[lately], views[at] - views[steady]])
            )
        )
        error, outline = errors[at], lines.outline[at]
        measures = {
            "x": float(np.clip(error.real / outline.real, -1, 1)),
            "y": float(np.clip(error.imag / outline.imag, -1, 1)),
            "distance": min(float(lines.distance[at]), 1e6),
            "size_deg": max(float(lines.size_deg[at]), 0.001),
            "crossing_deg_s": float(crossed * 1000 / max(ms - times[lately], 1)),
            "turn_deg": float(turned),
        }
        commands = aimed_commands(msec, flags, views, errors, on_target, on_target)
        return rows[start:end], commands[start:end], measures

    def _sightlines(self, who: float, rows: NDArray[np.intp]) -> tuple[Sightlines, Mask]:
        centres, known = self._bodies[who].at(self._seconds[rows])
        return Sightlines(self._eyes[rows], centres), known
