"""Sums trials up into the figures that are published. Everything returned is ready for JSON."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from q2sentry.detectors.client import ClientDetector
from q2sentry.detectors.movement import Model, MovementDetector
from q2sentry.training import AS_RECORDED, Figures
from q2sentry.training.evaluate.disguises import SINGLE
from q2sentry.training.evaluate.trials import Kind, Trial

ACTIVE_S = 300
MOVED_S = 50  # A client bot that moved for less is not counted.
TIMES_S = (30, 60, 120, 300, 700)
_CONFIDENCE = 0.95


def tally(trials: Sequence[Trial], models: Sequence[Model]) -> Figures:
    def of(kind: Kind, *, varied: bool = False, stuck: bool = False) -> list[Trial]:
        chosen = (t for t in trials if t.kind == kind and t.entry.stuck == stuck)
        return [t for t in chosen if (t.condition != AS_RECORDED) == varied]

    def by_condition(kind: Kind, figures: Callable[[list[Trial]], Figures]) -> Figures:
        return _each(of(kind, varied=True), lambda t: t.condition, figures)

    recorded, known = of("people"), of("known")
    single = [t for t in of("disguised", varied=True) if t.condition in SINGLE]
    families = _each(of("unknown"), lambda t: t.entry.family, _unknown)
    clients = [t for t in of("client") if (t.active_s or 0) >= MOVED_S]
    thresholds = [model.rules.flag_at for model in models]
    opinions = [model.opinion.rules for model in models if model.opinion]
    return {
        "people": {
            "all": _people(recorded),
            "quake2": _people([t for t in recorded if t.entry.game == "q2"]),
            "sister_games": _people([t for t in recorded if t.entry.game != "q2"]),
        },
        "under_any_perturbation": _flags(of("people", varied=True)),
        "perturbed_people": by_condition("people", _flags),
        "known_bots": {
            "all": _bots(known),
            "network_jitter": _bots([t for t in known if "netjitter" in t.entry.note]),
            "families": _each(
                [t for t in known if t.entry.family], lambda t: t.entry.family, _bots
            ),
        },
        "perturbed_bots": by_condition("known", _bots),
        "unknown_bots": {
            "all": _unknown(of("unknown")),
            "mean_share": float(np.mean([f["share"] for f in families.values()]))
            if families
            else None,
            "families": families,
        },
        "client_bots": {
            "all": _unknown(clients),
            "families": _each(clients, lambda t: t.entry.family, _unknown),
            "without_commands": _unknown([*map(_without_commands, clients)]),
        },
        "disguised_bots": {"single": _bots(single), "disguises": by_condition("disguised", _bots)},
        "part_time_bots": _bots(of("part_time", varied=True)),
        "loops": {"all": _bots(of("loop", varied=True)), "kinds": by_condition("loop", _bots)},
        "stuck_bots": {
            "known": _bots(of("known", stuck=True)),
            "unknown": _unknown(of("unknown", stuck=True)),
        },
        "thresholds": {
            "lowest": min(thresholds),
            "highest": max(thresholds),
            "second_opinion": _span(rules.flag_at for rules in opinions),
            "human": _span(rules.human_at for rules in opinions),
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


def _span(values: Iterable[float]) -> list[float]:
    ordered = sorted(values)
    return ordered[:1] + ordered[-1:]


def _quantile(times: Sequence[float | None], share: float) -> float | None:
    """None stands for never, in and out."""
    ordered = sorted(math.inf if time is None else time for time in times)
    value = ordered[math.ceil(share * len(ordered)) - 1] if ordered else math.inf
    return value if value < math.inf else None


def _flags(trials: Sequence[Trial]) -> Figures:
    """Only people who were scored count: the others could not have been flagged."""
    flagged = sorted({trial.entry.group for trial in trials if trial.showing.flagged})
    peaks = [peak for trial in trials if (peak := trial.showing.peak_score) is not None]
    scored = {trial.entry.group for trial in trials if trial.showing.scored} | {*flagged}
    return {
        "people": len(scored),
        "never_scored": len({trial.entry.group for trial in trials} - scored),
        "flagged": len(flagged),
        "flagged_groups": flagged,
        "flagged_by": sorted({name for trial in trials for name in trial.showing.flags}),
        "peak_score": max(peaks, default=None),
        "peak_total": max((trial.showing.peak_total for trial in trials), default=None),
    }


def _people(trials: Sequence[Trial]) -> Figures:
    figures = _flags(trials)
    singles = [trial.showing for trial in trials if trial.active_s is None]
    wholes = [trial for trial in trials if trial.active_s is not None]
    active = [trial.showing for trial in wholes if (trial.active_s or 0) >= ACTIVE_S]
    hours = sum(showing.verdict.live_s for showing in singles if showing.scored) / 3600
    flags = max(sum(showing.flagged for showing in singles), figures["flagged"])
    return figures | {
        "hours": hours,
        "per_person_upper_bound": share_upper_bound(figures["flagged"], figures["people"]),
        "per_hour_upper_bound": rate_upper_bound(flags, hours),
        "active": len(active),
        "active_called_human": sum(showing.called_human for showing in active),
        "median_human_at_s": _quantile([trial.showing.human_at_s for trial in wholes], 0.5),
    }


def _bots(trials: Sequence[Trial], within_s: int = 120) -> Figures:
    def after_start(trial: Trial, flags: Iterable[float]) -> float | None:
        """A flag from before a part-time bot came on has not caught it."""
        return min((at - trial.bot_from_s for at in flags if at > trial.bot_from_s), default=None)

    def by_time(times: Sequence[float | None]) -> dict[str, int]:
        return {str(s): sum(time is not None and time <= s for time in times) for s in TIMES_S}

    times = [after_start(trial, trial.showing.flags.values()) for trial in trials]
    kickable = [after_start(t, [t.showing.flags.get(MovementDetector.name, 0)]) for t in trials]
    return {
        "tracks": len(trials),
        "within_s": within_s,
        "flagged_in_time": (in_time := by_time(times)[str(within_s)]),
        "share": in_time / len(trials) if trials else None,
        "flagged_by_s": by_time(times),
        "kickable_by_s": by_time(kickable),
        "flagged_ever": sum(time is not None for time in times),
        "kickable_ever": sum(time is not None for time in kickable),
        "called_human": sum(trial.showing.called_human for trial in trials),
        "median_s": _quantile(times, 0.5),
        "p95_s": _quantile(times, 0.95),
        "missed": [t.entry.track.name for t, at in zip(trials, times, strict=True) if at is None],
    }


def _without_commands(trial: Trial) -> Trial:
    """As if the bot's author had mended what `client` finds."""
    flags = {name: at for name, at in trial.showing.flags.items() if name != ClientDetector.name}
    return replace(trial, showing=replace(trial.showing, flags=flags))


def _unknown(trials: Sequence[Trial]) -> Figures:
    return _bots(trials, TIMES_S[-1])
