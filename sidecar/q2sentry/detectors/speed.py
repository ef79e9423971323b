"""Finds players who claim more movement time than has passed.

Each player has a balance: the time that their commands claimed, less the time that passed. Lag
only delays commands, so it runs up a credit that the catch-up then spends, however much later. The
frame rate changes how time is cut into commands, not its sum. A fast clock runs up a debt.

So does clicking in Yamagi, which is forgiven. A press of `+attack` or `+use` sends a command at
once, with the time since the last regular one. The next regular one claims that time again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.detectors.rows import rounds, tick_keys
from q2sentry.detectors.state import Numbers, Objects
from q2sentry.events import ATTACK, TICKS_PER_SECOND, Rows, State, Ticks
from q2sentry.evidence.parts import Comparison, Evidence, Moments, Sentence

TICK_MS = 1000 // TICKS_PER_SECOND
LIMIT_MS = 3000
_SLACK_MS = 10  # The debt that each tick of play pays off. It forgives a clock a tenth too fast.
_FIRST_CREDIT_MS = 1000  # Commands may be late already when the first one is seen.
_MAX_CREDIT_MS = 30_000
# Debt beyond this in one tick is a burst. The two largest are left out, since a server that hangs
# makes one of everybody's queued commands.
_STEADY_DEBT_MS = 500
_LONG_LOSS_TICKS = 10
_TICKS_TO_CLEAR = 30 * TICKS_PER_SECOND
_TICKS_TO_DOUBT = 60 * TICKS_PER_SECOND

_FORCING_BUTTONS = ATTACK | 2  # And use.
_LEAST_FRAME_MS = 2  # Regular commands differ by 1 ms through rounding alone.
_FORCED_PER_SHOWN = 3  # A press does not show where its release fell between two commands.
# The most that a tick's clicks can double: 20 a second, and half a regular command each. The forced
# ones shorten the average command, hence more than 1 of those.
_MOST_DOUBLED_COMMANDS, _MOST_DOUBLED_MS = 1.3, 40
# Where only counts are known, commands must be uneven to have been forced. And at this length or
# less, the slack already covers a dozen clicks a second.
_LEAST_UNEVEN_MS, _HARMLESS_COMMAND_MS = 4, 18
_GUESSED_PER_LONGER_MS = 3
_AVERAGED_TICKS = 30

_CLOCK = np.dtype(
    [
        ("started", "?"),
        ("last_tick", "<i8"),
        ("last_claimed_ms", "<i4"),
        ("last_commands", "<i4"),
        ("last_msec", "<i4"),  # These three are of the last command.
        ("last_buttons", "u1"),
        ("last_pressed", "?"),
        ("balance_ms", "<f8"),
        # Since the debt began: its tick, all that was claimed, and the largest two bursts.
        ("debt_since", "<i8"),
        ("claimed_ms", "<i8"),
        ("bursts_ms", "<f8", 2),
        ("usual", "<f8", 6),  # Running averages for a tick. `_doubled_share` names them.
        ("averaged", "<i4"),
        ("unexplained_ms", "<f8"),  # The usual claim, less what is known to be claimed twice.
    ]
)
# What the commands of one sample show.
_CLICKS = np.dtype([("seen", "?"), ("forced_ms", "<f8"), ("pressed_ms", "<f8")])


@dataclass(frozen=True)
class _Excess:
    claimed_s: float
    passed_s: float
    tick: int

    @property
    def since_tick(self) -> int:
        return self.tick + 1 - round(self.passed_s * TICKS_PER_SECOND)


@dataclass(frozen=True)
class _Lead:
    """Of an accused player: when they had last gained as much as the limit."""

    balance_ms: float
    timed: int
    first_timed: int  # When they first began to run ahead.
    times: int = 1


class SpeedDetector(Detector):
    name = "speed"
    checks = ("speed",)

    def __init__(self, config: DetectorConfig) -> None:
        self._excess = Objects(_Excess)
        self._leads = Objects(_Lead)
        self._timed = Numbers(np.int64)  # Ticks with commands.
        self._clocks = Numbers(_CLOCK)

    def observe(self, play: Play) -> list[int]:
        # Demos and bots inside the mod never have commands.
        if not (play.samples["claimed_ms"].any() or self._clocks["started"][play.rows].any()):
            return []
        clicks, found = self._clicks(play), []
        for turn in rounds(play.rows):
            rows, ticks = play.rows[turn], play.ticks[turn]
            clocks = self._clocks[:].take(rows)
            self._timed[rows] += _advance(clocks, ticks, play.samples.take(turn), clicks.take(turn))
            self._clocks[:].put(rows, clocks)
            found += self._accuse(rows, clocks)
        return found

    def claims(self, row: int) -> list[Claim]:
        if not (excess := self._excess.get(row)):
            return []
        reason = f"claimed {excess.claimed_s:.1f} s of movement in {excess.passed_s:.1f} s"
        return [Claim("speed", reason, excess.tick, (excess.since_tick, excess.tick))]

    def examine(self, row: int) -> Examination:
        timed, clock = self._timed[row], self._clocks[row]
        if not timed:
            return Examination("not_examined", "no input commands were seen")
        if timed < _TICKS_TO_CLEAR:
            return Examination("undecided", "too little play to tell a fast clock from lag")
        if clock["balance_ms"] > LIMIT_MS / 2 or clock["unexplained_ms"] > TICK_MS + _SLACK_MS:
            return Examination(
                "undecided", "runs ahead, but a catch-up after lag or fast clicking could do that"
            )
        return Examination("clear", "claimed no more movement time than an honest client does")

    def evidence(self, row: int) -> Evidence:
        if not (excess := self._excess.get(row)):
            return Evidence([])
        rate, allowed = excess.claimed_s / excess.passed_s, 1 + _SLACK_MS / TICK_MS
        return Evidence(
            [
                Sentence(
                    f"For {excess.passed_s:.0f} s, this player's game ran {rate:.1f} times as fast "
                    "as the server's. A game also hurries when it catches up after lag, so the "
                    f"time that it was seen to fall behind, up to {_MAX_CREDIT_MS // 1000} s, was "
                    "not counted."
                ),
                Comparison(
                    "Seconds of movement for each second of the game",
                    rate,
                    low=0,
                    high=allowed,
                    unit="s",
                    caption=f"An honest client claims about one second. Up to {allowed:g} is "
                    "forgiven, and so is the time that some clients claim twice at a click.",
                ),
                Moments(
                    [
                        (excess.since_tick / TICKS_PER_SECOND, "starts to run ahead"),
                        (excess.tick / TICKS_PER_SECOND, f"is over {LIMIT_MS / 1000:g} s ahead"),
                    ]
                ),
            ]
        )

    def later_evidence(self, row: int) -> Evidence | None:
        lead = self._leads.get(row)
        if not lead or lead.times < 2 or self.doubt(row):
            return None
        gained_s = (lead.times - 1) * LIMIT_MS / 1000
        return Evidence(
            [Sentence(f"Since then, their game has gained at least {gained_s:g} s more.")]
        )

    def doubt(self, row: int) -> str | None:
        """It takes as long on time as they spent running ahead, so a pause will not do."""
        if not (lead := self._leads.get(row)) or self._gained_ms(row) > LIMIT_MS / 2:
            return None
        calm = int(self._timed[row]) - lead.timed
        if calm < max(lead.timed - lead.first_timed, _TICKS_TO_DOUBT):
            return None
        return f"Their game has kept time for the last {calm // (60 * TICKS_PER_SECOND)} min."

    def _gained_ms(self, row: int) -> float:
        """Since their last lead, beyond the debt that an honest clock would still have."""
        lead = self._leads[row]
        left_ms = max(lead.balance_ms - _SLACK_MS * (int(self._timed[row]) - lead.timed), 0)
        return float(self._clocks["balance_ms"][row]) - left_ms

    def _accuse(self, rows: Rows, clocks: NDArray[np.void]) -> list[int]:
        over = clocks["balance_ms"] - clocks["bursts_ms"].sum(axis=1) >= LIMIT_MS
        found = [row for row in rows[over].tolist() if row not in self._excess]
        for row in found:
            debt = self._clocks[row][["debt_since", "last_tick", "claimed_ms"]]
            since, tick, claimed_ms = debt.item()
            passed_s = max(tick - since + 1, 1) / TICKS_PER_SECOND
            self._excess[row] = _Excess(claimed_ms / 1000, passed_s, tick)
        for row in rows[over].tolist():
            lead, timed = self._leads.get(row), int(self._timed[row])
            balance_ms = float(self._clocks["balance_ms"][row])
            if not lead:
                took = round(self._excess[row].passed_s * TICKS_PER_SECOND)
                self._leads[row] = _Lead(balance_ms, timed, timed - took)
            elif self._gained_ms(row) >= LIMIT_MS:
                self._leads[row] = _Lead(balance_ms, timed, lead.first_timed, lead.times + 1)
        return found

    def _clicks(self, play: Play) -> NDArray[np.void]:
        """For each sample. A forced command holds a button, and is shorter than the next."""
        clicks = np.zeros(len(play.rows), _CLICKS)
        if not (len(play.commands) and len(clicks)):
            return clicks
        order = np.argsort(play.command_rows, kind="stable")
        rows = play.command_rows[order]
        msec = play.commands["msec"][order].astype(np.int32)
        buttons = play.commands["buttons"][order] & _FORCING_BUTTONS
        last_msec, last_buttons = (
            _shifted(values, rows, self._clocks[name])
            for name, values in (("last_msec", msec), ("last_buttons", buttons))
        )
        pressed = _shifted(buttons & ~last_buttons > 0, rows, self._clocks["last_pressed"])
        shorter_ms = np.minimum(last_msec, msec) * (abs(msec - last_msec) >= _LEAST_FRAME_MS)
        forced_ms = shorter_ms * ((last_buttons > 0) & (last_msec < msec))
        # Uneven frames look forced too, but they make a press longer than the next just as often.
        pressed_ms = shorter_ms * pressed * np.sign(msec - last_msec)

        keys, wanted = tick_keys(play.rows, play.ticks), tick_keys(rows, play.command_ticks[order])
        by_key = np.argsort(keys, kind="stable")
        places = by_key.take(np.searchsorted(keys[by_key], wanted), mode="clip")
        sampled = keys[places] == wanted
        clicks["seen"][places[sampled]] = True
        for name, ms in (("forced_ms", forced_ms), ("pressed_ms", pressed_ms)):
            clicks[name] = np.bincount(places, ms * sampled, len(clicks))
        return clicks


def _shifted(values: NDArray[Any], rows: Rows, last: NDArray[Any]) -> NDArray[Any]:
    """Each row's value before, given values sorted by row. Reads and renews `last`, by row."""
    changes = np.diff(rows) != 0
    firsts, ends = np.append(True, changes), np.append(changes, True)
    before = np.where(firsts, last[rows], np.roll(values, 1))
    last[rows[ends]] = values[ends]
    return before


def _advance(
    clocks: NDArray[np.void], ticks: Ticks, samples: NDArray[np.void], clicks: NDArray[np.void]
) -> NDArray[np.bool]:
    """Adds one sample to each clock. Returns which of them timed it."""
    claimed_ms, started = samples["claimed_ms"].astype(np.int64), clocks["started"].copy()
    sending, before = claimed_ms > 0, clocks["balance_ms"].copy()
    # Samples that we lost are taken to have been as late as those around them, and never early.
    lost = np.maximum(ticks - clocks["last_tick"] - 1, 0) * started
    each_ms = np.minimum(np.minimum(claimed_ms, clocks["last_claimed_ms"]), TICK_MS)
    all_ms = claimed_ms + lost * each_ms * (lost < _LONG_LOSS_TICKS)

    balance = before + all_ms * (1 - _doubled_share(clocks, samples, clicks)) - TICK_MS * (1 + lost)
    balance -= np.minimum(np.maximum(balance, 0), _SLACK_MS * sending)
    # The time spent connecting earns no credit, and a recording starts when play does.
    balance = np.where(started, np.maximum(balance, -_MAX_CREDIT_MS), -_FIRST_CREDIT_MS)
    clocks["started"] |= sending & (samples["state"] == State.PLAYING)

    owing = before > 0
    burst = np.maximum(balance - before * owing - _STEADY_DEBT_MS, 0)
    largest, second = clocks["bursts_ms"].T * owing
    clocks["bursts_ms"][:, 0] = np.maximum(largest, burst)
    clocks["bursts_ms"][:, 1] = np.maximum(second, np.minimum(largest, burst))
    clocks["claimed_ms"] = np.where(owing, clocks["claimed_ms"] + all_ms, claimed_ms)
    clocks["debt_since"] = np.where(owing, clocks["debt_since"], ticks)
    clocks["balance_ms"], clocks["last_tick"] = balance, ticks
    clocks["last_claimed_ms"], clocks["last_commands"] = claimed_ms, samples["commands"]
    return np.asarray(started & sending)


def _doubled_share(
    clocks: NDArray[np.void], samples: NDArray[np.void], clicks: NDArray[np.void]
) -> NDArray[np.float64]:
    """Renews the running averages, and returns the share of the time that clicks claim twice."""
    ms, last_ms = samples["claimed_ms"].astype(float), clocks["last_claimed_ms"]
    count, last_count = np.maximum(samples["commands"], 1), np.maximum(clocks["last_commands"], 1)
    sending = ms > 0
    news = [
        clicks["forced_ms"],
        clicks["pressed_ms"],
        ms,
        np.minimum(ms, 2 * TICK_MS),  # A burst must not pass for a habit.
        ms / count * (samples["commands"] > 0),
        # A forced command changes both the sum of a tick's commands and their average length.
        np.minimum(abs(ms - last_ms), abs(ms - count * last_ms / last_count)) * (last_ms > 0),
    ]
    clocks["averaged"] = np.minimum(clocks["averaged"] + sending, _AVERAGED_TICKS)
    usual = clocks["usual"].T
    usual += sending / np.maximum(clocks["averaged"], 1) * (np.array(news) - usual)
    forced_ms, pressed_ms, all_ms, pace_ms, length_ms, uneven_ms = usual

    most_ms = np.minimum(_MOST_DOUBLED_COMMANDS * length_ms, _MOST_DOUBLED_MS)
    shown_ms = np.minimum(forced_ms, _FORCED_PER_SHOWN * np.maximum(pressed_ms, 0))
    shown = np.minimum(shown_ms / np.maximum(all_ms, 1), most_ms / (TICK_MS + most_ms))
    clocks["unexplained_ms"] = pace_ms * (1 - shown)

    guess_ms = np.minimum(_GUESSED_PER_LONGER_MS * (length_ms - _HARMLESS_COMMAND_MS), most_ms)
    guess_ms = np.maximum(np.minimum(guess_ms, pace_ms - TICK_MS), 0)
    guessed = guess_ms / (TICK_MS + guess_ms) * (uneven_ms >= _LEAST_UNEVEN_MS)
    return np.asarray(np.where(clicks["seen"], shown, guessed))
