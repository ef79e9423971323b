"""Sums trials up into the figures that are published. Everything returned is ready for JSON."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from q2sentry.training.trials import AS_RECORDED, Trial

ACTIVE_S = 300
KNOWN_WITHIN_S = 120
UNKNOWN_WITHIN_S = 700
_CONFIDENCE = 0.95

Figures = dict[str, Any]


def tally(trials: Sequence[Trial]) -> Figures:
    people = [trial for trial in trials if trial.kind == "people"]
    recorded = [trial for trial in people if trial.condition == AS_RECORDED]
    bots = [trial for trial in trials if trial.kind != "people"]
    free = [trial for trial in bots if not trial.entry.stuck]
    known = [t for t in free if t.kind == "known" and t.condition == AS_RECORDED]
    unknown = _each(
        [t for t in free if t.kind == "unknown"],
        lambda t: t.entry.family,
        lambda some: _bots(some, UNKNOWN_WITHIN_S),
    )
    stuck = [t for t in bots if t.entry.stuck and t.condition == AS_RECORDED]
    thresholds = [trial.threshold for trial in trials]
    return {
        "people": {
            "all": _people(recorded),
            "quake2": _people([t for t in recorded if t.entry.game == "q2"]),
            "sister_games": _people([t for t in recorded if t.entry.game != "q2"]),
        },
        "perturbed_people": _each(
            [t for t in people if t.condition != AS_RECORDED], lambda t: t.condition, _flags
        ),
        "known_bots": {
            "all": _bots(known, KNOWN_WITHIN_S),
            "network_jitter": _bots(
                [t for t in known if "netjitter" in t.entry.note], KNOWN_WITHIN_S
            ),
            "families": _each(
                [t for t in known if t.entry.family],
                lambda t: t.entry.family,
                lambda some: _bots(some, KNOWN_WITHIN_S),
            ),
        },
        "perturbed_bots": _each(
            [t for t in free if t.condition != AS_RECORDED],
            lambda t: t.condition,
            lambda some: _bots(some, KNOWN_WITHIN_S),
        ),
        "unknown_bots": {
            "mean_share": _mean([family["share"] for family in unknown.values()]),
            "families": unknown,
        },
        "stuck_bots": {
            "known": _bots([t for t in stuck if t.kind == "known"], KNOWN_WITHIN_S),
            "unknown": _bots([t for t in stuck if t.kind == "unknown"], UNKNOWN_WITHIN_S),
        },
        "thresholds": {
            "lowest": min(thresholds, default=None),
            "highest": max(thresholds, default=None),
        },
    }


def share_upper_bound(events: int, cases: int) -> float | None:
    """One-sided Clopper–Pearson."""
    if events >= cases:
        return 1.0 if cases else None
    return float(stats.beta.ppf(_CONFIDENCE, events + 1, cases - events))


def rate_upper_bound(events: int, hours: float) -> float | None:
    """One-sided, for a Poisson process."""
    return float(stats.gamma.ppf(_CONFIDENCE, events + 1)) / hours if hours else None


def _each(
    trials: Iterable[Trial], key: Callable[[Trial], str], figures: Callable[[list[Trial]], Figures]
) -> dict[str, Figures]:
    parts: dict[str, list[Trial]] = {}
    for trial in trials:
        parts.setdefault(key(trial), []).append(trial)
    return {name: figures(part) for name, part in parts.items()}


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _quantile(times: Sequence[float | None], share: float) -> float | None:
    """None stands for never, in and out."""
    ordered = sorted(math.inf if time is None else time for time in times)
    value = ordered[math.ceil(share * len(ordered)) - 1] if ordered else math.inf
    return value if value < math.inf else None


def _flags(trials: Sequence[Trial]) -> Figures:
    flagged = sorted({trial.entry.group for trial in trials if trial.outcome.flagged})
    peaks = [peak for trial in trials if (peak := trial.outcome.peak_score) is not None]
    return {
        "people": len({trial.entry.group for trial in trials}),
        "flagged": len(flagged),
        "flagged_groups": flagged,
        "peak_score": max(peaks, default=None),
    }


def _people(trials: Sequence[Trial]) -> Figures:
    figures = _flags(trials)
    singles = [trial.outcome for trial in trials if trial.active_s is None]
    wholes = [trial for trial in trials if trial.active_s is not None]
    active = [trial.outcome for trial in wholes if (trial.active_s or 0) >= ACTIVE_S]
    hours = sum(outcome.verdict.live_s for outcome in singles) / 3600
    flags = max(sum(outcome.flagged for outcome in singles), figures["flagged"])
    return figures | {
        "hours": hours,
        "per_person_upper_bound": share_upper_bound(figures["flagged"], figures["people"]),
        "per_hour_upper_bound": rate_upper_bound(flags, hours),
        "active": len(active),
        "active_called_human": sum(outcome.verdict.verdict == "human" for outcome in active),
        "median_human_at_s": _quantile([trial.outcome.human_at_s for trial in wholes], 0.5),
    }


def _bots(trials: Sequence[Trial], within_s: float) -> Figures:
    times = [trial.outcome.verdict.flagged_at_s for trial in trials]
    in_time = [time is not None and time <= within_s for time in times]
    return {
        "tracks": len(trials),
        "within_s": within_s,
        "flagged_in_time": sum(in_time),
        "share": _mean(in_time),
        "flagged_ever": sum(time is not None for time in times),
        "median_s": _quantile(times, 0.5),
        "p95_s": _quantile(times, 0.95),
        "missed": [t.entry.track.name for t, hit in zip(trials, in_time, strict=True) if not hit],
    }
