"""Finds players whose crosshair follows enemies behind walls far more than people's does.

The source says for each sample what the crosshair is doing (`events.Sight`), so this needs no map.
docs/detectors.md has the measure, and the people that its limit rests on.
"""

from dataclasses import dataclass

import numpy as np

from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.detectors.rows import rounds
from q2sentry.detectors.state import Numbers, Objects
from q2sentry.events import TICKS_PER_SECOND, Sight, sight_of
from q2sentry.evidence.parts import Comparison, Evidence, Moments, Part, Sentence

# Ticks of following, in a window of watched ticks: those with no enemy in view at the crosshair.
WINDOW = 120 * TICKS_PER_SECOND
MOST_BY_PEOPLE = 12
LIMIT = 10 * MOST_BY_PEOPLE
# Anybody keeps up with an enemy who has only just gone behind a pillar.
_MEMORY_TICKS = TICKS_PER_SECOND
_TICKS_TO_CLEAR = WINDOW // 2
_BEYOND_PEOPLE = 2 * MOST_BY_PEOPLE

_MOMENTS_KEPT = 10
_LEAST_FOR_A_MOMENT = 3
_PAUSE_TICKS = TICKS_PER_SECOND  # A longer one ends a moment.

_COUNTS = np.dtype(
    [
        ("watched", "<u4"),
        ("followed", "<u4"),
        ("most", "<u4"),  # Followed in any one window, up to the limit.
        ("recent", "<u4", LIMIT),  # A ring: what `watched` was at each tick of following.
        ("saw", "?"),  # Whether a visible enemy was ever at the crosshair,
        ("saw_at", "<i8"),  # and when last.
        ("followed_at", "<i8"),
        # `watched` and `followed` when they last followed far more than people do.
        ("going_at", "<u4"),
        ("going_followed", "<u4"),
        # The newest moment comes first, and the longest of the earlier ones follow.
        ("starts", "<i8", _MOMENTS_KEPT),
        ("lengths", "<u4", _MOMENTS_KEPT),
    ]
)


@dataclass(frozen=True)
class _Found:
    tick: int
    watched: int  # The ticks that it took to reach the limit.
    moments: tuple[tuple[int, int], ...]
    followed: int = 0  # These two counts, when the following began that made the claim.
    watched_before: int = 0


def _seconds(ticks: int) -> str:
    return f"{ticks / TICKS_PER_SECOND:.{int(ticks < 1000)}f} s"


class SightDetector(Detector):
    name = "sight"
    checks = ("wall",)
    alerts_by_default = False

    def __init__(self, config: DetectorConfig) -> None:
        self._counts = Numbers(_COUNTS)
        self._found = Objects(_Found)

    def observe(self, play: Play) -> list[int]:
        sights = sight_of(play.samples)
        if not len(known := np.flatnonzero(sights)):
            return []
        all_rows, found = play.rows[known], []
        saw, saw_at = self._counts["saw"], self._counts["saw_at"]
        for turn in rounds(all_rows):
            rows, ticks, sight = all_rows[turn], play.ticks[known[turn]], sights[known[turn]]
            sees = sight == Sight.ON_VISIBLE
            saw[rows[sees]], saw_at[rows[sees]] = True, ticks[sees]
            watched = ~saw[rows] | (ticks > saw_at[rows] + _MEMORY_TICKS)
            self._counts["watched"][rows] += watched
            follows = watched & (sight == Sight.FOLLOWS_HIDDEN)
            for row, tick in zip(rows[follows].tolist(), ticks[follows].tolist(), strict=True):
                self._extend_moment(row, tick)
                if self._count(row, tick):
                    found.append(row)
        return found

    def claims(self, row: int) -> list[Claim]:
        if not (found := self._found.get(row)):
            return []
        reason = (
            f"followed enemies behind walls for {_seconds(LIMIT)} of {_seconds(found.watched)}; "
            f"people reach {_seconds(MOST_BY_PEOPLE)} in {_seconds(WINDOW)}"
        )
        starts = tuple(start for start, _ in found.moments)
        return [Claim("wall", reason, found.tick, starts or (found.tick,))]

    def examine(self, row: int) -> Examination:
        state = self._counts[row]
        if not state["watched"] and not state["saw"]:
            return Examination(
                "not_examined",
                "no line of sight to an enemy is known: that takes a demo's map (scan --maps) "
                "or a current plugin, and an enemy in play",
            )
        if state["most"] >= LIMIT // 2:
            return Examination("undecided", "under the limit, but too near it to be cleared")
        if state["watched"] < _TICKS_TO_CLEAR:
            return Examination("undecided", "too little play to tell")
        return Examination(
            "clear", f"no sign of seeing through walls in {_seconds(state['watched'])}"
        )

    def evidence(self, row: int) -> Evidence:
        """Everybody follows a hidden enemy now and then, so only a claim has moments."""
        state = self._counts[row]
        if not state["watched"]:
            return Evidence([])
        followed, watched = _seconds(state["followed"]), _seconds(state["watched"])
        parts: list[Part] = [
            Sentence(
                f"With no enemy in view, the crosshair moved with a hidden one for {followed} of "
                f"{watched}. People do a little of that: by chance, by sound, or by habit."
            ),
            Comparison(
                "Most time spent following hidden enemies in two minutes",
                int(state["most"]) / TICKS_PER_SECOND,
                low=0,
                high=MOST_BY_PEOPLE / TICKS_PER_SECOND,
                unit="s",
                caption=f"The range is that of people in real matches. At {_seconds(LIMIT)} "
                "there is a finding, and the count stops.",
            ),
        ]
        if row in self._found and (moments := self._moments(row)):
            said = "follows a hidden enemy for {}".format
            parts.append(Moments([(t / TICKS_PER_SECOND, said(_seconds(n))) for t, n in moments]))
        return Evidence(parts)

    def later_evidence(self, row: int) -> Evidence | None:
        """After half as much again as made the claim, at more than people's pace."""
        found = self._found.get(row)
        since = int(self._counts["going_followed"][row]) - found.followed - LIMIT if found else 0
        return self.evidence(row) if since >= LIMIT // 2 and not self.doubt(row) else None

    def doubt(self, row: int) -> str | None:
        """It takes as long without the sign as they spent with it, so a pause will not do."""
        if not (found := self._found.get(row)):
            return None
        watched, going_at = (self._counts[name].item(row) for name in ("watched", "going_at"))
        if watched - going_at < max(going_at - found.watched_before, WINDOW):
            return None
        minutes = (watched - going_at) // (60 * TICKS_PER_SECOND)
        return (
            f"For the last {minutes} min they followed hidden enemies about as little as people do."
        )

    def _count(self, row: int, tick: int) -> bool:
        """Counts a tick of following, and says whether it makes a claim."""
        state = self._counts[row]
        watched, recent = int(state["watched"]), state["recent"]
        recent[state["followed"] % LIMIT] = watched
        state["followed"] += 1
        in_window = int(np.count_nonzero(recent > max(0, watched - WINDOW)))
        if in_window > _BEYOND_PEOPLE:
            state["going_at"], state["going_followed"] = watched, state["followed"]
        if row in self._found:
            return False
        state["most"] = max(state["most"], in_window)
        if in_window < LIMIT:
            return False
        before, moments = int(recent.min()) - 1, tuple(self._moments(row))
        followed = int(state["followed"]) - LIMIT
        self._found[row] = _Found(tick, watched - before, moments, followed, before)
        return True

    def _extend_moment(self, row: int, tick: int) -> None:
        state = self._counts[row]
        starts, lengths = state["starts"], state["lengths"]
        if not lengths[0] or tick - state["followed_at"] > _PAUSE_TICKS:
            shortest = 1 + lengths[1:].argmin()
            if lengths[0] > lengths[shortest]:
                starts[shortest], lengths[shortest] = starts[0], lengths[0]
            starts[0], lengths[0] = tick, 0
        lengths[0] += 1
        state["followed_at"] = tick

    def _moments(self, row: int) -> list[tuple[int, int]]:
        """Each one's first tick, and its ticks of following. Those of a claim always stay."""
        state, found = self._counts[row], self._found.get(row)
        kept = zip(state["starts"].tolist(), state["lengths"].tolist(), strict=True)
        moments = dict(found.moments if found else ())
        moments |= {start: length for start, length in kept if length >= _LEAST_FOR_A_MOMENT}
        return sorted(moments.items())
