"""Whether a newcomer may be a banned player. Every sign can be copied, so this is only a hint."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from q2sentry.base.text import name_key
from q2sentry.moderation.habits import Habits
from q2sentry.moderation.networks import holds, household, number, provider

# What clients are called until somebody chooses a name.
_COMMON_NAMES = {"", "player", "unnamed", "noname", "badinfo"}
_SHORTEST_STEM = 3
# `sensitivity 3`, and the frame rates that clients keep to by themselves.
_DEFAULT_STEP, _DEFAULT_RATES = 12.01, (54, 68)
_STEP_TOLERANCE, _RATE_TOLERANCE = 0.005, 0.03
# A rare name is enough. Nothing else is by itself, nor is a network with only the command rate.
_ENOUGH = 4
_WEIGHTS = {
    "the same name": 4,
    "a similar name": 2,
    "the same address": 2,
    "the same network": 2,
    "the same provider's network": 1,
    "the same mouse step": 2,
    "the same command rate": 1,
}
LINKED = "an admin has linked them"


class Identity(NamedTuple):
    player_id: str
    name: str
    address: str
    habits: Habits = Habits()

    def is_like(self, other: "Identity") -> bool:
        """The same name and household, which we take for one person."""
        return _same_household(self, other) and name_key(self.name) == name_key(other.name)


@dataclass(frozen=True)
class Wanted:
    """The player of a ban or of a confirmed case."""

    player_id: str
    name: str
    case_id: int | None
    since: float  # Whoever was known before this has not come in their place.
    identities: tuple[Identity, ...]  # Their own, and those that an admin has linked.
    others: tuple[Identity, ...] = ()  # An admin has said that these are somebody else.


class Hint(NamedTuple):
    wanted: Wanted
    reasons: list[str]

    def __str__(self) -> str:
        case_id = self.wanted.case_id
        return f"may be the player of case {case_id}" if case_id else "may be a banned player"

    def as_record(self) -> dict[str, Any]:
        who = {key: getattr(self.wanted, key) for key in ("case_id", "player_id", "name")}
        return who | {"reasons": self.reasons}


class WantedList:
    def __init__(self, everybody: Iterable[Wanted] = ()) -> None:
        self._by_key: dict[object, list[Wanted]] = defaultdict(list)
        for wanted in everybody:
            for key in {key for identity in wanted.identities for key in _keys(identity)}:
                self._by_key[key].append(wanted)

    def near(self, who: Identity) -> list[Wanted]:
        """All for whom `hint` can answer. It needs no habits."""
        found = (wanted for key in _keys(who) for wanted in self._by_key.get(key, ()))
        return list({wanted.player_id: wanted for wanted in found}.values())


def hint(who: Identity, wanted: Wanted, known_since: float) -> Hint | None:
    """`known_since` is when this name was first seen in this household."""
    if who.player_id == wanted.player_id:
        return None
    if any(who.player_id == each.player_id for each in wanted.identities):
        return Hint(wanted, [LINKED])
    if any(who.player_id == each.player_id or who.is_like(each) for each in wanted.others):
        return None
    # A regular whose name the cheat had copied, or the very player, who needs no guessing.
    if known_since < wanted.since or who.is_like(wanted.identities[0]):
        return None
    reasons = max((list(_signs(who, each)) for each in wanted.identities), key=_weight)
    return Hint(wanted, reasons) if _weight(reasons) >= _ENOUGH else None


def is_common_name(name: str) -> bool:
    return name_key(name) in _COMMON_NAMES or _stem(name) in _COMMON_NAMES


def _weight(reasons: list[str]) -> int:
    return sum(_WEIGHTS[reason] for reason in reasons)


def _signs(one: Identity, other: Identity) -> Iterator[str]:
    if not is_common_name(one.name) and _stem(one.name) == _stem(other.name):
        yield "the same name" if name_key(one.name) == name_key(other.name) else "a similar name"
    if _same_household(one, other):
        yield "the same address"
    elif one.address and provider(one.address) == provider(other.address):
        host_bits = 80 if ":" in one.address else 8  # A /48, or a /24.
        near = number(one.address) >> host_bits == number(other.address) >> host_bits
        yield "the same network" if near else "the same provider's network"
    (step, rate), (other_step, other_rate) = one.habits, other.habits
    if _close(step, other_step, _STEP_TOLERANCE) and not _close(step, _DEFAULT_STEP, 0.01):
        yield "the same mouse step"
    usual = rate and _DEFAULT_RATES[0] <= rate <= _DEFAULT_RATES[1]
    if _close(rate, other_rate, _RATE_TOLERANCE) and not usual:
        yield "the same command rate"


def _close(one: float | None, other: float | None, tolerance: float) -> bool:
    return bool(one and other and math.isclose(one, other, rel_tol=tolerance))


def _same_household(one: Identity, other: Identity) -> bool:
    return bool(one.address) and holds(household(one.address), other.address)


def _stem(name: str) -> str:
    """Without the number that a taken name gets."""
    stem = name_key(name).rstrip("0123456789")
    return stem if len(stem) >= _SHORTEST_STEM else name_key(name)


def _keys(who: Identity) -> Iterator[object]:
    yield who.player_id
    if not is_common_name(who.name):
        yield "name", _stem(who.name)
    if who.address:
        yield provider(who.address)
