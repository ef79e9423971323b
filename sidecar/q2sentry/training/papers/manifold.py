"""Repeats the experiments of Chen, Pao and Chang (2008) on whole traces."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SECONDS, cut_track
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.movement import SSVM, LandmarkIsomap
from q2sentry.training import Figures
from q2sentry.training.data.corpus import LabelledTrack
from q2sentry.training.fit.recipes import PAPER

# Their Table 2: false positive, false negative and error rates in percent, on 1,000 s traces.
PUBLISHED = {
    "kNN": (0.00, 3.22, 1.45),
    "linear SSVM": (1.07, 0.95, 1.02),
    "kernel SSVM": (1.43, 0.35, 0.94),
    "Isomap + kNN": (0.00, 1.87, 0.84),
    "Isomap + linear SSVM": (0.88, 16.68, 8.00),
    "Isomap + kernel SSVM": (0.00, 0.00, 0.00),
}
TRACE_S = 120
LENGTHS_S = (30, 60, 120, 200, 300, 500, 700, 1000)
FOLDS = 10
_THEIR_BOTS = {"cr", "eraser", "ice"}
_NEIGHBOURS, _NEIGHBOURS_REDUCED = 5, 13
_FEWEST_TRACES = 20
_KL_FLOOR = 1e-4  # An empty bin would make the divergence infinite.

Labels = NDArray[np.bool]


@dataclass(frozen=True)
class _Traces:
    shares: Floats
    entries: list[LabelledTrack]

    @property
    def is_bot(self) -> Labels:
        return np.array([entry.is_bot for entry in self.entries], bool)

    def census(self) -> Figures:
        people = {entry.group: entry.game for entry in self.entries if not entry.is_bot}
        return {
            "human_traces": int((~self.is_bot).sum()),
            "bot_traces": int(self.is_bot.sum()),
            "people": len(people),
            "quake2_people": sum(game == "q2" for game in people.values()),
            "bot_games": len({entry.group for entry in self.entries if entry.is_bot}),
        }

    def shortage(self) -> str | None:
        census = self.census()
        for tracks, groups, who in (("human", "people", "people"), ("bot", "bot_games", "games")):
            if census[groups] < FOLDS or census[f"{tracks}_traces"] < _FEWEST_TRACES:
                return (
                    f"too few {tracks} tracks are this long: {census[f'{tracks}_traces']} traces "
                    f"from {census[groups]} {who}, where {FOLDS} folds need {_FEWEST_TRACES} "
                    f"from {FOLDS}"
                )
        return None


def steps_needed(repeats: int) -> int:
    return (3 * repeats + len(LENGTHS_S)) * FOLDS


def reproduce(
    entries: Sequence[LabelledTrack], repeats: int, seed: int, step: Callable[[], None]
) -> Figures:
    counted = [
        (entry, features.count_blocks(cut_track(entry.track.ticks, entry.track.samples)))
        for entry in entries
        if not entry.stuck
    ]
    theirs = [entry for entry, _ in counted if entry.is_bot and entry.family in _THEIR_BOTS]
    bots, like_theirs = "all bots", counted
    if theirs:
        level = statistics.mode(entry.map for entry in theirs)
        bots = f"CR, Eraser and ICE on {level or 'one map'}"
        like_theirs = [
            (entry, counts)
            for entry, counts in counted
            if not entry.is_bot or (entry.family in _THEIR_BOTS and entry.map == level)
        ]
    three, every = _traces(like_theirs, TRACE_S), _traces(counted, TRACE_S)

    def experiment(traces: _Traces, times: int, *, grouped: bool) -> Figures:
        shortage = traces.shortage()
        rates = None if shortage else _cross_validate(traces, times, seed, step, grouped=grouped)
        return {**traces.census(), "shortage": shortage, "rates": rates}

    table = [
        {"title": f"{bots}, folds as in the paper", **experiment(three, repeats, grouped=False)},
        {"title": f"{bots}, grouped folds", **experiment(three, repeats, grouped=True)},
    ]
    if len(every.entries) > len(three.entries):
        table.append(
            {"title": "all bots, grouped folds", **experiment(every, repeats, grouped=True)}
        )
    return {
        "trace_s": TRACE_S,
        "repeats": repeats,
        "published": {name: _rates(*rates) for name, rates in PUBLISHED.items()},
        "table2": table,
        "planes": _planes(three, seed) if len(three.entries) >= _FEWEST_TRACES else None,
        "observation_time": [
            {"length_s": length, **experiment(_traces(counted, length), 1, grouped=True)}
            for length in LENGTHS_S
        ],
    }


def _traces(counted: Sequence[tuple[LabelledTrack, features.Counts]], length_s: int) -> _Traces:
    """The first, middle and last stretch of each track, as far as they fit without overlap."""
    size, rows, owners = length_s // BLOCK_SECONDS, [], []
    for entry, counts in counted:
        for start in np.linspace(0, len(counts) - size, min(3, len(counts) // size), dtype=int):
            rows.append(counts[start : start + size].sum(axis=0, dtype=np.uint16))
            owners.append(entry)
    windows = np.array(rows, np.uint16).reshape(-1, features.WIDTH)
    return _Traces(features.shares(windows, PAPER.histograms), owners)


def _rates(false_positive: float, false_negative: float, error: float) -> Figures:
    return {"fp_percent": false_positive, "fn_percent": false_negative, "error_percent": error}


def _cross_validate(
    traces: _Traces, repeats: int, seed: int, step: Callable[[], None], *, grouped: bool
) -> Figures:
    """A false positive is a person taken for a bot."""
    is_bot, groups = traces.is_bot, [entry.group for entry in traces.entries]
    wrong = np.zeros((len(PUBLISHED), len(is_bot)))
    for repeat in range(repeats):
        kind = StratifiedGroupKFold if grouped else StratifiedKFold
        folds = kind(FOLDS, shuffle=True, random_state=seed + repeat)
        for train, test in folds.split(traces.shares, is_bot, groups if grouped else None):
            if len(test):
                guesses = _classify(traces.shares[train], is_bot[train], traces.shares[test], seed)
                wrong[:, test] += np.array(list(guesses)) != is_bot[test]
            step()
    return {
        name: _rates(float(row[~is_bot].mean()), float(row[is_bot].mean()), float(row.mean()))
        for name, row in zip(PUBLISHED, 100 * wrong / repeats, strict=True)
    }


def _classify(train: Floats, labels: Labels, test: Floats, seed: int) -> Iterator[Labels]:
    """The six classifiers' guesses, in the order of `PUBLISHED`."""
    nearest = np.argsort(symmetric_kl(test, train), axis=1)[:, :_NEIGHBOURS]
    yield labels[nearest].mean(axis=1) > 0.5
    yield from _both_ssvms(train, labels, test, seed)
    isomap = LandmarkIsomap(PAPER.neighbours, PAPER.dimensions, PAPER.landmarks, seed)
    train, test = isomap.fit_transform(train), isomap.transform(test)
    yield KNeighborsClassifier(_NEIGHBOURS_REDUCED).fit(train, labels).predict(test)
    yield from _both_ssvms(train, labels, test, seed)


def _both_ssvms(train: Floats, labels: Labels, test: Floats, seed: int) -> Iterator[Labels]:
    mean, spread = train.mean(axis=0), max(float(np.sqrt(train.var(axis=0).sum())), 1e-9)
    train, test = (train - mean) / spread, (test - mean) / spread
    for ssvm in (
        SSVM(PAPER.nu, "linear", tol=1e-4),
        SSVM(PAPER.nu, "rbf", PAPER.sharpness, PAPER.centres, tol=1e-4, random_state=seed),
    ):
        yield ssvm.fit(train, labels).predict(test)


def symmetric_kl(these: Floats, those: Floats) -> Floats:
    """Σ (p − q)(log p − log q) between every pair of rows."""
    p, q = ((s + _KL_FLOOR) / (s + _KL_FLOOR).sum(axis=1, keepdims=True) for s in (these, those))
    log_p, log_q = np.log(p), np.log(q)
    own = (p * log_p).sum(axis=1)[:, None] + (q * log_q).sum(axis=1)
    divergence: Floats = own - p @ log_q.T - log_p @ q.T
    return divergence


def _planes(traces: _Traces, seed: int) -> Figures:
    isomap = LandmarkIsomap(PAPER.neighbours, 2, random_state=seed, n_landmarks=PAPER.landmarks)
    return {
        "kinds": [(e.family or "bot") if e.is_bot else "human" for e in traces.entries],
        "isomap": isomap.fit_transform(traces.shares).round(4).tolist(),
        "pca": PCA(2, svd_solver="full").fit_transform(traces.shares).round(4).tolist(),
    }
