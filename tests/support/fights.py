"""Fight folders: the real ones, and simulated assists laid over a whole recording.

These assists share no code with those that the model learnt from.
"""

import csv
import functools
import gzip

import numpy as np

from q2sentry.events import HitKind
from q2sentry.sources.recordings.fights.sightlines import bodies
from q2sentry.sources.recordings.fights.tables import Fight, read_tables
from q2sentry.sources.recordings.fights.track import track_of
from support.needs import SHARED, missing

FIGHTS = SHARED / "fights"


@functools.cache
def real_fight(name):
    return read_tables(FIGHTS / name, []) if FIGHTS.is_dir() else missing("../shared/fights")


def hits_of(fight):
    return [each.hit for each in track_of(fight, "", []).hits]


def write_fight(fight, folder):
    folder.mkdir(parents=True)
    kinds = [HitKind(int(kind)).name.lower() for kind in fight.hits["kind"]]
    for name, table in fight._replace(hits={**fight.hits, "kind": kinds})._asdict().items():
        with gzip.open(folder / f"{name}.csv.gz", "wt", compresslevel=1, newline="") as file:
            columns = (np.asarray(column).tolist() for column in table.values())
            csv.writer(file).writerows([table, *zip(*columns, strict=True)])
    return folder


def strafing_victim(seconds=10, hits=()):
    """A still view along x at 50 rows a second, and a victim 500 away who crosses it at 5 s."""
    t = np.arange(50 * seconds) / 50
    view = {name: np.zeros(len(t)) for name in ("x", "y", "z", "yaw", "pitch", "attack", "state")}
    others = {"t": t, "who": 0 * t + 7, "x": 0 * t + 500, "y": 100 * (t - 5), "z": 0 * t}
    count = len(hits)
    table = {"t": np.array(hits, float), "victim": np.full(count, 7.0), "kind": np.zeros(count)}
    table |= {"weapon": np.array(["railgun"] * count), "damage": np.full(count, 100.0)}
    return Fight({"t": t, **view}, others, table)


class Overlay:
    """Each assist works on the victim of the next instant hit, and returns the changed fight."""

    def __init__(self, fight, seed=0):
        self.fight, self.random = fight, np.random.default_rng(seed)
        view, instant = fight.view, fight.hits["kind"] == HitKind.INSTANT
        self.t, self.shots = view["t"], fight.hits["t"][instant]
        self.rows = (np.searchsorted(self.t, self.shots + 5e-4) - 1).clip(0)
        self.view = view["yaw"] + 1j * view["pitch"]
        coming = np.searchsorted(self.shots, self.t - 0.25).clip(max=len(self.shots) - 1)
        victims, eyes = (
            fight.hits["victim"][instant][coming],
            np.column_stack([view[a] for a in "xyz"]),
        )
        self.error, self.unit = 0 * self.view, 0 * self.t  # A world unit, in degrees.
        self.known, self.touching = np.zeros((2, len(self.t)), bool)
        for who, body in bodies(fight.others).items():
            own = (victims == who) & (abs(self.shots[coming] - self.t) < 2)
            line = body.seen(self.t[own], eyes[own], self.view[own])
            self.error[own], self.unit[own] = line.error, np.degrees(1 / line.distance)
            self.known[own] = line.known | (abs(self.shots[coming] - self.t)[own] < 0.06)
            self.touching[own] = line.on_target & line.known

    def snap(self, commands=1, early=0.04, held=0.08, fade=0.2, scatter=0, up=0, share=1):
        """Times are in seconds, `scatter` and `up` in world units. `share` is of the shots."""
        t, weight, miss = self.t, 0 * self.t, 0 * self.view
        for shot, row in zip(self.shots, self.rows, strict=True):
            if self.random.random() > share:
                continue
            first = min(row, np.searchsorted(t, shot - early))
            last = max(row, np.searchsorted(t, shot + held) - 1)
            rows = np.arange(
                max(first - commands, 0), max(np.searchsorted(t, t[last] + fade), last + 1)
            )
            own = np.minimum(
                1 + (rows - first) / commands, 1 - (t[rows] - t[last]) / max(fade, 1e-6)
            )
            weight[rows] = np.maximum(weight[rows], own.clip(0, 1))
            miss[rows] = complex(*self.random.normal(0, 1, 2)) * scatter - 1j * up
        return self._turned(weight * self.known * (self.error + miss * self.unit))

    def silent(self, **options):
        return self.snap(early=0, held=0, fade=0, **options)

    def pull(self, seconds, cone=10, fade=0.5, up=0):
        """Within `cone` degrees, it removes 63% of the error in every so many seconds."""
        steps = np.diff(self.t, prepend=self.t[0])
        pulling = self.known & (abs(self.error) < cone)
        goals = np.where(pulling, self.error - 1j * up * self.unit, 0)
        shares = 1 - np.exp(-steps / np.where(pulling, seconds, fade))
        offsets = [0j]
        for goal, share in zip(goals.tolist(), shares.tolist(), strict=True):
            offsets.append(offsets[-1] + (goal - offsets[-1]) * share)
        return self._turned(np.array(offsets[1:]))

    def trigger(self, delay=0, radius=None):
        """Holds the trigger while the crosshair is on the box, or within `radius` units."""
        on = self.known & (abs(self.error) < radius * self.unit) if radius else self.touching
        attack = on[(np.searchsorted(self.t, self.t - delay, "right") - 1).clip(0)]
        return self.fight._replace(view={**self.fight.view, "attack": attack * 1.0})

    def _turned(self, offset):
        view = self.view + offset
        return self.fight._replace(view={**self.fight.view, "yaw": view.real, "pitch": view.imag})


def with_ping(fight, seconds):
    return fight._replace(others={**fight.others, "t": fight.others["t"] + seconds})


def with_loss(fight, share=0.1, burst=3):
    starts = np.random.default_rng(0).random(len(fight.view["t"])) < share / burst
    kept = np.convolve(starts, np.ones(burst))[: len(starts)] == 0
    return fight._replace(view={name: column[kept] for name, column in fight.view.items()})


def at_rate(fight, per_second):
    view, t = fight.view, fight.view["t"]
    times = np.arange(t[0], t[-1], 1 / per_second)
    rows = np.searchsorted(t, times, "right") - 1
    times, rows = times[times - t[rows] < 0.1], rows[times - t[rows] < 0.1]
    smooth = {name: view[name] for name in ("x", "y", "z", "pitch")}
    smooth["yaw"] = np.unwrap(view["yaw"], period=360)
    new = {name: column[rows] for name, column in view.items()} | {"t": times}
    return fight._replace(view=new | {name: np.interp(times, t, c) for name, c in smooth.items()})


CONDITIONS = {
    "as recorded": lambda fight: fight,
    "100 ms of ping": lambda fight: with_ping(fight, 0.1),
    "10% loss": with_loss,
    "20 frames a second": lambda fight: at_rate(fight, 20),
    "125 frames a second": lambda fight: at_rate(fight, 125),
}
# By name: the check that should find it, and the assist.
ASSISTS = {
    "snap": ("snap", Overlay.snap),
    "snap over 2 commands, at the head": ("snap", lambda o: o.snap(2, up=18)),
    "snap over 4 commands, scattered": ("snap", lambda o: o.snap(4, early=0, scatter=4)),
    "snap in half of the shots": ("snap", lambda o: o.snap(share=0.5)),
    "silent aim": ("snap_return", Overlay.silent),
    "silent aim, scattered": ("snap_return", lambda o: o.silent(scatter=7)),
    "pull of 80 ms": ("lock", lambda o: o.pull(0.08)),
    "pull of 80 ms, at the chest": ("lock", lambda o: o.pull(0.08, cone=25, up=10)),
    "pull of 150 ms": ("lock", lambda o: o.pull(0.15)),
    "pull of 250 ms": ("lock", lambda o: o.pull(0.25)),
    "pull of 600 ms": ("lock", lambda o: o.pull(0.6)),
    "instant trigger": ("trigger", Overlay.trigger),
    "instant trigger, on a circle": ("trigger", lambda o: o.trigger(radius=17)),
    "trigger after 30 ms": ("trigger", lambda o: o.trigger(0.03)),
    "trigger after 100 ms": ("trigger", lambda o: o.trigger(0.1)),
}
