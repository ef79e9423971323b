"""Sums a player record up in a few words, for every table, page and report.

The API's `verdict` speaks of movement alone. These words never clear more than was examined.
"""

from typing import Any, Literal, NamedTuple

Tone = Literal["bot", "found", "undecided", "human"]
TONES: tuple[Tone, ...] = ("bot", "found", "undecided", "human")  # The most urgent first.


class Outcome(NamedTuple):
    label: str
    tone: Tone
    why: str


def outcome(record: dict[str, Any]) -> Outcome:
    examined = record["examined"]
    found = {name: each["reason"] for name, each in examined.items() if each["state"] == "found"}
    others = [f"{name}: {why}" for name, why in found.items() if why != record["reason"]]
    flagged_at_s = record["flagged_at_s"]
    when = f" (flagged at {flagged_at_s:.0f} s)" if flagged_at_s is not None else ""
    if record["verdict"] == "bot":
        others = [line for line in others if not line.startswith("movement: ")]
        return Outcome("bot", "bot", "; ".join([record["reason"] + when, *others]))
    if flagged_at_s is not None:
        others = [line for line in others if not line.startswith("movement: ")]
        why = f"moved like a bot{when}; now: {record['reason']}"
        return Outcome("flagged earlier", "found", "; ".join([why, *others]))
    if found:
        return Outcome(f"{next(iter(found))} finding", "found", "; ".join(others))
    if record["verdict"] != "human":
        return Outcome("undecided", "undecided", record["reason"])
    aim = examined["aim"]
    if aim["state"] == "clear":
        return Outcome("nothing found", "human", f"{record['reason']}; aim: {aim['reason']}")
    state = aim["state"].replace("_", " ")
    return Outcome(f"aim {state}", "undecided", f"{record['reason']}; aim: {aim['reason']}")
