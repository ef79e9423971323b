"""Fight folders: the real ones, and simulated assists laid over a whole recording.

These assists share no code with those that the model learnt from.
"""

import csv
import functools
import gzip

import numpy as np
from scipy.interpolate import PchipInterpolator

from q2sentry.events import HitKind
from q2sentry.geometry import Sightlines
from q2sentry.sources.recordings.fights.bodies import bodies
from q2sentry.sources.recordings.fights.tables import Fight, read_tables
from q2sentry.sources.recordings.fights.track import track_of
from support.needs import SHARED, missing

FIGHTS = SHARED / "fights"


@functools.cache
def real_fight(name):
    return read_tables(FIGHTS / name, []) if FIGHTS.is_dir() else missing("../shared/fights")


def real_people():
    """Each fight of a person, and who they are."""
    with (FIGHTS / "index.csv").open() as file:
        return {r["fight"]: r["group"] for r in csv.DictReader(file) if r["label"] == "human"}


def with_commands(fight):
    return track_of(fight, "", [], rows_are_commands=True)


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
        self.victims = fight.hits["victim"][instant][coming]
        eyes = np.column_stack([view[axis] for axis in "xyz"])
        self.error, self.unit = 0 * self.view, 0 * self.t  # A world unit, in degrees.
        self.known, self.touching = np.zeros((2, len(self.t)), bool)
        for who, body in bodies(fight.others).items():
            own = (self.victims == who) & (abs(self.shots[coming] - self.t) < 2)
            centres, known = body.at(self.t[own])
            lines = Sightlines(eyes[own], centres)
            self.error[own] = lines.error(self.view[own])
            self.unit[own] = np.degrees(1 / lines.distance)
            self.known[own] = known | (abs(self.shots[coming] - self.t)[own] < 0.06)
            self.touching[own] = lines.under(self.view[own]) & known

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

    def trigger(self, delay=0, radius=None, clicks=False):
        """Holds the trigger while the crosshair is on the box, or within `radius` units.

        With `clicks`, the person's own presses go through as well.
        """
        on = self.known & (abs(self.error) < radius * self.unit) if radius else self.touching
        attack = on[(np.searchsorted(self.t, self.t - delay, "right") - 1).clip(0)]
        attack = attack | clicks & (self.fight.view["attack"] == 1)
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


def at_rate(fight, per_second, way="straight"):
    """Only near hits. Between rows the view goes `straight`, is `curved`, is `held` as by a slow
    mouse, or goes straight in a mouse's whole `steps`."""
    view, t = fight.view, fight.view["t"]
    times = np.arange(t[0], t[-1], 1 / per_second)
    rows = np.searchsorted(t, times, "right") - 1
    kept = times - t[rows] < 0.1
    if per_second > 125:
        kept &= _near(times, fight.hits["t"], 0.7)
    times, rows = times[kept], rows[kept]
    new = {name: column[rows] for name, column in view.items()} | {"t": times}
    new |= {name: np.interp(times, t, view[name]) for name in "xyz"}
    once = np.diff(t, prepend=-np.inf) > 0
    for name in ("yaw", "pitch") if way != "held" else ():
        angles = np.unwrap(view[name], period=360)
        new[name] = np.interp(times, t, angles)
        if way == "curved":
            new[name] = PchipInterpolator(t[once], angles[once])(times)
        elif way == "steps":
            new[name] = np.rint(new[name] / 0.066) * 0.066
    return fight._replace(view=new)


def tapping(fight, per_second, down=0.5, always=False, unevenness=0.15, seed=0):
    """The person's own aim, with a finger that taps blindly: all the time, or near their own fire.

    A gun fires at each press, and ten times a second while held. Shots at a victim's box hit.
    """
    random, aim, t = np.random.default_rng(seed), Overlay(fight), fight.view["t"]
    count = int((t[-1] - t[0]) * per_second * 1.2) + 9
    starts = t[0] - 1 + np.cumsum(random.normal(1, unevenness, count).clip(0.4)) / per_second
    if not always:
        starts = starts[_near(starts, np.union1d(t[fight.view["attack"] == 1], aim.shots), 0.2)]
    begun = np.searchsorted(starts, t, "right")
    since = t - np.append(-np.inf, starts)[begun]
    pressed = np.diff(begun, prepend=begun[0]) > 0
    attack = pressed | (since < down / per_second)
    again = np.diff(np.floor(since.clip(max=9) * 10), prepend=0) > 0
    hit = (pressed | attack & again) & aim.touching & (fight.view["state"] == 0)
    hits = {"t": t[hit], "victim": aim.victims[hit], "kind": 0 * t[hit], "damage": 0 * t[hit] + 8}
    hits["weapon"] = np.full(hit.sum(), "machinegun")
    return Fight({**fight.view, "attack": attack * 1.0}, fight.others, hits)


def _near(times, others, seconds):
    after = np.searchsorted(others, times - seconds)
    return np.append(others, np.inf)[after] <= times + seconds


CONDITIONS = {
    "as recorded": lambda fight: fight,
    "100 ms of ping": lambda fight: with_ping(fight, 0.1),
    "10% loss": with_loss,
    "20 frames a second": lambda fight: at_rate(fight, 20),
    "125 frames a second": lambda fight: at_rate(fight, 125),
}
HABITS = {
    "3 short taps a second in fights": lambda fight: tapping(fight, 3, 0.1),
    "6 taps a second in fights": lambda fight: tapping(fight, 6),
    "8 taps a second, always": lambda fight: tapping(fight, 8, 0.3, always=True),
    "5 taps a second, at 30 frames": lambda fight: tapping(at_rate(fight, 30), 5),
    "12 taps a second, at 125 frames": lambda fight: tapping(at_rate(fight, 125), 12),
    "250 commands a second, curved": lambda fight: at_rate(fight, 250, "curved"),
    "500 commands a second, in a mouse's steps": lambda fight: at_rate(fight, 500, "steps"),
    "1,000 commands a second": lambda fight: at_rate(fight, 1000),
    "1,000 commands a second, held": lambda fight: at_rate(fight, 1000, "held"),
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
