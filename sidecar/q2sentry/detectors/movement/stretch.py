"""Finds the part of a window that a flag is about.

A person can play before a bot is switched on, or take over from one. Their play must not be shown
as the bot's, or be filed as a bot's for training.
"""

import numpy as np

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import Packed
from q2sentry.detectors.movement.model import Model

_PIECE_BLOCKS = 6


def bot_like_end(model: Model, blocks: Packed) -> Packed:
    """The blocks since the last half minute that looks like a person's."""
    return blocks[_start_of_end(model, _piece_scores(model, blocks), len(blocks)) :]


def borne_out(model: Model, blocks: Packed) -> Packed:
    """The same, less a last half minute that must be bot-like: a takeover may hide in it."""
    scores = _piece_scores(model, blocks)
    if not len(scores) or not scores[0] >= model.rules.release_at:
        return blocks[:0]
    return blocks[_start_of_end(model, scores, len(blocks)) : -_PIECE_BLOCKS]


def _piece_scores(model: Model, blocks: Packed) -> np.ndarray:
    """Newest first, and NaN where there is too little movement."""
    if not len(blocks):
        return np.zeros(0)
    newest_first = features.count_blocks(blocks)[::-1]
    starts = np.arange(0, len(blocks), _PIECE_BLOCKS)
    return model.assess(np.add.reduceat(newest_first, starts, dtype=np.uint16)).score


def _start_of_end(model: Model, scores: np.ndarray, blocks: int) -> int:
    human = np.flatnonzero(scores < model.rules.human_at)
    # The piece after a person's may hold the changeover.
    return max(0, blocks - max(int(human[0]) - 1, 1) * _PIECE_BLOCKS) if len(human) else 0
