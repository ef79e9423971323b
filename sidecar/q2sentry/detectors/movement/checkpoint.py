"""Saves a window in chunks, so that a checkpoint writes only the play since the last one.

A chunk is a header, the row's small state, and a stretch of its packed samples.
"""

import struct
from collections.abc import Sequence

import numpy as np

from q2sentry.base.codec import Framing
from q2sentry.detectors.movement import features
from q2sentry.detectors.movement.blocks import BLOCK_SAMPLES, CHANNELS, WINDOW_BLOCKS, Packed
from q2sentry.detectors.movement.verdict import Outcome
from q2sentry.detectors.movement.window import PLAYER, Windows

# How far back from a row's newest sample its window and unfinished block can reach.
WINDOW_SAMPLES = (WINDOW_BLOCKS + 1) * BLOCK_SAMPLES

_FRAMING = Framing(b"Q2SW", 2, "a saved window")
_STATE = np.dtype(
    [
        ("start", "<i8"),  # How many live samples came before this chunk's first.
        ("player", PLAYER),
        ("counts", "<u2", (2, features.WIDTH)),
        ("scores", "<f4", WINDOW_BLOCKS),
    ]
)


def export(windows: Windows, row: int, pending: Packed, since: int) -> bytes:
    ages = windows.ages(row)
    # From the start of a block: a little overlap is cheaper than cutting.
    first_block = min(max(ages.start, since // BLOCK_SAMPLES), ages.stop)
    tables = (windows.players, windows.counts, windows.fresh_counts, windows.scores)
    body = b"".join(
        [
            struct.pack("<q", first_block * BLOCK_SAMPLES),
            *(table[row : row + 1].tobytes() for table in tables),
            windows.packed(row, first_block).tobytes(),
            pending.tobytes(),
        ]
    )
    return _FRAMING.seal(body)


def restore(windows: Windows, row: int, blobs: Sequence[bytes]) -> Packed:
    """Opens the row and returns its unfinished block. On an error, nothing has changed."""
    chunks = [_read(blob) for blob in blobs]
    _FRAMING.require(len(chunks) > 0, "it is empty")
    state, newest = chunks[-1]
    blocks, end = int(state["player"]["blocks"]), int(state["start"]) + len(newest)
    sound = blocks == end // BLOCK_SAMPLES >= 0 and state["player"]["shown"] <= max(Outcome)
    _FRAMING.require(sound, "its parts do not fit together")

    origin = reached = max(0, blocks - WINDOW_BLOCKS) * BLOCK_SAMPLES
    packed = np.empty((end - origin, CHANNELS), np.int16)
    for chunk_state, samples in chunks:
        start = int(chunk_state["start"])
        _FRAMING.require(
            start <= reached and start + len(samples) <= end, "a part is missing or misplaced"
        )
        new = samples[reached - start :]
        packed[reached - origin :][: len(new)] = new
        reached += len(new)

    windows.open(row)
    windows.players[row], windows.scores[row] = state["player"], state["scores"]
    windows.counts[row], windows.fresh_counts[row] = state["counts"]
    whole = blocks * BLOCK_SAMPLES - origin
    windows.refill(row, packed[:whole])
    return packed[whole:]


def _read(blob: bytes) -> tuple[np.void, Packed]:
    body = _FRAMING.open(blob)
    rest = len(body) - _STATE.itemsize
    _FRAMING.require(rest >= 0 and rest % (2 * CHANNELS) == 0, "its length is wrong")
    samples = np.frombuffer(body[_STATE.itemsize :], "<i2").reshape(-1, CHANNELS)
    return np.frombuffer(body, _STATE, 1)[0], samples
