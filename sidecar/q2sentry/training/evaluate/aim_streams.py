"""Measures the checks that read every command. They learn nothing, so nobody is left out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from q2sentry.base.terminal import print_table, progress
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.aim.shooter import Shooter
from q2sentry.detectors.aim.stream import Follower
from q2sentry.detectors.aim.stretches import runs
from q2sentry.events import TICKS_PER_SECOND
from q2sentry.training import AS_RECORDED, Figures
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.evaluate.tally import rate_upper_bound
from q2sentry.training.simulate.aim_streams import STREAM_ASSISTS, STREAM_HABITS, Stream

_SIGNS = ("grid", "delay")


class Outcome(NamedTuple):
    peaks: dict[str, float]  # By sign.
    found_after_s: float | None


def outcome(stream: Stream, model: AimModel) -> Outcome:
    follower, shooter = Follower(), Shooter()
    (ticks, commands), peaks, found_after_s = stream.commands(), dict.fromkeys(_SIGNS, 0.0), None
    for run in runs(0 * ticks, ticks, commands, stream.aim):
        stretch = run.add_to(follower.gathering)
        for name, suspicion in follower.score(shooter, stretch) if stretch else ():
            peaks[name] = max(peaks[name], suspicion.level)
            if found_after_s is None and suspicion.level >= model.limit_of(name):
                found_after_s = run.tick / TICKS_PER_SECOND
    return Outcome(peaks, found_after_s)


def measure(all_series: Sequence[HitSeries], model: AimModel, seed: int) -> Figures | None:
    """None where no recording has every command and the enemies' places."""
    whole = [(series, Stream.of(series.track)) for series in all_series if series.track]
    if not whole:
        return None
    outcomes = {AS_RECORDED: [outcome(stream, model) for _, stream in whole]}
    changes = STREAM_HABITS | STREAM_ASSISTS
    with progress("Changing all of people's commands", len(changes)) as step:
        for name, change in changes.items():
            random = np.random.default_rng(seed)
            outcomes[name] = [outcome(change(stream, random), model) for _, stream in whole]
            step()
    habits = {
        name: {
            "flagged_people": sorted(
                {
                    s.person
                    for (s, _), e in zip(whole, outcomes[name], strict=True)
                    if e.found_after_s
                }
            ),
            "highest": {s: round(max(e.peaks[s] for e in outcomes[name]), 1) for s in _SIGNS},
        }
        for name in (AS_RECORDED, *STREAM_HABITS)
    }
    hours = sum(series.hours for series, _ in whole)
    flagged = len(habits[AS_RECORDED]["flagged_people"])
    return {
        "people": len({series.person for series, _ in whole}),
        "hours": round(hours, 2),
        "findings_per_hour_at_most": rate_upper_bound(flagged, hours),
        "limits": {name: model.limit_of(name) for name in _SIGNS},
        "habits": habits,
        "assists": {name: _found(outcomes[name]) for name in STREAM_ASSISTS},
    }


def _found(outcomes: Sequence[Outcome]) -> Figures:
    seconds = [each.found_after_s for each in outcomes if each.found_after_s]
    median_s = round(float(np.median(seconds))) if seconds else None
    return {"of": len(outcomes), "found": len(seconds), "median_s": median_s}


def show(figures: Figures) -> None:
    people, limits = figures["people"], figures["limits"]
    print_table(
        ("Habit", "People with a finding", *(f"Highest {s} (limit {limits[s]:g})" for s in limits)),
        (
            (
                name,
                f"{len(each['flagged_people'])} of {people}",
                *map(str, each["highest"].values()),
            )
            for name, each in figures["habits"].items()
        ),
        f"Aim over all commands: {people} people, {figures['hours']} hours",
    )
    print_table(
        ("Simulated assist", "Found", "Median seconds"),
        (
            (name, f"{each['found']} of {each['of']}", str(each["median_s"] or ""))
            for name, each in figures["assists"].items()
        ),
    )
