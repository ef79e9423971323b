"""Measures the aim detector on people whom its model has not seen, with and without assists."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import median

import numpy as np

from q2sentry.base.terminal import print_table, progress
from q2sentry.detectors.aim import AimDetector
from q2sentry.detectors.aim.model import AimModel
from q2sentry.detectors.protocol import DetectorConfig
from q2sentry.engine import Finding
from q2sentry.events import SAMPLE, HitKind, ReportedHit, Track
from q2sentry.scan.playthrough import Playthrough
from q2sentry.store.models import model_loader
from q2sentry.training import AS_RECORDED, Figures
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.evaluate import aim_streams
from q2sentry.training.evaluate.tally import rate_upper_bound
from q2sentry.training.fit.aim import Varied
from q2sentry.training.simulate.aim_assists import pull, silent, snap, trigger
from q2sentry.training.simulate.aim_conditions import HABITS, in_a_demo, on_a_server
from q2sentry.training.simulate.aiming import Change, in_turn

LEAST_INSTANT_HITS = 60
_ASSISTS: dict[str, Change] = {
    "snap": partial(snap, early_ms=30),
    "snap over 3 commands": partial(snap, commands=3, early_ms=30),
    "silent aim": silent,
    "pull of 80 ms": partial(pull, ms=80),
    "pull of 250 ms": partial(pull, ms=250),
    "pull of 600 ms": partial(pull, ms=600),
    "instant trigger": trigger,
    "trigger after 60 ms": partial(trigger, delay_ms=60),
    "trigger after 150 ms": partial(trigger, delay_ms=150),
}
# By source, the changes that are made before the assist, and those after it.
_SOURCES: dict[str, tuple[tuple[Change, ...], tuple[Change, ...]]] = {
    AS_RECORDED: ((), ()),
    "on a 10 Hz server": ((on_a_server,), ()),
    "in a 10 Hz demo": ((), (in_a_demo,)),
}


def findings_about(series: HitSeries, model: AimModel) -> Sequence[Finding]:
    """The hits all follow one frame, so the engine judges them as one batch."""
    game = Playthrough([AimDetector(DetectorConfig(model_loader(aim=model)))], 1)
    hits = [ReportedHit(0, hit) for hit in series.hits]
    [player] = game.play([Track("", 0, np.empty(0, np.int64), np.empty(0, SAMPLE), hits=hits)])
    return player.findings


def measure(
    varied: Sequence[Varied],
    models: Mapping[str, AimModel],
    bots: Sequence[HitSeries],
    whole: AimModel,
    seed: int,
) -> Figures:
    """Each person meets their own of `models`. Bots meet `whole`, which never saw a bot."""
    all_series = [each[AS_RECORDED] for each in varied]
    hours = sum(series.hours for series in all_series)
    random = np.random.default_rng(seed)
    varied = [
        {**each, **{name: series.changed(habit, random) for name, habit in HABITS.items()}}
        for each, series in zip(varied, all_series, strict=True)
    ]
    flagged = {
        condition: sorted(
            {s.person for each in varied if findings_about(s := each[condition], models[s.person])}
        )
        for condition in varied[0]
    }
    assists: Figures = {}
    random = np.random.default_rng(seed)
    with progress("Trying assists on people's aim", len(_ASSISTS)) as step:
        for name, assist in _ASSISTS.items():
            hosts = [
                series
                for series in all_series
                if series.instant_hits >= LEAST_INSTANT_HITS
                and (series.shows_trigger or "trigger" not in name)
            ]
            assists[name] = {}
            for source, (before, after) in _SOURCES.items():
                change = in_turn(*before, assist, *after)
                assisted = [host.changed(change, random, [HitKind.INSTANT]) for host in hosts]
                assists[name][source] = _found([(s, models[s.person]) for s in assisted])
            step()
    return {
        "people": len({series.person for series in all_series}),
        "hours": round(hours, 2),
        "instant_hits": sum(series.instant_hits for series in all_series),
        "flagged_people": flagged,
        "findings_per_hour_at_most": rate_upper_bound(len(flagged[AS_RECORDED]), hours),
        "assists": assists,
        "bots": _found([(series, whole) for series in bots]),
        "all_commands": aim_streams.measure(all_series, whole, seed),
        "limits": dict(whole.limits),
    }


def _found(trials: Sequence[tuple[HitSeries, AimModel]]) -> Figures:
    needed = []
    for series, model in trials:
        if findings := findings_about(series, model):
            tick = min(finding.moments[-1] for finding in findings)
            needed.append(sum(h.tick <= tick and h.kind is HitKind.INSTANT for h in series.hits))
    hits = median(needed) if needed else None
    return {"of": len(trials), "found": len(needed), "median_hits": hits}


def show(figures: Figures) -> None:
    people, bound = figures["people"], figures["findings_per_hour_at_most"]
    print_table(
        ("Condition", "People with a finding"),
        ((name, f"{len(each)} of {people}") for name, each in figures["flagged_people"].items()),
        f"Aim: {people} people, {figures['hours']} hours, {figures['instant_hits']:,} instant hits",
    )
    if bound is not None:
        print(f"That allows at most {bound:.2f} false findings an hour of play (95% confidence).")
    print_table(
        ("Simulated assist", *_SOURCES),
        ((name, *map(share_found, each.values())) for name, each in figures["assists"].items()),
        f"Found, in recordings with {LEAST_INSTANT_HITS} instant hits or more",
    )
    if figures["all_commands"]:
        aim_streams.show(figures["all_commands"])
    if figures["bots"]["of"]:
        print(f"\nBots found by their aim: {share_found(figures['bots'])}")


def share_found(found: Figures) -> str:
    after = f", after {found['median_hits']:.0f} hits" if found["median_hits"] else ""
    return f"{found['found']} of {found['of']}{after}"
