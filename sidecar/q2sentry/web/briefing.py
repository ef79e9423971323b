"""What an admin reads before any chart: how far to trust a finding, and what limits it.

It goes by what has happened since the finding, which needs no knowledge of any detector.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from q2sentry.detectors.registry import DETECTORS
from q2sentry.evidence.summary import detectors_in, in_words
from q2sentry.moderation.case import Case

Record = dict[str, Any]

_LAPSED = "The finding does not stand on their latest play."
_LONG_STANDING_S = 60
_NOTABLE_LOSS = 0.05
_FOREMOST_COMPARISONS = 3


class Sureness(NamedTuple):
    headline: str
    reasons: list[str]


def title(detector: str) -> str:
    return detector.replace("_", " ")


def found_by(record: Record) -> list[str]:
    return detectors_in(record, "found")


def without_findings(record: Record) -> str:
    if not (names := detectors_in(record, "not_examined")):
        return "Nothing was found."
    if len(names) == len(record["examined"]):
        return "Nothing was examined."
    verb = "was" if len(names) == 1 else "were"
    return f"Nothing was found, but {in_words(names)} {verb} not examined."


def sureness_of_case(case: Case, exhibits: Sequence[Record], now: Record | None) -> Sureness:
    """`now` is the player's record, while they are on a connection that earned a finding."""
    records = [*(each["player"] for each in exhibits), *([now] if now else [])]
    others = dict.fromkeys(name for record in records for name in found_by(record))
    repeats = sum(finding.detector == case.detector for finding in case.findings)
    support = _support(repeats, [name for name in others if name != case.detector])
    if any(each.get("later") for each in exhibits):
        support.insert(0, "Their later play bears it out.")
    doubts = []
    if now and not case.detectors & set(now["standing"]):
        doubts.append(_LAPSED)
    if case.findings and not any(finding.own for finding in case.findings):
        doubts.append("It rests on several short visits from one address, maybe by several people.")
    return _weigh([case.detector], support, doubts)


def sureness_of_player(record: Record) -> Sureness | None:
    """None where nothing was found."""
    if not (found := found_by(record)):
        return None
    findings = sum(each["detector"] == found[0] for each in record["findings"])
    support = _support(findings, found[1:])
    if (stood_s := record["flagged_for_s"] or 0) >= _LONG_STANDING_S:
        support.insert(0, f"The flag has stood through {stood_s / 60:.0f} min of further play.")
    lapsed = record["flagged_at_s"] is not None and record["verdict"] != "bot" and not record["aim"]
    return _weigh(found, support, [_LAPSED] if lapsed else [])


def warnings(exhibit: Record) -> list[str]:
    said = list(exhibit.get("warnings", ()))
    player = exhibit["player"]
    if exhibit["replay"] and "server" in player:
        said.append("Replayed or simulated: this was no live game.")
    if player["feed_loss"] >= _NOTABLE_LOSS:
        said.append(
            f"{player['feed_loss']:.0%} of this player's recent play was lost on its way here."
        )
    return said


def foremost_comparisons(exhibit: Record, detectors: Sequence[str]) -> list[Record]:
    """Those of these detectors, or of any where none is named, in the order that they gave."""
    sections = exhibit["sections"]
    parts = (part for name in detectors or sections for part in sections.get(name, ()))
    return [part for part in parts if part["part"] == "comparison"][:_FOREMOST_COMPARISONS]


def models(exhibits: Sequence[Record]) -> list[str]:
    """Each with the first detector whose facts name it."""
    named: dict[str, str] = {}
    for name, parts in (section for each in exhibits for section in each["sections"].items()):
        for part in parts:
            if model := part.get("facts", {}).get("Model"):
                named.setdefault(model, f"{model} ({title(name)})")
    return list(named.values())


def _support(findings: int, other_detectors: Sequence[str]) -> list[str]:
    support = [f"This check has made {findings} findings on them."] if findings > 1 else []
    return support + [f"The {title(name)} check found something too." for name in other_detectors]


def _weigh(detectors: Sequence[str], support: list[str], doubts: list[str]) -> Sureness:
    if doubts:
        return Sureness("In doubt.", doubts + support)
    if not any(each.alerts_by_default for each in DETECTORS if each.name in detectors):
        return Sureness("Only a hint.", ["Do not act on this check alone.", *support])
    if support:
        return Sureness("Backed up.", support)
    alone = (
        "The play passed a limit that is meant to leave people alone. Nothing else backs it up yet."
    )
    return Sureness("One finding.", [alone])
