"""Streams held-out people and bots past models that never saw them."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from q2sentry.detectors.movement import Model, features
from q2sentry.detectors.movement.blocks import cut_track
from q2sentry.events import Track
from q2sentry.training.corpus import LabelledTrack, by_group
from q2sentry.training.fitting import deal
from q2sentry.training.streaming import BOT_PERTURBATIONS, PERTURBATIONS, Outcome, joined, stream

Kind = Literal["people", "known", "unknown"]
AS_RECORDED = "as recorded"
_GAME_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """`known` bots are of families that the model was trained on; `unknown` bots are not."""

    kind: Kind
    name: str
    held_out: frozenset[str]  # Groups that the model must not see.
    counted: tuple[LabelledTrack, ...]


@dataclass(frozen=True)
class Trial:
    kind: Kind
    entry: LabelledTrack  # For a person's tracks in a row, the first.
    condition: str
    outcome: Outcome
    threshold: float
    # Set on the one stream of all that a person played.
    active_s: float | None = None


def plan_folds(entries: Sequence[LabelledTrack], people_folds: int | None, seed: int) -> list[Fold]:
    people, bots = [e for e in entries if not e.is_bot], [e for e in entries if e.is_bot]

    def by_groups(kind: Kind, side: list[LabelledTrack], folds: int) -> list[Fold]:
        dealt = deal([entry.group for entry in side], folds, seed)
        return [
            Fold(kind, groups[0], frozenset(groups), tuple(e for e in side if e.group in groups))
            for groups in dealt
        ]

    def by_value(kind: Kind, value: Callable[[LabelledTrack], str]) -> list[Fold]:
        names = sorted({value(entry) for entry in bots})
        if len(names) < 2 or "" in names:
            return []
        return [
            Fold(
                kind,
                name,
                frozenset(entry.group for entry in entries if value(entry) == name),
                tuple(entry for entry in bots if value(entry) == name),
            )
            for name in names
        ]

    return [
        *by_groups("people", people, people_folds or len(people)),
        *(by_value("known", lambda entry: entry.map) or by_groups("known", bots, _GAME_FOLDS)),
        *by_value("unknown", lambda entry: entry.family),
    ]


def run_fold(fold: Fold, model: Model, seed: int) -> list[Trial]:
    """Each track alone; each person's tracks in a row; and the tracks under perturbations."""
    threshold = model.rules.flag_at

    def trials(entries: Sequence[LabelledTrack], conditions: Sequence[str]) -> list[Trial]:
        cases = [(entry, condition) for entry in entries for condition in conditions]
        outcomes = stream(model, (_under(entry, condition, seed) for entry, condition in cases))
        return [
            Trial(fold.kind, entry, condition, outcome, threshold)
            for (entry, condition), outcome in zip(cases, outcomes, strict=True)
        ]

    extra = {"people": tuple(PERTURBATIONS), "known": BOT_PERTURBATIONS, "unknown": ()}[fold.kind]
    results = trials(fold.counted, [AS_RECORDED, *extra])
    if fold.kind == "people":
        people = list(by_group(fold.counted).values())
        wholes = [joined([entry.track for entry in members]) for members in people]
        for members, whole, outcome in zip(people, wholes, stream(model, wholes), strict=True):
            active = _active_s(whole)
            results.append(Trial(fold.kind, members[0], AS_RECORDED, outcome, threshold, active))
    return results


def _under(entry: LabelledTrack, condition: str, seed: int) -> Track:
    if condition == AS_RECORDED:
        return entry.track
    rng = np.random.default_rng([seed, zlib.crc32(f"{entry.track.name} {condition}".encode())])
    return PERTURBATIONS[condition](entry.track, rng)


def _active_s(track: Track) -> float:
    """Seconds of live play with a step of at least one unit."""
    counts = features.count_blocks(cut_track(track.ticks, track.samples))
    return float(counts[:, features.SPANS["step_size"]][:, 1:].sum() / 10)
