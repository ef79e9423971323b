"""Fits the second opinion's nets, and sets its thresholds on people whom they have not seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from q2sentry.detectors.model_format import Arrays
from q2sentry.detectors.movement import habits, opinion
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, cut_track
from q2sentry.detectors.movement.geometry import Floats
from q2sentry.detectors.movement.habits import Habits
from q2sentry.detectors.movement.opinion import BOT, NEITHER, PERSON, Opinion, OpinionRules
from q2sentry.events import Track
from q2sentry.training.data.corpus import LabelledTrack, by_group, deal, random_for
from q2sentry.training.fit.examples import Examples, Excerpts, Grouped
from q2sentry.training.simulate import mixtures
from q2sentry.training.simulate.disguises import random_walker

# With fewer people or bot games, the nets would learn those few by heart.
FEWEST_GROUPS = 20

_CLIP_BLOCKS = 8
_CLIPS = {PERSON: 300, BOT: 140, NEITHER: 45}  # From a group with five minutes of play.
_MOST_CLIPS = 60_000
_REAL_SHARE = {PERSON: 0.12, BOT: 0.6, NEITHER: 0}  # Undisguised bots must be flagged soonest.
_VARY = {
    PERSON: mixtures.mixed_for_person,
    BOT: mixtures.mixed_for_bot,
    NEITHER: mixtures.odd_person,
}
_WALKER_SHARE = 0.035
_NETS, _UNITS, _PASSES = 4, 32, 28
_CLIPS_AT_ONCE = 8000
_WINDOW_BLOCKS = (1, 2, 3, 4, 4)  # A connection's first windows are short.
_LEAST_S = 1.0
_DROPPED_SHARE = 0.2  # Of the inputs, so that no few bins can accuse somebody unusual.
_LOWEST_FLAG_AT = 15.0  # So that two blocks alone cannot reach it.
_CLEARANCE = 6.0
_FREAK_SHARE = 0.005
_UNCLEARED_SHARE = 0.01
_LOWEST_HUMAN_AT = 3.0


@dataclass(frozen=True)
class Clips(Grouped):
    """Stretches of 40 s, each counted block by block."""

    counts: Habits
    label: NDArray[np.intp]
    is_varied: NDArray[np.bool]
    group: NDArray[np.str_]


def enough_for_opinion(examples: Examples) -> bool:
    sides = (examples.is_bot, ~examples.is_bot)
    return all(len(set(examples.group[side])) >= FEWEST_GROUPS for side in sides)


def draw_clips(entries: Sequence[LabelledTrack], seed: int, step: Callable[[], None]) -> Clips:
    groups = by_group(entry for entry in entries if not entry.stuck)
    thinning = min(1, _MOST_CLIPS / (len(groups) * _CLIPS[PERSON]))
    rows = []
    for group, members in groups.items():
        excerpts = Excerpts(members)
        for label in [BOT] if members[0].is_bot else [PERSON, NEITHER]:
            rng = random_for(group + " with odd input" * (label == NEITHER), seed)
            drawn = _draw(excerpts, label, round(_CLIPS[label] * excerpts.weight * thinning), rng)
            rows += [(counts, label, is_varied, group) for counts, is_varied in drawn]
        step()
    rng = np.random.default_rng(seed)
    for _ in range(round(_WALKER_SHARE * len(rows))):
        rows.append((_counted(random_walker(rng, _CLIP_BLOCKS * BLOCK_SAMPLES)), NEITHER, True, ""))
    return Clips(*map(np.array, zip(*rows, strict=True)))


def _draw(
    excerpts: Excerpts, label: int, count: int, rng: Generator
) -> Iterator[tuple[Habits, bool]]:
    for _ in range(count):
        clip = excerpts.cut(excerpts.choose(rng), _CLIP_BLOCKS, rng)
        is_varied = rng.random() > _REAL_SHARE[label]
        yield _counted(_VARY[label](clip, rng) if is_varied else clip), is_varied


def _counted(track: Track) -> Habits:
    blocks = cut_track(track.ticks, track.samples)[:_CLIP_BLOCKS]
    counts = np.zeros((_CLIP_BLOCKS, habits.WIDTH), np.uint8)
    counts[: len(blocks)] = habits.count_habits(blocks)
    return counts


def fit_opinion(clips: Clips, seed: int) -> Opinion:
    """Each net is fitted without a quarter of the people, who then set the thresholds.

    The model is the nets' mean, which is steadier than any one of them, so it has extra margin.
    """
    folds = deal(clips.group[clips.label == PERSON].tolist(), _NETS, seed)
    held_out = [np.isin(clips.group, people) for people in folds]
    nets = _fit_nets(clips, held_out, np.random.default_rng(seed))
    peaks, likeness = np.zeros((2, len(clips.label)))
    for net, held in zip(nets, held_out, strict=True):
        totals, person = Opinion(OpinionRules(np.inf, 0), net).follow(clips.counts[held])
        moved_s = opinion.seconds(clips.counts[held])
        peaks[held] = totals.max(axis=1)
        likeness[held] = (person * moved_s).sum(axis=1) / np.maximum(moved_s.sum(axis=1), 1)

    people_clips = clips.label == PERSON
    real = people_clips & ~clips.is_varied
    # Every real clip counts. The worst few variations stack extremes that no person has.
    highest = max(peaks[real].max(), np.quantile(peaks[people_clips], 1 - _FREAK_SHARE))
    active = real & (opinion.seconds(clips.counts).sum(axis=1) >= 10)
    rules = OpinionRules(
        flag_at=round(max(_LOWEST_FLAG_AT, float(highest) + _CLEARANCE), 1),
        human_at=round(
            max(_LOWEST_HUMAN_AT, float(np.quantile(likeness[active], _UNCLEARED_SHARE))), 1
        ),
    )
    return Opinion(rules, _mean_of(nets))


def _fit_nets(clips: Clips, held_out: Sequence[NDArray[np.bool]], rng: Generator) -> list[Arrays]:
    """Side by side, since making the inputs costs as much as learning from them."""
    sample = opinion.inputs(opinion.summed(clips.counts[::4, : opinion.RECENT_BLOCKS]))
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 0.03 * opinion.INPUT_STEPS
    nets = [
        MLPClassifier(
            (_UNITS,),
            alpha=0.03,
            batch_size=512,
            learning_rate_init=4e-3,
            shuffle=False,
            random_state=int(rng.integers(2**31)),
        )
        for _ in held_out
    ]
    histories: list[list[list[Floats]]] = [[] for _ in nets]
    count = len(clips.label)
    for _ in range(_PASSES):
        for some in np.array_split(rng.permutation(count), max(1, count // _CLIPS_AT_ONCE)):
            rows, scaled = _draw_inputs(clips, some, rng)
            scaled -= mean
            scaled /= spread * (1 - _DROPPED_SHARE)
            scaled *= rng.integers(256, size=scaled.shape, dtype=np.uint8) >= 256 * _DROPPED_SHARE
            for net, held in zip(nets, held_out, strict=True):
                seen = ~held[rows]
                net.partial_fit(
                    scaled[seen], clips.label[rows[seen]], classes=[PERSON, BOT, NEITHER]
                )
        for net, history in zip(nets, histories, strict=True):
            history.append([weights.astype(float) for weights in net.coefs_ + net.intercepts_])
    return [_as_arrays(history, mean, spread) for history in histories]


def _draw_inputs(
    clips: Clips, rows: NDArray[np.intp], rng: Generator
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """One window from each of these clips, and the clips whose window has enough movement."""
    sizes = rng.choice(_WINDOW_BLOCKS, len(rows))
    starts = rng.integers(_CLIP_BLOCKS - sizes + 1)
    windows = clips.counts[rows, starts]
    for block in range(1, sizes.max()):
        longer = sizes > block
        windows[longer] += clips.counts[rows[longer], starts[longer] + block]
    usable = opinion.seconds(windows) >= _LEAST_S
    return rows[usable], opinion.inputs(windows[usable])


def _as_arrays(history: Sequence[Sequence[Floats]], mean: Floats, spread: Floats) -> Arrays:
    """A net that takes unscaled inputs, from its weights after each pass."""
    # The mean of the later passes is steadier than the last one.
    first, second, offsets, biases = (
        np.mean(passes, axis=0) for passes in zip(*history[_PASSES // 2 :], strict=True)
    )
    first /= spread[:, None]
    scales = np.abs(first).max(axis=0) / opinion.WEIGHT_STEPS + 1e-12
    whole = np.rint(first / scales)
    return {
        "net_first": whole.astype(np.int16),
        "net_scales": scales,
        "net_offsets": offsets - mean @ (whole * scales),
        "net_second": second.T,
        "net_biases": biases,
    }


def _mean_of(nets: Sequence[Arrays]) -> Arrays:
    """One wider net that gives the mean of their outputs."""
    wide = {name: np.concatenate([net[name] for net in nets], axis=-1) for name in nets[0]}
    biases = np.mean([net["net_biases"] for net in nets], axis=0)
    return wide | {"net_second": wide["net_second"] / len(nets), "net_biases": biases}
