"""Fits the aim model. Its limits come from people alone, scored by a model that never saw them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from sklearn.svm import OneClassSVM

from q2sentry.base.errors import Q2SentryError
from q2sentry.base.terminal import progress
from q2sentry.detectors.aim.model import AimModel, People
from q2sentry.detectors.aim.signs import LEARNT, SIGNS
from q2sentry.geometry import Floats
from q2sentry.training import AS_RECORDED
from q2sentry.training.data.hit_series import HitSeries
from q2sentry.training.fit.aim_networks import Lessons, fit_networks, lessons, together
from q2sentry.training.simulate.aim_conditions import CONDITIONS

FOLDS = 5
# No fewer than five hits can reach these. A lock is most like skilled aim, so it needs more.
_LEAST_LIMITS = dict.fromkeys(LEARNT, 16.0) | {"lock": 20.0}
_LIMIT_MARGIN = 1.5
_BOUNDARY_MARGIN = 1.3
_GAMMA, _NU = 0.05, 0.03
_MOST_LEADS = 4000

Item = TypeVar("Item")
Varied = Mapping[str, HitSeries]  # One recording, by condition.


@dataclass(frozen=True)
class Extremes:
    """The highest values in one recording of a person. Limits are set above them."""

    levels: dict[str, float]
    shares: dict[str, float]
    strangeness: float


@dataclass(frozen=True)
class FittedAim:
    model: AimModel
    # For each person, a model that has neither learnt from them nor taken a limit from them.
    without: dict[str, AimModel]


def vary(all_series: Sequence[HitSeries], seed: int) -> list[Varied]:
    random = np.random.default_rng(seed)
    varied: list[Varied] = []
    with progress("Varying people's aim", len(all_series)) as step:
        for series in all_series:
            changed = {name: series.changed(change, random) for name, change in CONDITIONS.items()}
            varied.append({AS_RECORDED: series, **changed})
            step()
    return varied


def fit(varied: Sequence[Varied], seed: int, base: AimModel | None = None) -> FittedAim:
    return _adapt(base, varied, seed) if base else _fit_anew(varied, seed)


def _fit_anew(varied: Sequence[Varied], seed: int) -> FittedAim:
    """The model joins the folds' networks, each of which set limits on people it had not seen."""
    folds = _folds(varied, seed)
    if len(folds) < FOLDS:
        raise Q2SentryError(f"learning aim from scratch needs the hits of {FOLDS} people or more")
    random = np.random.default_rng(seed)
    with progress("Laying assists over people's aim", len(varied)) as step:
        taught: list[list[Lessons]] = []
        for fold in folds:
            taught.append([])
            for each in fold:
                taught[-1].append(lessons(each[AS_RECORDED], random))
                step()
    models = []
    with progress("Fitting the aim model", FOLDS) as step:
        for number in range(FOLDS):
            aim, trigger = fit_networks(_others(taught, number), seed + number)
            people = _fit_people(_series_in(_others(folds, number)))
            models.append(AimModel("aim", aim, trigger, people, {}, {}))
            step()
    whole = AimModel(
        "aim",
        together([model.aim for model in models]),
        together([model.trigger for model in models]),
        _fit_people(_series_in(varied)),
        _LEAST_LIMITS,
        dict.fromkeys(SIGNS, 0.0),
    )
    models = [replace(model, limits=whole.limits, shares=whole.shares) for model in models]
    return _limited(whole, models, folds)


def _adapt(base: AimModel, varied: Sequence[Varied], seed: int) -> FittedAim:
    """Keeps the networks, and widens the limits and people's range until these people fit."""
    folds = _folds(varied, seed)
    models = [
        replace(base, people=_fit_people(_series_in(_others(folds, number)), base.people))
        for number in range(len(folds))
    ]
    whole = replace(base, name="own", people=_fit_people(_series_in(varied), base.people))
    return _limited(whole, models, folds)


def _limited(whole: AimModel, models: list[AimModel], folds: list[list[Varied]]) -> FittedAim:
    seen = [
        [_extremes(model, series) for series in _series_in(fold)]
        for model, fold in zip(models, folds, strict=True)
    ]
    without: dict[str, AimModel] = {}
    for number, (model, fold) in enumerate(zip(models, folds, strict=True)):
        limited = _widened(model, _others(seen, number))
        without |= {each[AS_RECORDED].person: limited for each in fold}
    return FittedAim(_widened(whole, _others(seen, None)), without)


def _extremes(model: AimModel, series: HitSeries) -> Extremes:
    levels, shares = series.peaks(model)
    strangeness = model.people.strangeness(series.leads(model.people.expectation))
    return Extremes(levels, shares | {"outlier": 0.0}, float(strangeness.max(initial=0)))


def _widened(model: AimModel, seen: Sequence[Extremes]) -> AimModel:
    limits = {
        name: round(max([limit, *(_LIMIT_MARGIN * each.levels[name] for each in seen)]), 1)
        for name, limit in model.limits.items()
    }
    shares = {
        name: max([share, *(each.shares[name] for each in seen)])
        for name, share in model.shares.items()
    }
    boundary = max([model.people.boundary, *(_BOUNDARY_MARGIN * each.strangeness for each in seen)])
    people = replace(model.people, boundary=round(boundary, 2))
    return replace(model, limits=limits, shares=shares, people=people)


def _fit_people(all_series: Sequence[HitSeries], base: People | None = None) -> People:
    expectation = base.expectation if base else _fit_expectation(all_series)
    leads = np.concatenate(
        [*([base.leads] if base else []), *(s.leads(expectation) for s in all_series)]
    )
    if not len(leads):
        raise Q2SentryError("nobody has enough instant hits on moving victims to learn aim from")
    leads = leads[:: -(-len(leads) // _MOST_LEADS)]
    people = People(expectation, leads, leads[:1], np.ones(1), _GAMMA, base.boundary if base else 1)
    machine = OneClassSVM(gamma=_GAMMA, nu=_NU).fit(people.scaled(leads))
    return replace(people, support=machine.support_vectors_, weights=machine.dual_coef_[0])


def _fit_expectation(all_series: Sequence[HitSeries]) -> Floats:
    readings = [series.readings for series in all_series]
    difficulty = np.concatenate([each.difficulty[each.chased] for each in readings])
    traits = np.concatenate([each.traits[each.chased] for each in readings])
    return np.asarray(np.linalg.lstsq(difficulty, traits)[0])


def _folds(varied: Sequence[Varied], seed: int) -> list[list[Varied]]:
    people = sorted({each[AS_RECORDED].person for each in varied})
    fold_of = dict(
        zip(people, np.random.default_rng(seed).permutation(len(people)) % FOLDS, strict=True)
    )
    return [
        [each for each in varied if fold_of[each[AS_RECORDED].person] == number]
        for number in range(min(FOLDS, len(people)))
    ]


def _others(folds: Sequence[Sequence[Item]], number: int | None) -> list[Item]:
    return [each for other, fold in enumerate(folds) if other != number for each in fold]


def _series_in(varied: Iterable[Varied]) -> list[HitSeries]:
    return [series for each in varied for series in each.values()]
