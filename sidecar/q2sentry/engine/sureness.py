"""How far to trust findings. It goes by what happened since, so it knows no detector by name.

A case, a player's page and a scan all ask here, so the same play is as sure in each.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from q2sentry.detectors import registry
from q2sentry.engine.finding import topic_of
from q2sentry.evidence.sequels import have_lapsed, said
from q2sentry.evidence.summary import Record, detectors_in, has_lapsed, title

_ALONE = "The play passed a limit that is set beyond honest play. Nothing else backs it up."
_NOT_CLEARED = "That does not clear them, since a program that is switched off looks the same."


class Level(StrEnum):
    """The surest first."""

    BACKED_UP = "Backed up"
    ONE_FINDING = "One finding"
    HINT = "Only a hint"
    IN_DOUBT = "In doubt"
    BY_HAND = "Opened by hand"


class Sureness(NamedTuple):
    level: Level
    reasons: list[str]

    @property
    def rank(self) -> int:
        return list(Level).index(self.level)


def topic(detector: str) -> str:
    kind = next((each for each in registry.DETECTORS if each.name == detector), None)
    return topic_of(detector, kind.subject) if kind else detector


def accusing(record: Record) -> list[str]:
    """The detectors that found something on this player which has not lapsed."""
    return [name for name in detectors_in(record, "found") if not has_lapsed(name, record)]


def sureness_of_player(record: Record) -> Sureness | None:
    """That of their surest topic, or None where nothing was found."""
    found, others = detectors_in(record, "found"), accusing(record)
    each_topic = (
        weigh(name, [f for f in record["findings"] if topic(f["detector"]) == topic(name)], others)
        for name in found
    )
    return min(each_topic, key=lambda each: each.rank, default=None)


def weigh(
    detector: str,
    findings: Sequence[Record],
    others: Iterable[str],
    *,
    borne_out: Sequence[str] = (),
    doubts: Sequence[str] = (),
) -> Sureness:
    """Takes the records of the findings on that detector's topic, and who else found something."""
    lapsed, lapses = have_lapsed(findings), said(findings, "lapsed")
    support = [] if lapsed else [*(said(findings, "borne_out") or borne_out)]
    if (count := sum(each["detector"] == detector for each in findings)) > 1:
        support.append(f"This check has made {count} findings on them.")
    names = dict.fromkeys([*(each["detector"] for each in findings), *others])
    support += [
        f"The {title(name)} check found something too."
        for name in names
        if name != detector and not (lapsed and topic(name) == topic(detector))
    ]
    if lapsed:
        return Sureness(Level.IN_DOUBT, [lapses[0], _NOT_CLEARED, *doubts, *support])
    if doubts:
        return Sureness(Level.IN_DOUBT, [*doubts, *support])
    was_lapsed = any(said([each], "lapsed") for each in findings)
    between = ["Some of their play since the first finding shows no sign of it."] * was_lapsed
    if not any(each.alerts_by_default for each in registry.DETECTORS if each.name == detector):
        return Sureness(Level.HINT, ["Do not act on this check alone.", *support, *between])
    if support:
        return Sureness(Level.BACKED_UP, support + between)
    return Sureness(Level.ONE_FINDING, [_ALONE])
