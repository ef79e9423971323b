"""Streams held-out people and bots past models that never saw them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from q2sentry.detectors.movement import Model, features
from q2sentry.detectors.movement.blocks import cut_track
from q2sentry.events import Track
from q2sentry.training import AS_RECORDED
from q2sentry.training.data.corpus import LabelledTrack, by_group, deal, random_for
from q2sentry.training.evaluate import disguises
from q2sentry.training.evaluate.perturbations import BOT_PERTURBATIONS, PERTURBATIONS
from q2sentry.training.evaluate.streaming import Showing, stream
from q2sentry.training.simulate import splicing
from q2sentry.training.simulate import variations as vary
from q2sentry.training.simulate.mixtures import Variation

# `known` bots are of families that the model was trained on; `unknown` bots are not, and
# nor are `client` bots, which connect as clients.
Kind = Literal["people", "known", "unknown", "client", "disguised", "part_time", "loop"]
FOLDS = 5
DISGUISED_S, PART_TIME_S = 300, 120
_BEFORE_THE_BOT_S, _LEAST_BEFORE_S, _LAP_S = 480, 240, 60


def _loop(track: Track, _: Generator) -> Track:
    return splicing.looped(track, _LAP_S, DISGUISED_S)


def _noisy_loop(track: Track, rng: Generator) -> Track:
    return vary.blurred(vary.shaky(_loop(track, rng), rng, 1.5), rng, 1.5)


_LOOPS = {"a minute in a loop": _loop, "the same, with noise": _noisy_loop}


@dataclass(frozen=True)
class Fold:
    name: str
    counted: tuple[LabelledTrack, ...]
    held_out: frozenset[str]  # Groups that the model must not see.
    whole_family: bool = False


@dataclass(frozen=True)
class Trial:
    kind: Kind
    entry: LabelledTrack  # For a person's tracks in a row, the first.
    condition: str
    showing: Showing
    # Set on the one stream of all that a person played, and on a client bot's.
    active_s: float | None = None
    bot_from_s: float = 0.0


def plan_folds(entries: Sequence[LabelledTrack], seed: int) -> list[Fold]:
    """Five that each hold out some people and some maps or bot games, and one for each family."""
    people, bots = [e for e in entries if not e.is_bot], [e for e in entries if e.is_bot]
    families = _several({entry.family for entry in bots})
    # There are few, on few maps. They count only with their whole family left out.
    clients = [entry for entry in bots if families and len(entry.track.commands)]
    others = [entry for entry in bots if entry not in clients]

    def dealt(
        side: list[LabelledTrack], key: Callable[[LabelledTrack], str]
    ) -> list[list[LabelledTrack]]:
        return [
            [e for e in side if key(e) in some] for some in deal([*map(key, side)], FOLDS, seed)
        ]

    def fold(name: str, counted: list[LabelledTrack], *, whole_family: bool = False) -> Fold:
        maps = {e.map for e in counted if e.is_bot and by_map and not whole_family}
        held_out = [*counted, *(entry for entry in clients if entry.map in maps)]
        return Fold(name, tuple(counted), frozenset(e.group for e in held_out), whole_family)

    by_map = bots_split_by(entries) == "map"
    sides = dealt(people, lambda e: e.group), dealt(others, lambda e: e.map if by_map else e.group)
    folds = [
        fold(f"fold {number}", [*some, *more])
        for number, (some, more) in enumerate(itertools.zip_longest(*sides, fillvalue=()), 1)
    ]
    return folds + [
        fold(family, [entry for entry in bots if entry.family == family], whole_family=True)
        for family in families
    ]


def bots_split_by(entries: Sequence[LabelledTrack]) -> str:
    return "map" if _several({entry.map for entry in entries if entry.is_bot}) else "bot game"


def _several(names: set[str]) -> list[str]:
    """The maps or families to split by. None where a bot lacks one, or all share one."""
    return sorted(names) if len(names) > 1 and "" not in names else []


def run_fold(fold: Fold, model: Model, seed: int) -> list[Trial]:
    def trials(
        kind: Kind,
        entries: Sequence[LabelledTrack],
        conditions: Mapping[str, Variation],
        first_s: float = np.inf,
    ) -> Iterator[Trial]:
        # Tracks of like length go side by side.
        entries = sorted(entries, key=lambda entry: len(entry.track.ticks))
        cases = list(itertools.product(entries, conditions))
        tracks = (
            conditions[name](
                splicing.live_part(e.track, 0, first_s), random_for(f"{e.track.name} {name}", seed)
            )
            for e, name in cases
        )
        for (entry, condition), showing in zip(cases, stream(model, tracks), strict=True):
            yield Trial(kind, entry, condition, showing)

    plain: dict[str, Variation] = {AS_RECORDED: lambda track, _: track}
    people, bots = ([e for e in fold.counted if e.is_bot == side] for side in (False, True))
    if fold.whole_family:
        inside = [entry for entry in bots if not len(entry.track.commands)]
        return [*trials("unknown", inside, plain), *_clients(bots, model)]
    free = [entry for entry in bots if not entry.stuck]
    long_enough = [entry for entry in people if splicing.live_s(entry.track) >= _LAP_S]
    return [
        *trials("people", people, plain | PERTURBATIONS),
        *_in_a_row(people, model),
        *trials("known", bots, plain),
        *trials(
            "known", free, {name: PERTURBATIONS[name] for name in BOT_PERTURBATIONS}, DISGUISED_S
        ),
        *trials("disguised", free, disguises.SINGLE | disguises.STACKED, DISGUISED_S),
        *trials("loop", long_enough, _LOOPS),
        *_part_time(people, free, model),
    ]


def _wholes(people: Sequence[LabelledTrack]) -> list[tuple[LabelledTrack, Track]]:
    return [
        (members[0], splicing.joined([entry.track for entry in members]))
        for members in by_group(people).values()
    ]


def _in_a_row(people: Sequence[LabelledTrack], model: Model) -> Iterator[Trial]:
    wholes = _wholes(people)
    showings = stream(model, (whole for _, whole in wholes))
    for (entry, whole), showing in zip(wholes, showings, strict=True):
        yield Trial("people", entry, AS_RECORDED, showing, _active_s(whole))


def _clients(bots: Sequence[LabelledTrack], model: Model) -> Iterator[Trial]:
    clients = [entry for entry in bots if len(entry.track.commands)]
    showings = stream(model, (entry.track for entry in clients), commands=True)
    for entry, showing in zip(clients, showings, strict=True):
        yield Trial("client", entry, AS_RECORDED, showing, _active_s(entry.track))


def _part_time(
    people: Sequence[LabelledTrack], bots: Sequence[LabelledTrack], model: Model
) -> Iterator[Trial]:
    lengths = ((whole, splicing.live_s(whole)) for _, whole in _wholes(people))
    hosts = [(whole, min(s, _BEFORE_THE_BOT_S)) for whole, s in lengths if s >= _LEAST_BEFORE_S]
    cases = list(zip(bots, itertools.cycle(hosts), strict=False))
    tracks = (splicing.part_time(host, e.track, s, PART_TIME_S) for e, (host, s) in cases)
    for (entry, (_, before_s)), showing in zip(cases, stream(model, tracks), strict=True):
        yield Trial("part_time", entry, "two minutes after a person", showing, bot_from_s=before_s)


def _active_s(track: Track) -> float:
    """Seconds of live play with a step of at least one unit."""
    counts = features.count_blocks(cut_track(track.ticks, track.samples))
    return float(counts[:, features.SPANS["step_size"]][:, 1:].sum() / 10)
