"""Each player's last 700 s of live play and its histograms."""

import numpy as np

from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, CHANNELS, WINDOW_BLOCKS, Packed
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.opinion import OPINION
from q2sentry.detectors.movement.repeats import REPEATS
from q2sentry.detectors.movement.verdict import STANDING
from q2sentry.detectors.rows import grown
from q2sentry.events import Rows

# Times are counted in blocks, and 0 means never.
PLAYER = np.dtype(
    [
        ("blocks", "<i8"),
        ("fresh_from", "<i8"),  # The blocks before this one hold an earlier connection's play.
        ("flagged_at", "<i8"),
        ("earned_at", "<i8"),
        ("score", "<f8"),
        ("feed_loss", "<f8"),
        ("model", "<u4"),  # A hash of the model that scored last.
        ("shown", "u1"),  # The outcome that the verdict reports.
        ("whole", STANDING),
        ("fresh", STANDING),
        ("opinion", OPINION),
        ("repeats", REPEATS),
    ]
)

_BLOCK = (BLOCK_SAMPLES, CHANNELS)
_NO_BLOCKS = np.zeros((0, *_BLOCK), np.int16)


class Windows:
    """Small state is in shared arrays. Each ring is its own, so growing never copies one."""

    def __init__(self) -> None:
        self.players = np.zeros(0, PLAYER)
        self.counts = np.zeros((0, features.WIDTH), np.uint16)
        self.fresh_counts = np.zeros((0, features.WIDTH), np.uint16)
        self.scores = np.zeros((0, WINDOW_BLOCKS), np.float32)
        self._rings: list[Packed] = []

    def open(self, row: int) -> None:
        self.players, self.scores = grown(self.players, row), grown(self.scores, row)
        self.counts, self.fresh_counts = grown(self.counts, row), grown(self.fresh_counts, row)
        self._rings += [_NO_BLOCKS] * (row + 1 - len(self._rings))
        self.players[row] = self.counts[row] = self.fresh_counts[row] = 0
        self.players["score"][row] = self.scores[row] = np.nan
        self._rings[row] = _NO_BLOCKS

    def push(self, rows: Rows, blocks: Packed) -> Counts:
        """Adds a block to each of these distinct rows, in place of its oldest, and counts it."""
        ages = self.players["blocks"][rows]
        replaced = np.empty_like(blocks)
        for index, (row, age) in enumerate(zip(rows.tolist(), ages.tolist(), strict=True)):
            if age == 0:
                self._rings[row] = np.empty((WINDOW_BLOCKS, *_BLOCK), np.int16)
            ring, place = self._rings[row], age % WINDOW_BLOCKS
            replaced[index] = ring[place]
            ring[place] = blocks[index]
        full = ages >= WINDOW_BLOCKS
        both = features.count_blocks(np.concatenate([blocks, replaced[full]]))
        newest, leaving = np.split(both, [len(rows)])
        self.counts[rows] += newest
        self.counts[rows[full]] -= leaving
        self.players["blocks"][rows] = ages + 1
        return newest

    def ages(self, row: int) -> range:
        """The numbers of the blocks in the window, oldest first."""
        blocks = int(self.players["blocks"][row])
        return range(max(0, blocks - WINDOW_BLOCKS), blocks)

    def packed(self, row: int, first_block: int = 0) -> Packed:
        ages = self.ages(row)
        places = np.arange(max(ages.start, first_block), ages.stop) % WINDOW_BLOCKS
        return self._rings[row].take(places, axis=0).reshape(-1, CHANNELS)

    def own_blocks(self, row: int, most: int = WINDOW_BLOCKS) -> Packed:
        """The last so many, as far as the present connection played them."""
        blocks, fresh_from, *_ = self.players.item(row)
        return self.packed(row, max(fresh_from, blocks - most)).reshape(-1, *_BLOCK)

    def refill(self, row: int, packed: Packed) -> None:
        """Puts back the blocks of a row whose state has been restored."""
        if len(packed):
            self._rings[row] = np.empty((WINDOW_BLOCKS, *_BLOCK), np.int16)
            self._rings[row][np.array(self.ages(row)) % WINDOW_BLOCKS] = packed.reshape(-1, *_BLOCK)
