"""Sums a player record up in a few words, for every table, page and report.

The API's `verdict` speaks of movement alone. These words never clear more than was examined.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from q2sentry.evidence.sequels import have_lapsed

Record = dict[str, Any]
Tone = Literal["bot", "found", "undecided", "human"]
TONES: tuple[Tone, ...] = ("bot", "found", "undecided", "human")  # The most urgent first.


class Outcome(NamedTuple):
    label: str
    tone: Tone
    why: str


def outcome(record: Record) -> Outcome:
    examined, reason = record["examined"], record["reason"]
    found = {name: examined[name]["reason"] for name in detectors_in(record, "found")}
    others = [
        f"{title(name)}{' (in doubt)' * has_lapsed(name, record)}: {why}"
        for name, why in found.items()
        if why != reason
    ]
    flagged_at_s = record["flagged_at_s"]
    when = f" (flagged at {flagged_at_s:.0f} s)" if flagged_at_s is not None else ""
    if record["verdict"] == "bot":
        return Outcome("bot", "bot", "; ".join([reason + when, *others]))
    if flagged_at_s is not None:
        why = f"moved like a bot{when}; now: {reason}"
        return Outcome("flagged earlier", "found", "; ".join([why, *others]))
    if found:
        return Outcome(f"{title(next(iter(found)))} finding", "found", "; ".join(others))
    unexamined = detectors_in(record, "not_examined")
    if record["verdict"] != "human":
        gaps = _phrases(record, "not_examined") if len(unexamined) < len(examined) else ()
        return Outcome("undecided", "undecided", "; ".join([reason, *gaps]))
    why = "; ".join(_phrases(record, "not_examined", "undecided", "clear"))
    if unexamined:
        return Outcome("partly examined", "undecided", why)
    if detectors_in(record, "undecided"):
        return Outcome("nothing so far", "undecided", why)
    return Outcome("nothing found", "human", why)


def detectors_in(record: Record, state: str) -> list[str]:
    """A detector that clears nobody is undecided about everybody, which is not worth saying."""
    return [
        name
        for name, each in record["examined"].items()
        if each["state"] == state and (state != "undecided" or each.get("can_clear", True))
    ]


def in_words(names: list[str]) -> str:
    """Such as "aim, speed and sight"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])).replace("_", " ")


def _phrases(record: Record, *states: str) -> Iterator[str]:
    for state in states:
        if names := detectors_in(record, state):
            yield f"{in_words(names)} {state.replace('_', ' ')}"


def title(name: str) -> str:
    """A detector's or a weapon's name, as people read it."""
    return name.replace("_", " ")


def has_lapsed(detector: str, record: Record) -> bool:
    return have_lapsed([f for f in record.get("findings", ()) if f["detector"] == detector])
