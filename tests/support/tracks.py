"""Tracks for the movement and training tests: real bots, and simulated stand-ins for people."""

import functools
from dataclasses import replace

import numpy as np

from q2sentry.detectors.movement import MovementJudge
from q2sentry.detectors.movement.evidence import describe
from q2sentry.events import SAMPLE, State, Track
from q2sentry.sources.recordings.reading import read_recording
from q2sentry.store.models import load_model, read_model, save_model
from support.needs import ROOT

DATA = ROOT / "tests" / "data"
shipped = functools.cache(load_model)


@functools.cache
def bot(family="eraser"):
    [path] = (DATA / "bots").glob(f"{family}*")
    return read_recording(path).tracks[0]


def simulated_person(seconds, seed=0):
    """Smooth sweeps of the view, with a course that trails them. For plumbing, not accuracy."""
    rng, count = np.random.default_rng(seed), int(seconds * 10)

    def drift(width, size):
        smooth = np.convolve(rng.normal(size=count + width - 1), np.hanning(width), "valid")
        return size * smooth / np.sqrt((np.hanning(width) ** 2).sum())

    yaw = np.cumsum(drift(10, 12) * np.exp(drift(25, 0.5)))
    steps = np.abs(29 + drift(14, 8)) * np.exp(1j * np.radians(yaw + drift(16, 40)))
    path = np.cumsum(np.convolve(steps, [0.4, 0.4, 0.2])[:count])
    samples = np.zeros(count, SAMPLE)
    samples["x"], samples["y"], samples["yaw"] = path.real, path.imag, yaw % 360
    return Track(f"simulated-{seed}", 0, np.arange(count), samples)


def standing(seconds, state=State.PLAYING):
    samples = np.zeros(seconds * 10, SAMPLE)
    samples["state"] = state
    return Track("standing", 0, np.arange(len(samples)), samples)


def part(track, start_s, end_s):
    chosen = slice(int(start_s * 10), int(end_s * 10))
    return replace(track, ticks=track.ticks[chosen], samples=track.samples[chosen].copy())


def feed(judge, row, track):
    """Returns the rows whose verdict has changed."""
    return judge.observe(np.full(len(track.ticks), row), track.ticks, track.samples)[1]


def judge_tracks(model, tracks):
    judge = MovementJudge(model)
    for row, track in enumerate(tracks):
        judge.open(row)
        feed(judge, row, track)
    return judge


def evidence(judge, row):
    """By the kind of part."""
    parts = {"verdict": [judge.verdict(row).as_record()]}
    for each in describe(judge.model, judge.window(row), judge.verdict(row), judge.scores(row)):
        parts.setdefault(each.as_record()["part"], []).append(each.as_record())
    return parts


def verdict_on(track, model="default"):
    return judge_tracks(shipped(model), [track]).verdict(0)


def trusting_model(folder):
    """The shipped model's file without its second opinion, so that simulated people are human."""
    model, examples = read_model("default")
    few = {name: array[..., :1] for name, array in examples.items()}
    save_model(replace(model, opinion=None), few, folder / "model.npz")
    return folder / "model.npz"
