"""What later play made of a finding. The finding itself never changes, so this stands beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Sequel:
    state: Literal["borne_out", "lapsed"]
    reason: str  # A whole sentence.


BORNE_OUT = Sequel("borne_out", "Their later play bears it out.")
UNSUPPORTED = Sequel("lapsed", "Nothing in their play since bears it out.")


def withdrawn(stood_s: float) -> Sequel:
    """Of a claim that its detector has taken back."""
    minutes = round(stood_s / 60)
    stood = f"about {minutes} min" if minutes else "less than a minute"
    return Sequel("lapsed", f"The finding stood for {stood}, and the play after that ended it.")


def said(findings: Sequence[dict[str, Any]], state: str) -> list[str]:
    """The reasons with that state, of each detector's latest finding. It takes their records."""
    latest = {each["detector"]: each.get("since") for each in findings}.values()
    return list(dict.fromkeys(each["reason"] for each in latest if each and each["state"] == state))


def have_lapsed(findings: Sequence[dict[str, Any]]) -> bool:
    """Whether later play speaks for the player. The findings are on one topic, oldest first."""
    latest = {each["detector"]: each for each in findings}.values()
    return bool(latest) and all(said([each], "lapsed") for each in latest)
