"""Judges the movement of many players. It has no clock, file or socket."""

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.movement import checkpoint, features, habits
from q2sentry.detectors.movement.blocks import (
    BLOCK_SAMPLES,
    BLOCK_SECONDS,
    CHANNELS,
    WINDOW_BLOCKS,
    BlockCutter,
    Packed,
)
from q2sentry.detectors.movement.features import Counts
from q2sentry.detectors.movement.laps import LOOK_BACK_BLOCKS, on_another_lap
from q2sentry.detectors.movement.model import Assessment, Model
from q2sentry.detectors.movement.opinion import RECENT_BLOCKS
from q2sentry.detectors.movement.recent import RecentCounts
from q2sentry.detectors.movement.repeats import follow_repeats
from q2sentry.detectors.movement.verdict import (
    POOR_FEED_LOSS,
    REASONS,
    WORDS,
    Outcome,
    Scoring,
    Verdict,
    Word,
    advance,
    lost_samples,
    recent_loss,
)
from q2sentry.detectors.movement.window import Windows
from q2sentry.detectors.rows import runs
from q2sentry.detectors.state import Chunk, History
from q2sentry.events import TICKS_PER_SECOND, Rows, Samples, Ticks

SHORT_BLOCKS = 12
_ROWS_AT_ONCE = 512  # Keeps the temporary arrays in the processor's cache.


class OwnPlay(NamedTuple):
    """What the present connection has played."""

    blocks: range
    outcome: Outcome


class MovementJudge(History):
    """The caller gives each player a small integer row, and opens it before use."""

    lasts = "visit"

    def __init__(self, model: Model) -> None:
        self._cutter = BlockCutter()
        self._windows = Windows()
        self.scored: Rows = np.zeros(0, np.intp)  # By the last batch.
        self.swap_model(model)

    def swap_model(self, model: Model) -> None:
        """Windows count the histograms of every model, so the next scoring just uses this one."""
        self.model = model
        self._model_hash = zlib.crc32(model.identity.encode())
        rows = len(self._windows.players)
        self._short = RecentCounts(SHORT_BLOCKS, model.bins_read, features.count_blocks, rows)
        self._habits = RecentCounts(RECENT_BLOCKS, habits.WIDTH, habits.count_habits, rows)

    def open(self, row: int) -> None:
        """Clears the row for a new player, and frees the window that it held."""
        self._cutter.open(row)
        self._windows.open(row)
        self._forget_recent(row)

    def resume(self, row: int) -> None:
        """The player is back on a new connection. A flag stays, but must be earned again."""
        pending = self._cutter.pending(row)
        self._cutter.open(row, pending)
        player = self._windows.players[row]
        player["fresh_from"] = player["blocks"] + (len(pending) > 0)
        player["earned_at"], player["fresh"] = 0, (Outcome.TOO_LITTLE, 0)
        player["repeats"] = player["opinion"]["total"] = player["opinion"]["flagged"] = 0
        self._windows.fresh_counts[row] = 0
        self._forget_recent(row)

    def observe(self, rows: Rows, ticks: Ticks, samples: Samples) -> tuple[list[int], list[int]]:
        """Returns the rows that were scored, and those whose word or `earned` has changed."""
        rows, blocks = self._cutter.cut(
            np.asarray(rows, np.intp), np.asarray(ticks, np.int64), samples
        )
        if not len(rows):
            self.scored = rows
            return [], []
        firsts, sizes = runs(rows)
        self.scored = owners = rows[firsts]
        before = self._outcomes(owners)
        for turn in range(sizes.max()):
            due = firsts[sizes > turn] + turn
            for start in range(0, len(due), _ROWS_AT_ONCE):
                chosen = due[start : start + _ROWS_AT_ONCE]
                self._score(rows[chosen], blocks[chosen])
        return owners.tolist(), owners[self._outcomes(owners) != before].tolist()

    def verdict(self, row: int) -> Verdict:
        player = self._windows.players.item(row)
        blocks, _, flagged_at, earned_at, score, feed_loss, _, shown, *_ = player
        pending = self._cutter.filled(row)
        live = blocks * BLOCK_SAMPLES + pending
        reason = REASONS[shown]
        if shown == Outcome.BOT and not earned_at:
            reason = "moved like a bot on an earlier connection; not yet confirmed on fresh play"
        return Verdict(
            WORDS[shown],
            reason,
            None if math.isnan(score) else score,
            live / TICKS_PER_SECOND,
            float(flagged_at * BLOCK_SECONDS) if flagged_at else None,
            min(live, WINDOW_BLOCKS * BLOCK_SAMPLES) / TICKS_PER_SECOND,
            round(feed_loss, 3),
            earned_at > 0,
        )

    def words(self, rows: Sequence[int]) -> list[Word]:
        """Just the `verdict` of each row, at a fraction of the cost."""
        return [WORDS[shown] for shown in self._windows.players["shown"].take(rows).tolist()]

    def counts(self, rows: Sequence[int]) -> features.Counts:
        return self._windows.counts.take(rows, axis=0)

    def outcome(self, row: int) -> Outcome:
        return Outcome(self._windows.players["shown"].item(row))

    def own_play(self, row: int) -> OwnPlay:
        player = self._windows.players[row]
        blocks = range(int(player["fresh_from"]), int(player["blocks"]))
        return OwnPlay(blocks, Outcome(int(player["fresh"]["outcome"])))

    @property
    def states(self) -> NDArray[np.void]:
        """Each row's `PLAYER`, for the detectors that report on `opinion` and `repeats`."""
        return self._windows.players

    def blocks(self, row: int, first: int) -> Packed:
        """A copy of those in the window, from that one on."""
        return self._windows.packed(row, first).reshape(-1, BLOCK_SAMPLES, CHANNELS)

    def window(self, row: int) -> Packed:
        """A copy of the play behind the verdict, and of what has come in since."""
        return np.concatenate([self._windows.packed(row), self._cutter.pending(row)])

    def scores(self, row: int) -> list[list[float]]:
        """Each scoring within the window, as [live seconds, score]."""
        return [
            [(age + 1) * BLOCK_SECONDS, round(score, 3)]
            for age in self._windows.ages(row)
            if not math.isnan(score := self._windows.scores.item(row, age % WINDOW_BLOCKS))
        ]

    def live_samples(self, row: int) -> int:
        return int(self._windows.players["blocks"][row]) * BLOCK_SAMPLES + self._cutter.filled(row)

    def chunk(self, row: int, since: int) -> Chunk | None:
        # Also with no new play: a reconnect changes the state that the newest chunk holds.
        if not (live := self.live_samples(row)):
            return None
        samples = min(live - since, WINDOW_BLOCKS * BLOCK_SAMPLES)
        table = CHANNELS, 2 * CHANNELS * samples
        return Chunk(self.export_row(row, since), live, live - checkpoint.WINDOW_SAMPLES, table)

    def restore_chunks(self, row: int, chunks: Sequence[bytes]) -> None:
        self.import_row(row, chunks)

    def export_row(self, row: int, since: int = 0) -> bytes:
        """The row's state, with the window's samples from that `live_samples` count on."""
        return checkpoint.export(self._windows, row, self._cutter.pending(row), since)

    def import_row(self, row: int, blobs: Sequence[bytes] | bytes) -> None:
        """Opens the row from its exports, oldest first. Ticks may then restart from anything."""
        chunks = [blobs] if isinstance(blobs, bytes) else blobs
        self._cutter.open(row, checkpoint.restore(self._windows, row, chunks))
        self._forget_recent(row)

    def _forget_recent(self, row: int) -> None:
        self._short.forget(row)
        self._habits.forget(row)

    def _outcomes(self, rows: Rows) -> NDArray[np.int64]:
        players = self._windows.players
        word = np.maximum(players["shown"][rows], Outcome.HUMAN - 1).astype(np.int64)
        outcomes: NDArray[np.int64] = 2 * word + (players["earned_at"][rows] > 0)
        return outcomes

    def _score(self, rows: Rows, blocks: Packed) -> None:
        windows, model = self._windows, self.model
        newest = windows.push(rows, blocks)
        players = windows.players.take(rows)
        age = players["blocks"]
        loss = recent_loss(players["feed_loss"], lost_samples(blocks), age - 1)
        same_model = players["model"] == self._model_hash

        fresh_blocks = age - players["fresh_from"]
        short = self._assess_short(rows, age, newest, fresh_blocks)
        self._follow_own_play(rows, players, blocks, (fresh_blocks > 0) & (loss <= POOR_FEED_LOSS))

        counts = windows.counts[rows]
        window_s = np.minimum(age, WINDOW_BLOCKS) * float(BLOCK_SECONDS)
        scoring = Scoring(model.assess(counts).or_higher(short), counts, newest, window_s, loss)
        players["whole"] = advance(players["whole"], scoring, model.rules, same_model=same_model)

        # Until an earlier connection's play has left the window, fresh play is judged apart too.
        mixed = (players["fresh_from"] > 0) & (fresh_blocks < WINDOW_BLOCKS)
        unmixed = advance(players["fresh"], scoring, model.rules, same_model=same_model)
        players["fresh"][~mixed] = unmixed[~mixed]
        if (apart := mixed & (fresh_blocks > 0)).any():
            windows.fresh_counts[rows[apart]] += newest[apart]
            counts, fresh_s = windows.fresh_counts[rows[apart]], fresh_blocks[apart] * BLOCK_SECONDS
            assessment = model.assess(counts).or_higher(short[apart])
            fresh = Scoring(assessment, counts, newest[apart], fresh_s, loss[apart])
            players["fresh"][apart] = advance(
                players["fresh"][apart], fresh, model.rules, same_model=same_model[apart]
            )

        whole, own = players["whole"]["outcome"], players["fresh"]["outcome"]
        changed_hands = (whole == Outcome.BOT) & (own == Outcome.HUMAN)
        shown = np.where(changed_hands, Outcome.CHANGED_HANDS, whole)
        if model.opinion:  # "Human" is a claim too, and takes both opinions.
            clear = model.opinion.clears(players["opinion"], players["shown"] == Outcome.HUMAN)
            shown[(shown == Outcome.HUMAN) & ~clear] = Outcome.UNFAMILIAR
        players["shown"] = shown
        flagged = players["shown"] == Outcome.BOT
        for since, holds in (
            ("flagged_at", flagged),
            ("earned_at", flagged & (own == Outcome.BOT)),
        ):
            players[since] = np.where(holds & (players[since] == 0), age, players[since])
        players["earned_at"][~flagged | (own != Outcome.BOT)] = 0
        players["score"], players["feed_loss"] = scoring.assessment.score, loss
        players["model"] = self._model_hash
        windows.players.put(rows, players)
        windows.scores[rows, (age - 1) % WINDOW_BLOCKS] = players["score"]

    def _assess_short(
        self, rows: Rows, ages: NDArray[np.int64], newest: Counts, fresh_blocks: NDArray[np.int64]
    ) -> Assessment:
        """The last minute, once this connection has played longer. Else nothing is scored."""
        counts = np.zeros_like(newest[:, : self.model.bins_read])
        if self.model.short_margin is not None and (due := fresh_blocks > SHORT_BLOCKS).any():
            own_blocks = self._windows.own_blocks
            counts[due] = self._short.push(rows[due], ages[due], newest[due], own_blocks)
        return self.model.assess_short(counts)

    def _follow_own_play(
        self, rows: Rows, players: NDArray[np.void], blocks: Packed, sound: NDArray[np.bool]
    ) -> None:
        """Takes the second opinion and looks for loops, where the new block is `sound`."""
        own_blocks, opinion = self._windows.own_blocks, self.model.opinion
        for row in rows[~sound].tolist():
            self._habits.forget(row)
        rows, blocks, some = rows[sound], blocks[sound], players[sound]
        if opinion and len(rows):
            newest = habits.count_habits(blocks)
            recent = self._habits.push(rows, some["blocks"], newest, own_blocks)
            opinion.advance(
                some["opinion"],
                newest,
                recent,
                some["blocks"],
                lambda at: on_another_lap(own_blocks(rows[at], LOOK_BACK_BLOCKS)),
            )
        follow_repeats(some["repeats"], blocks, some["blocks"], lambda at: own_blocks(rows[at]))
        players[sound] = some
        if not opinion:
            players["opinion"] = 0
