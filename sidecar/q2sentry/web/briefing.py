"""What an admin reads before any chart, and which of the charts it is fair to show."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from q2sentry.engine.sureness import Level, Sureness, accusing, sureness_of_player, topic, weigh
from q2sentry.evidence.sequels import BORNE_OUT, have_lapsed
from q2sentry.evidence.summary import detectors_in, in_words, title
from q2sentry.moderation.case import Case
from q2sentry.moderation.privacy import without_addresses

__all__ = ["Record", "sureness_of_player", "title", "without_addresses"]

Record = dict[str, Any]

_FROM_A_DEMO = "It rests on an uploaded recording, where a name proves nothing."
_NOTABLE_LOSS = 0.05
_FOREMOST_COMPARISONS = 3
# The others are drawn to make a case: they pick what is most unusual, and set it beside cheats.
_NEUTRAL_PARTS = ("sentence", "facts", "path", "impacts")


class Badge(NamedTuple):
    label: str
    tone: str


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
    others = [name for record in records for name in accusing(record)]
    if case.origin == "hand":
        found = [f"The {title(name)} check found something." for name in dict.fromkeys(others)]
        found = found or [without_findings(record) for record in records[-1:]]
        return Sureness(Level.BY_HAND, ["This is a person's suspicion, not a finding.", *found])
    findings = [each.as_record(case.sequels.get(each.id)) for each in case.findings]
    borne_out = [BORNE_OUT.reason] * any(each.get("later") for each in exhibits)
    doubts = []
    if (
        case.origin == "detector"
        and case.findings
        and not any(finding.own for finding in case.findings)
    ):
        doubts.append("It rests on several short visits from one address, maybe by several people.")
    level, reasons = weigh(case.detector, findings, others, borne_out=borne_out, doubts=doubts)
    return Sureness(level, reasons + [_FROM_A_DEMO] * (case.origin == "demo"))


def in_doubt(case: Case | Record) -> bool:
    """Whether it is open, and later play speaks for the player."""
    record = case.as_record(with_address=False) if isinstance(case, Case) else case
    return record["status"] == "open" and have_lapsed(record["findings"])


def case_badge(case: Record) -> Badge:
    """What a case's record holds against the player. A dismissed one holds nothing."""
    if case["status"] == "dismissed":
        return Badge("dismissed", "dismissed")
    if case["origin"] == "hand":
        return Badge("opened by hand", "plain")
    if in_doubt(case):
        return Badge("in doubt", "plain")
    if case["kind"] == "movement":
        return Badge("bot", "bot")
    return Badge(f"{title(case['detector'])} finding", "found")


def state_of_findings(record: Record) -> str:
    """Changes when evidence that was taken earlier would no longer agree with the record."""
    return "-".join([*found_by(record), "of", *accusing(record)])


def state_of_case(case: Record) -> str:
    """The same, for how sure a case's record is."""
    states = [(each["since"] or {}).get("state", "new") for each in case["findings"][-3:]]
    return "-".join(["case", str(case["id"]), str(len(case["findings"])), *states])


def fair_sections(exhibit: Record, told: Iterable[str]) -> Iterator[tuple[str, list[Record]]]:
    """Each detector's parts. Where nothing was found, only those that accuse nobody."""
    accused = {topic(name) for name in (*told, *found_by(exhibit["player"]))}
    for name, parts in exhibit["sections"].items():
        if topic(name) in accused:
            yield name, parts
            continue
        # Somebody honest is often outside people's range in one of many measures.
        compared = (part for part in parts if part["part"] == "comparison")
        like_people = all(each["low"] <= each["value"] <= each["high"] for each in compared)
        kinds = (*_NEUTRAL_PARTS, "comparison") if like_people else _NEUTRAL_PARTS
        if any(part["part"] in kinds for part in parts if part["part"] != "facts"):
            yield name, [part for part in parts if part["part"] in kinds]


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
    """Those of these detectors, in the order that they gave."""
    sections = exhibit["sections"]
    parts = (part for name in detectors for part in sections.get(name, ()))
    return [part for part in parts if part["part"] == "comparison"][:_FOREMOST_COMPARISONS]


def models(exhibits: Sequence[Record]) -> list[str]:
    """Each with the first detector whose facts name it."""
    named: dict[str, str] = {}
    for name, parts in (section for each in exhibits for section in each["sections"].items()):
        for part in parts:
            if model := part.get("facts", {}).get("Model"):
                named.setdefault(model, f"{model} ({title(name)})")
    return list(named.values())
