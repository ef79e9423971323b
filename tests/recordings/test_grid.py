"""The same path gives the same steps, at whatever rate it was recorded."""

import numpy as np
import pytest

from q2sentry.events import SAMPLE, TELEPORTED, State
from q2sentry.sources.recordings.grid import rate_caveat, to_grid

RATES = (20, 40, 60, 62.5)


def path(rate, seconds=20):
    times = np.arange(round(seconds * rate) + 1) / rate
    samples = np.zeros(len(times), SAMPLE)
    samples["x"], samples["y"] = 400 * np.cos(0.75 * times), 400 * np.sin(0.75 * times)
    samples["yaw"] = 200 * times % 360
    return times, samples


@pytest.mark.parametrize("rate", RATES)
def test_every_rate_gives_the_10_hz_samples(rate):
    ticks, samples = to_grid(*path(rate))

    expected = path(10)[1]
    assert ticks.tolist() == list(range(201))
    assert np.abs(samples["x"] - expected["x"]).max() < 0.02
    assert np.abs((samples["yaw"] - expected["yaw"] + 180) % 360 - 180).max() < 0.01
    assert not samples["flags"].any()


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("row", range(100, 113))
def test_a_teleport_on_any_row_is_kept_and_makes_no_step(rate, row):
    times, samples = path(rate)
    samples["x"][row:] += 100
    samples["flags"][row] = TELEPORTED

    ticks, samples = to_grid(times, samples)

    steps = np.hypot(np.diff(samples["x"]), np.diff(samples["y"]))
    counted = (np.diff(ticks) == 1) & (samples["flags"][1:] == 0)
    assert samples["flags"].sum() == 1
    assert counted.sum() >= 198
    assert steps[counted] == pytest.approx(30, abs=0.05)


@pytest.mark.parametrize("rate", (10, *RATES))
def test_missing_rows_stay_missing_ticks(rate):
    times, samples = path(rate)
    kept = (times < 5.05) | (times > 5.95)

    ticks, _ = to_grid(times[kept], samples[kept])

    assert set(range(201)) - set(ticks) == set(range(51, 60))


def test_a_death_between_two_ticks_breaks_the_step():
    times, samples = path(40)
    samples["state"][41] = State.DEAD

    ticks, samples = to_grid(times, samples)

    assert ticks[samples["flags"] == TELEPORTED].tolist() == [11]


@pytest.mark.parametrize("period", (0.096, 0.099, 0.104))
def test_about_10_hz_comes_through_sample_for_sample(period):
    samples = path(10)[1]

    ticks, result = to_grid(0.05 + np.arange(len(samples)) * period, samples)

    assert (np.diff(ticks) == 1).all()
    assert result.tobytes() == samples.tobytes()


def test_a_track_between_two_ticks_is_not_empty():
    ticks, samples = to_grid(np.array([0.12, 0.13, 0.14]), np.zeros(3, SAMPLE))

    assert (ticks.tolist(), len(samples)) == ([1], 1)


def test_only_a_slow_source_has_a_caveat():
    assert "5 times a second" in rate_caveat(path(5)[0])
    assert rate_caveat(np.array([0, 0.1, 0.2, 0.5, 0.9, 1.3, 1.7])) is None
