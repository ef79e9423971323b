from dataclasses import replace

import numpy as np
import pytest

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import cut_track
from q2sentry.events import TELEPORTED, State
from support.tracks import bot, standing

STRIDE_BINS = slice(0, features.SPANS["step_size"].start)


def counted(track):
    blocks = features.count_blocks(cut_track(track.ticks, track.samples))
    return blocks.sum(axis=0, dtype=np.uint16, keepdims=True)


def circle(start_x=0.0):
    """One block: 30 units and 14° a step, looking where it goes."""
    track, turned = standing(5), np.arange(50) * 14.0
    path = start_x + np.cumsum(30.5 * np.exp(1j * np.radians(turned - 7)))
    track.samples["x"], track.samples["y"], track.samples["yaw"] = path.real, path.imag, turned
    return track


@pytest.mark.parametrize("start_x", [0, 4090, -70_000])
@pytest.mark.parametrize(
    ("name", "value"),
    [("speed", 305), ("view_turn", 14), ("course_turn", 14), ("slip", 0), ("view_jolt", 0)],
)
def test_a_circle_lands_in_the_bins_worked_out_by_hand(name, value, start_x):
    ((_, edges),) = features.AXES[name]
    histogram = counted(circle(start_x))[0, features.SPANS[name]]
    assert histogram[np.searchsorted(edges, value)] == histogram.sum() == 47


def test_step_sizes_are_the_papers_histogram():
    track = circle()
    track.samples["z"] = np.cumsum(np.random.default_rng(0).integers(-199, 199, 50))
    points = np.round(np.column_stack([track.samples[axis] for axis in "xyz"]) * 8) / 8
    sizes = np.linalg.norm(np.diff(points, axis=0), axis=1)
    expected, _ = np.histogram(sizes, [*range(201), np.inf])
    np.testing.assert_array_equal(counted(track)[0, features.SPANS["step_size"]], expected)


@pytest.mark.parametrize("cause", ["teleport", "loss", "death", "jump", "nan"])
def test_a_break_costs_one_step_and_three_strides(cause):
    track = circle()
    if cause == "teleport":
        track.samples["flags"][20] = TELEPORTED
    elif cause == "loss":
        track.ticks[20:] += 1
    elif cause == "jump":
        track.samples["x"][20:] += 8192
    else:
        samples = np.insert(track.samples, 20, track.samples[20])
        samples[20]["state" if cause == "death" else "x"] = (
            State.DEAD if cause == "death" else np.nan
        )
        track = replace(track, ticks=np.arange(51), samples=samples)
    assert features.seconds_in(counted(track), "step_size") == [4.8]
    assert features.stride_s(counted(track)) == [4.4]


def test_strides_cannot_see_pitch_height_or_fine_yaw():
    track = bot("gladiator")
    samples = track.samples.copy()
    samples["pitch"], samples["z"] = np.nan, 0
    exact = np.rint(samples["yaw"].astype(float) * 65536 / 360)
    samples["yaw"] = (exact + 128) // 256 * 360 / 256 - 720
    plain, original = counted(replace(track, samples=samples)), counted(track)
    # A fall faster than any step no longer breaks one, hence not exactly equal.
    assert np.abs(plain.astype(int) - original)[0, STRIDE_BINS].max() <= 3


@pytest.mark.parametrize("yaw", [np.nan, np.inf, 0, 90])
def test_a_missing_or_frozen_view_gives_no_strides(yaw):
    track = circle()
    track.samples["yaw"] = yaw
    assert not counted(track)[0, STRIDE_BINS].any()
    assert features.moving_s(counted(track)) == [4.7]
