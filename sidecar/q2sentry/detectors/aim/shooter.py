"""What is kept of one player's hits."""

import math
from dataclasses import dataclass, field

from q2sentry.detectors.aim.clicks import Clicks
from q2sentry.detectors.aim.signs import ALL_SIGNS, Sign
from q2sentry.detectors.aim.traits import TRAITS
from q2sentry.detectors.protocol import Claim
from q2sentry.events import DISTURBED, TICKS_PER_SECOND, Hit
from q2sentry.geometry import BEFORE_MS, LONGEST_MS

RECENT_HITS = 20
_RECENT_BITS = (1 << RECENT_HITS) - 1
# A rule's suspicion fades by one point in this time, so an evening's lucky shots never add up.
_FADE_TICKS = 90 * TICKS_PER_SECOND
_TELLING_POINTS = 0.5  # A hit with this many is counted, and shown as an example.
_EXAMPLES = 5


@dataclass(slots=True)
class Suspicion:
    """A running total of one sign's points. It stops at 0, so honest play saves up nothing."""

    level: float = 0.0
    tick: int = 0
    count: int = 0  # Telling hits since the level was last 0, or for good once it made a claim,
    since_tick: int = 0  # and the tick of the first.
    examples: list[str] = field(default_factory=list)
    moments: list[int] = field(default_factory=list)
    recent: int = 0  # A bit for each of the last hits, set where it was telling.
    judged: int = 0
    claimed_at: int = 0  # The count that made a claim.
    peak: float = 0.0  # The highest level,
    going_at: int = 0  # and `judged` when the sign last showed more than it does in people.

    def add(self, sign: Sign, points: float, tick: int) -> bool:
        """Says whether the hit was a telling one."""
        if sign.limit and tick > self.tick:
            self.level -= (tick - self.tick) / _FADE_TICKS
        return self.reach(max(self.level, 0) + points, points >= _TELLING_POINTS, tick)

    def reach(self, level: float, telling: bool, tick: int) -> bool:
        if self.level <= 0 and self.count and not self.claimed_at:
            self.count, self.examples, self.moments = 0, [], []
        self.level, self.tick = max(level, 0.0), tick
        self.judged += 1
        self.recent = (self.recent << 1 | telling) & _RECENT_BITS
        return telling

    def note(self, example: str) -> None:
        if not self.count:
            self.since_tick = self.tick
        self.count += 1
        self.examples = [*self.examples, example][-_EXAMPLES:]
        self.moments = [*self.moments, self.tick][-_EXAMPLES:]

    @property
    def share(self) -> float:
        return self.recent.bit_count() / min(max(self.judged, 1), RECENT_HITS)

    def summary(self, sign: Sign) -> str:
        seconds = (max(self.moments, default=self.tick) - self.since_tick) / TICKS_PER_SECOND
        return f"{sign.what}, for {self.count} {sign.unit} in {seconds:.0f} s"


def _no_traits() -> list[float]:
    return [0.0] * len(TRAITS)


@dataclass(slots=True)
class Shooter:
    claims: dict[str, Claim] = field(default_factory=dict)  # By check.
    suspicions: dict[str, Suspicion] = field(default_factory=dict)  # By sign.
    last_tick: int | None = None  # Of the last hit that was read.
    stray_presses: int = 0  # The count that the last hit brought,
    stray_tick: int | None = None  # and that hit's tick.
    # Running averages over pressed hits: the player's own presses around one, and `Clicks.let_go`.
    clicks_per_s: float = 0.0
    let_go: float = 0.0
    # From the `Clicks` of instant hits: a running average, and two counts that fade.
    instant_presses: int = 0
    withheld: float = 0.0
    meetings: float = 0.0
    answered: float = 0.0
    delay_ms: float = 0.0  # Of the last press.
    usual_delay_ms: float | None = None  # A running average, of early presses too.
    hits: int = 0  # With commands.
    aimed: int = 0  # These count the hits of which `Readings` says so.
    pressed: int = 0
    coarse: int = 0
    cut_short: int = 0
    # The share of recent instant hits with missing, stalled or very long commands.
    obscured: float = 0.0
    # Running averages over the aimed hits: the player's traits, people's on the same shots, and
    # the share of moving victims.
    traits: list[float] = field(default_factory=_no_traits)
    expected: list[float] = field(default_factory=_no_traits)
    chased: float = 0.0

    def suspicion(self, name: str) -> Suspicion:
        if name not in self.suspicions:
            self.suspicions[name] = Suspicion()
        return self.suspicions[name]

    def add_instant(self, hit: Hit, commands_missing: bool) -> None:
        if commands_missing or len(hit.commands):
            before = hit.commands[["msec", "flags"]][1 : hit.shot + 1].tolist()
            hidden = (msec > LONGEST_MS or flags & DISTURBED for msec, flags in before)
            obscured = commands_missing or any(hidden)
            self.obscured += (obscured - self.obscured) / RECENT_HITS

    def add_aimed(self, traits: list[float], expected: list[float], chased: bool) -> None:
        self.aimed += 1
        share = 1 / min(self.aimed, RECENT_HITS)
        self.traits = [
            old + share * (new - old) for old, new in zip(self.traits, traits, strict=True)
        ]
        self.expected = [
            old + share * (new - old) for old, new in zip(self.expected, expected, strict=True)
        ]
        self.chased += share * (chased - self.chased)

    def add_strays(self, hit: Hit) -> tuple[int, float]:
        """Returns the presses at nobody since the last hit, and how many that is in a second."""
        # The count and the ticks start again when their source does.
        strays, since = max(hit.stray_presses - self.stray_presses, 0), self.stray_tick
        ticks = hit.tick - since if since is not None and since < hit.tick else math.inf
        self.stray_presses, self.stray_tick = hit.stray_presses, hit.tick
        return strays, strays * TICKS_PER_SECOND / max(ticks, TICKS_PER_SECOND)

    @property
    def answered_share(self) -> float:
        """Of recent meetings. It starts low, so that the first few prove nothing."""
        return self.answered / (self.meetings + 2)

    def add_clicks(self, clicks: Clicks) -> float:
        """Returns the player's own presses a second: around this hit, or around recent ones."""
        per_second = 1000 * clicks.own / max(clicks.ms, BEFORE_MS)
        share = 1 / min(self.pressed, RECENT_HITS)
        self.clicks_per_s += share * (per_second - self.clicks_per_s)
        self.let_go += share * (clicks.let_go - self.let_go)
        return max(per_second, self.clicks_per_s)

    def add_instant_press(self, clicks: Clicks) -> None:
        """A triggerbot may be off for other weapons, so only these can speak for the player."""
        self.instant_presses += 1
        self.withheld += (clicks.withheld - self.withheld) / min(self.instant_presses, RECENT_HITS)
        kept = (1 - 1 / RECENT_HITS) ** clicks.meetings
        self.meetings = self.meetings * kept + clicks.meetings
        self.answered = self.answered * kept + clicks.answered

    def add_press(self, delay_ms: float) -> None:
        self.pressed += 1
        self.delay_ms, apart = delay_ms, abs(delay_ms)
        usual = apart if self.usual_delay_ms is None else self.usual_delay_ms
        self.usual_delay_ms = usual + (apart - usual) / min(self.pressed, RECENT_HITS)

    def __post_init__(self) -> None:
        if not len(self.traits) == len(self.expected) == len(TRAITS):
            raise ValueError("it has the wrong number of traits")
        self.suspicions = {
            name: each for name, each in self.suspicions.items() if name in ALL_SIGNS
        }
